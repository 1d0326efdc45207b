"""Random training examples, cut by the code that cuts them in serving."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import MAP_STRIDE, MASK_STRIDE, Array, Views
from pockmark.pipeline.plot import pair_up, plot_frame, plot_picture
from pockmark.pipeline.segment import close_up, overview, square_views
from pockmark.pipeline.shape import Shape, paint_all
from pockmark.pipeline.tile import keep_mask
from pockmark.render.camera import another_camera
from pockmark.training.hard_places import HardPlaces
from pockmark.training.patches import Patch

HEAP_PX = 384  # a plot has many small roots

_DROPPED_VIEW = 0.4
# Of the tiles. The others fall anywhere on an organ, and many are clean.
_ON_A_MARK, _ON_A_HARD_PLACE = 0.45, 0.2


@dataclass(frozen=True)
class Example:
    rgb: Array
    xyxy: Array
    classes: Array
    masks: Array  # the covered share of each cell, for each outline, or for each class of a map
    patch: int = 0
    to_patch: Array = field(default_factory=lambda: np.eye(3))


Examples: TypeAlias = Callable[[Generator, int], Example]
Form: TypeAlias = Literal["boxes", "outlines", "map"]


class TileExamples:
    """Tiles for the detector. A patch that is listed twice is drawn twice as often."""

    def __init__(
        self, patches: list[Patch], form: Form, class_count: int, *, zoom_octaves: float = 0.7
    ) -> None:
        self._patches, self._form, self._class_count = patches, form, class_count
        self._zoom_octaves = zoom_octaves
        self._marks = [(n, xyxy) for n, patch in enumerate(patches) for xyxy in patch.xyxy]
        classes = np.array([class_id for patch in patches for class_id in patch.mark_classes], int)
        crowds = np.array([len(patches[number].marks) for number, _ in self._marks])
        # Marks of a rare class are drawn more often, and those of a crowded organ less.
        self._chances = np.cumsum(np.bincount(classes)[classes] ** -0.75 * crowds**-0.75)
        self.hard_places = HardPlaces()

    def __call__(self, rng: Generator, side_px: int) -> Example:
        number, point, reach = self._place(rng)
        patch, outlines = self._patches[number], self._form != "boxes"
        step = patch.px_per_working_px * 2 ** (self._zoom_octaves * rng.triangular(-1, 0, 1))
        centre = point + rng.uniform(-reach, reach, 2) * side_px * step
        # A turned box is no longer tight, so only outlines may turn freely.
        angle = rng.uniform(0, 2 * math.pi) if outlines else rng.integers(4) * math.pi / 2
        stretch = math.exp(rng.uniform(-0.1, 0.1))
        to_patch = (
            affine.shift(*centre)
            @ affine.turn(angle)
            @ affine.zoom(step * stretch * rng.choice([-1, 1]), step / stretch)
            @ affine.shift(-side_px / 2, -side_px / 2)
        )
        to_tile = np.linalg.inv(to_patch)
        # The segmenter's outline is a little off from the true one.
        found = patch.organs[0].mapped(affine.shift(*rng.normal(0, 2, 2)) @ to_tile)
        keep = keep_mask(found, side_px, margin_px=int(rng.choice([4, 8, 8, 12])))
        views = Views(to_patch[None], (side_px, side_px), affine.shrink_for(step))
        shown = keep.repeat(MASK_STRIDE, 0).repeat(MASK_STRIDE, 1)
        rgb = cv2.copyTo(another_camera(patch.pixels().cut(views)[0], rng), shown)
        ground = Shape.of_box(np.array([0, 0, side_px, side_px])).mapped(to_patch).xyxy
        near = np.flatnonzero(boxes.area(boxes.intersection(patch.xyxy, ground)) > 0)
        marks = [(patch.marks[n].mapped(to_tile), patch.mark_classes[n]) for n in near]
        if self._form == "map":
            return _mapped(rgb, marks, self._class_count, shown)
        seen = [(mark, class_id) for mark, class_id in marks if outlines or _shows(mark, shown)]
        return replace(_labelled(rgb, seen, outlines, 6), patch=number, to_patch=to_patch)

    def _place(self, rng: Generator) -> tuple[int, Array, float]:
        """A patch, a point of it, and how far off the tile's middle may be, in tiles."""
        kind = rng.random()
        if self._marks and kind < _ON_A_MARK:
            number, xyxy = self._marks[self._chances.searchsorted(rng.random() * self._chances[-1])]
            return number, boxes.centres(xyxy), 0.45
        if len(self.hard_places) > 20 and kind < _ON_A_MARK + _ON_A_HARD_PLACE:
            return *self.hard_places.draw(rng), 0.4
        number = int(rng.integers(len(self._patches)))
        outline = self._patches[number].organs[0].outline
        return number, rng.dirichlet([0.6] * 3) @ outline[rng.integers(len(outline), size=3)], 0


