"""The base of assays whose marks are outlined, and whose figure is their share of a leaf."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from pockmark.assays.annotation import Annotation
from pockmark.assays.assay import Assay, Traits, areas_mm2, as_mark
from pockmark.assays.figures import Cut, Part
from pockmark.assays.geometry import is_cut_at_its_widest
from pockmark.schema.result import Mark, Result


class AreaShare(Assay):
    share_key: str  # in results, in organs and among a plot's traits
    area_trait: str  # the marked area of a plot, in mm2

    organ_noun = "leaf"
    outlines_marks = True
    needs_outline = True
    default_network = "mobilenet-map"

    def place_marks(self, drawn: Annotation, regions: list[Any]) -> tuple[list[Mark], list[float]]:
        """A mark belongs to the organ that has most of it. Only its part on an organ is damage."""
        shapes = np.array([mark.polygon for mark in drawn.marks], object)
        organs_under: list[list[int]] = [[] for _ in shapes]
        marked_px, tree = [], shapely.STRtree(shapes)
        for index, region in enumerate(regions):
            touching = np.sort(tree.query(region, "intersects"))
            marked_px.append((shapely.disjoint_subset_union_all(shapes[touching]) & region).area)
            for at in touching:
                organs_under[at].append(index)
        marks = []
        for mark, shape, under in zip(drawn.marks, shapes, organs_under, strict=True):
            if len(under) > 1:
                under.sort(key=lambda index: -(shape & regions[index]).area)
            if under:
                marks.append(as_mark(mark, under[0], area_px=round(shape.area), **mark.rings))
        return marks, marked_px

    def values(self, counts: dict[str, int], marked_px: float, area_px: float) -> dict[str, Any]:
        # Some damage is never rounded to 0, which is the figure of a healthy leaf.
        share = max(round(100 * marked_px / area_px, 3), 0.001) if marked_px else 0.0
        return {self.share_key: min(share, 100.0)}

    def share_pct(self, result: Result) -> float | None:
        return getattr(result, self.share_key, None)

    def cut(self, result: Result) -> Cut | None:
        """A share stands if it is mostly of leaves that are mostly in view."""
        cut = [organ for organ in result.organs if organ.cut_off]
        halved = [organ for organ in cut if is_cut_at_its_widest(organ.outline, result.size_wh)]
        if 2 * sum(o.area_px for o in halved) > sum(o.area_px for o in result.organs):
            return "badly"
        return "partly" if cut else None

    def combine(self, parts: Sequence[Part]) -> Traits:
        """The share is weighted by area: in mm2 where that is known, or else in pixels."""
        traits, in_mm2 = super().combine(parts), areas_mm2(parts)
        areas = in_mm2 or [part.figures.area_px for part in parts]
        shares = [(part.figures.share_pct or 0) / 100 for part in parts]
        marked = sum(share * area for share, area in zip(shares, areas, strict=True))
        if sum(areas):
            traits[self.share_key] = round(100 * marked / sum(areas), 3)
        if sum(in_mm2):
            traits[self.area_trait] = round(marked, 2)
        if not all(part.is_whole for part in parts):  # its totals would be low
            return {key: traits[key] for key in (self.share_key, "count_per_cm2") if key in traits}
        return traits

    def main_figure(self, result: Result) -> str:
        return f"{self.share_pct(result) or 0:.1f}%"
