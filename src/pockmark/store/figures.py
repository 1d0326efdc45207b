"""The few numbers of a result that a trial needs, kept apart from its many marks."""

from typing import TypedDict

from pockmark.store.stored_result import Result


class Figures(TypedDict):
    assay: str
    status: str
    counts: dict[str, int]
    area_px: int
    mm_per_px: float | None
    severity_pct: float | None
    probabilities: dict[str, float] | None
    cut_off: bool
    rendered: bool  # from a model that learned on rendered photos


def figures_of(result: Result, set_mm_per_px: float | None) -> Figures:
    """A scale that was set wins over one read from a marker."""
    return Figures(
        assay=result["model"]["assay"],
        status=result["status"],
        counts=result["counts"] or {},
        area_px=sum(organ["area_px"] for organ in result["organs"]),
        mm_per_px=set_mm_per_px or result.get("mm_per_px"),
        severity_pct=result["severity_pct"],
        probabilities=result.get("probabilities"),
        cut_off=any(organ["cut_off"] for organ in result["organs"]),
        rendered=result["model"]["notice"] is not None,
    )


def doubt_of(result: Result) -> float:
    """How much a review is likely to change it, from 0 to 1. Below 0 there is nothing to review."""
    if result["status"] != "ok":
        return -1 if result["status"] == "error" else 0.99
    if probabilities := result.get("probabilities"):
        return 1 - max(probabilities.values())
    return sum(1 - mark["confidence"] for mark in result["marks"]) / (len(result["marks"]) + 2)
