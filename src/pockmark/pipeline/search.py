"""The search for marks on a photo's organs, at one scale."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pockmark.errors import PhotoError
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.detect import Detections, detect, detect_by_map
from pockmark.pipeline.interfaces import Networks, Pixels
from pockmark.pipeline.shape import Shape
from pockmark.pipeline.tile import Tiles, plan_tiles
from pockmark.schema.limits import MAX_TILES
from pockmark.schema.manifest import Manifest, draws_a_map
from pockmark.schema.options import Options

_SCALES_AN_OCTAVE = 16
_NEAR_ENOUGH = 1.4  # of a mark's size to the bundle's
_CLOSER_LOOK = 2.5


@dataclass(frozen=True)
class Search:
    pixels: Pixels
    organs: list[Shape]  # in the photo's pixels; the next two are in working pixels
    counted: list[Shape]
    shown: list[Shape]  # to the detector, for each of those
    scale: float
    manifest: Manifest
    options: Options

    @classmethod
    def of(
        cls, pixels: Pixels, organs: list[Shape], scale: float, manifest: Manifest, options: Options
    ) -> "Search":
        scaled = [organ.mapped(affine.zoom(scale)) for organ in organs]
        counted, shown = wanted_parts(scaled, options, scale, manifest.overlap_px / 2)
        return cls(pixels, organs, counted, shown, scale, manifest, options)

    @property
    def whole_organs(self) -> list[Shape]:
        """The organ that each counted part is of, in the photo's pixels."""
        if not (self.options.region or self.options.outlines):
            return self.organs
        xyxy = np.array([organ.xyxy for organ in self.organs]) * self.scale
        return [self.organs[boxes.iou(xyxy, part.xyxy).argmax()] for part in self.counted]

    @cached_property
    def tiles(self) -> Tiles:
        tile_px, overlap_px = self.manifest.tile_px, self.manifest.overlap_px
        if sum(organ.area for organ in self.shown) > MAX_TILES * (tile_px - overlap_px) ** 2:
            limit = f"the limit is {MAX_TILES} tiles"
            raise PhotoError(f"the organs are too large at this scale: {limit}")
        return plan_tiles(self.shown, tile_px=tile_px, overlap_px=overlap_px)

    def without(self, left_out: list[int]) -> "Search":
        kept = [index for index in range(len(self.counted)) if index not in left_out]
        counted, shown = ([of[index] for index in kept] for of in (self.counted, self.shown))
        return replace(self, counted=counted, shown=shown)

    def run(self, networks: Networks) -> tuple[Detections, Tiles]:
        manifest = self.manifest
        by_map = draws_a_map(manifest.networks["detector"].architecture)
        return (detect_by_map if by_map else detect)(
            self.pixels,
            networks["detector"],
            self.tiles,
            self.shown,
            scale=self.scale,
            tile_px=manifest.tile_px,
            overlap_px=manifest.overlap_px,
            confidence=self.options.confidence or manifest.confidence,
            chunk=networks.chunk,
        )

    def at_scale_of_marks(
        self, networks: Networks
    ) -> tuple["Search", tuple[Detections, Tiles] | None]:
        """The search at which the marks have the bundle's size, and its find if it was run.

        Where none is found they may be too small to see, so it looks closer once.
        """
        search, target = self, self.manifest.working_scale
        for attempt in range(3):
            if not search.counted or search.scale > target.max_enlargement:
                break
            found = search.run(networks)
            sure = found[0].at_least(self.manifest.confidence)
            if len(sure):
                zoom = (target.mark_size_px or 0) / np.median(np.sqrt(boxes.area(sure.xyxy)))
            else:
                may_look = attempt == 0 and _CLOSER_LOOK * search.scale <= target.max_enlargement
                zoom = _CLOSER_LOOK if may_look else 1
            if 1 / _NEAR_ENOUGH < zoom < _NEAR_ENOUGH:
                return search, found
            scale = in_steps(search.scale * zoom)
            search = Search.of(self.pixels, self.organs, scale, self.manifest, self.options)
        return search, None


def in_steps(scale: float) -> float:
    """The nearest of a few scales, so that a slightly different outline gives the same pixels."""
    return 2 ** (round(math.log2(scale) * _SCALES_AN_OCTAVE) / _SCALES_AN_OCTAVE)


def wanted_parts(
    organs: list[Shape], options: Options, scale: float, context_px: float
) -> tuple[list[Shape], list[Shape]]:
    """The parts of the organs that count, and what the detector is shown of each."""
    if not (options.region or options.outlines):
        return organs, organs
    from pockmark.pipeline.regions import parts_within  # its library is slow to load

    return parts_within(organs, options, scale, context_px)
