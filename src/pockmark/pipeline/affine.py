"""3 x 3 affine matrices."""

import math

import numpy as np

from pockmark.pipeline.interfaces import Array


def shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def zoom(x: float, y: float | None = None) -> Array:
    return np.diag([x, x if y is None else y, 1.0])


def turn(radians: float) -> Array:
    cos, sin = math.cos(radians), math.sin(radians)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def of_complex(factor: complex) -> Array:
    """The turn and zoom that multiplying x + iy by it would give."""
    return np.array([[factor.real, -factor.imag, 0], [factor.imag, factor.real, 0], [0, 0, 1]])


def apply(matrix: Array, points: Array) -> Array:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def corners(xyxy: Array) -> Array:
    return xyxy[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def on_indices(matrices: Array) -> Array:
    """The same maps as libraries take them: 2 x 3, with pixel centres at whole numbers."""
    return (shift(-0.5, -0.5) @ matrices @ shift(0.5, 0.5))[..., :2, :]


def step(matrix: Array) -> float:
    """How many output pixels one input pixel spans, as the mean of both axes."""
    return math.sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]))


def shrink_for(photo_px_per_px: float) -> int:
    """The coarsest power-of-two reduction that keeps a view's detail, give or take a sixth."""
    return 2 ** max(0, math.floor(math.log2(photo_px_per_px * 1.2)))
