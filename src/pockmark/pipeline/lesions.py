"""Lesion outlines, and the Michereff scale of severity."""

from dataclasses import dataclass

import numpy as np

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.detect import Detections
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.merge import Marks
from pockmark.pipeline.shape import Shape, simplify, trace

_LEVEL_UPPER_BOUNDS = ((0.0, "0"), (1.5, "I"), (3.5, "II"), (8.0, "III"), (16.0, "IV"))
# A lesion on the margin may lie just outside the segmenter's outline.
_OUTLINE_SLACK_PX = 3


@dataclass(frozen=True)
class Lesion:
    outline: Array
    area_px: int


def severity_level(severity_pct: float) -> str:
    """An upper bound belongs to its level; V is above 16% and below 50%."""
    for bound, level in _LEVEL_UPPER_BOUNDS:
        if severity_pct <= bound:
            return level
    return "V" if severity_pct < 50 else "VI"


def outline_lesions(
    marks: Marks, found: Detections, organs: list[Shape]
) -> tuple[dict[int, Lesion], list[int]]:
    """The lesion of each mark that has one on its organ, and each organ's diseased area.

    A pixel belongs to the most confident mark that claims it, so that areas add up.
    """
    lesions, diseased_px = {}, []
    for organ_index, organ in enumerate(organs):
        frame = boxes.whole_pixels(boxes.grow(organ.xyxy, _OUTLINE_SLACK_PX))
        origin, size_wh = np.tile(frame[:2], 2), tuple((frame[2:] - frame[:2]).tolist())
        free = organ.mapped(affine.shift(*-frame[:2])).paint(size_wh, _OUTLINE_SLACK_PX).view(bool)
        total = 0
        for index in np.flatnonzero(marks.organ == organ_index).tolist():
            mask, box = _mask_of(marks.parts[index], found, frame)
            x0, y0, x1, y1 = box - origin
            mask &= free[y0:y1, x0:x1]
            if area_px := int(np.count_nonzero(mask)):
                free[y0:y1, x0:x1] &= ~mask
                lesions[index] = Lesion(simplify(trace(mask)[0], 0.7).outline + box[:2], area_px)
                total += area_px
        diseased_px.append(total)
    return lesions, diseased_px


def _mask_of(parts: list[int], found: Detections, frame: Array) -> tuple[Array, Array]:
    """The union of the parts' masks, and the box within the frame that it fills."""
    box = boxes.around(found.mask_xyxy[parts].reshape(-1, 2))
    mask = np.zeros((box[3] - box[1], box[2] - box[0]), bool)
    for part in parts:
        x0, y0, x1, y1 = found.mask_xyxy[part] - np.tile(box[:2], 2)
        mask[y0:y1, x0:x1] |= found.masks[part] >= 128
    within = np.clip(box, np.tile(frame[:2], 2), np.tile(frame[2:], 2))
    x0, y0, x1, y1 = np.maximum(within - np.tile(box[:2], 2), 0)
    return mask[y0:y1, x0:x1], within
