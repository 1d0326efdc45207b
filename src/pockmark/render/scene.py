"""Whole photos, with their true organs and holes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pockmark.assays.holes import Holes
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape
from pockmark.render.bench import Bench
from pockmark.render.looks import DRAWN, Looks
from pockmark.render.props import make_label
from pockmark.render.root import Root, grow_root
from pockmark.render.spots import hole_box
from pockmark.render.view import RootView, paint_root

# Finer than a lens resolves at a bench's distance. Larger photos are enlarged from it.
_MAX_PX_PER_MM = 28


@dataclass(frozen=True)
class Scene:
    rgb: Array
    organs: list[Shape]
    xyxy: Array  # of the holes that count
    class_ids: Array
    mm_per_px: float
    classes: tuple[str, ...] = Holes.usual_classes


def frame_size(megapixels: float) -> tuple[int, int]:
    third = round(math.sqrt(megapixels * 1e6 / 6))
    return 3 * third, 2 * third


def photograph_root(
    root: Root,
    section: int = 0,
    *,
    megapixels: float,
    distance: float = 1.0,
    label: str = "",
    ground: Array | None = None,
) -> Scene:
    """One root, with a section turned up. At `distance` 1 it spans about 70% of the frame."""
    rng = np.random.default_rng([root.seed, section, 1])
    view = RootView.of(root, section, rng)
    bench = Bench(rng, frame_size(megapixels), ground)
    silhouette = view.silhouette()
    length, width = silhouette.xyxy[2:] - silhouette.xyxy[:2]
    field_mm = max(length, 1.6 * width) / rng.uniform(0.62, 0.78) * distance
    px_per_mm = bench.size_wh[0] / field_mm
    tilt = 0.15 if rng.random() < 0.6 else math.pi / 2
    to_photo = bench.find_room(silhouette, px_per_mm, tilt=tilt, spread=0.1)
    if to_photo is None:  # so near that the tips leave the frame
        to_photo = affine.shift(*np.divide(bench.size_wh, 2)) @ affine.zoom(px_per_mm)
    if label:
        bench.add(make_label(rng, label), px_per_mm)
    bench.add_props(int(rng.integers(3)), px_per_mm)
    return _finish(bench, [(view, to_photo)], px_per_mm)


def photograph_tray(
    rng: Generator,
    *,
    count: int,
    megapixels: float,
    looks: Looks = DRAWN,
    ground: Array | None = None,
) -> Scene:
    """Up to `count` roots or tubers of one kind, among props. With 0, an empty bench."""
    bench = Bench(rng, frame_size(megapixels), ground)
    tuber = rng.random() < 0.65
    lined = not tuber and rng.random() < 0.35
    field_mm = (95 if tuber else 150) * math.sqrt(count + 2) * rng.uniform(1.0, 1.9)
    px_per_mm = bench.size_wh[0] / field_mm
    bench.add_props(int(rng.integers(4 if count else 7)), px_per_mm)
    placed = []
    for _ in range(count):
        size = rng.triangular(0.4, 1, 1.3) if tuber else rng.uniform(0.75, 1.15)
        root = grow_root(rng, lined=lined, tuber=tuber, size=size, looks=looks)
        view = RootView.of(root, int(rng.integers(3)) * lined, rng)
        if (to_photo := bench.find_room(view.silhouette(), px_per_mm)) is not None:
            placed.append((view, to_photo))
    return _finish(bench, placed, px_per_mm)


def _finish(bench: Bench, placed: list[tuple[RootView, Array]], px_per_mm: float) -> Scene:
    organs, xyxy, class_ids = [], [np.zeros((0, 4))], [np.zeros(0, int)]
    for view, to_photo in placed:
        skin, to_skin = paint_root(view, min(px_per_mm, _MAX_PX_PER_MM))
        bench.lay(skin, view.silhouette().mapped(to_skin), to_photo @ np.linalg.inv(to_skin))
        organs.append(view.organ().mapped(to_photo))
        counted, holes = view.counted_holes(), view.root.holes
        centres = affine.apply(to_photo, view.hole_centres()[counted])
        xyxy.append(hole_box(centres, holes.radius_mm[counted], px_per_mm))
        class_ids.append(holes.class_id[counted])
    return Scene(bench.photograph(), organs, np.vstack(xyxy), np.hstack(class_ids), 1 / px_per_mm)
