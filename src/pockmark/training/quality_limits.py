"""Finds how bad a photo may be before a bundle must refuse it, by spoiling good ones."""

import logging
from dataclasses import dataclass
from functools import partial

import numpy as np

from pockmark.assays import assay_named
from pockmark.assays.conclude import conclude
from pockmark.errors import PhotoError
from pockmark.inputs.bundle import Bundle
from pockmark.labels.labelset import LabelledPhoto
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array, Networks, Views
from pockmark.pipeline.observe import Observation, conditions_at, observe, working_scale
from pockmark.render.spoiling import SPOILERS, Subject
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.schema.manifest import PLAIN_LIMITS, Fault, Manifest
from pockmark.schema.options import Options
from pockmark.system.cores import usable_cores
from pockmark.system.parallel import ordered_map

log = logging.getLogger(__name__)

NO_LIMIT = 1000.0
# Where too few marks are found to measure a loss.
UNMEASURED_LIMITS: dict[Fault, float] = PLAIN_LIMITS | {"coarse": 1.5, "blurred": 2.0}
SCANS_A_PHOTO = 40

_CAUSES: dict[Fault, str] = {
    "coarse": "coarse",
    "blurred": "blurred",
    "part_blurred": "half blurred",
    "dark": "dark",
    "glare": "hot spot",
    "clipped": "bright",
    "grey": "faded",
    "no_red": "blue",
    "no_green": "grow light",
    "no_blue": "tungsten",
}
# Good photos of another crop or skin reach these, whatever a set's own photos do.
_STRICTEST: dict[Fault, float] = {
    "part_blurred": 3.1,
    "glare": 0.06,
    "clipped": 0.35,
    "grey": 3.6,
    "no_red": 0.8,
    "no_green": 0.45,
    "no_blue": 1.45,
}
_LEAST_MARKS = 20
# How far a figure may move: a count that is the trait, and a share or the count behind one.
_COUNT_TOLERANCE, _SHARE_TOLERANCE = 0.06, 0.10


@dataclass(frozen=True)
class _Trial:
    """One spoiled photo that got a figure."""

    measure: float
    clean: Array  # its count and its share, unspoiled
    moved: Array  # by how much they changed, beyond what comes and goes by chance


def with_limits(manifest: Manifest, limits: dict[Fault, float]) -> Manifest:
    others = {fault: limit for fault, limit in limits.items() if fault in PLAIN_LIMITS}
    scale = manifest.working_scale.model_copy(update={"max_enlargement": limits["coarse"]})
    fields = {"working_scale": scale, "max_blur_px": limits["blurred"], "max_faults": others}
    return manifest.model_copy(update=fields)


def without_limits(manifest: Manifest) -> Manifest:
    return with_limits(manifest, dict.fromkeys(_CAUSES, NO_LIMIT))


