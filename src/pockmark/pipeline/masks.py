"""Turns a -seg network's coefficients and prototypes into a mask local to its box."""

import math

import cv2
import numpy as np

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import MASK_STRIDE, Array

# Boxes err by a pixel or two, which must not shave the mask.
_BOX_SLACK_PX = 2


def decode_mask(detection: Array, prototypes: Array | None) -> tuple[Array, Array]:
    """The chance, 0 to 255, that each pixel belongs to the detection, and the box that it fills."""
    if prototypes is None:
        return _stretched(detection)
    rows, columns = prototypes.shape[1:]
    box = boxes.whole_pixels(boxes.grow(detection[:4], _BOX_SLACK_PX))
    box = np.clip(box, [0, 0, 1, 1], np.tile([columns, rows], 2) * MASK_STRIDE - [1, 1, 0, 0])
    box[2:] = np.maximum(box[2:], box[:2] + 1)
    left, top = np.maximum(box[:2] // MASK_STRIDE - 1, 0)
    right, bottom = box[2:] // MASK_STRIDE + 2
    logits = np.einsum("c,chw->hw", detection[6:], prototypes[:, top:bottom, left:right])
    # Training targets are the covered share of each cell, so shares, not logits, are interpolated.
    chance = (127.5 * np.tanh(logits / 2) + 128).astype(np.uint8)
    fine = cv2.resize(chance, None, fx=MASK_STRIDE, fy=MASK_STRIDE)
    x0, y0, x1, y1 = box - np.array([left, top, left, top]) * MASK_STRIDE
    return fine[y0:y1, x0:x1], box


def _stretched(detection: Array) -> tuple[Array, Array]:
    side = math.isqrt(len(detection) - 6)
    box = boxes.whole_pixels(boxes.grow(detection[:4], 1))
    step = np.maximum(detection[2:4] - detection[:2], 1e-3) / side
    to_box = affine.shift(*detection[:2] - box[:2]) @ affine.zoom(*step)
    chance = (255 * detection[6:]).astype(np.uint8).reshape(side, side)
    return cv2.warpAffine(chance, affine.on_indices(to_box), (box[2:] - box[:2]).tolist()), box
