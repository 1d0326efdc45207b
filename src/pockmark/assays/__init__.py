"""The ways of measuring damage. Each has a module, and the rest of pockmark asks it."""

from pockmark.assays.assay import Assay
from pockmark.assays.canopy import Canopy
from pockmark.assays.defoliation import Defoliation
from pockmark.assays.holes import Holes
from pockmark.assays.lesions import Lesions
from pockmark.assays.plot_score import PlotScore
from pockmark.errors import UsageError
from pockmark.schema.result import ModelInfo, Result, Status

__all__ = ["ASSAYS", "Assay", "assay_named", "headline", "unmeasured"]

ASSAYS = {assay.name: assay for assay in (Holes(), Lesions(), Defoliation(), Canopy(), PlotScore())}


def assay_named(name: str) -> Assay:
    if name not in ASSAYS:
        raise UsageError(f"unknown assay {name!r}: this pockmark knows {', '.join(ASSAYS)}")
    return ASSAYS[name]


def unmeasured(
    model: ModelInfo, status: Status, error: str | None, size_wh: tuple[int, int] | None = None
) -> Result:
    """Makes a result with no figures, which is not the same as figures of zero."""
    return assay_named(model.assay).unmeasured(model, status, error, size_wh)


def headline(result: Result) -> str | None:
    """Says what a result has beside its counts."""
    return assay_named(result.model.assay).headline(result) if result.status == "ok" else None
