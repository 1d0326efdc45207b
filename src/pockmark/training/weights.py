"""Checks that weights which were trained elsewhere can make a bundle."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pockmark.assays import assay_named
from pockmark.errors import UsageError
from pockmark.inputs.bundle import Bundle, load_bundle
from pockmark.labels.labelset import LabelSet
from pockmark.training.importing import Import
from pockmark.training.plan import needs_for_scoring
from pockmark.training.ultralytics_import import Foreign, convert


@dataclass(frozen=True)
class Weights:
    detector: Path
    assay: str
    allow_pickle: bool = False
    tile_px: int | None = None
    # Where the organ comes from: one of these three.
    segmenter: Path | None = None
    segmenter_of: str | None = None  # a bundle
    whole_photo: bool = False

    def as_import(
        self,
        classes: list[str],
        organ_size_px: float | None,
        credit: str,
        read_labels: Callable[[list[str]], LabelSet | None],
    ) -> Import:
        """Converts them. Labels are read last, since that needs the classes."""
        assay = assay_named(self.assay)
        if not assay.has_marks:
            raise UsageError(f"{assay.name} cannot be imported: train it")
        detector = convert(self.detector, allow_pickle=self.allow_pickle, side_px=self.tile_px)
        if detector.outlines != assay.outlines_marks:
            gives, needs = ("outlines", "boxes") if detector.outlines else ("boxes", "outlines")
            raise UsageError(f"{self.detector} gives {gives}, and {assay.name} needs {needs}")
        classes = classes or detector.classes
        if not len(set(classes)) == len(classes) == len(detector.classes):
            raise UsageError(f"--classes needs {len(detector.classes)} different names")
        segmenter, labels = self._segmenter(), read_labels(classes)
        if labels and (wants := needs_for_scoring(labels, assay)):
            raise UsageError(f"--labels needs {'; and '.join(wants)}")
        if segmenter and not (labels or organ_size_px):
            raise UsageError(
                "give the scale that it was trained at with --organ-size PX, "
                "or have it measured on some labelled photos with --labels DATA"
            )
        credit = credit or f"Trained elsewhere, and imported from {self.detector.name}."
        return Import(assay, classes, detector, segmenter, organ_size_px, labels, credit)

    def _segmenter(self) -> Foreign | Bundle | None:
        is_whole = self.whole_photo or not assay_named(self.assay).organ_noun
        if sum(map(bool, (self.segmenter, self.segmenter_of, is_whole))) != 1:
            raise UsageError(
                "holes and lesions need one of --segmenter WEIGHTS, --from M and --whole-photo; "
                "a canopy takes no segmenter"
            )
        if self.segmenter:
            network = convert(self.segmenter, allow_pickle=self.allow_pickle, side_px=None)
            if not network.outlines:
                raise UsageError(
                    f"{self.segmenter} gives boxes, and a segmenter must give outlines"
                )
            return network
        bundle = load_bundle(self.segmenter_of) if self.segmenter_of else None
        if bundle and bundle.manifest.segmenter is None:
            raise UsageError(f"{self.segmenter_of} has no segmenter")
        return bundle
