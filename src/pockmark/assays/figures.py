"""The few numbers of a result that a plot needs, kept apart from its many marks."""

from dataclasses import dataclass, field
from typing import Literal

from pockmark.schema.result import Status

Cut = Literal["partly", "badly"]


@dataclass(frozen=True, slots=True)
class Figures:
    assay: str
    status: Status
    counts: dict[str, int] = field(default_factory=dict)
    area_px: int = 0
    share_pct: float | None = None  # of that area, which is marked
    probabilities: dict[str, float] | None = None
    cut: Cut | None = None  # by the photo's edge; `badly` is too much for the assay's main trait
    marker_mm_per_px: float | None = None
    rendered: bool = False  # from a model that learned on rendered photos
    doubt: float = 0  # how much a review is likely to change it, up to 1; below 0, it cannot


@dataclass(frozen=True, slots=True)
class Part:
    """One photo's contribution to a plot."""

    figures: Figures
    mm_per_px: float | None = None
    is_corrected: bool = False
    is_whole: bool = True  # its organs are all in view, or a person vouches for it
