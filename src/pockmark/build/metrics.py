"""Scores of results against labels, on whole photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pockmark.build.labels import LabelledPhoto
from pockmark.pipeline import boxes
from pockmark.pipeline.interfaces import Array
from pockmark.result import Result


@dataclass(frozen=True)
class Matches:
    """Every mark found in a set of photos, the most confident first, and whether it is true."""

    confidence: Array
    class_id: Array
    hit: Array
    true_counts: Array  # by class

    def map50(self) -> float:
        """COCO's average precision at IoU 0.5, as the mean over classes."""
        precisions = []
        for class_id in np.flatnonzero(self.true_counts):
            hits = np.cumsum(self.hit[self.class_id == class_id])
            precision = hits / np.arange(1, len(hits) + 1)
            envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
            recall = hits / self.true_counts[class_id]
            precisions.append(envelope[np.searchsorted(recall, np.linspace(0, 1, 101))].mean())
        return float(np.mean(precisions)) if precisions else 0.0

    def recall(self) -> float:
        return float(self.hit.sum() / max(self.true_counts.sum(), 1))

    def precision(self) -> float:
        return float(self.hit.sum() / max(len(self.hit), 1))

    def f1(self) -> float:
        return float(2 * self.hit.sum() / max(len(self.hit) + self.true_counts.sum(), 1))


def match(photos: list[LabelledPhoto], results: list[Result], classes: Sequence[str]) -> Matches:
    """A photo that got no count misses all of its marks."""
    rows = []
    for photo, result in zip(photos, results, strict=True):
        true_xyxy, open_classes = photo.xyxy, np.array(photo.mark_classes, int)
        for mark in sorted(result["marks"], key=lambda mark: -mark["confidence"]):
            class_id = classes.index(mark["class"])
            fit = boxes.iou(true_xyxy, np.array(mark["xyxy"])) * (open_classes == class_id)
            hit = bool(fit.max(initial=0) >= 0.5)
            if hit:
                open_classes[fit.argmax()] = -1
            rows.append((mark["confidence"], class_id, hit))
    table = np.array(sorted(rows, key=lambda row: -row[0]), float).reshape(-1, 3)
    true_classes = np.array([class_id for p in photos for class_id in p.mark_classes], int)
    true_counts = np.bincount(true_classes, minlength=len(classes))
    return Matches(table[:, 0], table[:, 1].astype(int), table[:, 2].astype(bool), true_counts)


def r_squared(true: Array, predicted: Array) -> float:
    """Against the line of equality, so a bias lowers it."""
    return float(1 - np.square(predicted - true).sum() / max(np.var(true) * len(true), 1e-9))


def trait(photos: list[LabelledPhoto], results: list[Result], assay: str) -> tuple[Array, Array]:
    """The true and the measured value of what the assay reports, for each photo."""
    if assay == "lesions":
        true = [photo.severity_pct for photo in photos]
        return np.array(true), np.array([result["severity_pct"] or 0 for result in results])
    true = [len(photo.marks) for photo in photos]
    return np.array(true), np.array([len(result["marks"]) for result in results])
