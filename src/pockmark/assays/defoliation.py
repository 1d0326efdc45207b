"""The eaten share of a leaf. Its organ is the leaf as it once was, and its marks are the bites."""

from pockmark.assays.area_share import AreaShare
from pockmark.assays.assay import Column
from pockmark.schema.result import Result


class Defoliation(AreaShare):
    name = "defoliation"
    usual_classes = ("eaten",)
    share_key, area_trait = "eaten_pct", "eaten_area_mm2"
    traits = ("eaten_pct", "count", "count_per_cm2", "area_mm2", "eaten_area_mm2")
    columns = (Column("eaten_pct", "eaten %", ".2f"),)
    mark_noun = "bite"
    rendered_things = "bites"
    unnamed_class = "eaten"
    scored_trait = "eaten"
    shipped_bundle = "leaf-eaten"
    marks_show_ground = True

    def headline(self, result: Result) -> str | None:
        return f"{self.share_pct(result) or 0:.2f}% eaten"
