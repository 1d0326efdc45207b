"""Roots with holes, for the detector: real tubers and rendered roots, in real and drawn skin."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape
from pockmark.render.looks import DRAWN, Looks
from pockmark.render.root import grow_root
from pockmark.render.scene import Scene, photograph_root
from pockmark.render.skin import skin_colour
from pockmark.render.spots import Spot, hole_box, spot_at
from recipes import pits
from recipes.stages import pick
from recipes.tuber_photos import PX_PER_MM, Tuber, real_skin, recolour

_VARIED = Looks(paint_hole=pits.paint_pit, hole_radius_mm=pits.pit_radius_mm)
_REAL_VARIED = Looks(real_skin, pits.paint_pit, pits.pit_radius_mm, decoy_share=0.15)
_REAL_PLAIN = Looks(real_skin, decoy_share=0.15)


def any_looks(rng: Generator) -> Looks:
    return pick(rng, [DRAWN, DRAWN, DRAWN, _VARIED, _REAL_VARIED, _REAL_PLAIN])


def rendered_root(rng: Generator, megapixels: float, lined_share: float, **framing) -> Scene:
    lined = rng.random() < lined_share
    tuber = rng.random() < (0.15 if lined else 0.45)
    root = grow_root(rng, lined=lined, tuber=tuber, looks=any_looks(rng))
    section = int(rng.integers(len(root.lines) or 1))
    label = f"PLOT {rng.integers(999)} {'ABCD'[section]}" * (rng.random() < 0.7)
    return photograph_root(root, section, megapixels=megapixels, label=label, **framing)


def holed_tuber(rng: Generator, tuber: Tuber, size_px: float, usual_holes: float = 19.2) -> Scene:
    """A real tuber, often of another colour, with painted holes and decoys."""
    zoom = size_px / math.sqrt(tuber.shape.area)
    rgb = cv2.resize(tuber.rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    shape = tuber.shape.mapped(affine.zoom(zoom))
    inside = shape.paint(rgb.shape[1::-1])
    if rng.random() < 0.65:
        rgb = recolour(rng, rgb, inside, skin_colour(rng))
    canvas = np.ascontiguousarray(np.moveaxis(rgb, 2, 0), np.float32)
    px_per_mm = size_px / rng.uniform(55, 95)
    places = np.argwhere(inside[::4, ::4])[:, ::-1] * 4.0
    pits.scatter_decoys(canvas, rng, rng.choice(places, rng.integers(12)), px_per_mm)
    xyxy, class_ids = bore_holes(
        canvas, rng, shape, px_per_mm, int(rng.gamma(1.6, usual_holes / 1.6))
    )
    rgb = cv2.merge(list(np.clip(canvas, 0, 255).astype(np.uint8)))
    return Scene(rgb, [shape], xyxy, class_ids, 1 / px_per_mm)


def bore_holes(
    canvas: Array,
    rng: Generator,
    shape: Shape,
    px_per_mm: float = PX_PER_MM,
    count: int = 10,
    paint: Callable[[Spot, Generator, bool], None] = pits.paint_pit,
    radius_mm: Callable[[Generator, float], float] = pits.pit_radius_mm,
) -> tuple[Array, Array]:
    """Paints holes that do not touch onto float planes, and gives their boxes and classes."""
    outline, placed = shape.outline.astype(np.float32), np.zeros((0, 4))
    usual_mm, plugged_share = rng.uniform(0.4, 1), rng.uniform(0, 0.5)
    for _ in range(4 * count):
        xy, radius = rng.uniform(shape.xyxy[:2], shape.xyxy[2:]), radius_mm(rng, usual_mm)
        apart_mm = np.hypot(*(placed[:, :2] - xy).T) / px_per_mm - 1.3 * (placed[:, 2] + radius)
        depth_mm = cv2.pointPolygonTest(outline, xy.tolist(), True) / px_per_mm
        if len(placed) < count and depth_mm > radius + 1 and (apart_mm > 0.7).all():
            plugged = 0.4 < radius < 1.6 and rng.random() < plugged_share
            paint(spot_at(canvas, xy, radius * px_per_mm), rng, plugged)
            placed = np.vstack([placed, [*xy, radius, not plugged]])
    return hole_box(placed[:, :2], placed[:, 2], px_per_mm), placed[:, 3].astype(int)
