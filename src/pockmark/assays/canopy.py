"""The leaves of a canopy, counted by how damaged they are."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pockmark.assays.assay import Assay, Column, Traits
from pockmark.assays.figures import Cut, Part
from pockmark.schema.result import Result


class Canopy(Assay):
    name = "canopy"
    usual_classes = ("healthy", "partial", "severe")
    traits = ("damaged_pct", "count")
    columns = (Column("damaged_pct", "damaged %", ".1f"),)
    organ_noun = None
    rendered_things = "canopies"
    default_network = "mobilenet"
    mark_px = 68  # a leaf must show how much of it is eaten
    unnamed_class = "leaf"
    scored_trait = "damaged"
    shipped_bundle = "canopy-synthetic"

    def percentage(self, result: Result) -> float | None:
        return result.damaged_pct

    def values(self, counts: dict[str, int], marked_px: float, area_px: float) -> dict[str, Any]:
        return {"damaged_pct": damaged_pct(counts)}

    def cut(self, result: Result) -> Cut | None:
        """A canopy always runs out of the photo."""
        return None

    def combine(self, parts: Sequence[Part]) -> Traits:
        traits = super().combine([Part(part.figures) for part in parts])  # it has no area
        if (damaged := damaged_pct(*(part.figures.counts for part in parts))) is not None:
            traits["damaged_pct"] = damaged
        return traits

    def trait_names(self, classes: Sequence[str]) -> list[str]:
        return super().trait_names(classes) if _healthy(classes) else ["count", *classes]

    def headline(self, result: Result) -> str | None:
        return None if result.damaged_pct is None else f"{result.damaged_pct:.1f}% damaged"

    def main_figure(self, result: Result) -> str:
        if result.damaged_pct is None:
            return super().main_figure(result)
        return f"{result.damaged_pct:.0f}%"


def damaged_pct(*counts: Mapping[str, float]) -> float | None:
    """Returns the share of leaves that are not healthy, if all were counted with that class."""
    total = sum(sum(own.values()) for own in counts)
    if not total or not all(map(_healthy, counts)):
        return None
    healthy = sum(own[name] for own in counts for name in _healthy(own))
    return round(100 * (1 - healthy / total), 2)


def _healthy(classes: Iterable[str]) -> list[str]:
    return [name for name in classes if name.casefold() == "healthy"]
