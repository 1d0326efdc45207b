"""Made-up photos of real leaves: on benches and scanners, and on the plant."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline.shape import Shape
from pockmark.render.bench import Bench
from pockmark.render.props import make_label
from recipes import leaf_shapes
from recipes.collage import Collage, cut_out
from recipes.grounds import bench_ground, field_ground, other_photos, part_of
from recipes.leaf_photos import by_crop, in_full_view, solidity
from recipes.lesion_paint import SickLeaf
from recipes.scenes import Picture
from recipes.stages import log_uniform, pick

SIZES_WH = [(512, 512), (576, 432), (600, 400), (608, 430)]


class LeafSupply:
    """Cut-out leaves of the training photos. For `eaten`, whole ones that are then bitten."""

    def __init__(self, without: str, *, eaten: bool, part: str = "train") -> None:
        self.without, self.eaten, self.crops = without, eaten, {}
        for crop, photos in by_crop(part, without).items():
            pictures = [photo.picture for photo in photos if in_full_view(photo.picture)]
            if crop == "soybean":
                self.crops[crop] = [leaf_shapes.without_bites(cut_out(p)) for p in pictures]
            else:
                intact = [p for p in pictures if not eaten or solidity(p.organs[0]) > 0.94]
                self.crops[crop] = [cut_out(Picture(p.rgb, p.organs)) for p in intact]

    def crop(self, rng: Generator) -> str:
        return pick(rng, [crop for crop, leaves in self.crops.items() if leaves])

    def leaf(self, rng: Generator, crop: str, size_px: float) -> Picture:
        leaf = pick(rng, self.crops[crop])
        leaf = leaf.zoomed(min(1, 1.3 * max(size_px, 60) / math.sqrt(leaf.organs[0].area)))
        if not leaf.marks and rng.random() < 0.25:
            leaf = leaf_shapes.other_shape(rng, leaf)
        leaf = replace(leaf, rgb=self._sickly(rng, leaf).rgb)
        if rng.random() < (0.8 if self.eaten else 0.1):
            return leaf_shapes.bite(rng, leaf, log_uniform(rng, 0.01, 0.45 if self.eaten else 0.1))
        return leaf

    def _sickly(self, rng: Generator, leaf: Picture) -> Picture:
        sick = SickLeaf(Picture(leaf.rgb, [Shape.of_box(leaf.organs[0].xyxy)]), rng)
        if rng.random() < 0.4:
            sick.change_variety()
        if rng.random() < 0.2:
            sick.spot()
        if rng.random() < (0.08 if self.eaten else 0.22):
            sick.kill(rng.uniform(0.05, 0.95))
        return sick.finished()


def on_a_bench(rng: Generator, supply: LeafSupply, size_wh: tuple[int, int]) -> Picture:
    """One leaf or many, apart, touching or overlapping, among labels and rulers."""
    count, crop = pick(rng, [1, 1, 1, 2, 2, 3, 4, 6, 9, 14, 24]), supply.crop(rng)
    bench = Bench(rng, size_wh, bench_ground(rng, size_wh, supply.without))
    bench.add_props(pick(rng, [0, 0, 1, 2]), rng.uniform(1, 3))
    if rng.random() < 0.25:
        bench.add(make_label(rng, f"PLOT {rng.integers(999)}"), rng.uniform(1, 3))
    collage, overlap = Collage(rng, bench.rgb), pick(rng, [0, 0, 0.02, 0.08, 0.2])
    usual_px = math.sqrt(np.prod(size_wh) / count * log_uniform(rng, 0.06, 0.42))
    for _ in range(count):
        size_px = usual_px * rng.uniform(0.75, 1.15)
        leaf = supply.leaf(rng, crop, size_px)
        reach = 0.5 - 0.35 / math.sqrt(count)
        to_photo = collage.find_room(leaf.organs[0], size_px, overlap=overlap, spread=reach)
        if to_photo is not None:
            collage.lay(leaf, to_photo, eaten=True)
    return collage.picture()


def on_the_plant(rng: Generator, supply: LeafSupply, size_wh: tuple[int, int]) -> Picture:
    """A leaf or a few in focus, before foliage that is smaller, softer or hardly in view."""
    count, crop = pick(rng, [1, 1, 1, 2, 2, 3]), supply.crop(rng)
    usual_px = math.sqrt(np.prod(size_wh) / count * log_uniform(rng, 0.1, 0.45))
    if rng.random() < 0.15:
        ground = part_of(
            rng, pick(rng, other_photos("tomato-canopy")), size_wh, rng.uniform(0.4, 1)
        )
    else:
        ground = field_ground(rng, size_wh, supply.without)
    collage = Collage(rng, ground)
    for _ in range(pick(rng, [0, 3, 8, 16])):
        leaf, centre = pick(rng, supply.crops[crop]), rng.uniform(-0.05, 1.05, 2) * size_wh
        size_px, angle = usual_px * rng.uniform(0.25, 0.7), rng.uniform(0, 2 * math.pi)
        to_photo = collage.placing(leaf.organs[0], size_px, centre, angle)
        collage.lay(leaf, to_photo, counts=False, light=rng.uniform(0.45, 1.05))
    collage.rgb = cv2.GaussianBlur(collage.rgb, (0, 0), rng.uniform(1.6, 6))
    for _ in range(pick(rng, [0, 0, 1, 2])):  # a sharp neighbour that only reaches into the frame
        leaf, centre = pick(rng, supply.crops[crop]), rng.uniform(0, 1, 2) * size_wh
        axis = rng.integers(2)
        centre[axis] = pick(rng, [-0.25 * usual_px, size_wh[axis] + 0.25 * usual_px])
        to_photo = collage.placing(leaf.organs[0], usual_px, centre, rng.uniform(0, 2 * math.pi))
        collage.lay(leaf, to_photo, counts=False)
    for _ in range(count):
        leaf = supply.leaf(rng, crop, size_px := usual_px * rng.uniform(0.8, 1.1))
        to_photo = collage.find_room(
            leaf.organs[0], size_px, overlap=0.2, spread=0.1 * count + 0.05
        )
        if to_photo is not None:
            collage.lay(leaf, to_photo, eaten=True, light=rng.uniform(0.9, 1.15))
    return collage.picture()
