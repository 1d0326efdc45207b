"""One root as the camera sees it, lying level, with one section turned up."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape
from pockmark.render.noise import Noise, ramp, tint, wave
from pockmark.render.root import ALONG, Root, signed_angle
from pockmark.render.skin import skin_colour
from pockmark.render.spots import DECOYS, spot_at

_INKS = {
    "red": (200, 25, 35),
    "green": (15, 125, 70),
    "blue": (25, 55, 170),
    "black": (22, 20, 24),
}
# Beyond this tilt a hole is a sliver on the horizon, which nobody could label.
_MAX_HOLE_TILT = math.radians(72)
_LIGHT_PX_PER_MM = 1.5


@dataclass(frozen=True)
class RootView:
    """Positions are millimetres from the root's centre."""

    root: Root
    section: int
    roll: float
    middle: Array  # the height of the axis, at each of ALONG
    half_width: Array

    @classmethod
    def of(cls, root: Root, section: int, rng: Generator) -> "RootView":
        bend = rng.normal(0, 0.035) * root.length_mm * (ALONG**2 - 0.4)
        middle = bend + wave(rng, ALONG, 0.045 * root.radius_mm.max())
        half_width = root.radius_mm * (1 + wave(rng, ALONG, 0.035, terms=8))
        roll = root.roll_for(section) + rng.uniform(-0.07, 0.07)
        return cls(root, section, roll, middle, half_width)

    def project(self, along: Array, tilt: Array) -> Array:
        across = np.sin(np.clip(tilt, -math.pi / 2, math.pi / 2))
        y = np.interp(along, ALONG, self.middle) + np.interp(along, ALONG, self.half_width) * across
        return np.stack([along * self.root.length_mm / 2, y], axis=-1)

    def band(self, low_tilt: Array, high_tilt: Array) -> Shape:
        edges = self.project(ALONG, low_tilt), self.project(ALONG, high_tilt)[::-1]
        return Shape(np.vstack(edges))

    def silhouette(self) -> Shape:
        return self.band(np.array(-math.pi), np.array(math.pi))

    def organ(self) -> Shape:
        if not self.root.lines:
            return self.silhouette()
        first, second = self.root.section_lines(self.section)
        return self.band(first - self.roll, second - self.roll)

    def hole_tilts(self) -> Array:
        return signed_angle(self.root.holes.around - self.roll)

    def hole_centres(self) -> Array:
        return self.project(self.root.holes.along, self.hole_tilts())

    def shown_holes(self) -> Array:
        return abs(self.hole_tilts()) < _MAX_HOLE_TILT

    def counted_holes(self) -> Array:
        return self.root.holes_in(self.section) if self.root.lines else self.shown_holes()


def paint_root(view: RootView, px_per_mm: float, variety: int | None = None) -> tuple[Array, Array]:
    """The lit skin as uint8 RGB, and the map from millimetres to its pixels."""
    x0, y0, x1, y1 = view.silhouette().xyxy + np.array([-4, -4, 4, 4])
    to_px = affine.zoom(px_per_mm) @ affine.shift(-x0, -y0)
    size_wh = (math.ceil((x1 - x0) * px_per_mm), math.ceil((y1 - y0) * px_per_mm))
    # The kind of skin belongs to the root, and where its features lie to the side that is seen.
    kind = np.random.default_rng(view.root.seed if variety is None else variety)
    side = np.random.default_rng([view.root.seed, view.section])
    noise = Noise(size_wh, px_per_mm, side.spawn(1)[0])
    looks = view.root.looks
    canvas = looks.paint_skin(kind, noise, skin_colour(kind))
    area_cm2 = view.silhouette().area / 100
    for paint, most, radii_mm in DECOYS:
        for rng in side.spawn(int(area_cm2 * most * looks.decoy_share * kind.random() ** 1.5)):
            along, across = rng.uniform(-0.95, 0.95, 2)
            radius_px, tilt = rng.uniform(*radii_mm) * px_per_mm, np.arcsin(across)
            xy = affine.apply(to_px, view.project(along, tilt))
            if radius_px > 1 and (spot := spot_at(canvas, xy, radius_px, math.cos(tilt))):
                paint(spot, rng)
    _draw_lines(canvas, view, to_px, noise, kind)
    holes, centres, tilts = view.root.holes, view.hole_centres(), view.hole_tilts()
    for index in np.flatnonzero(view.shown_holes()):
        xy, radius_px = affine.apply(to_px, centres[index]), holes.radius_mm[index] * px_per_mm
        if spot := spot_at(canvas, xy, radius_px, math.cos(tilts[index])):
            rng = np.random.default_rng([view.root.seed, 4 + index])
            looks.paint_hole(spot, rng, holes.class_id[index] == 0)
    _light(canvas, view, np.array([x0, y0]), noise, kind)
    return cv2.merge(list(np.clip(canvas, 0, 255).astype(np.uint8))), to_px


def _draw_lines(canvas: Array, view: RootView, to_px: Array, noise: Noise, rng: Generator) -> None:
    if not view.root.lines:
        return
    opacity = np.clip(rng.uniform(0.7, 1) + 0.07 * noise(2.5, 3), 0, 1)
    half = view.root.line_width_mm / 2 / np.maximum(view.half_width, 4)
    for line in view.root.lines:
        ink = np.array(_INKS[line.ink]) * rng.uniform(0.7, 1.15) + rng.normal(0, 8, 3)
        tilt = signed_angle(line.around - view.roll)
        if abs(tilt).max() < math.pi / 2:
            stroke = view.band(tilt - half, tilt + half).mapped(to_px).paint(noise.size_wh)
            tint(canvas, ink, cv2.GaussianBlur(stroke.astype(np.float32), (3, 3), 0) * opacity)


def _light(canvas: Array, view: RootView, corner: Array, noise: Noise, rng: Generator) -> None:
    """Shades by the root's height map, made coarse since light varies slowly."""
    height, width = canvas.shape[1:]
    columns, rows = (round(side / noise.px_per_mm * _LIGHT_PX_PER_MM) for side in (width, height))
    along = (corner[0] + (np.arange(columns) + 0.5) / _LIGHT_PX_PER_MM) * 2 / view.root.length_mm
    y = corner[1] + (np.arange(rows)[:, None] + 0.5) / _LIGHT_PX_PER_MM
    radius = np.interp(along, ALONG, view.half_width, left=0, right=0)
    relief = np.sqrt(np.maximum(radius**2 - (y - np.interp(along, ALONG, view.middle)) ** 2, 0))
    lumps = Noise((columns, rows), _LIGHT_PX_PER_MM, noise.rng)(rng.uniform(9, 22), 2)
    relief = cv2.GaussianBlur(relief + rng.uniform(0.1, 1) * lumps, (0, 0), 1)
    down, across = np.gradient(relief * _LIGHT_PX_PER_MM)
    normal = np.stack([-across, -down, np.ones_like(down)], axis=-1)
    lamp = np.array([*rng.normal(0, 0.3, 2), 1])
    facing = np.maximum(normal @ lamp / np.linalg.norm(normal, axis=-1) / np.linalg.norm(lamp), 0)
    ambient = rng.uniform(0.35, 0.8)
    shade, shine = (
        cv2.resize(field.astype(np.float32), (width, height))
        for field in (ambient + (1.03 - ambient) * facing, facing ** rng.uniform(15, 60))
    )
    canvas *= shade
    canvas += shine * ramp(noise(0.8, 2), -2, 4) * np.float32(max(0, rng.uniform(-30, 70)))
