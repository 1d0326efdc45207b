"""Lays real organs over a ground and over each other, and keeps track of what stays in view."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.labels.entries import parts_of
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape, simplify
from recipes.scenes import Picture, cover_of


def cut_out(picture: Picture) -> Picture:
    """Its first organ alone. The rim takes the colour just inside, so no old ground comes along."""
    x0, y0, x1, y1 = np.maximum(boxes.whole_pixels(boxes.grow(picture.organs[0].xyxy, 3)), 0)
    move, rgb = affine.shift(-x0, -y0), picture.rgb[y0:y1, x0:x1]
    cut = replace(
        picture,
        organs=[picture.organs[0].mapped(move)],
        marks=[mark.mapped(move) for mark in picture.marks],
    )
    return replace(cut, rgb=spread(rgb, cut.organs[0].paint(rgb.shape[1::-1])))


def spread(rgb: Array, mask: Array) -> Array:
    """Outside the mask and on its rim, each pixel becomes the nearest one within."""
    core = cv2.erode(mask, np.ones((4, 4), np.uint8), borderValue=0)
    _, nearest = cv2.distanceTransformWithLabels(
        1 - core, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return rgb[core > 0][nearest - 1]


class Collage:
    def __init__(self, rng: Generator, ground: Array) -> None:
        self.rng, self.rgb, self.size_wh = rng, ground.copy(), ground.shape[1::-1]
        self.owner = np.zeros(ground.shape[:2], np.int16)  # which organ is on top, from 1
        self.missing = np.zeros(ground.shape[:2], bool)  # where that organ is eaten away
        self.full_areas: list[float] = []
        self.shadow = max(0.0, rng.uniform(-0.3, 0.85))
        self._shadow_offset, self._shadow_blur = rng.normal(0, 0.05, 2), rng.uniform(0, 0.3) ** 2

    def placing(self, shape: Shape, size_px: float, centre: Array, angle: float) -> Array:
        stretch = math.exp(self.rng.normal(0, 0.12))
        zoom = size_px / math.sqrt(shape.area)
        return (
            affine.shift(*centre)
            @ affine.turn(angle)
            @ affine.zoom(zoom * stretch, zoom / stretch * self.rng.choice([-1, 1]))
            @ affine.shift(*-boxes.centres(shape.xyxy))
        )

    def find_room(
        self, shape: Shape, size_px: float, *, overlap: float, spread: float = 0.5
    ) -> Array | None:
        """A place in view that covers no more of the others than `overlap` of its own area."""
        taken = self.owner[::4, ::4] > 0
        for _ in range(25):
            centre = (0.5 + self.rng.uniform(-spread, spread, 2)) * self.size_wh
            to_photo = self.placing(shape, size_px, centre, self.rng.uniform(0, 2 * math.pi))
            ground = shape.mapped(affine.zoom(0.25) @ to_photo).paint(taken.shape[::-1])
            in_view = 16 * ground.sum() > 0.97 * size_px**2
            if in_view and (ground & taken).sum() <= overlap * ground.sum():
                return to_photo
        return None

    def lay(
        self,
        cutout: Picture,
        to_photo: Array,
        *,
        counts: bool = True,
        eaten: bool = False,
        light: float | Array = 1,
    ) -> None:
        """With `eaten`, the cutout's marks are bites, and the ground shows through them."""
        shape = cutout.organs[0].mapped(to_photo)
        size_px = math.sqrt(shape.area)
        box = boxes.whole_pixels(boxes.grow(shape.xyxy, 3 + 0.2 * size_px * (self.shadow > 0)))
        x0, y0, x1, y1 = np.clip(box, 0, np.tile(self.size_wh, 2)).tolist()
        if min(x1 - x0, y1 - y0) < 4:
            return
        cut, size_wh = np.s_[y0:y1, x0:x1], (x1 - x0, y1 - y0)
        to_cut = affine.shift(-x0, -y0) @ to_photo
        whole = cover_of([cutout.organs[0]], to_cut, size_wh)
        cover = whole * (1 - cover_of(cutout.marks, to_cut, size_wh)) if eaten else whole
        rgb, ground = cutout.rgb, self.rgb[cut]
        if (step := affine.step(to_photo)) < 0.7:
            rgb = cv2.GaussianBlur(rgb, (0, 0), 0.4 / step)
        moved = cv2.warpAffine(
            rgb, affine.on_indices(to_cut), size_wh, borderMode=cv2.BORDER_REPLICATE
        )
        moved = np.clip(moved * np.float32(light), 0, 255).astype(np.uint8)
        if self.shadow:
            shade = cv2.warpAffine(cover, affine.shift(*self._shadow_offset * size_px)[:2], size_wh)
            shade = cv2.blur(shade, (2 + int(3 * self._shadow_blur * size_px),) * 2)
            ground[:] = ground * (1 - self.shadow * shade[..., None])
        ground[:] = cv2.blendLinear(moved, ground, cover, 1 - cover)
        self.owner[cut][whole > 0.5] = (len(self.full_areas) + 1) * counts
        self.missing[cut][whole > 0.5] = (cover < 0.5)[whole > 0.5] & counts
        self.full_areas += [shape.area] * counts

    def in_view(self, least_share: float) -> dict[int, Shape]:
        """By the order of laying, what shows of each organ of which enough does."""
        shown = {}
        for index, area in enumerate(self.full_areas):
            parts = parts_of(self.owner == index + 1)
            if parts and parts[0].area > least_share * area:
                shown[index] = Shape(simplify(parts[0], 0.6).outline)
        return shown

    def picture(self) -> Picture:
        bites = [simplify(part, 0.4) for part in parts_of(self.missing)]
        return Picture(self.rgb, list(self.in_view(0.3).values()), bites, [0] * len(bites))
