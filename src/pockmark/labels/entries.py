"""Labels as a file has them, before they are matched to photos and checked."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape, trace
from pockmark.schema.limits import MAX_MEGAPIXELS

# What a reader raises for a record that is not as its format says.
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)


@dataclass(frozen=True)
class Label:
    name: str  # its class; "" if the format has none
    kind: Literal["point", "box", "outline"]
    shape: Shape
    declared: bool = True  # False for a class number that the set does not name


@dataclass
class Entry:
    """One photo's labels."""

    file: Path
    photo: str  # as the file names it
    labels: list[Label] = field(default_factory=list)
    size_wh: tuple[int, int] | None = None  # of the photo that was labelled, if the file says
    relative: bool = False  # coordinates run from 0 to 1
    columns: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    rendered: bool = False


def describe(error: Exception) -> str:
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)


def size_of(width: Any, height: Any) -> tuple[int, int] | None:
    """Some programs write 0 or nothing."""
    size_wh = round(float(width or 0)), round(float(height or 0))
    return size_wh if min(size_wh) > 0 else None


def _numbers(values: Iterable[Any]) -> Array:
    numbers = np.array(list(values), float)
    if not (abs(numbers) < 1e7).all():
        raise ValueError("a coordinate is not a usable number")
    return numbers


def point(name: str, x: Any, y: Any) -> Label:
    return Label(name, "point", Shape(_numbers([x, y])[None]))


def box(name: str, corners: Iterable[Any], to_photo: Array | None = None) -> Label:
    """From two opposite corners. A turned box becomes the upright one around it."""
    ends = np.sort(_numbers(corners).reshape(2, 2), axis=0)
    shape = Shape.of_box(ends.ravel())
    return Label(
        name, "box", shape if to_photo is None else Shape.of_box(shape.mapped(to_photo).xyxy)
    )


def polygon(name: str, *rings: Iterable[Any]) -> Label:
    shapes = [Shape(_numbers(ring).reshape(-1, 2)) for ring in rings]
    if any(len(shape.outline) < 3 for shape in shapes):
        raise ValueError("an outline has under 3 corners")
    return Label(name, "outline", _joined(shapes))


def ellipse(name: str, centre: Sequence[Any], radii: Sequence[Any], degrees: float = 0) -> Label:
    angles = np.linspace(0, 2 * math.pi, 32, endpoint=False)
    unit = Shape(np.stack([np.cos(angles), np.sin(angles)], axis=1))
    to_photo = affine.shift(*_numbers(centre)) @ affine.turn(math.radians(degrees))
    return Label(name, "outline", unit.mapped(to_photo @ affine.zoom(*_numbers(radii))))


def turned(degrees: float, x: float, y: float) -> Array:
    """Clockwise on the screen, about a point."""
    return affine.shift(x, y) @ affine.turn(math.radians(degrees)) @ affine.shift(-x, -y)


def check_mask_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_MEGAPIXELS * 10**6:
        raise ValueError(f"a mask of {width} x {height} pixels is empty or too large")


def parts_of(mask: Array, left: float = 0, top: float = 0) -> list[Shape]:
    """The connected parts of a mask whose corner lies at a point of the photo."""
    mask = np.ascontiguousarray(mask != 0).view(np.uint8)
    x, y, width, height = cv2.boundingRect(mask)
    to_photo = affine.shift(left + x, top + y)
    return [part.mapped(to_photo) for part in trace(mask[y : y + height, x : x + width])]


def painted(name: str, mask: Array, left: float = 0, top: float = 0) -> Label:
    """A mask of one thing."""
    if not (parts := parts_of(mask, left, top)):
        raise ValueError("a mask is empty")
    return Label(name, "outline", _joined(parts))


def _joined(parts: list[Shape]) -> Shape:
    """The pieces of one thing as one ring, through cuts of no width."""
    if len(parts) == 1:
        return parts[0]
    rings: list[Array] = []
    for part in parts:
        ring = part.outline
        ring = ring if cv2.contourArea(ring.astype(np.float32), True) > 0 else ring[::-1]
        rings += [ring, ring[:1], *(first[:1] for first in rings[:1])]
    return Shape(np.vstack(rings), tuple(gap for part in parts for gap in part.gaps))
