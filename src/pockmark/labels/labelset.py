"""Labelled photos, in pixels of the upright photo, whichever format they came in."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from pockmark.inputs.files import read_photo
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.video_views import still_of

Part: TypeAlias = Literal["train", "val", "test"]


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    name: str  # below the set's folder
    sha256: str
    size_wh: tuple[int, int]
    sample: str  # photos of one sample stay on one side of every split
    organs: list[Shape] = field(default_factory=list)
    marks: list[Shape] = field(default_factory=list)
    mark_classes: list[int] = field(default_factory=list)
    plot: str | None = None
    score_class: int | None = None
    part: Part | None = None  # if the set has a split of its own
    mm_per_px: float | None = None
    columns: dict[str, str] = field(default_factory=dict)

    @cached_property
    def xyxy(self) -> Array:
        return np.array([mark.xyxy for mark in self.marks]).reshape(-1, 4)

    def pixels(self, likely_side_px: float = 1e9) -> ArrayPixels:
        return open_photo(still_of(read_photo(self.path)), likely_side_px)


@dataclass(frozen=True)
class Problem:
    file: str
    problem: str
    left_out: bool  # whether it costs a photo or a label

    def __str__(self) -> str:
        return f"{self.file}: {self.problem}"


@dataclass(frozen=True)
class LabelSet:
    photos: list[LabelledPhoto]  # the usable ones
    classes: list[str]
    formats: list[str]
    problems: list[Problem]
    notes: list[str]
    photos_found: int
    marks_found: Counter[str]  # by class, usable or not
    marks_are_outlined: bool
    rendered: bool

    @property
    def has_outlines(self) -> bool:
        return any(photo.organs for photo in self.photos)


def by_plot(photos: list[LabelledPhoto]) -> list[list[LabelledPhoto]]:
    """The views of each plot. Any other photo stands alone."""
    plots: dict[object, list[LabelledPhoto]] = {}
    for photo in photos:
        plots.setdefault(photo.plot or photo.path, []).append(photo)
    return list(plots.values())
