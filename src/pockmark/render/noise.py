"""Random textures that look the same at every resolution."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline.interfaces import Array


@dataclass(frozen=True)
class Noise:
    size_wh: tuple[int, int]
    px_per_mm: float
    rng: Generator

    def __call__(self, cell_mm: float, octaves: int = 1, stretch: float = 1.0) -> Array:
        """A field of about unit spread, with blobs `cell_mm` high and `stretch` times as wide."""
        width, height = self.size_wh
        total = np.zeros((1, 1), np.float32)
        # Each octave has its own stream, so leaving out the invisible ones changes no other.
        for octave, rng in enumerate(self.rng.spawn(octaves)):
            cell_px = cell_mm * self.px_per_mm / 2**octave
            if cell_px * min(stretch, 1) < 0.8:
                break
            rows = math.ceil(height / cell_px / 2**octave + 0.5) * 2**octave
            columns = math.ceil(width / cell_px / stretch / 2**octave + 0.5) * 2**octave
            layer = rng.standard_normal((rows, columns), np.float32) * np.float32(0.65**octave)
            total = layer + cv2.resize(total, (columns, rows), interpolation=cv2.INTER_CUBIC)
            scale = cell_px
        if total.size == 1:
            return np.zeros((height, width), np.float32)
        full = cv2.resize(total, None, fx=scale * stretch, fy=scale, interpolation=cv2.INTER_CUBIC)
        return full[:height, :width]


def ramp(field: Array, start: float, width: float) -> Array:
    """0 below `start`, rising to 1 over `width`."""
    return np.clip((field - np.float32(start)) * np.float32(1 / width), 0, 1)


def wave(rng: Generator, at: Array, size: float, terms: int = 4) -> Array:
    """A smooth random curve over -1 to 1."""
    orders = np.arange(1, terms + 1)
    phases = np.multiply.outer(at, orders * 1.6) + rng.uniform(0, 2 * math.pi, terms)
    return np.sin(phases) @ (rng.normal(0, size, terms) / orders)


def tint(canvas: Array, colour: Array, cover: Array) -> None:
    """Lays a colour over a float canvas of three planes, in place."""
    canvas += (np.asarray(colour, np.float32)[:, None, None] - canvas) * cover
