"""Arithmetic on `xyxy` boxes. Functions of two arguments broadcast."""

import cv2
import numpy as np

from pockmark.pipeline.interfaces import Array


def area(xyxy: Array) -> Array:
    sides = np.maximum(xyxy[..., 2:] - xyxy[..., :2], 0)
    return sides[..., 0] * sides[..., 1]


def centres(xyxy: Array) -> Array:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def grow(xyxy: Array, by: float) -> Array:
    return xyxy + np.array([-by, -by, by, by], np.float32)


def intersection(a: Array, b: Array) -> Array:
    near, far = np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    return np.concatenate([near, far], axis=-1)


def iou(a: Array, b: Array) -> Array:
    shared = area(intersection(a, b))
    return shared / np.maximum(area(a) + area(b) - shared, 1e-9)


def share_inside(inner: Array, outer: Array) -> Array:
    return area(intersection(inner, outer)) / np.maximum(area(inner), 1e-9)


def around(points: Array) -> Array:
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def whole_pixels(xyxy: Array) -> Array:
    """The smallest integer box that holds each box."""
    return np.concatenate([np.floor(xyxy[..., :2]), np.ceil(xyxy[..., 2:])], axis=-1).astype(int)


def suppress(xyxy: Array, confidence: Array, max_iou: float) -> Array:
    """Indices of the boxes that non-maximum suppression keeps, the most confident first."""
    xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])
    return np.asarray(cv2.dnn.NMSBoxes(xywh.tolist(), confidence.tolist(), 0, max_iou), int)


def overlapping_pairs(xyxy: Array) -> tuple[Array, Array]:
    """Every pair of boxes that overlap, once, found by a sweep instead of comparing all."""
    order = np.argsort(xyxy[:, 0], kind="stable")
    rank = np.arange(len(order))
    reach = np.searchsorted(xyxy[order, 0], xyxy[order, 2])
    partners = np.maximum(reach - rank - 1, 0)
    first = np.repeat(rank, partners)
    step = np.arange(len(first)) - np.repeat(np.cumsum(partners) - partners, partners)
    a, b = order[first], order[first + step + 1]
    overlap = (xyxy[a, 1] < xyxy[b, 3]) & (xyxy[b, 1] < xyxy[a, 3])
    return a[overlap], b[overlap]
