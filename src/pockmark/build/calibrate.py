"""Chooses a new bundle's threshold, precision and limits, by scanning its tuning photos."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from pockmark.build.labels import LabelledPhoto
from pockmark.build.metrics import match, r_squared, trait
from pockmark.bundle import Bundle, load_bundle, write_manifest
from pockmark.cores import usable_cores
from pockmark.files import read_photo
from pockmark.manifest import ROLES, Manifest
from pockmark.options import Options
from pockmark.parallel import ordered_map
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array, Views
from pockmark.pipeline.measure import conclude
from pockmark.pipeline.observe import Networks, likely_side_px, observe
from pockmark.pipeline.segment import typical_size_px
from pockmark.pipeline.sharpness import measure_blur
from pockmark.result import Result
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.openvino_runtime import load_networks

log = logging.getLogger(__name__)

NO_LIMIT = 1000.0
# Average precision looks at marks far below the threshold that counts use.
MAP_CONFIDENCE = 0.02

_MAX_INT8_COST = 0.01  # of mAP50
# As a share of the recall on good photos. A count must hold to 5%, and has other errors too.
# Severity loses less than recall does, since the smallest lesions go first.
MAX_RECALL_LOSS = {"holes": 0.025, "lesions": 0.05}
_THRESHOLDS = np.arange(0.1, 0.71, 0.05).round(2)
_BLURS_PX = (0.7, 1.0, 1.3, 1.6, 2.0, 2.5, 3.2, 4.0, 5.0, 6.5)
_ENLARGEMENTS = (1.25, 1.5, 1.8, 2.2, 2.7, 3.3, 4.0, 5.0)


@dataclass(frozen=True)
class Trial:
    """A bundle in the making, with its networks loaded."""

    bundle: Bundle
    networks: Networks

    @classmethod
    def of(cls, folder: Path, manifest: Manifest) -> "Trial":
        write_manifest(folder, manifest)
        return cls.of_bundle(load_bundle(folder))

    @classmethod
    def of_bundle(cls, bundle: Bundle) -> "Trial":
        return cls(bundle, load_networks(bundle))

    @property
    def manifest(self) -> Manifest:
        return self.bundle.manifest

    def scan_pixels(self, pixels: ArrayPixels, confidence: float | None = None) -> Result:
        seen = observe(pixels, self.networks, self.manifest, Options(confidence=confidence))
        return conclude(seen, self.bundle.info)

    def scan(self, photos: list[LabelledPhoto], confidence: float | None = None) -> list[Result]:
        def scan_one(photo: LabelledPhoto) -> Result:
            pixels = open_photo(read_photo(photo.path), likely_side_px(self.manifest))
            return self.scan_pixels(pixels, confidence)

        return list(ordered_map(scan_one, photos, usable_cores()))

    def map50(self, photos: list[LabelledPhoto]) -> float:
        return match(photos, self.scan(photos, MAP_CONFIDENCE), self.manifest.classes).map50()


def calibrate(folder: Path, manifest: Manifest, photos: list[LabelledPhoto]) -> Trial:
    """`manifest` comes with FP32 networks and no limits."""
    trial = _fastest_precision(folder, manifest, photos)
    confidence = _best_threshold(trial, photos)
    trial = Trial.of(folder, trial.manifest.model_copy(update={"confidence": confidence}))
    enlargement, blur_px = _limits(trial, photos)
    scale = manifest.working_scale.model_copy(update={"max_enlargement": enlargement})
    limits = {"working_scale": scale, "max_blur_px": blur_px}
    return Trial.of(folder, trial.manifest.model_copy(update=limits))


def _fastest_precision(folder: Path, manifest: Manifest, photos: list[LabelledPhoto]) -> Trial:
    best = Trial.of(folder, manifest)
    reference = best.map50(photos)
    for role in reversed(ROLES):
        spec = best.bundle.spec(role).model_copy(update={"cpu_precision": "int8"})
        trial = Trial.of(folder, best.manifest.model_copy(update={role: spec}))
        score = trial.map50(photos)
        log.info("mAP50 %.4f in FP32, and %.4f with the %s in INT8", reference, score, role)
        if reference - score < _MAX_INT8_COST:
            best = trial
    return best


def _best_threshold(trial: Trial, photos: list[LabelledPhoto]) -> float:
    """Of the thresholds that measure the trait about best, the one whose marks are truest."""
    errors, f1_scores = [], []
    for confidence in _THRESHOLDS.tolist():
        results = trial.scan(photos, confidence)
        true, measured = trait(photos, results, trial.manifest.assay)
        matches = match(photos, results, trial.manifest.classes)
        errors.append(abs(measured - true).mean())
        f1_scores.append(matches.f1())
        log.info("confidence %.2f: mean error %.3f, F1 %.3f", confidence, errors[-1], f1_scores[-1])
    about_best = np.array(errors) <= 1.1 * min(errors)
    return float(_THRESHOLDS[np.argmax(np.where(about_best, f1_scores, -1))])


def _limits(trial: Trial, photos: list[LabelledPhoto]) -> tuple[float, float]:
    """The enlargement and the measured blur at which recall has fallen as far as it may."""
    size_px = trial.manifest.working_scale.organ_size_px
    finest = sorted(photos, key=lambda photo: -typical_size_px(photo.organs))[:40]
    good = [_at_size(photo, size_px) for photo in finest]

    def recall_and_blur(spoil: Callable[[Array], Array]) -> tuple[float, float]:
        def scan_one(job: tuple[Array, LabelledPhoto]) -> tuple[LabelledPhoto, Result, float]:
            pixels = ArrayPixels(spoil(job[0]))
            factor = pixels.size_wh[0] / job[0].shape[1]
            photo = _scaled(job[1], factor)
            blurs = measure_blur(pixels, photo.organs, 1 / factor)
            return photo, trial.scan_pixels(pixels), max(blur or 0 for blur in blurs)

        labels, results, blurs = zip(*ordered_map(scan_one, good, usable_cores()), strict=True)
        recall = match(list(labels), list(results), trial.manifest.classes).recall()
        return recall, float(np.median(blurs))

    good_recall, good_blur = recall_and_blur(lambda rgb: rgb)
    least = good_recall * (1 - MAX_RECALL_LOSS[trial.manifest.assay])

    def limit(start: float, steps: Iterator[tuple[float, float]], what: str) -> float:
        last_recall, last = good_recall, start
        for recall, value in steps:
            log.info("%s %.2f: recall %.3f, from %.3f", what, value, recall, good_recall)
            if recall < least:
                return round(float(np.interp(least, [recall, last_recall], [value, last])), 2)
            last_recall, last = recall, value
        return round(last, 2)

    coarser = ((recall_and_blur(partial(_reduce, by=by))[0], by) for by in _ENLARGEMENTS)
    softer = (recall_and_blur(partial(_blur, sigma_px=sigma)) for sigma in _BLURS_PX)
    return limit(1.0, coarser, "enlargement"), max(limit(good_blur, softer, "blur"), 1.0)


def _reduce(rgb: Array, by: float) -> Array:
    return cv2.resize(rgb, None, fx=1 / by, fy=1 / by, interpolation=cv2.INTER_AREA)


def _blur(rgb: Array, sigma_px: float) -> Array:
    return cv2.GaussianBlur(rgb, (0, 0), sigma_px)


def _at_size(photo: LabelledPhoto, size_px: float) -> tuple[Array, LabelledPhoto]:
    pixels, scale = open_photo(read_photo(photo.path)), size_px / typical_size_px(photo.organs)
    width, height = (math.floor(side * scale) for side in pixels.size_wh)
    views = Views(affine.zoom(1 / scale)[None], (width, height), affine.shrink_for(1 / scale))
    return pixels.cut(views)[0], _scaled(photo, scale)


def _scaled(photo: LabelledPhoto, factor: float) -> LabelledPhoto:
    organs, marks = (
        [s.mapped(affine.zoom(factor)) for s in of] for of in (photo.organs, photo.marks)
    )
    return replace(photo, organs=organs, marks=marks)


def score(trial: Trial, photos: list[LabelledPhoto]) -> dict[str, float]:
    """On photos that took no part in training or in `calibrate`."""
    results = trial.scan(photos)
    matches = match(photos, results, trial.manifest.classes)
    true, measured = trait(photos, results, trial.manifest.assay)
    name = "severity" if trial.manifest.assay == "lesions" else "count"
    scores = {
        "map50": trial.map50(photos),
        "map50_at_threshold": matches.map50(),
        "precision": matches.precision(),
        "recall": matches.recall(),
        f"{name}_r2": r_squared(true, measured),
        f"{name}_rmse": math.sqrt(np.square(measured - true).mean()),
        f"{name}_bias": (measured - true).mean(),
        "counted_share": np.mean([result["status"] == "ok" for result in results]),
    }
    return {name: round(float(value), 4) for name, value in scores.items()}
