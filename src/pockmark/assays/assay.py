"""What every assay does. By default it counts the marks that are centred on an organ."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pockmark.assays.annotation import Annotation, DrawnMark, owners_by_centre
from pockmark.assays.figures import Cut, Figures, Part
from pockmark.assays.geometry import is_cut_off, without_overlap
from pockmark.assays.sections import SectionPlan
from pockmark.schema.result import Mark, ModelInfo, Organ, Result, Status

Traits = dict[str, float]

# Every result and organ has these keys.
_NO_SEVERITY: dict[str, Any] = {"severity_pct": None, "level": None}
_DOUBTS = {"no_organ": 0.99, "retake": 0.99, "error": -1}


@dataclass(frozen=True)
class Column:
    """A key that an assay gives its results and organs, and how a printed table shows it."""

    key: str
    heading: str
    format: str = ""


class Assay:
    name: str
    usual_classes: tuple[str, ...]
    sections = SectionPlan()
    traits: tuple[str, ...] = ("count", "count_per_cm2", "area_mm2")  # the main one first
    columns: tuple[Column, ...] = ()

    # The words for its things, on pages and in notices.
    organ_noun: str | None = "region"  # None if it has no organs
    mark_noun = "box"
    rendered_things = "marks"

    has_marks = True
    outlines_marks = False  # or else they are boxes
    needs_outline = False  # or else a person may leave the whole photo as the organ
    views: tuple[str, ...] = ()  # the usual ones, if a plot's photos are scanned together

    # How it is learned.
    default_network = "yolo12n-trimmed"
    shipped_bundle: str | None = None  # which lends its networks as a start
    mark_px = 24  # the usual mark's longer side, at the scale that suits it
    unnamed_class = "mark"
    scored_trait = "count"  # its name in an evaluation
    marks_show_ground = False

    # Measuring a photo

    def measure(self, drawn: Annotation, model: ModelInfo, size_wh: tuple[int, int]) -> Result:
        """Turns outlines into a result. A scan and a review both get theirs here.

        A mark that is on no organ is left out, and what organs share counts once.
        """
        if not drawn.organs:
            return self.unmeasured(model, "no_organ", None, size_wh)
        regions = without_overlap([organ.polygon for organ in drawn.organs])
        marks, marked_px = self.place_marks(drawn, regions)
        tally = Counter((mark.organ, mark.name) for mark in marks)
        classes, organs = model.classes if self.has_marks else [], []
        for index, (organ, region) in enumerate(zip(drawn.organs, regions, strict=True)):
            counts = {name: tally[index, name] for name in classes}
            organs.append(
                Organ(
                    xyxy=organ.xyxy,
                    area_px=round(region.area),
                    counts=counts,
                    cut_off=self.has_marks and is_cut_off(organ.outline, size_wh),
                    **organ.rings,
                    **_NO_SEVERITY | self.values(counts, marked_px[index], region.area),
                )
            )
        totals = {name: sum(organ.counts[name] for organ in organs) for name in classes}
        values = self.values(totals, sum(marked_px), sum(region.area for region in regions))
        blank = self.unmeasured(model, "ok", None, size_wh)
        return blank.but(counts=totals, organs=organs, marks=marks, **values)

    def place_marks(self, drawn: Annotation, regions: list[Any]) -> tuple[list[Mark], list[float]]:
        """Returns the marks that count, and the area that they cover of each organ's region."""
        owners = owners_by_centre(drawn.marks, drawn.organs)
        pairs = zip(drawn.marks, owners, strict=True)
        return [as_mark(mark, owner) for mark, owner in pairs if owner >= 0], [0] * len(regions)

    def values(self, counts: dict[str, int], marked_px: float, area_px: float) -> dict[str, Any]:
        """Returns the keys in `columns`, for one organ or for a whole photo."""
        return {}

    def unmeasured(
        self, model: ModelInfo, status: Status, error: str | None, size_wh: tuple[int, int] | None
    ) -> Result:
        width, height = size_wh or (None, None)
        empty: dict[str, Any] = _NO_SEVERITY | {column.key: None for column in self.columns}
        return Result(
            source="",
            status=status,
            error=error,
            width=width,
            height=height,
            tiles=0,
            model=model,
            counts=None,
            organs=[],
            marks=[],
            **empty,
        )

    # Combining photos into a plot

    def figures(self, result: Result) -> Figures:
        """Reduces a result to what `combine` needs."""
        doubt = self.doubt(result) if result.status == "ok" else _DOUBTS[result.status]
        return Figures(
            assay=self.name,
            status=result.status,
            counts=result.counts or {},
            area_px=sum(organ.area_px for organ in result.organs),
            share_pct=self.share_pct(result),
            probabilities=result.probabilities,
            cut=self.cut(result),
            marker_mm_per_px=result.mm_per_px,
            rendered=result.model.notice is not None,
            doubt=doubt,
        )

    def share_pct(self, result: Result) -> float | None:
        return None

    def percentage(self, result: Result) -> float | None:
        """Returns its figure if that is a share, of an area or of the marks."""
        return self.share_pct(result)

    def cut(self, result: Result) -> Cut | None:
        """A count is low if any part of an organ is out of view."""
        return "badly" if any(organ.cut_off for organ in result.organs) else None

    def doubt(self, result: Result) -> float:
        return sum(1 - mark.confidence for mark in result.marks) / (len(result.marks) + 2)

    def combine(self, parts: Sequence[Part]) -> Traits:
        """Returns a plot's traits. Those that need a scale are there if every part has one."""
        counts = Counter[str]()
        for part in parts:
            counts.update(part.figures.counts)
        traits: Traits = {**counts, "count": counts.total()}
        if area_mm2 := sum(areas_mm2(parts)):
            traits["area_mm2"] = round(area_mm2, 1)
            traits["count_per_cm2"] = round(100 * counts.total() / area_mm2, 4)
        return traits

    def trait_names(self, classes: Sequence[str]) -> list[str]:
        return [*self.traits, *classes]

    # Showing a result

    def headline(self, result: Result) -> str | None:
        """Says what a measured result has beside its counts."""
        return None

    def main_figure(self, result: Result) -> str:
        return str(sum((result.counts or {}).values()))

    def cells(self, classes: Sequence[str], of: Result | Organ) -> list[tuple[str, Any]]:
        """Returns the headings and values of a result's or an organ's row in a spreadsheet."""
        counts: Mapping[str, int] = of.counts or {}
        keys = [column.key for column in self.columns] or _NO_SEVERITY
        return [
            *((name, counts.get(name)) for name in classes),
            ("total", sum(counts.values()) if counts else None),
            *((key, getattr(of, key, None)) for key in keys),
        ]

    def printed(self, classes: Sequence[str], of: Result | Organ) -> list[tuple[str, str]]:
        """Returns the same for a printed table."""
        counts: Mapping[str, int] = of.counts or {}
        row = [("organs", str(len(of.organs)) if isinstance(of, Result) else "")]
        row += [(name, str(counts.get(name, ""))) for name in classes]
        if len(classes) > 1:
            row.append(("total", str(sum(counts.values()))))
        for column in self.columns:
            value = getattr(of, column.key, None)
            row.append((column.heading, "" if value is None else format(value, column.format)))
        return row


def as_mark(drawn: DrawnMark, organ: int, **outline: Any) -> Mark:
    return Mark(
        xyxy=drawn.box or drawn.xyxy,
        name=drawn.name,
        confidence=drawn.confidence,
        organ=organ,
        **outline,
    )


def areas_mm2(parts: Sequence[Part]) -> list[float]:
    """Returns each part's area, or none at all unless every part has a scale."""
    areas = [part.figures.area_px * part.mm_per_px**2 for part in parts if part.mm_per_px]
    return areas if len(areas) == len(parts) else []
