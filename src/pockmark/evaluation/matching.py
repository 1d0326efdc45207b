"""Pairs found marks with labelled ones, as COCO does."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pockmark.labels.labelset import LabelledPhoto
from pockmark.pipeline import boxes
from pockmark.pipeline.interfaces import Array
from pockmark.schema.result import Mark

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Matches:
    """A row for each mark found, the most confident first."""

    confidence: Array
    class_id: Array
    partner: Array  # its label at each of IOU_THRESHOLDS, or -1

    @property
    def hit(self) -> Array:
        return self.partner >= 0


def match(
    photo: LabelledPhoto, marks: list[Mark], classes: Sequence[str], *, any_class: bool = False
) -> Matches:
    marks = sorted(marks, key=lambda mark: -mark.confidence)
    xyxy = np.array([mark.xyxy for mark in marks], float).reshape(-1, 4)
    class_id = np.array([classes.index(mark.name) for mark in marks], int)
    pairs = np.sort(boxes.overlapping_pairs(np.vstack([xyxy, photo.xyxy])), axis=0)
    found, true = pairs[:, (pairs[0] < len(marks)) & (pairs[1] >= len(marks))] - [[0], [len(marks)]]
    iou = boxes.iou(xyxy[found], photo.xyxy[true])
    near = (iou >= 0.5) & (any_class | (class_id[found] == np.array(photo.mark_classes, int)[true]))
    candidates = defaultdict(list)
    for at in np.flatnonzero(near)[np.argsort(-iou[near], kind="stable")]:
        candidates[found[at]].append((true[at], iou[at] >= IOU_THRESHOLDS))
    partner = np.full((len(marks), len(IOU_THRESHOLDS)), -1)
    free = np.ones((len(photo.marks), len(IOU_THRESHOLDS)), bool)
    for index in sorted(candidates):
        for label, close_enough in candidates[index]:
            taken = close_enough & free[label] & (partner[index] < 0)
            partner[index, taken], free[label, taken] = label, False
    return Matches(np.array([mark.confidence for mark in marks]), class_id, partner)


def precision_curves(matches: list[Matches], class_id: int, true_count: int) -> Array:
    """The best precision at each of RECALLS or more, for each of IOU_THRESHOLDS."""
    confidence = np.concatenate([m.confidence[m.class_id == class_id] for m in matches])
    hit = np.concatenate([m.hit[m.class_id == class_id] for m in matches])
    curves = []
    for hits in np.cumsum(hit[np.argsort(-confidence, kind="stable")], axis=0).T:
        precision = hits / np.arange(1, len(hits) + 1)
        envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
        curves.append(envelope[np.searchsorted(hits / true_count, RECALLS)])
    return np.array(curves)
