"""What a model or a person has drawn on a photo, in the photo's pixels."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import shapely
from pydantic import Field

from pockmark.assays.geometry import polygon_of, resized
from pockmark.schema.manifest import Strict
from pockmark.schema.result import Box, Mark, Result, Ring, corners_of


class Outline(Strict):
    outline: Ring  # of a box, its corners
    gaps: list[Ring] | None = None

    @classmethod
    def of_photo(cls, size_wh: tuple[int, int]) -> Self:
        return cls(outline=corners_of([0, 0, *size_wh]))

    @property
    def xyxy(self) -> Box:
        xs, ys = zip(*self.outline, strict=True)
        return [min(xs), min(ys), max(xs), max(ys)]

    @property
    def polygon(self) -> Any:
        return polygon_of(self.outline, self.gaps)

    @property
    def rings(self) -> dict[str, Any]:
        """Its keys in a result, where `gaps` is left out if it has none."""
        return {"outline": self.outline} | ({"gaps": self.gaps} if self.gaps else {})

    def is_whole(self, size_wh: tuple[int, int]) -> bool:
        return len(self.outline) == 4 and np.allclose(self.xyxy, [0, 0, *size_wh], atol=1)

    def within(self, size_wh: tuple[int, int]) -> Self:
        """Returns it cut to the photo, and rounded as a result's outlines are."""
        outline, *gaps = (
            np.clip(ring, 0, size_wh).round(1).tolist()
            for ring in (self.outline, *(self.gaps or []))
        )
        return self.model_copy(update={"outline": outline, "gaps": gaps or None})


class DrawnMark(Outline):
    name: str
    confidence: float = Field(default=1, ge=0, le=1)
    box: Box | None = Field(default=None, exclude=True)  # a detector's own, around an outline


class Annotation(Strict):
    organs: list[Outline] = Field(default_factory=list)
    marks: list[DrawnMark] = Field(default_factory=list)
    score: int | None = Field(default=None, ge=1, le=9)

    @classmethod
    def of(cls, result: Result) -> "Annotation":
        """Returns what a result was measured from."""
        organs = [Outline(outline=organ.outline, gaps=organ.gaps) for organ in result.organs]
        return Annotation(organs=organs, marks=list(map(_drawn, result.marks)), score=result.score)

    def within(self, size_wh: tuple[int, int]) -> "Annotation":
        return Annotation(
            organs=[organ.within(size_wh) for organ in self.organs],
            marks=[mark.within(size_wh) for mark in self.marks],
            score=self.score,
        )

    def looks_like(self, other: "Annotation") -> bool:
        """Tells whether both show the same things, in whatever order and however sure."""

        def seen(of: Annotation) -> tuple[object, ...]:
            organs = sorted((organ.outline, organ.gaps or []) for organ in of.organs)
            marks = sorted((mark.outline, mark.gaps or [], mark.name) for mark in of.marks)
            return organs, marks, of.score

        return seen(self) == seen(other)


def owners_by_centre(marks: Sequence[Outline], organs: Sequence[Outline]) -> list[int]:
    """Finds the first organ that each mark is centred in, or -1. A gap counts as within."""
    xyxy = np.array([mark.xyxy for mark in marks]).reshape(-1, 4)
    centres, owners = (xyxy[:, :2] + xyxy[:, 2:]) / 2, np.full(len(marks), -1)
    for index, organ in enumerate(organs):
        is_inside = shapely.intersects_xy(polygon_of(organ.outline), *centres.T)
        owners[is_inside & (owners < 0)] = index
    return owners.tolist()


def _drawn(mark: Mark) -> DrawnMark:
    outline, gaps = mark.ring, mark.gaps
    # A scan of release 0.2 measured masks, and its outlines are a little larger than those.
    if mark.area_px:
        polygon = polygon_of(outline, gaps)
        if polygon.area and abs(polygon.area - mark.area_px) > 1:
            outline, *gaps = (ring.round(1).tolist() for ring in resized(polygon, mark.area_px))
    return DrawnMark(outline=outline, gaps=gaps or None, name=mark.name, confidence=mark.confidence)
