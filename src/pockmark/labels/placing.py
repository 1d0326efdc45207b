"""Puts one photo's labels into its upright pixels, and says what is wrong with them."""

from dataclasses import dataclass, field

import numpy as np

from pockmark.assays import Assay
from pockmark.labels.classes import Classes
from pockmark.labels.entries import Entry, Label
from pockmark.labels.inventory import Found
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape

# Programs round and count from 1, so this much past the edge is no mistake.
_SLACK_PX = 2


class Unusable(Exception):
    """The photo must be left out: a mark that lost its label would teach that marks are skin."""


@dataclass
class Placed:
    organs: list[Shape] = field(default_factory=list)
    marks: list[tuple[Shape, int]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def place(
    entry: Entry, photo: Found, classes: Classes, assay: Assay, point_pad_px: float
) -> Placed:
    if entry.faults:
        more = f", and {len(entry.faults) - 1} more" * (len(entry.faults) > 1)
        raise Unusable(f"a label cannot be read ({entry.faults[0]}{more})")
    placed, frame = Placed(), np.array([0, 0, *photo.size_wh], float)
    to_photo = _to_photo(entry, photo, placed.notes)
    clipped = 0
    for label in entry.labels:
        is_organ, class_id = classes.is_organ(label), classes.place_of(label)
        if not assay.has_marks and not is_organ:
            continue
        if class_id is None and not is_organ:
            known = ", ".join(classes.names)
            raise Unusable(f"unknown class {label.name!r}: the classes are {known} (see --classes)")
        shape = label.shape.mapped(to_photo)
        if not _within(boxes.centres(shape.xyxy), photo.size_wh, _SLACK_PX):
            where = ", ".join(f"{value:.0f}" for value in boxes.centres(shape.xyxy))
            raise Unusable(f"a label at {where} is outside its photo of {_size(photo.size_wh)}")
        clipped += not _within(shape.outline, photo.size_wh, _SLACK_PX)
        if label.kind == "point":
            shape = Shape.of_box(boxes.grow(shape.xyxy, point_pad_px))
        elif not assay.outlines_marks and not is_organ:
            shape = Shape.of_box(shape.xyxy)
        shape = Shape(np.clip(shape.outline, 0, frame[2:]), shape.gaps)
        if shape.area < 0.5:
            raise Unusable(f"a label at {shape.xyxy[0]:.0f}, {shape.xyxy[1]:.0f} has no area")
        if is_organ:
            _check_outline(label, assay)
            placed.organs += [shape] * bool(assay.organ_noun)
        else:
            placed.marks.append((shape, class_id or 0))
    if clipped and not entry.rendered:
        placed.notes.append(f"{clipped} labels reach outside the photo, and are cut at its edge")
    return placed


def _check_outline(label: Label, assay: Assay) -> None:
    if label.kind == "point" or (label.kind == "box" and assay.outlines_marks):
        raise Unusable(f"its {label.name} is a {label.kind}, and must be an outline")


def _to_photo(entry: Entry, photo: Found, notes: list[str]) -> Array:
    """Labels are of the upright photo, unless their stated size shows that EXIF was ignored."""
    if entry.relative:
        return affine.zoom(*photo.size_wh)
    if entry.size_wh in (None, photo.size_wh):
        return np.eye(3)
    assert entry.size_wh
    assert photo.from_stored is not None
    if entry.size_wh == photo.size_wh[::-1] and photo.from_stored[0, 0] == 0:
        # Some converters state the stored size beside upright coordinates.
        fits = (_within(label.shape.outline, entry.size_wh, _SLACK_PX) for label in entry.labels)
        if not all(fits):
            return np.eye(3)
        notes.append("was labelled without its EXIF rotation, so its labels are turned with it")
        return photo.from_stored
    across, down = np.divide(photo.size_wh, entry.size_wh)
    sizes = f"its labels are for {_size(entry.size_wh)}, and it has {_size(photo.size_wh)}"
    if abs(across / down - 1) > 0.01:
        raise Unusable(sizes)
    notes.append(f"{sizes}: they are scaled")
    return affine.zoom(across, down)


def _within(points: Array, size_wh: tuple[int, int], slack_px: float) -> bool:
    return bool(((points >= -slack_px) & (points <= np.add(size_wh, slack_px))).all())


def _size(size_wh: tuple[int, int]) -> str:
    return "{} x {} px".format(*size_wh)
