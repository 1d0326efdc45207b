"""A bundle's manifest: everything that decides a result."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

FORMAT_VERSION = 1

Assay = Literal["holes", "lesions"]
Role = Literal["segmenter", "detector"]
ROLES: tuple[Role, ...] = ("segmenter", "detector")

# A bundle's name also names a Triton model and its folder.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"

_Positive = Annotated[float, Field(gt=0)]
_Share = Annotated[float, Field(gt=0, le=1)]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    shown = "" if isinstance(problem["input"], dict) else f" (got {problem['input']!r:.40})"
    return f"{where}: {message}{shown}" if where else message


class NetworkSpec(Strict):
    architecture: str
    side_px: int = Field(ge=64, le=2048, multiple_of=32)
    class_count: int = Field(ge=1)
    cpu_precision: Literal["fp32", "int8"] = "fp32"
    sha256: str


class WorkingScale(Strict):
    """Photos are scaled so that an organ has this size, or a pixel this width if it is known."""

    organ_size_px: _Positive  # the root of its area
    mm_per_px: _Positive | None = None
    max_enlargement: _Positive  # a photo that needs more is too coarse


class Training(Strict):
    data: str  # what it is, and its credit
    rendered: bool
    photos: dict[str, int]
    examples: dict[str, int]


class Manifest(Strict):
    format_version: int = FORMAT_VERSION
    name: str = Field(pattern=NAME_PATTERN)
    assay: Assay
    classes: tuple[str, ...] = Field(min_length=1)
    segmenter: NetworkSpec
    detector: NetworkSpec
    working_scale: WorkingScale
    overlap_px: int = Field(ge=0)
    confidence: _Share
    organ_confidence: _Share
    max_blur_px: _Positive
    training: Training
    scores: dict[str, float] = {}

    @property
    def tile_px(self) -> int:
        return self.detector.side_px

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if 2 * self.overlap_px > self.tile_px:
            raise ValueError(f"overlap_px is {self.overlap_px}, over half of a tile")
        if not len(set(self.classes)) == len(self.classes) == self.detector.class_count:
            raise ValueError(f"classes must be {self.detector.class_count} different names")
        if self.detector.architecture.endswith("-seg") != (self.assay == "lesions"):
            raise ValueError("the lesions assay, and no other, needs a -seg detector for outlines")
        return self