class FrameExamples:
    """Overviews and close-ups for the segmenter."""

    def __init__(self, patches: list[Patch], *, heaps: bool = False) -> None:
        self._patches, self._heaps = patches, heaps

    def __call__(self, rng: Generator, side_px: int) -> Example:
        patch = self._patches[rng.integers(len(self._patches))]
        pixels = patch.pixels()
        kind = 1 if self._heaps else rng.random()  # a heap gets no close-ups
        if kind < 0.45 and patch.organs:
            view = close_up(patch.organs[rng.integers(len(patch.organs))], side_px)
            change = affine.shift(*rng.normal(0, 0.025 * side_px, 2))
            change = change @ affine.turn(rng.normal(0, 0.04))
            change = change @ affine.zoom(*np.exp(rng.normal(0, 0.09, 2)) * rng.choice([-1, 1], 2))
        elif kind < 0.58:  # a close-up of a false lead
            view = overview(pixels.size_wh, side_px)
            change = affine.shift(*rng.uniform(-0.4, 0.4, 2) * pixels.size_wh / affine.step(view))
            change = change @ affine.turn(rng.integers(4) * math.pi / 2 + rng.normal(0, 0.2))
            change = change @ affine.zoom(*rng.uniform(0.12, 0.45, 2))
        else:
            view = overview(pixels.size_wh, side_px)
            if self._heaps:  # a crop is a part of the overview, at its scale
                view = view @ _about(side_px, affine.zoom(side_px / HEAP_PX))
            angle = rng.integers(4) * math.pi / 2 + (rng.random() < 0.3) * rng.uniform(-0.8, 0.8)
            step = math.exp(rng.triangular(-0.4, 0, 0.5))
            change = affine.shift(*rng.normal(0, 0.04 * side_px, 2)) @ affine.turn(angle)
            change = change @ affine.zoom(step * rng.choice([-1, 1]), step)
        to_patch = view @ _about(side_px, change)
        rgb = another_camera(pixels.cut(square_views([to_patch], side_px))[0], rng, strength=1.5)
        organs = [organ.mapped(np.linalg.inv(to_patch)) for organ in patch.organs]
        return _labelled(rgb, [(organ, 0) for organ in organs], True, 16)


class PlotExamples:
    """Two views for the scorer, of each score equally often."""

    def __init__(self, plots: list[list[Patch]], scores: list[int]) -> None:
        self._plots, self._scores = plots, scores
        weights = 1 / np.bincount(scores)[scores]
        self._chances = weights / weights.sum()

    def __call__(self, rng: Generator, side_px: int) -> Example:
        index = rng.choice(len(self._plots), p=self._chances)
        views = self._plots[index]
        half = (len(views) + 1) // 2
        pair = [part[rng.integers(len(part))] for part in (views[:half], views[half:]) if part]
        # Lightly damaged plots often have one photo, and a black view must not give that away.
        shown = rng.permutation(len(pair))[: 1 if rng.random() < _DROPPED_VIEW else 2]
        rgb = pair_up([self._picture(pair[view], rng, side_px) for view in shown])[0]
        classes = np.array([self._scores[index]], np.float32)
        return Example(rgb, np.zeros((0, 4), np.float32), classes, np.zeros((0, 1, 1), np.float32))

    @staticmethod
    def _picture(view: Patch, rng: Generator, side_px: int) -> Array:
        change = affine.turn(rng.integers(4) * math.pi / 2 + rng.normal(0, 0.03))
        change = change @ affine.zoom(*rng.uniform(1, 1.08, 2) * rng.choice([-1, 1], 2))
        to_patch = plot_frame(view.organs, side_px) @ _about(side_px, change)
        picture = plot_picture(view.pixels(), view.organs, to_patch, side_px)
        return another_camera(picture, rng, strength=1.0) * picture.any(axis=2, keepdims=True)


def _about(side_px: int, change: Array) -> Array:
    """The change, about the middle of a square."""
    return (
        affine.shift(side_px / 2, side_px / 2) @ change @ affine.shift(-side_px / 2, -side_px / 2)
    )


def _shows(mark: Shape, shown: Array) -> bool:
    x, y = boxes.centres(mark.xyxy)
    last = len(shown) - 1
    nearest_x, nearest_y = min(max(x, 0), last), min(max(y, 0), last)
    return abs(x - nearest_x) + abs(y - nearest_y) < 2 and shown[int(nearest_y), int(nearest_x)] > 0


def _labelled(
    rgb: Array, shapes: list[tuple[Shape, int]], outlines: bool, min_area_px: int
) -> Example:
    side_px = len(rgb)
    frame, cells = np.array([0, 0, side_px, side_px]), side_px // MASK_STRIDE
    xyxy, kept, masks = [], [], []
    for shape, class_id in shapes:
        box = boxes.intersection(shape.xyxy, frame)
        if boxes.area(box) < min_area_px:
            continue
        if outlines:
            # Filling includes the pixels that the outline touches; at twice the size, little.
            fine = shape.mapped(affine.zoom(2)).paint((2 * side_px, 2 * side_px))
            if cv2.countNonZero(fine) < 4 * min_area_px:
                continue
            if (box != shape.xyxy).any():
                x, y, width, height = cv2.boundingRect(fine)
                box = np.array([x, y, x + width, y + height]) / 2
            masks.append(cv2.resize(fine * 255, (cells, cells), interpolation=cv2.INTER_AREA))
        xyxy.append(box)
        kept.append(class_id)
    return Example(
        rgb,
        np.array(xyxy, np.float32).reshape(-1, 4),
        np.array(kept, np.float32),
        np.array(masks, np.float32).reshape(-1, cells, cells) / 255,
    )


def _mapped(rgb: Array, marks: list[tuple[Shape, int]], class_count: int, shown: Array) -> Example:
    cells, covers = len(rgb) // MAP_STRIDE, []
    for class_id in range(class_count):
        own = (mark.mapped(affine.zoom(3)) for mark, of in marks if of == class_id)
        fine = paint_all(own, (3 * len(rgb),) * 2) * 255
        cover = cv2.resize(fine, (cells, cells), interpolation=cv2.INTER_AREA)
        covers.append(cover * shown[::MAP_STRIDE, ::MAP_STRIDE])
    none = np.zeros((0, 4), np.float32)
    return Example(rgb, none, none[:, 0], np.array(covers, np.float32) / 255)
