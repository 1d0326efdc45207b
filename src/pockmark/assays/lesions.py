"""Lesions as a share of their leaf, and Michereff's scale of severity."""

from typing import Any

from pockmark.assays.area_share import AreaShare
from pockmark.assays.assay import Column
from pockmark.schema.result import Result

_LEVEL_UPPER_BOUNDS = ((0.0, "0"), (1.5, "I"), (3.5, "II"), (8.0, "III"), (16.0, "IV"))


class Lesions(AreaShare):
    name = "lesions"
    usual_classes = ("lesion",)
    share_key, area_trait = "severity_pct", "lesion_area_mm2"
    traits = ("severity_pct", "count", "count_per_cm2", "area_mm2", "lesion_area_mm2")
    columns = (Column("severity_pct", "severity %", ".2f"), Column("level", "level"))
    mark_noun = "lesion"
    rendered_things = "lesions"
    unnamed_class = "lesion"
    scored_trait = "severity"
    shipped_bundle = "leaf-spot"

    def values(self, counts: dict[str, int], marked_px: float, area_px: float) -> dict[str, Any]:
        values = super().values(counts, marked_px, area_px)
        return values | {"level": severity_level(values["severity_pct"])}

    def headline(self, result: Result) -> str | None:
        return f"severity {result.severity_pct or 0:.2f}%, level {result.level}"


def severity_level(severity_pct: float) -> str:
    """Finds the level. An upper bound belongs to its level; V is above 16% and below 50%."""
    for bound, level in _LEVEL_UPPER_BOUNDS:
        if severity_pct <= bound:
            return level
    return "V" if severity_pct < 50 else "VI"
