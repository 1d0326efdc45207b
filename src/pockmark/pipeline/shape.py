"""The outline of an organ or a lesion."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array

_SUBPIXEL_BITS = 4


@dataclass(frozen=True, eq=False)
class Shape:
    """A polygon, and the polygons of any gaps in it, each N x 2."""

    outline: Array
    gaps: tuple[Array, ...] = ()

    @classmethod
    def of_box(cls, xyxy: Array) -> "Shape":
        return cls(affine.corners(np.asarray(xyxy, float)))

    @cached_property
    def xyxy(self) -> Array:
        return boxes.around(self.outline)

    @cached_property
    def area(self) -> float:
        outer, *inner = (cv2.contourArea(ring.astype(np.float32)) for ring in self.rings)
        return outer - sum(inner)

    @property
    def rings(self) -> tuple[Array, ...]:
        return (self.outline, *self.gaps)

    def mapped(self, matrix: Array) -> "Shape":
        outline, *gaps = (affine.apply(matrix, ring) for ring in self.rings)
        return Shape(outline, tuple(gaps))

    def contains(self, points: Array) -> Array:
        """Which points lie within the outline. Gaps count as within."""
        outline = self.outline.astype(np.float32)
        return np.array(
            [cv2.pointPolygonTest(outline, point, False) >= 0 for point in points.tolist()], bool
        )

    def paint(self, size_wh: tuple[int, int], margin_px: int = 0) -> Array:
        """A mask of 0 and 1, grown outwards by the margin."""
        mask = paint_all([self], size_wh)
        if margin_px:
            return cv2.dilate(mask, np.ones((2 * margin_px + 1,) * 2, np.uint8))
        return mask


def paint_all(shapes: Iterable[Shape], size_wh: tuple[int, int]) -> Array:
    mask = np.zeros(size_wh[::-1], np.uint8)
    for shape in shapes:
        rings = [np.rint((ring - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32) for ring in shape.rings]
        cv2.fillPoly(mask, rings, (1,), shift=_SUBPIXEL_BITS)
    return mask


def trace(mask: Array) -> list[Shape]:
    """The connected parts of a mask, the largest first."""
    # Contours run through pixel centres. Doubling and dilating moves them onto pixel edges.
    doubled = np.zeros((2 * mask.shape[0] + 1, 2 * mask.shape[1] + 1), np.uint8)
    doubled[1::2, 1::2] = mask
    edges = cv2.dilate(doubled, np.ones((3, 3), np.uint8))
    contours, links = cv2.findContours(edges, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return []
    rings = [contour[:, 0] / 2 for contour in contours]
    parents = links[0, :, 3]
    parts = [
        Shape(rings[outer], tuple(rings[gap] for gap in np.flatnonzero(parents == outer)))
        for outer in np.flatnonzero(parents < 0)
    ]
    return sorted(parts, key=lambda part: -part.area)


def simplify(shape: Shape, tolerance_px: float) -> Shape:
    """The same shape with fewer corners. Gaps that shrink to nothing are closed."""
    outline, *gaps = (
        cv2.approxPolyDP(ring.astype(np.float32), tolerance_px, True)[:, 0] for ring in shape.rings
    )
    return Shape(outline, tuple(gap for gap in gaps if len(gap) > 2)) if len(outline) > 2 else shape
