"""The result of one photo: as the plain dictionary that the store keeps."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # the form that pydantic can check

from pockmark.schema.result import Record

Status = Literal["ok", "no_organ", "retake", "error"]


class ModelInfo(TypedDict):
    name: str
    digest: str
    assay: str
    classes: list[str]
    confidence: float  # its own threshold
    notice: str | None


class Organ(TypedDict):
    xyxy: list[float]
    area_px: int
    counts: dict[str, int]
    severity_pct: float | None
    level: str | None
    cut_off: bool
    outline: list[list[float]]


Mark = TypedDict(
    "Mark",
    {
        "xyxy": list[float],
        "class": str,
        "confidence": float,
        "organ": int,
        "area_px": NotRequired[int],
        "outline": NotRequired[list[list[float]]],
    },
)


class Result(TypedDict):
    source: str
    status: Status
    error: str | None
    width: int | None
    height: int | None
    tiles: int
    model: ModelInfo
    counts: dict[str, int] | None
    severity_pct: float | None
    level: str | None
    organs: list[Organ]
    marks: list[Mark]
    damaged_pct: NotRequired[float | None]  # canopy
    score: NotRequired[int | None]  # plot-score, like the next two
    probabilities: NotRequired[dict[str, float] | None]
    views: NotRequired[int]
    qr: NotRequired[list[str]]  # the codes in view, if asked for
    mm_per_px: NotRequired[float]  # from a scale marker among them


def plain(record: Record) -> Any:
    return record.as_dict()


def uncounted(
    model: ModelInfo, status: Status, error: str | None, size_wh: tuple[int, int] | None = None
) -> Result:
    """A result with no counts, which is not the same as counts of zero."""
    width, height = size_wh or (None, None)
    result = Result(
        source="",
        status=status,
        error=error,
        width=width,
        height=height,
        tiles=0,
        model=model,
        counts=None,
        severity_pct=None,
        level=None,
        organs=[],
        marks=[],
    )
    if model["assay"] == "canopy":
        result["damaged_pct"] = None
    elif model["assay"] == "plot-score":
        result.update({"score": None, "probabilities": None, "views": 0})
    return result


def damaged_pct(counts: Mapping[str, float]) -> float | None:
    """The share of leaves that are not healthy. None without leaves, or without that class."""
    total = sum(counts.values())
    healthy = [count for name, count in counts.items() if name.casefold() == "healthy"]
    return round(100 * (1 - sum(healthy) / total), 2) if total and healthy else None


def headline(result: Result) -> str | None:
    """What a result says beside its counts."""
    if result["severity_pct"] is not None:
        return f"severity {result['severity_pct']:.2f}%, level {result['level']}"
    if (damaged := result.get("damaged_pct")) is not None:
        return f"{damaged:.1f}% damaged"
    if probabilities := result.get("probabilities"):
        return f"score {result['score']}, at {max(probabilities.values()):.0%}"
    return None
