"""The bench, and laying things on it."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape
from pockmark.render.noise import Noise
from pockmark.render.props import PROP_PX_PER_MM, make_prop, wear
from pockmark.render.skin import soil_colour


def paint_bench(rng: Generator, size_wh: tuple[int, int]) -> Array:
    """Mostly a light box; sometimes a dark cloth, a coloured sheet or a table."""
    kind = rng.random()
    if kind < 0.66:
        colour = rng.uniform(185, 250) + rng.normal(0, 5, 3)
    elif kind < 0.78:
        colour = rng.uniform(12, 50) + rng.normal(0, 3, 3)
    elif kind < 0.88:
        colour = rng.uniform(90, 190) + rng.normal(0, 8, 3)
    else:
        colour = rng.choice([(50, 90, 180), (50, 130, 90), (170, 135, 95), (140, 180, 215)])
    noise = Noise((384, 256), 1, rng)
    y, x = np.mgrid[-1:1:256j, -1:1:384j]
    vignette = 1 - rng.uniform(0, 0.5) ** 2 * (x**2 + y**2) + rng.normal(0, 0.03) * x
    weave = noise(rng.uniform(1.5, 5), 2, stretch=rng.choice([1, 25])) * rng.uniform(0, 0.05)
    light = vignette + 0.015 * noise(90, 3) + weave * (kind > 0.66)
    small = np.clip(light[..., None] * colour, 0, 255).astype(np.uint8)
    if rng.random() < 0.2:  # the edge of the box
        edge = (
            small[:, : rng.integers(2, 20)] if rng.random() < 0.5 else small[-rng.integers(2, 20) :]
        )
        edge[:] = rng.uniform(20, 200) + rng.uniform(0, 30, 3)
    bench = cv2.resize(small, size_wh)
    for _ in range(int(rng.exponential(30))):
        radius = max(size_wh) * rng.exponential(0.0007)
        crumb = rng.uniform(0, size_wh) + rng.normal(0, radius, (5, 2))
        outline = cv2.convexHull((crumb * 16).astype(np.int32))
        cv2.fillPoly(bench, [outline], soil_colour(rng).tolist(), cv2.LINE_AA, shift=4)
    return bench


class Bench:
    """A photo being put together. Things are laid where there is still room."""

    def __init__(
        self, rng: Generator, size_wh: tuple[int, int], ground: Array | None = None
    ) -> None:
        """`ground` is a picture to take the place of the painted bench."""
        self.rng, self.size_wh = rng, size_wh
        paint = rng.spawn(1)[0]
        self.rgb = paint_bench(paint, size_wh) if ground is None else cv2.resize(ground, size_wh)
        # Room is judged on a fixed grid, so that every resolution gets the same layout.
        self._to_grid = affine.zoom(240 / size_wh[0])
        self._taken = np.zeros((round(240 * size_wh[1] / size_wh[0]), 240), np.uint8)
        self._shadow = max(0.0, rng.uniform(-0.25, 0.5))
        self._shadow_offset = rng.normal(0, 0.006, 2) * size_wh[0]

    def find_room(
        self,
        shape: Shape,
        scale: float,
        *,
        tilt: float = math.pi,
        spread: float = 0.5,
        whole: bool = True,
    ) -> Array | None:
        """A map that puts a shape on free bench, or None. Unless `whole`, it may overhang."""
        for attempt, rng in enumerate(self.rng.spawn(1)[0].spawn(40)):
            centre = (0.5 + rng.uniform(-spread, spread, 2)) * np.array(self.size_wh, float)
            angle = (
                rng.uniform(-tilt, tilt) * (1 - attempt / 40) + math.pi * rng.integers(2) * whole
            )
            to_photo = affine.shift(*centre) @ affine.turn(angle) @ affine.zoom(scale)
            to_photo = to_photo @ affine.shift(*-boxes.centres(shape.xyxy))
            placed = shape.mapped(to_photo)
            if whole and (placed.xyxy.min() < 0 or (placed.xyxy[2:] > self.size_wh).any()):
                continue
            ground = placed.mapped(self._to_grid).paint((240, len(self._taken)))
            if not (ground & self._taken).any():
                self._taken |= ground
                return to_photo
        return None

    def lay(self, rgb: Array, shape: Shape, to_photo: Array) -> None:
        """Pastes the part of `rgb` that lies within `shape`, over its shadow."""
        placed = shape.mapped(to_photo)
        reach = 0.04 * self.size_wh[0] * (self._shadow > 0) + 3
        box = boxes.whole_pixels(boxes.grow(placed.xyxy, reach))
        x0, y0, x1, y1 = np.clip(box, 0, np.tile(self.size_wh, 2)).tolist()
        if x1 - x0 < 2 or y1 - y0 < 2:
            return
        ground, size_wh, to_ground = (
            self.rgb[y0:y1, x0:x1],
            (x1 - x0, y1 - y0),
            affine.shift(-x0, -y0),
        )
        if self._shadow:
            to_coarse = affine.zoom(64 / size_wh[0], 64 / size_wh[1]) @ to_ground
            shadow = placed.mapped(to_coarse @ affine.shift(*self._shadow_offset)).paint((64, 64))
            light = 255 * (
                1 - self._shadow * cv2.GaussianBlur(shadow.astype(np.float32), (0, 0), 1.6)
            )
            shade = cv2.resize(cv2.merge([light.astype(np.uint8)] * 3), size_wh)
            ground[:] = cv2.multiply(ground, shade, scale=1 / 255)
        if (step := affine.step(to_photo)) < 0.7:
            rgb = cv2.GaussianBlur(rgb, (0, 0), 0.4 / step)
        matrix = affine.on_indices(to_ground @ to_photo)
        moved = cv2.warpAffine(
            rgb, matrix, size_wh, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        cover = cv2.GaussianBlur(
            placed.mapped(to_ground).paint(size_wh).astype(np.float32), (3, 3), 0.6
        )
        ground[:] = cv2.blendLinear(moved, ground, cover, 1 - cover)

    def add(self, prop: Array, px_per_mm: float) -> None:
        prop, sheet = wear(self.rng.spawn(1)[0], prop)
        scale = px_per_mm / PROP_PX_PER_MM
        to_photo = self.find_room(sheet, scale, tilt=0.2, spread=0.45, whole=False)
        if to_photo is not None:
            self.lay(prop, sheet, to_photo)

    def add_props(self, count: int, px_per_mm: float) -> None:
        for rng in self.rng.spawn(count):
            prop = make_prop(rng)
            self.add(np.ascontiguousarray(np.rot90(prop, rng.integers(4))), px_per_mm)

    def photograph(self) -> Array:
        """The finished photo, with a sensor's noise."""
        rng = self.rng.spawn(1)[0]
        width, height = self.size_wh
        grain = (rng.uniform(0.5, 3) * rng.standard_normal((61, width, 3))).round().astype(np.int16)
        for top in range(0, height, len(grain)):
            band = self.rgb[top : top + len(grain)]
            band[:] = cv2.add(band, grain[: len(band)], dtype=cv2.CV_8U)
        return self.rgb
