"""Reads the outputs that ultralytics gives, to check a bundle's networks against them."""

import numpy as np

from pockmark.pipeline.interfaces import Array


def strongest_rows(outputs: list[Array], class_count: int) -> dict[str, Array]:
    """From N x (xywh, classes, mask coefficients) x anchors, and any prototypes."""
    xy, wh, chances, rest = np.split(outputs[0].transpose(0, 2, 1), [2, 4, 4 + class_count], axis=2)
    best = [chances.max(axis=2, keepdims=True), chances.argmax(axis=2, keepdims=True)]
    return in_order(np.concatenate([xy - wh / 2, xy + wh / 2, *best, rest], axis=2), outputs[1:])


def in_order(rows: Array, prototypes: list[Array]) -> dict[str, Array]:
    order = np.argsort(-rows[..., 4:5], axis=1, kind="stable")
    detections = np.take_along_axis(rows, order, axis=1).astype(np.float32)
    return dict(zip(("detections", "prototypes"), [detections, *prototypes], strict=False))


def from_shares(rows: Array, side_px: int) -> Array:
    """RT-DETR's rows start with xywh, as shares of the image."""
    xy, wh, rest = np.split(rows, [2, 4], axis=2)
    return np.concatenate([(xy - wh / 2) * side_px, (xy + wh / 2) * side_px, rest], axis=2)
