"""Canopies built from real leaflets with their real bites, over real soil and foliage."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline import affine
from pockmark.pipeline.shape import Shape
from pockmark.render.noise import Noise, ramp
from recipes.collage import Collage, cut_out
from recipes.grounds import field_ground
from recipes.leaf_photos import by_crop, in_full_view, solidity
from recipes.leaf_shapes import bite, level, without_bites
from recipes.scenes import Picture
from recipes.stages import log_uniform, pick

CLASS_LIMITS = (0.05, 0.3)  # of the eaten share, between healthy, partial and severe
_LEAST_IN_VIEW = 0.5


def eaten_share(leaf: Picture) -> float:
    return sum(mark.area for mark in leaf.marks) / leaf.organs[0].area


class Leaflets:
    """Soybean leaflets as they were scanned, and uneaten leaves that were shot in daylight."""

    def __init__(self, part: str) -> None:
        crops = by_crop(part)
        self.soybean = [_small(without_bites(cut_out(p.picture))) for p in crops["soybean"]]
        self.uneaten = [
            _small(cut_out(Picture(photo.picture.rgb, photo.picture.organs)))
            for crop in ("bean", "bean", "pepper", "chilli", "apple")
            for photo in crops[crop]
            if photo.healthy and in_full_view(photo.picture)
            if solidity(photo.picture.organs[0]) > 0.93
        ]

    def draw(self, rng: Generator, class_id: int, other_share: float) -> Picture:
        """A leaf of a class: with its own bites if it has enough, and else with further ones."""
        low, high = [(0, 0.05), (0.05, 0.3), (0.32, 0.6)][class_id]
        if rng.random() < other_share:
            leaf = pick(rng, self.uneaten)
            return bite(rng, leaf, rng.uniform(low, high)) if class_id else leaf
        fitting = [leaf for leaf in self.soybean if low <= eaten_share(leaf) < high]
        if class_id == 2 or not fitting:
            return bite(rng, pick(rng, self.soybean), rng.uniform(low, high))
        healed = class_id == 0 and rng.random() < 0.5
        return replace(pick(rng, fitting), marks=[]) if healed else pick(rng, fitting)


def _small(leaf: Picture) -> Picture:
    return level(leaf.zoomed(min(1, 150 / math.sqrt(leaf.organs[0].area))))


def _lit(rng: Generator, leaf: Picture, green: np.ndarray, sun: float) -> Picture:
    """In the canopy's own green, folded along its midrib, and with the sky's sheen."""
    rgb = leaf.rgb.astype(np.float32) + 6
    own = np.median(rgb[::5, ::5], axis=(0, 1))
    rgb *= (green * np.exp(rng.normal(0, [0.07, 0.03, 0.1])) / own).astype(np.float32) ** 0.85
    y, x = np.mgrid[-1 : 1 : len(rgb) * 1j, -1 : 1 : rgb.shape[1] * 1j].astype(np.float32)
    slope = rng.normal(0, 0.25 * sun, 3)
    facing = slope[0] * np.tanh(8 * y) + slope[1] * y + slope[2] * x
    rgb *= np.exp(0.7 * facing + rng.normal(0, 0.13))[..., None]
    if rng.random() < 0.5 * sun:
        texture = (rgb[..., 1] / rgb[..., 1].mean()) ** 2
        sheen = ramp(facing + 0.12 * Noise(leaf.size_wh, 1, rng)(25, 3), 0, 0.6) * texture
        sheen = np.minimum(sheen * rng.uniform(0.3, 0.8), 0.9)
        rgb += (np.array([225, 235, 240], np.float32) - rgb) * sheen[..., None]
    return replace(leaf, rgb=rgb.clip(0, 255).astype(np.uint8))


def build_canopy(
    rng: Generator, leaflets: Leaflets, size_wh: tuple[int, int], leaf_px: float
) -> Picture:
    """`leaf_px` is the root of a leaf's area. The marks are the leaves that are half in view."""
    # The chilli photos' soil is all out of focus, and the beans' is seen from nearer.
    ground = cv2.pyrDown(field_ground(rng, (2 * size_wh[0], 2 * size_wh[1]), "chilli", far=True))
    collage, sun = Collage(rng, (ground * rng.uniform(0.4, 1)).astype(np.uint8)), rng.random()
    collage.shadow = 0.2 + 0.55 * sun
    green = np.array([85, 135, 60]) * np.exp(rng.normal(0, [0.13, 0.02, 0.3]) + rng.normal(0, 0.13))
    damaged, others = pick(rng, [0, rng.random(), rng.random()]), pick(rng, [0, 0.3, 0.7])
    chances = [1 - damaged, 0.7 * damaged, 0.3 * damaged]
    room = np.prod(size_wh) / leaf_px**2

    def lay(class_id: int, centre: np.ndarray, angle: float, size: float, **how) -> None:
        leaf = _lit(rng, leaflets.draw(rng, class_id, others), green, sun)
        middle = np.divide(leaf.size_wh, 2)
        tilt = affine.shift(*middle) @ affine.zoom(1, 1 - 0.5 * rng.random() ** 2.5)
        to_photo = collage.placing(leaf.organs[0], size * leaf_px, centre, angle)
        collage.lay(leaf, to_photo @ tilt @ affine.shift(*-middle), eaten=True, **how)

    for _ in range(round(room * pick(rng, [0, 0.5, 1, 1.5]))):  # deep in the shade
        place, angle = rng.uniform(0, size_wh), rng.uniform(0, 2 * math.pi)
        lay(0, place, angle, rng.uniform(0.6, 1), counts=False, light=rng.uniform(0.22, 0.5))
    collage.rgb = cv2.GaussianBlur(collage.rgb, (0, 0), leaf_px * rng.uniform(0.005, 0.04))
    for _ in range(max(1, round(room * log_uniform(rng, 0.2, 1.3) / 3))):  # three to a stalk
        node, way = rng.uniform(0, size_wh), rng.uniform(0, 2 * math.pi)
        size = rng.uniform(0.7, 1.25)
        foot = node - 2.2 * leaf_px * np.array([math.cos(way), math.sin(way)])
        stalk = (green * rng.uniform(0.6, 1.3) + (20, 5, 0)).tolist()
        ends = (point.astype(int).tolist() for point in (node, foot))
        cv2.line(collage.rgb, *ends, stalk, max(1, round(leaf_px / 22)), cv2.LINE_AA)
        for angle in way + np.array([-1.5, 1.5, 0]) + rng.normal(0, 0.2, 3):
            centre = node + 0.85 * size * leaf_px * np.array([math.cos(angle), math.sin(angle)])
            lay(rng.choice(3, p=chances), centre, angle, size * rng.uniform(0.9, 1.1))
    marks, classes = [], []
    for index, shown in collage.in_view(_LEAST_IN_VIEW).items():
        marks.append(Shape.of_box(shown.xyxy))
        share = collage.missing[collage.owner == index + 1].mean()
        classes.append(int(np.searchsorted(CLASS_LIMITS, share)))
    return Picture(collage.rgb, [Shape.of_box(np.array([0, 0, *size_wh]))], marks, classes)
