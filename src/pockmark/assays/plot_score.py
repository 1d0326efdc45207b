"""A score of 1 to 9 for a harvested plot, from one or more views of it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pockmark.assays.annotation import Annotation
from pockmark.assays.assay import Assay, Traits
from pockmark.assays.figures import Part
from pockmark.schema.result import ModelInfo, Organ, Result, Status


class PlotScore(Assay):
    name = "plot-score"
    usual_classes = tuple("13579")
    traits = ("score", "score_probability")
    rendered_things = "plots"
    has_marks = False
    default_network = "resnet50-two-view"
    scored_trait = "score"
    shipped_bundle = "weevil-synthetic"
    views = ("TOP", "BOTTOM")

    def measure(self, drawn: Annotation, model: ModelInfo, size_wh: tuple[int, int]) -> Result:
        """The score is taken as certain. A scan then puts in the model's own probabilities."""
        if drawn.score is None:
            return self.unmeasured(model, "no_organ", None, size_wh)
        result = super().measure(drawn, model, size_wh)
        if result.status != "ok":
            return result
        return result.but(score=drawn.score, probabilities={str(drawn.score): 1.0}, views=1)

    def unmeasured(
        self, model: ModelInfo, status: Status, error: str | None, size_wh: tuple[int, int] | None
    ) -> Result:
        result = super().unmeasured(model, status, error, size_wh)
        return result.but(score=None, probabilities=None, views=0)

    def doubt(self, result: Result) -> float:
        return 1 - _certainty(result)

    def combine(self, parts: Sequence[Part]) -> Traits:
        """The likeliest score over the views. One that a person gave outweighs the model's."""
        views, chances = [part for part in parts if part.is_corrected] or parts, Counter[str]()
        for view in views:
            chances.update(view.figures.probabilities)
        if not chances:
            return {}
        [(score, chance)] = chances.most_common(1)
        return {"score": int(score), "score_probability": round(chance / len(views), 3)}

    def trait_names(self, classes: Sequence[str]) -> list[str]:
        return list(self.traits)

    def headline(self, result: Result) -> str | None:
        return f"score {result.score}, at {_certainty(result):.0%}"

    def main_figure(self, result: Result) -> str:
        return str(result.score)

    def cells(self, classes: Sequence[str], of: Result | Organ) -> list[tuple[str, Any]]:
        headings = ["views", "score", *(f"probability_{score}" for score in classes)]
        if isinstance(of, Organ) or not (chances := of.probabilities):
            return [(heading, None) for heading in headings]
        values = [of.views, of.score, *(chances.get(score, 0) for score in classes)]
        return list(zip(headings, values, strict=True))

    def printed(self, classes: Sequence[str], of: Result | Organ) -> list[tuple[str, str]]:
        views, score, *chances = (value or 0 for _, value in self.cells(classes, of))
        each = [(f"P({name})", f"{p:.2f}") for name, p in zip(classes, chances, strict=True)]
        return [("views", str(views)), ("score", str(score)), *each]


def _certainty(result: Result) -> float:
    return max((result.probabilities or {}).values(), default=0)
