"""Finds how coarse and how blurred a photo may be before a bundle must refuse it."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from pockmark.assays.conclude import conclude
from pockmark.errors import PhotoError
from pockmark.evaluation.matching import match
from pockmark.inputs.bundle import Bundle
from pockmark.labels.labelset import LabelledPhoto
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array, Views
from pockmark.pipeline.observe import Networks, Observation, observe, working_scale, worst_blur
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.schema.options import Options
from pockmark.system.cores import usable_cores
from pockmark.system.parallel import ordered_map

log = logging.getLogger(__name__)

# As a share of the recall on good photos. A count must hold to 5%, and has other errors too.
# Severity loses less than recall does, since the smallest lesions go first.
MAX_RECALL_LOSS = {"holes": 0.025, "lesions": 0.05, "canopy": 0.05}
# Where too few marks are found to measure a loss.
PLAIN_ENLARGEMENT, PLAIN_BLUR_PX = 1.5, 2.0

_LEAST_HITS = 20
_LEAST_LOSS = 2.5  # marks; fewer come and go by chance
_BLURS_PX = (0.7, 1.0, 1.3, 1.6, 2.0, 2.5, 3.2, 4.0, 5.0, 6.5)
_ENLARGEMENTS = (1.25, 1.5, 1.8, 2.2, 2.7, 3.3, 4.0, 5.0)


def find_limits(
    bundle: Bundle, networks: Networks, tune: list[LabelledPhoto], usual: list[LabelledPhoto]
) -> tuple[float, float]:
    """The enlargement and the blur. Neither is so strict that it refuses the usual photos."""
    manifest = bundle.manifest

    def scale_and_blur(photo: LabelledPhoto) -> tuple[float, float]:
        scale = working_scale(photo.organs, manifest, Options())
        pixels = photo.pixels(max(photo.size_wh) * scale)
        return scale, worst_blur(pixels, photo.organs, scale, manifest) or 0

    sample = [*tune, *usual[:: max(1, len(usual) // 100)]]
    own = np.percentile(list(ordered_map(scale_and_blur, sample, usable_cores())), 95, axis=0)
    measured = _where_recall_falls(bundle, networks, tune) if manifest.detector else None
    limits = np.maximum(measured or (PLAIN_ENLARGEMENT, PLAIN_BLUR_PX), 1.2 * own)
    enlargement, blur_px = np.maximum(limits, 1).round(2).tolist()
    return enlargement, blur_px


def _where_recall_falls(
    bundle: Bundle, networks: Networks, photos: list[LabelledPhoto]
) -> tuple[float, float] | None:
    manifest = bundle.manifest
    good = [_at_scale(p, working_scale(p.organs, manifest, Options())) for p in photos]

    def hits_and_blur(spoil: Callable[[Array], Array]) -> tuple[int, float]:
        def scan_one(job: tuple[Array, LabelledPhoto]) -> tuple[int, float]:
            pixels = ArrayPixels(spoil(job[0]))
            factor = pixels.size_wh[0] / job[0].shape[1]
            photo = _scaled(job[1], factor)
            blur = worst_blur(pixels, photo.organs, 1 / factor, manifest) or 0
            try:
                seen = observe(pixels, networks, manifest, Options())
            except PhotoError:
                return 0, blur
            marks = conclude(seen, bundle.info).marks if isinstance(seen, Observation) else []
            return int(match(photo, marks, manifest.classes).hit[:, 0].sum()), blur

        hits, blurs = zip(*ordered_map(scan_one, good, usable_cores()), strict=True)
        return sum(hits), float(np.median(blurs))

    good_hits, good_blur = hits_and_blur(lambda rgb: rgb)
    if good_hits < _LEAST_HITS:
        return None
    least = good_hits - max(good_hits * MAX_RECALL_LOSS[manifest.assay], _LEAST_LOSS)

    def limit(start: float, steps: Iterator[tuple[int, float]], what: str) -> float:
        last_hits, last = good_hits, start
        for hits, value in steps:
            log.info("%s %.2f: %d marks found, of %d", what, value, hits, good_hits)
            if hits < least:
                return float(np.interp(least, [hits, last_hits], [value, last]))
            last_hits, last = hits, value
        return last

    coarser = ((hits_and_blur(partial(_reduce, by=by))[0], by) for by in _ENLARGEMENTS)
    softer = (hits_and_blur(partial(_blur, sigma_px=sigma)) for sigma in _BLURS_PX)
    return limit(1.0, coarser, "enlargement"), limit(good_blur, softer, "blur")


def _reduce(rgb: Array, by: float) -> Array:
    return cv2.resize(rgb, None, fx=1 / by, fy=1 / by, interpolation=cv2.INTER_AREA)


def _blur(rgb: Array, sigma_px: float) -> Array:
    return cv2.GaussianBlur(rgb, (0, 0), sigma_px)


def _at_scale(photo: LabelledPhoto, scale: float) -> tuple[Array, LabelledPhoto]:
    width, height = (math.floor(side * scale) for side in photo.size_wh)
    views = Views(affine.zoom(1 / scale)[None], (width, height), affine.shrink_for(1 / scale))
    return photo.pixels().cut(views)[0], _scaled(photo, scale)


def _scaled(photo: LabelledPhoto, factor: float) -> LabelledPhoto:
    organs, marks = (
        [s.mapped(affine.zoom(factor)) for s in of] for of in (photo.organs, photo.marks)
    )
    return replace(photo, organs=organs, marks=marks)
