"""The result of one photo: a plain dictionary, the same in Python, in JSON and over gRPC."""

from typing import Literal, NotRequired, TypedDict

Status = Literal["ok", "no_organ", "retake", "error"]

RENDERED_NOTICE = "This model learned from rendered holes, not real ones. Check its counts by eye."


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
    qr: NotRequired[list[str]]  # the codes in view, if asked for


def uncounted(
    model: ModelInfo, status: Status, error: str | None, size_wh: tuple[int, int] | None = None
) -> Result:
    """A result with no counts, which is not the same as counts of zero."""
    width, height = size_wh or (None, None)
    return Result(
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
