"""Turns the masks that a network drew into outlines of the same area."""

import numpy as np

from pockmark.assays.geometry import polygon_of, resized
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.detect import Detections
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.merge import Marks
from pockmark.pipeline.shape import Shape, simplify, trace

_TOLERANCE_PX = 0.7


def outline_mask(mask: Array) -> list[Shape]:
    """Outlines a mask's connected parts with few corners, the largest first.

    Figures are measured on outlines, so together they have just the area of the mask.
    """
    traced, shapes = trace(mask), []
    true_share = np.count_nonzero(mask) / max(sum(part.area for part in traced), 1)
    for part in traced:
        simple = simplify(part, _TOLERANCE_PX)
        polygon = polygon_of(simple.outline, simple.gaps) or polygon_of(part.outline, part.gaps)
        outline, *gaps = resized(polygon, true_share * part.area)
        shapes.append(Shape(outline, tuple(gaps)))
    return shapes


def trace_marks(marks: Marks, found: Detections, organs: list[Shape]) -> dict[int, Shape]:
    """Outlines each mark that has pixels on its organ which no more confident mark has."""
    shapes = {}
    for organ_index, organ in enumerate(organs):
        frame = boxes.whole_pixels(organ.xyxy)
        origin, size_wh = np.tile(frame[:2], 2), tuple((frame[2:] - frame[:2]).tolist())
        free = organ.mapped(affine.shift(*-frame[:2])).paint(size_wh).view(bool)
        for index in np.flatnonzero(marks.organ == organ_index).tolist():
            mask, box = _mask_of(marks.parts[index], found, frame)
            x0, y0, x1, y1 = box - origin
            if (mask & free[y0:y1, x0:x1]).any():
                free[y0:y1, x0:x1] &= ~mask
                shapes[index] = outline_mask(mask)[0].mapped(affine.shift(*box[:2]))
    return dict(sorted(shapes.items()))


def _mask_of(parts: list[int], found: Detections, frame: Array) -> tuple[Array, Array]:
    """Returns the union of the parts' masks, and the box within the frame that it fills."""
    box = boxes.around(found.mask_xyxy[parts].reshape(-1, 2))
    mask = np.zeros((box[3] - box[1], box[2] - box[0]), bool)
    for part in parts:
        x0, y0, x1, y1 = found.mask_xyxy[part] - np.tile(box[:2], 2)
        mask[y0:y1, x0:x1] |= found.masks[part] >= 128
    within = np.clip(box, np.tile(frame[:2], 2), np.tile(frame[2:], 2))
    x0, y0, x1, y1 = np.maximum(within - np.tile(box[:2], 2), 0)
    return mask[y0:y1, x0:x1], within
