"""Chooses a new bundle's precision, threshold and limits, by scanning its tuning photos."""

import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pockmark.evaluation.judge import Judge, Judged
from pockmark.evaluation.scores import average_precisions, sweep
from pockmark.inputs.bundle import Bundle
from pockmark.labels.labelset import LabelledPhoto
from pockmark.pipeline import boxes
from pockmark.runtimes.quantize import has_ranges
from pockmark.scanner.engine import cpu_engine
from pockmark.schema.manifest import Manifest
from pockmark.training.quality_limits import SCANS_A_PHOTO, find_limits, with_limits

log = logging.getLogger(__name__)

_MAX_INT8_COST = 0.01  # of mAP50
_MAX_PHOTOS = 150


def calibrate(
    folder: Path,
    manifest: Manifest,
    tune: list[LabelledPhoto],
    usual: list[LabelledPhoto],
    *,
    seconds: float,
) -> Bundle:
    """`manifest` comes with FP32 networks and no limits. No `usual` photo is to be refused."""
    bundle = Bundle(folder, manifest, "")
    if manifest.detector:
        started, tune = time.monotonic(), tune[:_MAX_PHOTOS]
        judged = Judge(bundle).all(tune)
        seconds_a_photo = (time.monotonic() - started) / len(tune)
        bundle, judged = _fastest_precision(bundle, tune, judged)
        bundle = changed(bundle, confidence=_best_threshold(judged))
        bundle = _with_subject_check(bundle, judged)
        tune = tune[: max(2, min(round(seconds / seconds_a_photo / SCANS_A_PHOTO), 60))]
    limits = find_limits(bundle, cpu_engine(bundle).observer.networks, tune, usual)
    return replace(bundle, manifest=with_limits(bundle.manifest, limits))


def changed(bundle: Bundle, **fields: Any) -> Bundle:
    return replace(bundle, manifest=bundle.manifest.model_copy(update=fields))


def _fastest_precision(
    bundle: Bundle, photos: list[LabelledPhoto], judged: list[Judged]
) -> tuple[Bundle, list[Judged]]:
    def map50(of: list[Judged]) -> float:
        by_class = average_precisions(of, len(bundle.manifest.classes))
        return float(np.mean([precisions[0] for precisions in by_class.values()] or 0))

    reference = map50(judged)
    for role in reversed(bundle.roles):
        if has_ranges(bundle.onnx(role)):
            spec = bundle.spec(role).model_copy(update={"cpu_precision": "int8"})
            trial = changed(bundle, **{role: spec})
            score = map50(tried := Judge(trial).all(photos))
            log.info("mAP50 %.4f in FP32, and %.4f with the %s in INT8", reference, score, role)
            if reference - score < _MAX_INT8_COST:
                bundle, judged = trial, tried
    return bundle, judged


def _with_subject_check(bundle: Bundle, judged: list[Judged]) -> Bundle:
    """Where the marks are the subject, a photo with far fewer than usual is of something else."""
    scale = bundle.manifest.working_scale
    if not scale.mark_size_px:
        return bundle
    if sum(one.tally.hits for one in judged) < sum(len(one.photo.marks) for one in judged) / 2:
        # It finds too little for its marks to tell the scale or the subject.
        return changed(bundle, working_scale=scale.model_copy(update={"mark_size_px": None}))
    covers = [
        boxes.area(np.reshape([mark.xyxy for mark in one.result.marks], (-1, 4))).sum()
        / np.prod(one.photo.size_wh)
        for one in judged
    ]
    return changed(bundle, least_cover=round(min(0.4 * np.percentile(covers, 3), 0.1), 3))


def _best_threshold(judged: list[Judged]) -> float:
    """Of the thresholds that measure the trait about best, the one whose marks are truest."""
    rows = [row for row in sweep(judged) if row["confidence"] <= 0.7] or sweep(judged)[:1]
    rows = [row for row in rows if row["recall"]] or rows  # finding nothing is never the answer
    errors = np.array([np.inf if row["mean_error"] is None else row["mean_error"] for row in rows])
    about_best = [row for row, e in zip(rows, errors, strict=True) if e <= 1.1 * errors.min()]
    best = max(about_best, key=lambda row: (row["f1"], -abs(row["confidence"] - 0.25)))
    log.info(
        "Confidence %.2f measures the trait best, with F1 %.3f", best["confidence"], best["f1"]
    )
    return float(best["confidence"])
