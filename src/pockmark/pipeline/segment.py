"""Finds the organs: roughly in an overview of the photo, then exactly in a close-up of each."""

import math

import cv2
import numpy as np

from pockmark.errors import PhotoError
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import MASK_STRIDE, Array, Network, Pixels, Views
from pockmark.pipeline.masks import decode_mask
from pockmark.pipeline.shape import Shape, simplify, trace

MAX_ORGANS = 100

_CLOSE_UP_FILL = 0.78
_MAX_STRETCH = 3.0
_CANDIDATE_CONFIDENCE = 0.15
_CLOSE_UP_BATCH = 16


def overview(size_wh: tuple[int, int], side_px: int) -> Array:
    """The view that shows a whole photo, centred."""
    centre = affine.shift(size_wh[0] / 2, size_wh[1] / 2)
    return centre @ affine.zoom(max(size_wh) / side_px) @ affine.shift(-side_px / 2, -side_px / 2)


def close_up(organ: Shape, side_px: int) -> Array:
    """The view that lays an organ level and stretches it to fill the square.

    Marker lines run along a root, so the stretch puts pixels where its section's edges are.
    """
    centre, (length, width), degrees = cv2.minAreaRect(_points(organ))
    if width > length:
        length, width, degrees = width, length, degrees + 90
    span_px = side_px * _CLOSE_UP_FILL
    return (
        affine.shift(*centre)
        @ affine.turn(math.radians(degrees))
        @ affine.zoom(length / span_px, max(width, length / _MAX_STRETCH) / span_px)
        @ affine.shift(-side_px / 2, -side_px / 2)
    )


def square_views(matrices: list[Array], side_px: int) -> Views:
    step = float(np.median([affine.step(matrix) for matrix in matrices]))
    # An outline needs less detail than a mark does, and a coarser photo decodes sooner.
    return Views(np.stack(matrices), (side_px, side_px), affine.shrink_for(step * 1.3))


def find_organs(
    pixels: Pixels, segmenter: Network, *, side_px: int, confidence: float
) -> list[Shape]:
    """The organs in reading order, in the photo's pixels."""
    rough, is_full = _survey(pixels, segmenter, side_px, _CANDIDATE_CONFIDENCE)
    if len(rough) > MAX_ORGANS or is_full:
        raise PhotoError(f"too many organs in one photo: the limit is {MAX_ORGANS}")
    found = _look_closely(pixels, segmenter, side_px, rough)
    # A rough outline may have held only part of its organ, or much else.
    unsettled = [organ for organ, _, settled in found if not settled]
    found = [entry for entry in found if entry[2]]
    found += _look_closely(pixels, segmenter, side_px, unsettled)
    found.sort(key=lambda entry: -entry[1])
    sure = [_within(organ, pixels.size_wh) for organ, score, _ in found if score >= confidence]
    # Less than a cell of the overview is a sliver along the photo's edge, or a crumb.
    least_px = MASK_STRIDE * max(pixels.size_wh) / side_px
    solid = [organ for organ in sure if min(cv2.minAreaRect(_points(organ))[1]) > least_px]
    return _in_reading_order(_distinct(solid))


def find_heap(
    pixels: Pixels, segmenter: Network, *, side_px: int, confidence: float
) -> list[Shape]:
    """The roots of a plot, from the overview alone: it is enough to tell them from the ground."""
    organs, _ = _survey(pixels, segmenter, side_px, confidence)
    return _in_reading_order([_within(organ, pixels.size_wh) for organ in organs])


def whole_photo(size_wh: tuple[int, int]) -> list[Shape]:
    return [Shape.of_box(np.array([0, 0, *size_wh]))]


def _survey(
    pixels: Pixels, segmenter: Network, side_px: int, confidence: float
) -> tuple[list[Shape], bool]:
    """Rough outlines, and whether they filled the network's top K."""
    to_photo = overview(pixels.size_wh, side_px)
    outputs = segmenter(pixels.cut(square_views([to_photo], side_px)))
    detections = outputs["detections"][0]
    candidates = detections[detections[:, 4] >= confidence]
    kept = candidates[boxes.suppress(candidates[:, :4], candidates[:, 4], 0.7)]
    shapes = (_shape_of(detection, outputs["prototypes"][0]) for detection in kept)
    organs = _distinct([shape.mapped(to_photo) for shape in shapes if shape])
    return organs, len(candidates) == len(detections)


