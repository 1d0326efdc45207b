"""Weevil holes, and the things on a root that resemble them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pockmark.pipeline.interfaces import Array
from pockmark.render.noise import ramp, tint
from pockmark.render.skin import soil_colour

_FLESH = ((235, 220, 180), (235, 165, 95), (200, 170, 120), (170, 125, 85))


@dataclass(frozen=True)
class Spot:
    """A small piece of a canvas, with coordinates in units of the spot's radius."""

    canvas: Array
    x: Array
    y: Array
    pixel: float

    def disc(self, rng: Generator, ragged: float, wide: float = 1.0) -> Array:
        """Distance from the centre, such that 1 is the edge of an uneven disc."""
        angle = np.arctan2(self.y, self.x)
        edge = np.ones_like(angle)
        for order in (1, 2, 3, 4, 7):
            edge += rng.normal(0, ragged / max(order, 2) ** 0.8) * np.sin(
                order * angle + rng.uniform(0, 7)
            )
        return np.hypot(self.x / wide, self.y) / np.maximum(edge, 0.35)

    def fill(self, distance: Array, colour: Array, softness: float, opacity: float = 1) -> None:
        softness = math.hypot(softness, 1.2 * self.pixel)
        tint(self.canvas, colour, ramp(-distance, -1 - softness / 2, softness) * opacity)

    def skin(self) -> Array:
        return self.canvas.mean(axis=(1, 2))


def spot_at(canvas: Array, xy: Array, radius_px: float, facing: float = 1.0) -> Spot | None:
    """`facing` is the cosine of the skin's tilt, which flattens the spot from top to bottom."""
    x0, y0 = np.maximum(np.floor(xy - 3 * radius_px).astype(int), 0)
    x1, y1 = np.minimum(np.ceil(xy + 3 * radius_px).astype(int), canvas.shape[:0:-1])
    if x1 <= x0 or y1 <= y0:
        return None
    x = (np.arange(x0, x1) + 0.5 - xy[0]) / radius_px
    y = (np.arange(y0, y1) + 0.5 - xy[1]) / (radius_px * max(facing, 0.25))
    across, down = np.meshgrid(x.astype(np.float32), y.astype(np.float32))
    return Spot(canvas[:, y0:y1, x0:x1], across, down, 1 / radius_px)


def hole_box(xy: Array, radius_mm: Array, px_per_mm: float) -> Array:
    """A hole's label is its centre, padded, as people label holes."""
    pad = ((radius_mm + 0.85) * px_per_mm)[:, None]
    return np.hstack([xy - pad, xy + pad])


def paint_hole(spot: Spot, rng: Generator, plugged: bool) -> None:
    skin = spot.skin()
    distance = spot.disc(rng, 0.09, wide=rng.uniform(0.88, 1.15))
    spot.fill(distance / rng.uniform(1.4, 2), skin * [0.68, 0.6, 0.55], 0.9, rng.uniform(0, 0.6))
    # The torn edge shows flesh, and on dark skin little else shows a hole.
    torn = rng.uniform(0.45, 0.9) if skin.mean() < 85 else max(0, rng.uniform(-0.5, 0.7))
    spot.fill(spot.disc(rng, 0.2) / rng.uniform(1.1, 1.35), rng.choice(_FLESH) * 0.8, 0.3, torn)
    depth = np.array([30, 20, 14]) * rng.uniform(0.3, 1.5)
    wall = depth + np.minimum(skin, [150, 105, 65]) * rng.uniform(0.1, 0.5)
    spot.fill(distance, wall, rng.uniform(0.08, 0.25))
    dx, dy = rng.normal(0, 0.11, 2)
    off_centre = Spot(spot.canvas, spot.x - dx, spot.y - dy, spot.pixel)
    spot.fill(off_centre.disc(rng, 0.06) / rng.uniform(0.65, 0.85), depth, 0.3)
    if plugged:
        white = np.array([238, 228, 205]) * rng.uniform(0.72, 1.04) + rng.normal(0, 4, 3)
        plug = off_centre.disc(rng, 0.1) / rng.uniform(0.62, 0.85)
        off_centre.fill(plug, white, 0.25)
        for x, y in rng.normal(0, 0.33, (5, 2)):  # the pores that make it spongy
            pore = np.hypot(spot.x - x, spot.y - y) / 0.14
            spot.fill(pore, white * 0.6, 1.0, min(0.45, 0.1 / spot.pixel))


def paint_lenticel(spot: Spot, rng: Generator) -> None:
    colour = spot.skin() * rng.choice([0.6, 0.75, 1.2, 1.3]) + rng.uniform(0, 20)
    distance = spot.disc(rng, 0.08, wide=rng.uniform(0.35, 0.9))
    spot.fill(distance, colour, rng.uniform(0.3, 0.9), rng.uniform(0.5, 0.9))
    spot.fill(distance * 2.6, colour * 0.6, 0.8, rng.uniform(0, 0.7))


def paint_eye(spot: Spot, rng: Generator) -> None:
    skin = spot.skin()
    spot.fill(spot.disc(rng, 0.1, 0.7) / 1.6, skin * 0.6, 1.2, rng.uniform(0.3, 0.8))
    brow = abs(spot.x - 0.9 + 0.22 * spot.y**2) * 9 + (spot.y / 2) ** 4
    spot.fill(brow, skin * 0.5, 1, rng.uniform(0, 0.7))
    for x, y in rng.normal(0, 0.3, (rng.integers(1, 5), 2)):
        bud = Spot(spot.canvas, (spot.x - x) * 3.5, (spot.y - y) * 3.5, spot.pixel * 3.5)
        colour = skin * rng.uniform(0.3, 0.6) if rng.random() < 0.7 else rng.choice(_FLESH) * 0.8
        bud.fill(bud.disc(rng, 0.35, rng.uniform(0.5, 1.6)), colour, 0.6, 0.85)


def paint_crumb(spot: Spot, rng: Generator) -> None:
    """Soil, or a grain of sand. It stands on the skin, so it is ragged and lit on top."""
    sand = np.array([215, 205, 185]) * rng.uniform(0.8, 1.1)
    colour = sand if rng.random() < 0.25 else soil_colour(rng) * rng.uniform(0.6, 1)
    distance = spot.disc(rng, 0.3, rng.uniform(0.6, 1.6))
    spot.fill(distance, colour, 0.2, rng.uniform(0.7, 1))
    spot.fill(spot.disc(rng, 0.4) * 2, colour * 1.3, 0.8, 0.6)


def paint_scratch(spot: Spot, rng: Generator) -> None:
    angle = rng.uniform(0, math.pi)
    along = spot.x * math.cos(angle) + spot.y * math.sin(angle)
    across = spot.y * math.cos(angle) - spot.x * math.sin(angle) + rng.normal(0, 0.08) * along**2
    colour = spot.skin() * 0.35 if rng.random() < 0.6 else rng.choice(_FLESH)
    spot.fill(np.hypot(along / 2.4, across * rng.uniform(5, 16)), colour, 0.6, rng.uniform(0.4, 1))


# Each with the most that a square centimetre has, and the range of its radius in millimetres.
DECOYS = (
    (paint_lenticel, 1.2, (0.3, 1.1)),
    (paint_eye, 0.1, (1.2, 2.8)),
    (paint_crumb, 0.8, (0.2, 1.1)),
    (paint_scratch, 0.1, (1.0, 3.5)),
)