def find_limits(
    bundle: Bundle, networks: Networks, tune: list[LabelledPhoto], usual: list[LabelledPhoto]
) -> dict[Fault, float]:
    """The bundle has no limits yet. None of those found is so strict as to refuse usual photos."""
    manifest = bundle.manifest

    def worst_of(photo: LabelledPhoto) -> list[float]:
        scale = _scale_of(photo, manifest)
        pixels = photo.pixels(max(photo.size_wh) * scale)
        organs = conditions_at(pixels, photo.organs, scale, manifest)
        return [max(organ.measures.get(fault, 0) for organ in organs) for fault in _CAUSES]

    sample = [*tune, *usual[:: max(1, len(usual) // 200)]]
    own = np.percentile(list(ordered_map(worst_of, sample, usable_cores())), 98, axis=0)
    measured = (manifest.detector and _Sweep(bundle, networks, tune).limits()) or UNMEASURED_LIMITS
    limits = {
        fault: max(measured[fault], 1.1 * needed, _STRICTEST.get(fault, 1))
        for fault, needed in zip(_CAUSES, own, strict=True)
    }
    if assay_named(manifest.assay).marks_show_ground:  # a white ground in a bite is no glare
        limits["glare"] = NO_LIMIT
    return {fault: round(float(limit), 2) for fault, limit in limits.items()}


class _Sweep:
    def __init__(self, bundle: Bundle, networks: Networks, photos: list[LabelledPhoto]) -> None:
        self._bundle, self._networks = bundle, networks
        self._assay = assay_named(bundle.manifest.assay)
        subjects = [_near_working_scale(photo, bundle.manifest) for photo in photos]
        figures = [self._figures(subject.rgb) for subject in subjects]
        pairs = zip(subjects, figures, strict=True)
        self._good = [(subject, clean) for subject, clean in pairs if clean is not None]
        has_share = any(clean[1] for _, clean in self._good)
        self._tolerance = _SHARE_TOLERANCE if has_share else _COUNT_TOLERANCE
        # Touching lesions are one or two by chance, so their count says little.
        self._chance = np.array([np.inf, 0.25] if self._assay.outlines_marks else [1, 3])

    def limits(self) -> dict[Fault, float] | None:
        if sum(clean[0] for _, clean in self._good) < _LEAST_MARKS:
            return None
        return {fault: self._limit(fault) for fault in _CAUSES}

    def _figures(self, rgb: Array) -> Array | None:
        try:
            seen = observe(ArrayPixels(rgb), self._networks, self._bundle.manifest, Options())
        except PhotoError:
            return None
        if not isinstance(seen, Observation):
            return None
        result = conclude(seen, self._bundle.info)
        return np.array([len(result.marks), self._assay.percentage(result) or 0])

    def _limit(self, fault: Fault) -> float:
        """The measure at which, among photos that are about as bad, the figures move too far."""
        spoiler, trials = SPOILERS[_CAUSES[fault]], []
        for step in spoiler.steps:
            jobs = ordered_map(partial(self._try, fault, step), self._good, usable_cores())
            trials += (new := [trial for trial in jobs if trial])
            log.info("%s %g: the figures move by %.0f%%", _CAUSES[fault], step, 100 * _drift(new))
            if _drift(new) > 2.5 * self._tolerance:
                break
        trials.sort(key=lambda trial: trial.measure)
        width = max(len(self._good), 2)
        for start in range(max(len(trials) - width, 0) + 1):
            if _drift(window := trials[start : start + width]) > self._tolerance:
                return window[(len(window) - 1) // 2].measure
        return 1.02 * trials[-1].measure if trials else UNMEASURED_LIMITS[fault]

    def _try(self, fault: Fault, step: float, good: tuple[Subject, Array]) -> _Trial | None:
        subject, clean = good
        rgb = SPOILERS[_CAUSES[fault]].spoil(subject, step)
        if (figures := self._figures(rgb)) is None:
            return None
        zoom = rgb.shape[1] / subject.rgb.shape[1]
        organs = [organ.mapped(affine.zoom(zoom)) for organ in subject.organs]
        judged = conditions_at(
            ArrayPixels(rgb), organs, subject.scale / zoom, self._bundle.manifest
        )
        measure = max(organ.measures.get(fault, 0) for organ in judged)
        return _Trial(measure, clean, np.maximum(abs(figures - clean) - self._chance, 0))


def _drift(trials: list[_Trial]) -> float:
    """No photo weighs more than a wholly wrong one, or much more than the others."""
    if not trials:
        return 0
    sizes = np.maximum([trial.clean for trial in trials], [8, 2])
    return float(np.minimum([trial.moved for trial in trials] / sizes, 0.6).mean(axis=0).max())


def _scale_of(photo: LabelledPhoto, manifest: Manifest) -> float:
    if (mark_size_px := manifest.working_scale.mark_size_px) and photo.marks:
        return mark_size_px / float(np.median(np.sqrt(boxes.area(photo.xyxy))))
    return working_scale(photo.organs, manifest, Options())


def _near_working_scale(photo: LabelledPhoto, manifest: Manifest) -> Subject:
    scale = _scale_of(photo, manifest)
    zoom = min(scale, 1)
    width, height = (int(side * zoom) for side in photo.size_wh)
    views = Views(affine.zoom(1 / zoom)[None], (width, height), affine.shrink_for(1 / zoom))
    organs = [organ.mapped(affine.zoom(zoom)) for organ in photo.organs]
    return Subject(photo.pixels().cut(views)[0], organs, scale / zoom)
