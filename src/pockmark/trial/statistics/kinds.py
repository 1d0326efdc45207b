"""The kinds of trait, which decide the model, and how a trait's kind is told."""

import math
import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from pockmark.trial.statistics import families

Kind: TypeAlias = Literal["count", "amount", "share", "score", "measure"]

FAMILIES: dict[Kind, families.Family] = {
    "count": families.NegativeBinomial(),
    "amount": families.QuasiPoisson(),
    "share": families.QuasiBinomial(),
    "score": families.Normal(),
    "measure": families.Normal(),
}
DESCRIPTIONS: dict[Kind, str] = {
    "count": "a count, which is a whole number from 0 up",
    "amount": "an amount, which is never below 0",
    "share": "a share, which is from 0 to 100%",
    "score": "a score",
    "measure": "a plain measure",
}

_WORDS: dict[Kind, set[str]] = {
    "score": {"score", "rating", "scale", "grade"},
    "share": {"pct", "percent", "percentage", "%", "incidence"},
    "amount": {"mm2", "cm2", "organ", "audpc"},
    "count": {"count", "counts", "number", "total", "holes", "lesions", "larvae", "eggs"},
}
_WORDS_OF_A_RATE = {"per", "mean", "average"}
_WORDS_OF_A_FRACTION = {"probability", "proportion", "fraction"}


def guess_kind(trait: str, values: Sequence[float]) -> Kind:
    """Tells a trait's kind from its name, or else from its values."""
    are_counts = all(allows("count", value) for value in values)
    if named := next((kind for kind, words in _WORDS.items() if words & _words_of(trait)), None):
        return "measure" if named == "count" and not are_counts else named
    if not values or not are_counts:
        return "measure"
    if min(values) >= 1 and max(values) <= 9:
        return "score"
    # Heights in whole centimetres are far more regular than counts can be.
    return "count" if min(values) == 0 or np.var(values) > np.mean(values) else "measure"


def allows(kind: Kind, value: float) -> bool:
    if kind == "count":
        return value >= 0 and value.is_integer()
    return {"amount": value >= 0, "share": 0 <= value <= 100}.get(kind, True)


def is_total(trait: str, kind: Kind) -> bool:
    """Whether a plot's value is a sum, which grows with its number of organs."""
    return kind in ("count", "amount") and not _WORDS_OF_A_RATE & _words_of(trait)


def limits(trait: str, kind: Kind, values: Sequence[float]) -> tuple[float, float]:
    """The range that no mean and no interval can leave."""
    least, most = min(values, default=0), max(values, default=0)
    if least < 0:
        return -math.inf, math.inf
    if _WORDS_OF_A_FRACTION & _words_of(trait) and most <= 1:
        return 0, 1
    if kind == "score" and most <= 9:
        return 1 if least >= 1 else 0, 9
    return 0, 100 if kind == "share" else math.inf


def _words_of(trait: str) -> set[str]:
    return set(re.findall(r"[^\W_]+|%", trait.casefold()))
