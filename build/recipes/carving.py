"""Holes for scoring alone. They are carved as relief and then lit, which training never does."""

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.render.spots import Spot
from recipes.stages import log_uniform


def carved_radius_mm(rng: Generator, _: float) -> float:
    return log_uniform(rng, 0.4, 2.5)


def carve_hole(spot: Spot, rng: Generator, _: bool) -> None:
    radius_px, middle = 1 / spot.pixel, np.array([-spot.x[0, 0], -spot.y[0, 0]]) / spot.pixel
    corners = rng.integers(6, 15)
    ways = (np.arange(corners) + rng.uniform(-0.4, 0.4, corners)) * 2 * np.pi / corners
    reach = radius_px * np.exp(rng.normal(0, rng.uniform(0.03, 0.25), corners))
    polygon = middle + reach[:, None] * np.stack([np.cos(ways), np.sin(ways)], axis=1)
    opening = cv2.fillPoly(np.zeros(spot.x.shape, np.uint8), [polygon.round().astype(np.int32)], 1)
    depth = np.sqrt(cv2.distanceTransform(opening, cv2.DIST_L2, 5) / radius_px) * rng.uniform(2, 5)
    down, across = np.gradient(cv2.GaussianBlur(depth, (0, 0), 1) * radius_px)
    lamp = rng.normal(0, 0.25, 2)
    lit = np.clip(
        1 + (lamp[0] * across + lamp[1] * down) / np.hypot(1, np.hypot(down, across)), 0, 2
    )
    for plane, absorbed in zip(spot.canvas, (0.85, 1, 1.1), strict=True):
        plane *= cv2.GaussianBlur(lit * (0.05 + 0.95 * np.exp(-absorbed * depth)), (0, 0), 0.9)
