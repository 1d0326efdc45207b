"""Everything that an evaluation found, as the JSON that it writes."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np

from pockmark.errors import UsageError
from pockmark.evaluation import scores
from pockmark.evaluation.judge import Judged, trait_name
from pockmark.inputs.bundle import Bundle
from pockmark.inputs.sheet import heading_key
from pockmark.labels.labelset import LabelledPhoto, LabelSet

_MAX_GROUPS = 30
_WORST = 12


def columns_to_break_down(photos: list[LabelledPhoto], wanted: list[str]) -> list[str]:
    """Those asked for, or else each that parts the photos into a few groups."""
    values = defaultdict(set)
    for photo in photos:
        for column, value in photo.columns.items():
            values[column].add(value)
    if not wanted:
        most = min(_MAX_GROUPS, len(photos) // 3)
        return [column for column, distinct in values.items() if 1 < len(distinct) <= most]
    known = {heading_key(column): column for column in values}
    if unknown := [column for column in wanted if heading_key(column) not in known]:
        raise UsageError(
            f"no column is headed {unknown[0]!r}: there are {', '.join(values)}; see --sheet"
        )
    return [known[heading_key(column)] for column in wanted]


def findings(
    judged: list[Judged], bundle: Bundle, labels: LabelSet, columns: list[str], notes: list[str]
) -> dict[str, Any]:
    manifest = bundle.manifest
    names, table = scores.confusion(judged, manifest)
    return {
        "model": bundle.info.as_dict(),
        "trait": trait_name(manifest),
        "rendered": labels.rendered,
        "notes": notes,
        "problems": [asdict(problem) for problem in labels.problems],
        **scores.summarise(judged, manifest),
        "classes": _by_class(judged, list(manifest.classes)),
        "confusion": {"labels": names, "true_by_found": table.tolist()},
        "sweep": scores.sweep(judged),
        "breakdown": {column: _by_group(judged, bundle, column) for column in columns},
        "worst": [one.photo.name for one in worst(judged)],
        "photos": [_row(one) for one in judged],
    }


def worst(judged: list[Judged]) -> list[Judged]:
    """Those without a result first, then by the error in the trait and in the marks."""

    def badness(one: Judged) -> tuple[bool, float, int]:
        row = _row(one)
        error = 0 if None in (row["true"], row["measured"]) else abs(row["measured"] - row["true"])
        return (
            one.true not in (None, 0) and row["measured"] is None,
            error,
            row["missed"] + row["false"],
        )

    return [one for one in sorted(judged, key=badness, reverse=True)[:_WORST] if any(badness(one))]


def _row(one: Judged) -> dict[str, Any]:
    return {
        "source": one.photo.name,
        "status": one.result.status,
        "error": one.result.error,
        "true": None if one.true is None else round(one.true, 3),
        "measured": one.tally.measured,
        "missed": len(one.photo.marks) - one.tally.hits,
        "false": one.tally.found - one.tally.hits,
    }


def _by_class(judged: list[Judged], classes: list[str]) -> dict[str, dict[str, Any]]:
    counts, rows = scores.true_counts(judged), {}
    for class_id, curves in scores.class_curves(judged, len(classes)).items():
        hit = np.concatenate([j.counted.hit[j.counted.class_id == class_id, 0] for j in judged])
        rows[classes[class_id]] = {
            "marks": counts[class_id],
            "map50": curves[0].mean(),
            "map50_95": curves.mean(),
            "precision": hit.mean() if len(hit) else None,
            "recall": hit.sum() / counts[class_id],
            "precision_by_recall": curves[0].round(4).tolist(),
        }
    return rows


def _by_group(judged: list[Judged], bundle: Bundle, column: str) -> dict[str, dict[str, float]]:
    groups = defaultdict(list)
    for one in judged:
        groups[one.photo.columns.get(column) or "(blank)"].append(one)
    return {
        value: {"photos": len(group)} | scores.summarise(group, bundle.manifest)
        for value, group in sorted(groups.items())
    }
