"""Random training examples, cut by the code that cuts them in serving."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import MASK_STRIDE, Array, Views
from pockmark.pipeline.plot import pair_up, plot_frame, plot_picture
from pockmark.pipeline.segment import close_up, overview, square_views
from pockmark.pipeline.shape import Shape
from pockmark.pipeline.tile import keep_mask
from pockmark.training.patches import Patch

HEAP_PX = 384  # a plot has many small roots

_DROPPED_VIEW = 0.4
_ON_A_MARK = 0.5  # the other tiles fall anywhere on an organ, and many are clean


@dataclass(frozen=True)
class Example:
    rgb: Array
    xyxy: Array
    classes: Array
    masks: Array  # the covered share of each cell; empty for a network without outlines


Examples: TypeAlias = Callable[[Generator, int], Example]


class TileExamples:
    """Tiles for the detector."""

    def __init__(self, patches: list[Patch], *, outlines: bool) -> None:
        self._patches, self._outlines = patches, outlines
        self._marks = [(patch, mark) for patch in patches for mark in patch.marks]
        classes = np.array([class_id for patch in patches for class_id in patch.mark_classes], int)
        crowds = np.array([len(patch.marks) for patch, _ in self._marks])
        # Marks of a rare class are drawn more often, and those of a crowded organ less.
        self._chances = np.cumsum(np.bincount(classes)[classes] ** -0.75 * crowds**-0.5)

    def __call__(self, rng: Generator, side_px: int) -> Example:
        zoom = math.exp(rng.triangular(-0.5, 0, 0.5))
        if self._marks and rng.random() < _ON_A_MARK:
            patch, mark = self._marks[self._chances.searchsorted(rng.random() * self._chances[-1])]
            organ, step = patch.organs[0], patch.px_per_working_px * zoom
            centre = boxes.centres(mark.xyxy) + rng.uniform(-0.45, 0.45, 2) * side_px * step
        else:
            patch = self._patches[rng.integers(len(self._patches))]
            organ, step = patch.organs[0], patch.px_per_working_px * zoom
            ends = organ.outline[rng.integers(len(organ.outline), size=3)]
            centre = rng.dirichlet([0.6] * 3) @ ends
        # A turned box is no longer tight, so only outlines may turn freely.
        angle = rng.uniform(0, 2 * math.pi) if self._outlines else rng.integers(4) * math.pi / 2
        stretch = math.exp(rng.uniform(-0.1, 0.1))
        to_patch = (
            affine.shift(*centre)
            @ affine.turn(angle)
            @ affine.zoom(step * stretch * rng.choice([-1, 1]), step / stretch)
            @ affine.shift(-side_px / 2, -side_px / 2)
        )
        to_tile = np.linalg.inv(to_patch)
        # The segmenter's outline is a little off from the true one.
        found = organ.mapped(affine.shift(*rng.normal(0, 2, 2)) @ to_tile)
        keep = keep_mask(found, side_px, margin_px=int(rng.choice([4, 8, 8, 12])))
        views = Views(to_patch[None], (side_px, side_px), affine.shrink_for(step), keep[None])
        tile = patch.pixels().cut(views)[0]
        if self._outlines and rng.random() < 0.25:  # the margin shows the bench, and benches differ
            bench = organ.mapped(to_tile).paint((side_px, side_px)) == 0
            tile[bench] = np.clip(rng.uniform(0, 220) + rng.normal(0, 20, 3), 0, 255)
        shown = keep.repeat(MASK_STRIDE, 0).repeat(MASK_STRIDE, 1)
        rgb = cv2.copyTo(_another_camera(tile, rng, strength=1.0), shown)
        marks = [mark.mapped(to_tile) for mark in patch.marks]
        seen = [
            index
            for index, mark in enumerate(marks)
            if self._outlines or _shows_box(mark.xyxy, shown)
        ]
        classes = [patch.mark_classes[index] for index in seen]
        return _labelled(rgb, [marks[index] for index in seen], classes, self._outlines, 6)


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
        rgb = _another_camera(pixels.cut(square_views([to_patch], side_px))[0], rng, strength=1.5)
        organs = [organ.mapped(np.linalg.inv(to_patch)) for organ in patch.organs]
        return _labelled(rgb, organs, [0] * len(organs), True, 16)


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
        return _another_camera(picture, rng, strength=1.0) * picture.any(axis=2, keepdims=True)


def _about(side_px: int, change: Array) -> Array:
    """The change, about the middle of a square."""
    return (
        affine.shift(side_px / 2, side_px / 2) @ change @ affine.shift(-side_px / 2, -side_px / 2)
    )


def _shows_box(xyxy: Array, shown: Array) -> bool:
    x, y = boxes.centres(xyxy)
    last = len(shown) - 1
    nearest_x, nearest_y = min(max(x, 0), last), min(max(y, 0), last)
    return abs(x - nearest_x) + abs(y - nearest_y) < 2 and shown[int(nearest_y), int(nearest_x)] > 0


def _labelled(
    rgb: Array, shapes: list[Shape], classes: list[int], outlines: bool, min_area_px: int
) -> Example:
    side_px = len(rgb)
    frame, cells = np.array([0, 0, side_px, side_px]), side_px // MASK_STRIDE
    xyxy, kept, masks = [], [], []
    for shape, class_id in zip(shapes, classes, strict=True):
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


def _another_camera(rgb: Array, rng: Generator, strength: float) -> Array:
    """Another exposure, white balance, saturation, focus and sensor."""
    saturation = math.exp(rng.normal(0, 0.13 * strength))
    mix = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.015 * strength, (3, 3))
    gain = np.exp(rng.normal(0, 0.12 * strength) + rng.normal(0, 0.03 * strength, (3, 1)))
    curve = 255 * np.linspace(0, 1, 256) ** math.exp(rng.normal(0, 0.12 * strength))
    rgb = cv2.LUT(cv2.transform(rgb, gain * mix), np.rint(curve).astype(np.uint8))
    if rng.random() < 0.35:
        rgb = cv2.GaussianBlur(rgb, (0, 0), 0.4 + min(rng.exponential(0.8), 2.2))
    elif rng.random() < 0.15:
        rgb = cv2.addWeighted(rgb, 1.7, cv2.GaussianBlur(rgb, (0, 0), 1), -0.7, 0)
    if rng.random() < 0.15:
        reach = int(rng.integers(2, 12))
        noise = rng.integers(-reach, reach + 1, rgb.shape, np.int16)
        rgb = cv2.add(rgb, noise, dtype=cv2.CV_8U)
    return rgb
