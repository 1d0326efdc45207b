"""Finds the same ground in two frames."""

from dataclasses import dataclass

import cv2
import numpy as np

from pockmark.pipeline.interfaces import Array

SIDE_PX = 1000
TIES = 24  # kept of each pair of frames

_GRID = 4
_FEATURES = 800
_LEAST_TIES = 14
_RATIO = 0.8


@dataclass(frozen=True)
class Features:
    points: Array  # from the centre, as shares of the photo's width
    descriptors: Array
    sharpness: float


@dataclass(frozen=True)
class Tie:
    """Points of one frame, and the same in another."""

    points: Array  # 2 x TIES x 2
    strength: int


def sharpness_of(grey: Array) -> float:
    """For comparing frames of like ground. A shake blurs one direction, so the worst decides."""
    kernels = np.array([[[0, 0, 0], [1, -2, 1], [0, 0, 0]], np.diag([1, -2, 1]) / 2], np.float32)
    turned = [*kernels, *np.rot90(kernels, axes=(1, 2))]
    energy = (cv2.norm(cv2.filter2D(grey, cv2.CV_16S, kernel), cv2.NORM_L1) for kernel in turned)
    return min(energy) / grey.size


def find_features(grey: Array) -> Features:
    """Spread over the frame, or a tree would take them all and the crop none."""
    height, width = grey.shape
    small = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    smooth = cv2.pyrUp(small, dstsize=(width, height))
    finder = cv2.ORB.create(3 * _FEATURES, 1.2, 2, edgeThreshold=19, fastThreshold=5)
    found = sorted(finder.detect(smooth), key=lambda point: -point.response)
    if not found:
        return Features(np.zeros((0, 2), np.float32), np.zeros((0, 32), np.uint8), 0)
    column, row = (np.array(cv2.KeyPoint.convert(found)) / (width, height) * _GRID).astype(int).T
    in_cell = (row * _GRID + column)[:, None] == np.arange(_GRID**2)
    rank = in_cell.cumsum(axis=0)[in_cell]
    chosen = [found[at] for at in np.argsort(rank, kind="stable")[:_FEATURES]]
    kept, descriptors = finder.compute(smooth, chosen)
    points = (np.array(cv2.KeyPoint.convert(kept)) + 0.5 - (width / 2, height / 2)) / width
    return Features(points.astype(np.float32), descriptors, sharpness_of(grey))


def tie(one: Features, other: Features) -> Tie | None:
    if min(len(one.points), len(other.points)) < _LEAST_TIES:
        return None
    # Hamming distances as a product of signs, which is several times as fast as counting bits.
    signs = [np.unpackbits(f.descriptors, axis=1).astype(np.float32) - 0.5 for f in (one, other)]
    likeness = signs[0] @ signs[1].T
    rows, best = np.arange(len(likeness)), likeness.argmax(axis=1)
    nearest = 64 - likeness[rows, best]
    is_mutual = likeness.max(axis=0)[best] == likeness[rows, best]
    likeness[rows, best] = -64
    is_clear = is_mutual & (nearest < _RATIO * (64 - likeness.max(axis=1)))
    pairs = np.stack([one.points[is_clear], other.points[best[is_clear]]])
    if is_clear.sum() < _LEAST_TIES:
        return None
    warp, fits = cv2.findHomography(
        pairs[0] * SIDE_PX, pairs[1] * SIDE_PX, cv2.USAC_DEFAULT, 3, maxIters=500
    )
    if warp is None or fits.sum() < _LEAST_TIES:
        return None
    pairs = pairs[:, fits[:, 0] > 0]
    return Tie(pairs[:, _spread(pairs[0])], int(fits.sum())) if _is_plausible(pairs) else None


def similarity(points: Array) -> tuple[complex, complex]:
    """The turn and zoom, and the shift, that take the first points to the second."""
    start, end = points[..., 0] + 1j * points[..., 1]
    centred = start - start.mean()
    turn = np.vdot(centred, end) / max(np.vdot(centred, centred).real, 1e-12)
    return complex(turn), complex(end.mean() - turn * start.mean())


def _is_plausible(pairs: Array) -> bool:
    """Two views from above differ by little more than a turn, and share more than a spot."""
    turn, shift = similarity(pairs)
    start, end = pairs[..., 0] + 1j * pairs[..., 1]
    extent = np.std(start)
    return bool(0.5 < abs(turn) < 2 and np.std(turn * start + shift - end) < 0.2 * extent > 0.006)


def _spread(points: Array) -> Array:
    """Each as far as can be from those before it."""
    chosen, distance = [0], np.full(len(points), np.inf)
    while len(chosen) < min(TIES, len(points)):
        distance = np.minimum(distance, np.square(points - points[chosen[-1]]).sum(axis=1))
        chosen.append(int(distance.argmax()))
    return np.resize(chosen, TIES)
