"""The result of one photo. `as_dict` gives the form that it has in Python, JSON and gRPC."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

Status = Literal["ok", "no_organ", "retake", "error"]

Point = Annotated[list[Annotated[float, Field(ge=-1e6, le=1e6)]], Field(min_length=2, max_length=2)]
Ring = Annotated[list[Point], Field(min_length=3)]
Box = Annotated[list[float], Field(min_length=4, max_length=4)]


class Record(BaseModel):
    """A value that is a dictionary outside. It has only the keys that it was given.

    Keys that it does not declare are kept: they are an assay's own, or a newer release's.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="allow",
        allow_inf_nan=False,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)

    def as_json(self) -> str:
        return json.dumps(self.as_dict())

    def but(self, **changes: Any) -> Self:
        """Returns a copy with these values changed."""
        return self.model_copy(update=changes)


class ModelInfo(Record):
    name: str
    digest: str
    assay: str
    classes: list[str]
    confidence: float  # its own threshold
    notice: str | None


class Organ(Record):
    xyxy: Box
    area_px: int
    counts: dict[str, int]
    severity_pct: float | None
    level: str | None
    cut_off: bool
    outline: Ring
    gaps: list[Ring] | None = None


class Mark(Record):
    xyxy: Box
    name: str = Field(validation_alias="class", serialization_alias="class")
    confidence: float
    organ: int
    area_px: int | None = None  # these three are for a mark that is outlined
    outline: Ring | None = None
    gaps: list[Ring] | None = None

    @property
    def ring(self) -> Ring:
        """Its outline, or else the corners of its box."""
        return self.outline or corners_of(self.xyxy)


class Trouble(Record):
    """A part of a photo that cannot be measured well."""

    xyxy: Box
    reason: str


class Remarks(Record):
    """The keys of a result that say what was wrong with its photo."""

    trouble: list[Trouble] | None = None  # why it is a retake, or would have been
    left_out: list[Trouble] | None = None  # leaves that are not in its share
    overruled: str | None = None  # the reason for a retake, where a figure was asked for anyway

    @property
    def caveat(self) -> str | None:
        """What must be said beside its figure."""
        if self.overruled:
            return f"measured anyway, though {self.overruled}"
        if self.left_out:
            return f"{len(self.left_out)} left out, as {self.left_out[0].reason}"
        return None


NO_REMARKS = Remarks()


class Result(Remarks):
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
    damaged_pct: float | None = None  # canopy
    score: int | None = None  # plot-score, like the next two
    probabilities: dict[str, float] | None = None
    views: int = 0
    qr: list[str] | None = None  # the codes in view, if asked for
    mm_per_px: float | None = None  # from a scale marker among them

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.width or 0, self.height or 0


def corners_of(xyxy: Box) -> Ring:
    left, top, right, bottom = xyxy
    return [[left, top], [right, top], [right, bottom], [left, bottom]]
