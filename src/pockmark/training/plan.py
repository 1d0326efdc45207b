"""What a run will do, worked out from its labels. Needs no torch."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from pockmark.assays import Assay
from pockmark.inputs.bundle import Bundle
from pockmark.labels.labelset import LabelledPhoto, LabelSet
from pockmark.labels.read import Reading
from pockmark.labels.split import MIN_SAMPLES
from pockmark.pipeline import boxes
from pockmark.pipeline.segment import typical_size_px
from pockmark.training.architectures import choose_architecture, family_of

TILE_PX = 384
PLOT_PX = 224

SegmenterSource: TypeAlias = Literal["outlines", "bundle", "rendered plots", "whole photo"]

_MAX_LEFT_OUT = 0.5


@dataclass(frozen=True)
class Recipe:
    reading: Reading
    minutes: float = 20
    segmenter_minutes: float | None = None
    networks: tuple[str, ...] = ()
    organ_size_px: float | None = None
    start: Bundle | None = None
    whole_photo: bool = False
    backbone: str | None = None
    credit: str = ""

    @property
    def assay(self) -> Assay:
        return self.reading.assay

    @property
    def architectures(self) -> list[str]:
        """By default that of the bundle to start from, whose weights fit no other."""
        usual, known = self.assay.default_network, self.start and self.start.manifest
        if known and known.assay == self.assay.name:
            own = known.networks[known.main_role].architecture
            usual = own if family_of(own) in ("yolo", "mobilenet") else usual
        wanted = self.networks or (usual,)
        return list(dict.fromkeys(choose_architecture(name, self.assay) for name in wanted))


def segmenter_source(labels: LabelSet, recipe: Recipe) -> SegmenterSource | None:
    if not recipe.assay.organ_noun or recipe.whole_photo:
        return "whole photo"
    if labels.has_outlines and recipe.segmenter_minutes != 0:
        return "outlines"
    if recipe.start and recipe.start.manifest.segmenter:
        return "bundle"
    return (
        "rendered plots" if not recipe.assay.has_marks and recipe.segmenter_minutes != 0 else None
    )


def needs_for_scoring(labels: LabelSet, assay: Assay) -> list[str]:
    if not labels.formats or (not assay.has_marks and "scores" not in labels.formats):
        if not assay.has_marks:
            return ["a sheet of plots and scores, with columns headed `plot` and `score`"]
        return ["labels: YOLO, COCO, Pascal VOC, LabelMe, Label Studio, CVAT, masks or points"]
    if assay.outlines_marks and not labels.marks_are_outlined:
        return [
            f"an outline for every {assay.mark_noun}: an area cannot be had from boxes or points"
        ]
    return [] if labels.photos else ["a usable photo, and there is none"]


def needs(labels: LabelSet, recipe: Recipe) -> list[str]:
    """What stands between these labels and a full run."""
    wants = needs_for_scoring(labels, recipe.assay)
    if not labels.photos:
        return wants
    if (samples := len({photo.sample for photo in labels.photos})) < MIN_SAMPLES:
        wants.append(f"at least {MIN_SAMPLES} usable samples, and there are {samples}")
    if not recipe.assay.has_marks:
        wants += ["plots of at least two different scores"] * (len(labels.classes) < 2)
    elif not any(photo.marks for photo in labels.photos):
        wants.append("some marks, and no usable photo has any")
    usable = sum(len(photo.marks) for photo in labels.photos)
    if usable < (1 - _MAX_LEFT_OUT) * (found := labels.marks_found.total()):
        wants.append(f"the problems above mended: they leave only {usable} of {found} marks")
    if segmenter_source(labels, recipe) is None:
        wants.append(
            "a segmenter: outline each organ (see --organ-class), take one from a bundle with "
            "--from M, or count the whole of each photo with --whole-photo"
        )
    return wants


def working_size_px(photos: list[LabelledPhoto], recipe: Recipe) -> float | None:
    """The organ's size at which the usual mark has the size that suits it, without enlarging."""
    if not recipe.assay.has_marks:
        return PLOT_PX
    if recipe.organ_size_px or not (sides := _relative_mark_sides(photos)):
        return recipe.organ_size_px
    usual_px = np.median([typical_size_px(photo.organs) for photo in photos if photo.organs])
    # The trimmed and narrow detectors draw no box over 112 px.
    is_short = any(name.endswith(("-trimmed", "-narrow")) for name in recipe.architectures)
    most_px = 100 if is_short else TILE_PX * 0.7
    fitting_px = min(recipe.assay.mark_px / np.median(sides), most_px / np.percentile(sides, 95))
    size_px = round(float(min(fitting_px, usual_px)))
    known = recipe.start.manifest if recipe.start else None
    if (
        known
        and known.assay == recipe.assay.name
        and 0.7 < known.working_scale.organ_size_px / size_px < 1.4
    ):
        return known.working_scale.organ_size_px
    return size_px


def overlap_px(photos: list[LabelledPhoto], size_px: float, tile_px: int = TILE_PX) -> int:
    """Nine marks in ten fit whole. Larger ones are stitched."""
    side_px = np.percentile(_relative_mark_sides(photos) or [0], 90) * size_px
    return int(np.clip(8 * math.ceil(side_px / 8 + 0.75), min(32, tile_px // 4), tile_px // 4))


def mark_size_px(photos: list[LabelledPhoto], size_px: float) -> float | None:
    """The root of the area of the usual mark's box, at the working scale."""
    sizes = [
        size
        for photo in photos
        for size in np.sqrt(boxes.area(photo.xyxy)) * size_px / typical_size_px(photo.organs)
    ]
    return round(float(np.median(sizes)), 1) if sizes else None


def mm_per_px(photos: list[LabelledPhoto], size_px: float) -> float | None:
    sized = [photo for photo in photos if photo.organs]
    known = [p.mm_per_px * typical_size_px(p.organs) / size_px for p in sized if p.mm_per_px]
    return round(float(np.median(known)), 4) if known else None


def _relative_mark_sides(photos: list[LabelledPhoto]) -> list[float]:
    """Each mark's longer side, as a share of its photo's organ size."""
    return [
        side
        for photo in photos
        if photo.organs
        for side in (photo.xyxy[:, 2:] - photo.xyxy[:, :2]).max(axis=1)
        / typical_size_px(photo.organs)
    ]