def _look_closely(
    pixels: Pixels, segmenter: Network, side_px: int, rough: list[Shape]
) -> list[tuple[Shape, float, bool]]:
    """Each organ as its close-up shows it, its confidence, and whether it was where expected."""
    found = []
    for start in range(0, len(rough), _CLOSE_UP_BATCH):
        batch = rough[start : start + _CLOSE_UP_BATCH]
        matrices = [close_up(organ, side_px) for organ in batch]
        outputs = segmenter(pixels.cut(square_views(matrices, side_px)))
        for index, (organ, to_photo) in enumerate(zip(batch, matrices, strict=True)):
            detections = outputs["detections"][index]
            fit = boxes.iou(detections[:, :4], organ.mapped(np.linalg.inv(to_photo)).xyxy)
            best = int(np.argmax(detections[:, 4] * np.minimum(fit, 0.5)))
            if detections[best, 4] < _CANDIDATE_CONFIDENCE or fit[best] < 0.15:
                continue
            if shape := _shape_of(detections[best], outputs["prototypes"][index]):
                in_view = shape.xyxy.min() > 2 and shape.xyxy.max() < side_px - 2
                settled = bool(in_view and fit[best] > 0.7)
                found.append((shape.mapped(to_photo), float(detections[best, 4]), settled))
    return found


def _shape_of(detection: Array, prototypes: Array) -> Shape | None:
    chance, box = decode_mask(detection, prototypes)
    parts = trace(chance >= 128)
    return simplify(parts[0], 0.8).mapped(affine.shift(*box[:2])) if parts else None


def _points(organ: Shape) -> Array:
    return organ.outline.astype(np.float32)


def _within(organ: Shape, size_wh: tuple[int, int]) -> Shape:
    return Shape(np.clip(organ.outline, 0, size_wh), organ.gaps)


def _distinct(organs: list[Shape]) -> list[Shape]:
    """Drops each organ that mostly shares its ground with an earlier one."""
    organs = [organ for organ in organs if organ.area > 0]
    if len(organs) < 2:
        return organs
    first, second = boxes.overlapping_pairs(np.array([organ.xyxy for organ in organs]))
    dropped: set[int] = set()
    for earlier, later in sorted(map(sorted, zip(first.tolist(), second.tolist(), strict=True))):
        if earlier not in dropped and _shared_ground(organs[earlier], organs[later]) > 0.5:
            dropped.add(later)
    return [organ for index, organ in enumerate(organs) if index not in dropped]


def _shared_ground(a: Shape, b: Shape) -> float:
    """The share of the smaller shape that the other covers."""
    smaller, larger = sorted((a, b), key=lambda shape: shape.area)
    x0, y0, x1, y1 = smaller.xyxy
    to_grid = affine.zoom(32 / (x1 - x0), 32 / (y1 - y0)) @ affine.shift(-x0, -y0)
    own, other = (shape.mapped(to_grid).paint((32, 32)) for shape in (smaller, larger))
    return float((own & other).sum() / max(own.sum(), 1))


def _in_reading_order(organs: list[Shape]) -> list[Shape]:
    rows: list[list[Shape]] = []
    for organ in sorted(organs, key=lambda organ: boxes.centres(organ.xyxy)[1]):
        if rows and boxes.centres(organ.xyxy)[1] < rows[-1][0].xyxy[3]:
            rows[-1].append(organ)
        else:
            rows.append([organ])
    return [organ for row in rows for organ in sorted(row, key=lambda organ: organ.xyxy[0])]


def typical_size_px(organs: list[Shape]) -> float:
    """The root of the area of the organ that holds the median pixel, so crumbs do not sway it."""
    areas = np.sort([organ.area for organ in organs])
    return math.sqrt(areas[np.searchsorted(np.cumsum(areas), areas.sum() / 2)])
