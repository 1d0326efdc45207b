"""Judges focus by the organ's edge, which a clean plant has as much as a damaged one."""

import math

import cv2
import numpy as np

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array, Pixels, Views
from pockmark.pipeline.shape import Shape

_PROBES = 64
_PROBE_WH = (96, 3)
_DIRECTIONS = 4
_MIN_CONTRAST = 16
_FINE_PX, _COARSE_PX = 1.0, 3.0
_MAX_BLUR_PX = 30.0


def measure_blur(pixels: Pixels, organs: list[Shape], scale: float) -> list[float | None]:
    """Each organ's blur, as the sigma of a Gaussian in working pixels; None if it has no edge.

    Shadows and a shallow focus soften parts of any edge, so the sharper parts speak for it.
    A shake leaves the edges along it sharp, so the worst direction decides.
    """
    matrices = np.concatenate([_probes(organ, scale) for organ in organs])
    measured = (values.reshape(-1, _PROBES) for values in _measure(pixels, matrices, scale))
    return [
        _of_organ(blur[usable], direction[usable])
        for blur, direction, usable in zip(*measured, strict=True)
    ]


def measure_scene_blur(pixels: Pixels, scale: float) -> float | None:
    """For a photo with no outline to go by: across whatever edges a grid of strips meets."""
    places = (np.mgrid[:6, :6].reshape(2, -1).T + 1) / 7 * pixels.size_wh
    centred = affine.zoom(1 / scale) @ affine.shift(-_PROBE_WH[0] / 2, -_PROBE_WH[1] / 2)
    turns = [affine.turn(math.pi * way / _DIRECTIONS) for way in range(_DIRECTIONS)]
    matrices = np.stack([affine.shift(*xy) @ turn @ centred for xy in places for turn in turns])
    blur, direction, usable = _measure(pixels, matrices, scale)
    return _of_organ(blur[usable], direction[usable])


def _measure(pixels: Pixels, matrices: Array, scale: float) -> tuple[Array, Array, Array]:
    """Each strip's blur and direction, and whether it crosses an edge."""
    strips = pixels.read(Views(matrices, _PROBE_WH, affine.shrink_for(1 / scale)))
    blur, contrast = _edge_blur(strips.mean(axis=1, dtype=np.float32))
    ends = matrices[:, :2] @ np.array([[0, _PROBE_WH[0]], [1.5, 1.5], [1, 1]])
    # The edge of the photo is always sharp.
    in_photo = ((ends > 2 / scale) & (ends < np.array(pixels.size_wh)[:, None] - 2 / scale)).all(
        (1, 2)
    )
    usable = in_photo & (contrast > _MIN_CONTRAST)
    angle = np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0])
    direction = np.rint(angle / math.pi * _DIRECTIONS) % _DIRECTIONS
    return blur, direction, usable


def _of_organ(blur: Array, direction: Array) -> float | None:
    if len(blur) < 4:
        return None
    facing = [blur[direction == way] for way in range(_DIRECTIONS)]
    sets = [blur, *(values for values in facing if len(values) >= 6)]
    return max(float(np.sort(values)[len(values) // 4]) for values in sets)


def _probes(organ: Shape, scale: float) -> Array:
    """Strips across the outline, evenly spaced along it."""
    ring = np.vstack([organ.outline, organ.outline[:1]])
    travelled = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(ring, axis=0).T))])
    stops = np.linspace(0, travelled[-1], 2 * _PROBES, endpoint=False)
    points = np.stack([np.interp(stops, travelled, axis) for axis in ring.T], axis=1)
    along = points[1::2] - np.roll(points[1::2], 1, axis=0)
    along /= np.maximum(np.hypot(*along.T)[:, None], 1e-9) * scale
    matrices = np.tile(np.eye(3), (_PROBES, 1, 1))
    matrices[:, :2] = np.stack([along[:, ::-1] * [1, -1], along, points[::2]], axis=2)
    return matrices @ affine.shift(-_PROBE_WH[0] / 2, -_PROBE_WH[1] / 2)


def _edge_blur(profiles: Array) -> tuple[Array, Array]:
    """The blur and the height of the strongest edge in each RGB profile.

    More smoothing flattens a sharp edge much and a blurred one little, whatever its contrast.
    """
    fine, coarse = (_slope(profiles, sigma) for sigma in (_FINE_PX, _COARSE_PX))
    at = coarse.argmax(axis=1)[:, None]
    nearby = np.clip(at + np.arange(-2, 3), 0, fine.shape[1] - 1)
    peak = np.take_along_axis(coarse, at, 1)[:, 0]
    ratio = np.take_along_axis(fine, nearby, 1).max(axis=1) / np.maximum(peak, 1e-6)
    variance = (_COARSE_PX**2 - _FINE_PX**2) / np.maximum(ratio**2 - 1, 1e-6) - _FINE_PX**2
    blur = np.sqrt(np.clip(variance, 0, _MAX_BLUR_PX**2))
    return blur, peak * np.hypot(blur, _COARSE_PX) * math.sqrt(2 * math.pi)


def _slope(profiles: Array, sigma_px: float) -> Array:
    smooth = cv2.GaussianBlur(profiles, (2 * math.ceil(3 * sigma_px) + 1, 1), sigma_px)
    return np.sqrt(np.square(np.diff(smooth, axis=1)).sum(axis=2))
