"""Holes of every kind that a root may have: small or large, deep or shallow, clean or torn."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline.interfaces import Array
from pockmark.render.noise import ramp
from pockmark.render.spots import DECOYS, Spot, paint_hole, spot_at
from recipes.stages import log_uniform, pick

_FLESH = np.array([(238, 222, 180), (235, 170, 100), (205, 175, 125), (175, 135, 90)])
_CORK = np.array([170, 138, 92])


def pit_radius_mm(rng: Generator, usual_mm: float) -> float:
    """From 0.25 to over 3 mm, and often near the root's usual."""
    return log_uniform(rng, 0.25, 3.4) if rng.random() < 0.7 else usual_mm * rng.uniform(0.6, 1.5)


def paint_pit(spot: Spot, rng: Generator, plugged: bool) -> None:
    if min(spot.x.shape) < 3:
        return
    skin, radius_px = spot.skin(), 1 / spot.pixel
    before = spot.canvas.copy()
    kind = rng.random()
    if kind < 0.12 and radius_px < 14:
        paint_hole(spot, rng, plugged)
    elif kind > 0.7 and radius_px > 4.5 and not plugged and skin.mean() > 75:
        _old_pit(spot, rng, skin)
    else:
        distance = _opening(spot, rng)
        _surroundings(spot, rng, distance, skin)
        _cavity(spot, rng, distance, skin, shallow=radius_px > 5.5 and rng.random() < 0.2)
        if plugged:
            _plug(spot, rng, distance)
        if radius_px > 4 and rng.random() < 0.25:
            _frass(spot, rng)
    # A hole is no sharper than the skin around it, and must not be known by that.
    softness_px = rng.uniform(0.3, min(1.4, 0.3 + 0.2 * radius_px))
    for plane, old in zip(spot.canvas, before, strict=True):
        plane[:] = old + cv2.GaussianBlur(plane - old, (0, 0), softness_px)


def _grain(spot: Spot, rng: Generator, cells: int) -> Array:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, spot.x.shape[::-1], interpolation=cv2.INTER_CUBIC)


def _opening(spot: Spot, rng: Generator) -> Array:
    """The distance from the middle, where 1 is the edge: round, oval, ragged or star-shaped."""
    angle, long = rng.uniform(0, math.pi), math.sqrt(1 + min(rng.exponential(0.3), 1.3))
    x = (spot.x * math.cos(angle) + spot.y * math.sin(angle)) / long
    y = (spot.y * math.cos(angle) - spot.x * math.sin(angle)) * long
    kind = rng.random()
    distance = replace(spot, x=x, y=y).disc(rng, rng.uniform(0.02, 0.1 if kind < 0.4 else 0.22))
    if kind > 0.75:
        around, reach = np.arctan2(y, x), np.full_like(x, rng.uniform(0.55, 0.8))
        points = rng.integers(3, 8)
        for way in (np.arange(points) + rng.uniform(-0.35, 0.35, points)) * 2 * math.pi / points:
            off = abs((around - way + math.pi) % (2 * math.pi) - math.pi)
            reach += rng.uniform(0.2, 0.9) * np.exp(-off / rng.uniform(0.12, 0.35))
        distance /= reach
    if kind > 0.4:
        distance *= 1 + rng.uniform(0, 0.16) * _grain(spot, rng, int(rng.integers(10, 26)))
    return distance


def _surroundings(spot: Spot, rng: Generator, distance: Array, skin: Array) -> None:
    """A stain, a corky scar or a torn lip; or nothing."""
    if rng.random() < 0.55:
        stain = spot.disc(rng, 0.15) / rng.uniform(1.3, 2.1)
        tone = pick(rng, [(0.5, 0.45, 0.4), (0.5, 0.52, 0.55), (0.7, 0.55, 0.4)])
        cover = ramp(-stain, -1.3, 0.9) * rng.uniform(0.1, 0.95)
        spot.canvas[:] *= 1 - cover * (1 - np.array(tone, np.float32))[:, None, None]
    dark_skin = skin.mean() < 75  # on which little else shows a hole
    if dark_skin or rng.random() < 0.5:
        lip = pick(rng, [_CORK, skin * 1.25, *_FLESH[1:]]) * rng.uniform(0.7, 1.1)
        broken = ramp(_grain(spot, rng, 9), rng.uniform(-2.5, -1.2 if dark_skin else 0.4), 0.8)
        width = rng.uniform(1.12, 1.5) + 0.1 * _grain(spot, rng, 16) + 0.6 * spot.pixel
        lip = np.maximum(lip, 0.7 * _CORK) if dark_skin else lip
        spot.fill(distance / width, lip, 0.15, broken * rng.uniform(0.5, 0.95))


