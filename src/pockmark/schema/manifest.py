"""A bundle's manifest: everything that decides a result."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

FORMAT_VERSION = 2

Role = Literal["segmenter", "detector", "scorer"]

Fault = Literal[
    "coarse",
    "dark",
    "glare",
    "clipped",
    "grey",
    "no_red",
    "no_green",
    "no_blue",
    "blurred",
    "part_blurred",
]

# For a bundle whose own limits were not measured. `pipeline.quality` has the units.
PLAIN_LIMITS: dict[Fault, float] = {
    "dark": 6.5,
    "glare": 0.15,
    "clipped": 0.6,
    "grey": 6.0,
    "no_red": 1.2,
    "no_green": 0.7,
    "no_blue": 1.6,
    "part_blurred": 5.0,
}
SCORES = tuple("123456789")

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


def draws_a_map(architecture: str) -> bool:
    """Whether it gives each pixel's chance of being marked, in place of a list of marks."""
    return architecture.endswith("-map")


def draws_outlines(architecture: str) -> bool:
    return architecture.endswith(("-seg", "-map")) or architecture.startswith("mask-rcnn")


class NetworkSpec(Strict):
    architecture: str
    side_px: int = Field(ge=64, le=2048, multiple_of=32)
    class_count: int = Field(ge=1)
    cpu_precision: Literal["fp32", "int8"] = "fp32"
    batched: bool = True  # False for a graph that takes one image a call
    sha256: str


class WorkingScale(Strict):
    """Photos are scaled so that an organ has this size, or a pixel this width if it is known."""

    organ_size_px: _Positive  # the root of its area; without a segmenter, of the photo's
    mm_per_px: _Positive | None = None
    max_enlargement: _Positive  # a photo that needs more is too coarse
    # Where the marks are the subject, as a canopy's leaves are, they set the scale: the root of the
    # area of the usual one's box.
    mark_size_px: _Positive | None = None


class Training(Strict):
    data: str  # what it is, and its credit
    rendered: bool
    photos: dict[str, int]
    examples: dict[str, int]
    unseen: str = ""  # what it has never seen


class Manifest(Strict):
    format_version: int = FORMAT_VERSION
    name: str = Field(pattern=NAME_PATTERN)
    assay: str
    classes: tuple[str, ...] = Field(min_length=1)
    segmenter: NetworkSpec | None  # without one, the whole photo is the organ
    detector: NetworkSpec | None = None
    scorer: NetworkSpec | None = None  # in the detector's place, for plots
    working_scale: WorkingScale
    overlap_px: int = Field(ge=0)
    confidence: _Share
    least_confidence: _Share = 0.02  # below it, noise fills a tile's top K
    organ_confidence: _Share
    max_blur_px: _Positive
    # Where the marks are the subject, they cover this much of a photo that is of the right thing.
    least_cover: float = Field(default=0, ge=0, le=1)
    max_faults: dict[Fault, _Positive] = {}
    training: Training
    scores: dict[str, float] = {}

    @property
    def networks(self) -> dict[Role, NetworkSpec]:
        return {role: spec for role in get_args(Role) if (spec := getattr(self, role))}

    @property
    def main_role(self) -> Role:
        return "scorer" if self.scorer else "detector"

    @property
    def gives_a_share(self) -> bool:
        """Whether its figure is the share of an organ that outlined marks cover."""
        return draws_outlines(self.networks[self.main_role].architecture)

    @property
    def limits(self) -> dict[Fault, float]:
        """The most of each fault that an organ may have."""
        own: dict[Fault, float] = {
            "coarse": self.working_scale.max_enlargement,
            "blurred": self.max_blur_px,
        }
        return PLAIN_LIMITS | self.max_faults | own

    @property
    def tile_px(self) -> int:
        return self.networks[self.main_role].side_px

    def input_shape(self, role: Role) -> tuple[int, int, int]:
        """A scorer's image is its two views, one above the other."""
        side_px = self.networks[role].side_px
        return side_px * (2 if role == "scorer" else 1), side_px, 3

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if set(self.networks) - {"segmenter"} != {self.main_role}:
            raise ValueError("it needs either a detector or a scorer")
        main = self.networks[self.main_role]
        if 2 * self.overlap_px > self.tile_px:
            raise ValueError(f"overlap_px is {self.overlap_px}, over half of a tile")
        if not len(set(self.classes)) == len(self.classes) == main.class_count:
            raise ValueError(f"classes must be {main.class_count} different names")
        if self.scorer and not set(self.classes) <= set(SCORES):
            raise ValueError("the classes of plot-score must be scores of 1 to 9")
        return self
