"""Trains the networks that outline leaves and roots. Each also learns what is not its organ."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from pockmark.pipeline.shape import paint_all
from pockmark.render.canopy import photograph_canopy
from pockmark.render.scene import photograph_tray
from pockmark.render.skin import skin_colour
from pockmark.training.examples import FrameExamples
from pockmark.training.patches import Patch
from recipes import holed_roots, leaf_shapes, tuber_photos
from recipes.collage import Collage, cut_out
from recipes.grounds import bench_ground, field_ground, scenery
from recipes.leaf_photos import by_crop
from recipes.leaf_scenes import SIZES_WH, LeafSupply, on_a_bench, on_the_plant
from recipes.lesion_paint import SickLeaf
from recipes.lesions import LEFT_OUT
from recipes.networks import Network, train_segmenter
from recipes.scenes import Picture
from recipes.stages import draws, log_uniform, pick, stage


def as_nothing(patches: list[Patch]) -> list[Patch]:
    return [replace(patch, organs=[]) for patch in patches]


@stage
def empty_frames(folder: Path) -> list[Patch]:
    """Benches with props only, bare ground, and a park from the air."""
    pictures = [Picture(rgb, []) for rgb in scenery("park", "drone-photos", 90, (600, 400))]
    for rng in draws("empty", 260):
        ground = bench_ground(rng, (600, 400), LEFT_OUT) if rng.random() < 0.4 else None
        pictures.append(Picture.of(photograph_tray(rng, count=0, megapixels=0.25, ground=ground)))
    return [picture.for_segmenter(folder) for picture in pictures]


@stage
def root_frames(folder: Path) -> list[Patch]:
    def ground(rng: Generator):
        paint = pick(rng, [None, None, None, bench_ground, bench_ground, field_ground])
        return paint and paint(rng, (720, 480), LEFT_OUT)

    pictures = []
    for rng in draws("one root", 1900):
        distance = pick(rng, [0.85, 1, 1, 1, 1.4, 2])
        scene = holed_roots.rendered_root(rng, 0.45, 0.7, distance=distance, ground=ground(rng))
        pictures.append(Picture(scene.rgb, scene.organs).for_segmenter(folder, 820))
    for rng in draws("many roots", 450):
        count, looks = int(log_uniform(rng, 2, 24)), holed_roots.any_looks(rng)
        scene = photograph_tray(rng, count=count, megapixels=0.6, looks=looks, ground=ground(rng))
        pictures.append(Picture(scene.rgb, scene.organs).for_segmenter(folder, 950))
    cutouts = [
        cut_out(Picture(tuber.rgb, [tuber.shape]).zoomed(0.25))
        for tuber in tuber_photos.tubers()["train"]
    ]
    for rng in draws("real tubers", 800):
        paint = pick(rng, [bench_ground, bench_ground, field_ground])
        collage = _heap(rng, cutouts, paint(rng, (720, 480), LEFT_OUT))
        pictures.append(collage.for_segmenter(folder, 720))
    for name in tuber_photos.training_names():
        rgb = tuber_photos.read(name)
        photo = Picture(rgb, tuber_photos.outlines(rgb)).zoomed(0.17)
        pictures += [photo.for_segmenter(folder, 1000)] * 10
        for rng in draws(name, 25):
            inside = paint_all(photo.organs, photo.size_wh)
            other = tuber_photos.recolour(rng, photo.rgb, inside, skin_colour(rng))
            other = replace(photo, rgb=other.clip(0, 255).astype(np.uint8))
            pictures.append(other.for_segmenter(folder, 1000))
    return pictures


def _heap(rng: Generator, cutouts: list[Picture], ground) -> Picture:
    """Real tubers, often drawn out to a sweetpotato's length, apart or touching."""
    collage, count = Collage(rng, ground), pick(rng, [1, 1, 2, 3, 5, 8, 12, 20, 30])
    usual_px = math.sqrt(np.prod(collage.size_wh) / count * log_uniform(rng, 0.08, 0.4))
    colour, overlap = skin_colour(rng), pick(rng, [0, 0.01, 0.04, 0.15])
    stretch, recoloured = pick(rng, [1, 1.5, 2.2, 3]), rng.random() < 0.7
    for _ in range(count):
        tuber = leaf_shapes.level(pick(rng, cutouts), stretch * rng.uniform(0.85, 1.2))
        if recoloured:
            rgb = tuber_photos.recolour(rng, tuber.rgb, np.ones(tuber.rgb.shape[:2]), colour)
            tuber = replace(tuber, rgb=rgb.clip(0, 255).astype(np.uint8))
        size_px = usual_px * rng.uniform(0.65, 1.2)
        if (place := collage.find_room(tuber.organs[0], size_px, overlap=overlap)) is not None:
            collage.lay(tuber, place)
    return collage.picture()


@stage
def real_leaf_frames(folder: Path) -> dict[str, list[Patch]]:
    """Each crop's photos as they are, and with part of the leaf dead."""
    frames = {}
    for crop, photos in by_crop("train").items():
        frames[crop] = [photo.picture.for_segmenter(folder) for photo in photos]
        for rng in draws(f"dead {crop}", len(photos) // 3):
            leaf = SickLeaf(pick(rng, photos).picture, rng)
            leaf.kill(rng.uniform(0.1, 0.95))
            frames[crop].append(leaf.finished().for_segmenter(folder))
    return frames


@stage
def made_leaf_frames(folder: Path, without: str, state: str) -> list[Patch]:
    supply = LeafSupply(without, eaten=state == "eaten")
    compose = [on_a_bench] * (6 if supply.eaten else 3) + [on_the_plant] * 2
    return [
        pick(rng, compose)(rng, supply, pick(rng, SIZES_WH)).for_segmenter(folder)
        for rng in draws(f"leaves {without} {state}", 1800)
    ]


def not_leaves() -> list[Patch]:
    roots = root_frames()
    return as_nothing(roots[:1900:20] + roots[1900::5]) + empty_frames()[::2]


@stage
def leaf_segmenter(folder: Path, without: str) -> Network:
    """First without one crop, so that it can be scored on it. Then on, with all."""
    frames = made_leaf_frames(without, "whole") + not_leaves()
    for crop, own in real_leaf_frames().items():
        times = {"bean": 6, "chilli": 4, "coffee": 1, "soybean": 1}.get(crop, 2)
        frames += own * times * (crop != without)
    if without == LEFT_OUT:
        return train_segmenter(folder, FrameExamples(frames), 70_000)
    frames += made_leaf_frames(LEFT_OUT, "whole")
    return train_segmenter(folder, FrameExamples(frames), 60_000, leaf_segmenter(LEFT_OUT))


@stage
def root_segmenter(folder: Path) -> Network:
    foliage = scenery("tomato", "tomato-canopy", 60, (600, 400))
    foliage += [photograph_canopy(rng, megapixels=0.2).rgb for rng in draws("no roots", 20)]
    others = [Picture(rgb, []).for_segmenter(folder) for rgb in foliage]
    others += [patch for own in real_leaf_frames().values() for patch in own[::3]]
    others += made_leaf_frames(LEFT_OUT, "whole")[::8]
    frames = root_frames() + empty_frames() + as_nothing(others)
    return train_segmenter(folder, FrameExamples(frames), 110_000, leaf_segmenter(LEFT_OUT))
