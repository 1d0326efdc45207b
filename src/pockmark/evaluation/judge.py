"""Scans a labelled photo once, and compares what was seen with its labels at every threshold."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pockmark.assays import assay_named
from pockmark.assays.canopy import damaged_pct
from pockmark.assays.conclude import conclude
from pockmark.evaluation.matching import Matches, match
from pockmark.inputs.bundle import Bundle
from pockmark.inputs.files import read_photo
from pockmark.labels.labelset import LabelledPhoto, by_plot
from pockmark.pipeline import affine
from pockmark.pipeline.observe import Observation, Refusal, Seen
from pockmark.pipeline.shape import paint_all
from pockmark.report.picture import shape_of
from pockmark.scanner.engine import cpu_engine
from pockmark.schema.manifest import Manifest
from pockmark.schema.options import Options
from pockmark.schema.result import Result
from pockmark.system.parallel import ordered_map

THRESHOLDS = np.arange(0.05, 0.96, 0.05).round(2).tolist()

_PIXEL_GRID_PX = 4096


@dataclass(frozen=True)
class Tally:
    """One photo at one threshold."""

    hits: int
    found: int
    measured: float | None


@dataclass(frozen=True)
class Judged:
    photo: LabelledPhoto  # of a plot, its first
    result: Result  # at the bundle's threshold
    true: float | None  # the trait
    tally: Tally
    ranked: Matches  # down to the least confidence
    counted: Matches
    regardless_of_class: Matches
    sweep: dict[float, Tally]
    pixels: tuple[int, int, int] = (0, 0, 0)  # of lesions: shared, true and found
    one_view_scores: tuple[int | None, ...] = ()


def trait_name(manifest: Manifest) -> str:
    assay = assay_named(manifest.assay)
    # A canopy whose classes lack `healthy` has only a count.
    is_counted = assay.trait_names(manifest.classes)[0] == "count"
    return "count" if is_counted else assay.scored_trait


class Judge:
    def __init__(self, bundle: Bundle) -> None:
        self._manifest, self._engine = bundle.manifest, cpu_engine(bundle)
        self._trait = trait_name(bundle.manifest)

    def all(
        self, photos: list[LabelledPhoto], on_photo: Callable[[], None] = lambda: None
    ) -> list[Judged]:
        judged = []
        for one in ordered_map(self._judge, by_plot(photos), self._engine.concurrency):
            judged.append(one)
            on_photo()
        return judged

    def _judge(self, views: list[LabelledPhoto]) -> Judged:
        manifest, photo = self._manifest, views[0]
        encoded = [read_photo(view.path) for view in views]
        seen, least = self._observe(encoded)
        result = self._at(seen, manifest.confidence)
        marks, classes = result.marks, manifest.classes
        judged = Judged(
            photo,
            result,
            self._true(photo, result),
            self._tally(photo, result),
            match(photo, self._at(seen, least).marks, classes),
            match(photo, marks, classes),
            match(photo, marks, classes, any_class=True),
            {
                c: self._tally(photo, self._at(seen, c))
                for c in THRESHOLDS
                if c >= manifest.least_confidence and manifest.detector
            },
        )
        if manifest.gives_a_share:
            return replace(judged, pixels=_lesion_pixels(photo, result))
        if manifest.scorer:
            alone = [self._engine(one, Options()) for one in encoded] if views[1:] else [result]
            return replace(judged, one_view_scores=tuple(one.score for one in alone))
        return judged

    def _observe(self, encoded: list[bytes]) -> tuple[Seen, float]:
        """A tile may be full of faint marks at the least confidence, and not at the bundle's."""
        own = self._manifest.confidence
        for least in dict.fromkeys((min(self._manifest.least_confidence, own), own)):
            seen = self._engine.observer(encoded, Options(confidence=least))
            if not (isinstance(seen, Refusal) and seen.status == "error"):
                break
        return seen, least

    def _at(self, seen: Seen, confidence: float) -> Result:
        if isinstance(seen, Observation):
            seen = replace(seen, detections=seen.detections.at_least(confidence))
        return conclude(seen, self._engine.info)

    def _tally(self, photo: LabelledPhoto, result: Result) -> Tally:
        hits = int(match(photo, result.marks, self._manifest.classes).hit[:, 0].sum())
        measured = {
            "count": len(result.marks) if result.status == "ok" else None,
            "score": result.score,
        }
        share = assay_named(result.model.assay).percentage(result)
        return Tally(hits, len(result.marks), measured.get(self._trait, share))

    def _true(self, photo: LabelledPhoto, result: Result) -> float | None:
        classes = self._manifest.classes
        if self._trait == "score":
            return int(classes[photo.score_class or 0])
        if self._trait == "damaged":
            counts = Counter(classes[class_id] for class_id in photo.mark_classes)
            return damaged_pct(dict.fromkeys(classes, 0) | counts)
        if self._trait == "count":
            return len(photo.marks)
        # Where no leaf is outlined, the segmenter's stands in.
        labelled = sum(organ.area for organ in photo.organs) if self._manifest.segmenter else 0
        area_px = labelled or sum(organ.area_px for organ in result.organs)
        return 100 * sum(mark.area for mark in photo.marks) / area_px if area_px else None


def _lesion_pixels(photo: LabelledPhoto, result: Result) -> tuple[int, int, int]:
    zoom = _PIXEL_GRID_PX / max(photo.size_wh)
    size_wh = round(photo.size_wh[0] * zoom), round(photo.size_wh[1] * zoom)
    true, found = (
        paint_all([shape.mapped(affine.zoom(zoom)) for shape in shapes], size_wh)
        for shapes in (photo.marks, [shape_of(mark) for mark in result.marks])
    )
    shared, true_px, found_px = (
        round(np.count_nonzero(m) / zoom**2) for m in (true & found, true, found)
    )
    return shared, true_px, found_px
