"""Figures over a set of judged photos."""

import math
from collections import Counter
from typing import Any

import numpy as np

from pockmark.evaluation.judge import Judge, Judged, Tally, trait_name
from pockmark.evaluation.matching import precision_curves
from pockmark.inputs.bundle import Bundle
from pockmark.labels.labelset import LabelledPhoto
from pockmark.pipeline.interfaces import Array
from pockmark.schema.manifest import Manifest

_TRAITS = {
    "count": ("Count", "marks a photo"),
    "severity": ("Severity", "points"),
    "eaten": ("Eaten share", "points"),
    "damaged": ("Damaged share", "points"),
    "score": ("Score", "points"),
}
SCORE_NAMES = {
    "map50": "Box mAP50",
    "map50_95": "Box mAP50-95",
    "map50_at_threshold": "Box mAP50, over the counted marks only",
    "precision": "Precision",
    "recall": "Recall",
    "pixel_iou": "Marked pixel IoU",
    "pixel_f1": "Marked pixel F1",
    "accuracy": "Accuracy",
    "accuracy_one_view": "Accuracy from one view",
    "counted_share": "Share of photos that got a result",
    **{f"{trait}_r2": f"{name} R2" for trait, (name, _) in _TRAITS.items()},
    **{f"{trait}_rmse": f"{name} RMSE, {unit}" for trait, (name, unit) in _TRAITS.items()},
    **{f"{trait}_bias": f"{name} bias, {unit}" for trait, (name, unit) in _TRAITS.items()},
}


def score_photos(bundle: Bundle, photos: list[LabelledPhoto]) -> dict[str, float]:
    return summarise(Judge(bundle).all(photos), bundle.manifest)


def summarise(judged: list[Judged], manifest: Manifest) -> dict[str, float]:
    """A photo without a result misses all of its marks. Figures that are undefined are left out."""
    scores: dict[str, Any] = {}
    if manifest.scorer:
        scores["accuracy"] = np.mean([one.tally.measured == one.true for one in judged])
        singles = [score == one.true for one in judged for score in one.one_view_scores]
        scores["accuracy_one_view"] = np.mean(singles)
    else:
        ranked, counted = (
            np.array(list(average_precisions(judged, len(manifest.classes), of).values()))
            for of in ("ranked", "counted")
        )
        if ranked.size:
            scores = {"map50": ranked[:, 0].mean(), "map50_95": ranked.mean()}
            scores["map50_at_threshold"] = counted[:, 0].mean()
        rates = _rates(judged, [one.tally for one in judged])
        scores |= {name: rates[name] for name in ("precision", "recall")}
    errors = _errors(judged, [one.tally for one in judged])
    scores |= {f"{trait_name(manifest)}_{name}": errors[name] for name in ("r2", "rmse", "bias")}
    shared, true, found = np.sum([one.pixels for one in judged], axis=0)
    if true:
        scores |= {
            "pixel_iou": shared / (true + found - shared),
            "pixel_f1": 2 * shared / (true + found),
        }
    scores["counted_share"] = np.mean([one.result.status == "ok" for one in judged])
    return {name: round(float(value), 4) for name, value in scores.items() if value is not None}


def true_counts(judged: list[Judged]) -> Counter[int]:
    return Counter(class_id for one in judged for class_id in one.photo.mark_classes)


def class_curves(judged: list[Judged], class_count: int, of: str = "ranked") -> dict[int, Array]:
    """For each class that has labels."""
    matches, counts = [getattr(one, of) for one in judged], true_counts(judged)
    return {n: precision_curves(matches, n, counts[n]) for n in range(class_count) if counts[n]}


def average_precisions(
    judged: list[Judged], class_count: int, of: str = "ranked"
) -> dict[int, Array]:
    return {n: curves.mean(axis=1) for n, curves in class_curves(judged, class_count, of).items()}


def sweep(judged: list[Judged]) -> list[dict[str, Any]]:
    rows = []
    for confidence in judged[0].sweep:
        tallies = [one.sweep[confidence] for one in judged]
        rows.append({"confidence": confidence} | _rates(judged, tallies) | _errors(judged, tallies))
    return rows


def confusion(judged: list[Judged], manifest: Manifest) -> tuple[list[str], Array]:
    """True classes down and found ones across. The last is for what has no partner."""
    classes = manifest.classes
    table = np.zeros((len(classes) + 1,) * 2, int)
    for one in judged:
        if manifest.scorer:
            score = one.result.score
            table[one.photo.score_class, -1 if score is None else classes.index(str(score))] += 1
            continue
        found, labelled = one.regardless_of_class, np.array([*one.photo.mark_classes, -1])
        np.add.at(table, (labelled[found.partner[:, 0]], found.class_id), 1)
        missed = np.setdiff1d(np.arange(len(labelled) - 1), found.partner[:, 0])
        np.add.at(table, (labelled[missed], -1), 1)
    return [*classes, "nothing"], table


def _rates(judged: list[Judged], tallies: list[Tally]) -> dict[str, float | None]:
    hits, found = sum(t.hits for t in tallies), sum(t.found for t in tallies)
    true = true_counts(judged).total()
    return {
        "precision": hits / found if found else None,
        "recall": hits / true if true else None,
        "f1": 2 * hits / max(found + true, 1),
    }


def _errors(judged: list[Judged], tallies: list[Tally]) -> dict[str, float | None]:
    """R2 is against the line of equality, so a bias lowers it."""
    pairs = [(one.true, tally.measured) for one, tally in zip(judged, tallies, strict=True)]
    true, measured = np.array([pair for pair in pairs if None not in pair], float).reshape(-1, 2).T
    if not len(true):
        return dict.fromkeys(("r2", "rmse", "bias", "mean_error"))
    error = measured - true
    return {
        "r2": 1 - np.mean(error**2) / np.var(true) if np.var(true) > 1e-12 else None,
        "rmse": math.sqrt(np.mean(error**2)),
        "bias": error.mean(),
        "mean_error": abs(error).mean(),
    }