def _cavity(spot: Spot, rng: Generator, distance: Array, skin: Array, *, shallow: bool) -> None:
    tone = np.array(pick(rng, [(1, 1, 1), (1.1, 1, 0.85), (1.3, 0.9, 0.6), (1.5, 0.8, 0.4)]))
    depth = tone * skin.mean() * log_uniform(rng, 0.03, 0.27)
    wall = depth + np.minimum(skin, [150, 110, 70]) * rng.uniform(0, 0.4)
    spot.fill(distance, wall, rng.uniform(0.02, 0.3))
    dx, dy = rng.normal(0, 0.16, 2)
    if shallow:  # its floor is lit, and one wall is in shadow
        floor = pick(rng, _FLESH) * rng.uniform(0.3, 0.6) * min(1, skin.mean() / 150 + 0.2)
        lit = np.hypot(spot.x - 1.5 * dx, spot.y - 1.5 * dy) / 0.7
        spot.fill(distance, depth, 0.1, 0.6)
        spot.fill(np.maximum(lit, distance * 1.15), floor, 0.5, 0.85)
    else:
        deepest = np.hypot(spot.x - dx, spot.y - dy) / rng.uniform(0.6, 1.3)
        spot.fill(np.maximum(deepest, distance * 1.05), depth, rng.uniform(0.1, 0.7))
    rough = _grain(spot, rng, int(rng.integers(12, 36))) * rng.uniform(0, 0.35)
    spot.canvas[:] *= np.exp(rough * ramp(-distance, -1.15, 0.3))


def _old_pit(spot: Spot, rng: Generator, skin: Array) -> None:
    """Healed over or soiled: its rough walls darken towards a near-black middle, with no lip."""
    distance = _opening(spot, rng) * (1 + rng.uniform(0.05, 0.2) * _grain(spot, rng, 20))
    if rng.random() < 0.5:
        _surroundings(spot, rng, distance, skin)
    slope = rng.uniform(0.35, 1)
    depth = ramp(-distance, -1 - 0.55 * slope, slope) * (1 + 0.15 * _grain(spot, rng, 16))
    tone = np.array(pick(rng, [(1, 1.05, 1.2), (1, 1, 1), (1.1, 0.75, 0.55)]), np.float32)
    floor = tone * log_uniform(rng, 0.08, 0.24)
    spot.canvas[:] *= floor[:, None, None] ** depth


def _plug(spot: Spot, rng: Generator, distance: Array) -> None:
    white = np.array([238, 228, 205]) * rng.uniform(0.72, 1.04) + rng.normal(0, 4, 3)
    plug = distance / rng.uniform(0.6, 0.82) * (1 + 0.08 * _grain(spot, rng, 14))
    spot.fill(plug, white, 0.2)
    spot.canvas[:] *= 1 - 0.3 * ramp(_grain(spot, rng, 28), 0.4, 1) * ramp(-plug, -1, 0.2)


def _frass(spot: Spot, rng: Generator) -> None:
    colour, side = pick(rng, _FLESH) * rng.uniform(0.5, 0.95), rng.uniform(0, 2 * math.pi)
    for angle in side + rng.normal(0, 0.8, rng.integers(3, 14)):
        reach = rng.uniform(0.9, 1.9)
        crumb = np.hypot(spot.x - reach * math.cos(angle), spot.y - reach * math.sin(angle))
        spot.fill(crumb / rng.uniform(0.08, 0.25), colour * rng.uniform(0.75, 1.2), 0.4, 0.9)


def paint_blemish(spot: Spot, rng: Generator) -> None:
    """A flat stain in the shape of a hole, so that a painted shape alone is no sign of one."""
    if min(spot.x.shape) >= 3:
        cover = ramp(-_opening(spot, rng), -1.2, rng.uniform(0.35, 1))
        shade = rng.uniform(0.58, 0.85) * np.array([1.03, 1, rng.uniform(0.85, 1.05)], np.float32)
        spot.canvas[:] *= 1 - cover * (1 - shade)[:, None, None]


def scatter_decoys(canvas: Array, rng: Generator, places: Array, px_per_mm: float) -> None:
    kinds = [(paint_blemish, (0.3, 3))] * 3 + [(paint, radii) for paint, _, radii in DECOYS]
    for xy in places:
        paint, radii_mm = pick(rng, kinds)
        if spot := spot_at(canvas, xy, max(1, log_uniform(rng, *radii_mm) * px_per_mm)):
            paint(spot, rng)
