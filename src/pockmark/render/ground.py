"""Bare soil, with stones, straw and weeds."""

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline.interfaces import Array
from pockmark.render.noise import Noise
from pockmark.render.skin import soil_colour

_LITTER = ((175, 160, 110), (80, 125, 55), (140, 135, 125), (50, 42, 35))


def paint_ground(rng: Generator, size_wh: tuple[int, int], px_per_mm: float) -> Array:
    noise = Noise(size_wh, px_per_mm, rng.spawn(1)[0])
    light = 1 + 0.09 * noise(220, 3) + 0.11 * noise(22, 4)
    rgb = cv2.merge([cv2.convertScaleAbs(light, alpha=level) for level in soil_colour(rng)])
    for _ in range(int(size_wh[0] * size_wh[1] / px_per_mm**2 * rng.uniform(0, 1e-4))):
        kind, start = rng.integers(len(_LITTER)), rng.uniform(0, size_wh)
        reach_mm, width_mm = (30, 2.5) if kind < 2 else (3, 9)
        end = start + rng.normal(0, reach_mm, 2) * px_per_mm
        colour = (np.array(_LITTER[kind]) * rng.uniform(0.7, 1.1)).tolist()
        weight = max(1, round(width_mm * px_per_mm * rng.uniform(0.5, 1.5)))
        cv2.line(
            rgb, start.astype(int).tolist(), end.astype(int).tolist(), colour, weight, cv2.LINE_AA
        )
    return rgb
