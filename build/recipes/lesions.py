"""Trains the network that maps lesions. Only coffee has labels, so it labels the rest itself."""

import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.labels.entries import parts_of
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array, Views
from pockmark.pipeline.shape import Shape, simplify
from pockmark.pipeline.tile import MARGIN_PX
from pockmark.runtimes.openvino_runtime import OpenVinoNetwork
from pockmark.training.examples import TileExamples
from pockmark.training.patches import Patch
from recipes.collage import Collage, cut_out
from recipes.grounds import bench_ground, field_ground
from recipes.leaf_photos import by_crop
from recipes.leaf_shapes import bite
from recipes.lesion_paint import grafts_of, sicken
from recipes.networks import Network, train_detector
from recipes.scenes import Picture, mask_of
from recipes.stages import draws, log_uniform, pick, stage

ORGAN_SIZE_PX = 340
LEFT_OUT = "chilli"  # until the last round, so that a crop can be scored that was never seen

# Each round's examples, and whether it leaves that crop out. It labels with the round before.
ROUNDS = {1: (45_000, LEFT_OUT), 2: (70_000, LEFT_OUT), 3: (110_000, "none")}
_PAINTED, _MOVED = 2400, 700
# On a leaf that is known to be diseased, a doubt is more often a lesion than not.
_BENEFIT_OF_DOUBT = 0.33


def chances(network: OpenVinoNetwork, picture: Picture, organ: Shape) -> Array:
    """Each pixel's chance of being a lesion, as the mean of four turns of the leaf."""
    fit = 370 / max(organ.xyxy[2:] - organ.xyxy[:2])
    scale = min(ORGAN_SIZE_PX / math.sqrt(organ.area), fit)
    centre, side_px = (organ.xyxy[:2] + organ.xyxy[2:]) / 2, network.side_px
    total = np.zeros(picture.size_wh[::-1], np.float32)
    for turns in range(4):
        view = affine.shift(*centre) @ affine.turn(turns * math.pi / 2) @ affine.zoom(1 / scale)
        view = view @ affine.shift(-side_px / 2, -side_px / 2)
        tile = picture.pixels().cut(Views(view[None], (side_px, side_px), 1))
        tile *= organ.mapped(np.linalg.inv(view)).paint((side_px,) * 2, MARGIN_PX)[..., None]
        back = affine.on_indices(view @ affine.zoom(2))
        total += cv2.warpAffine(network(tile)["chances"][0, 0], back, picture.size_wh)
    return total / 4 * organ.paint(picture.size_wh)


@stage
def labelled_by_round(_: Path, number: int, without: str) -> dict[str, list[Picture]]:
    """The diseased training leaves of each crop, with the lesions that a round's network sees."""
    network = OpenVinoNetwork(lesion_network(number).path.read_bytes())
    labelled = {}
    for crop, photos in by_crop("train", without).items():
        for photo in photos if crop not in ("coffee", "soybean") else []:
            if not photo.healthy:
                leaf = replace(photo.picture, organs=photo.picture.organs[:1])
                chance = chances(network, leaf, leaf.organs[0])
                marks = [simplify(part, 0.4) for part in parts_of(chance > _BENEFIT_OF_DOUBT)]
                if marks:
                    labelled.setdefault(crop, []).append(
                        replace(leaf, marks=marks, mark_classes=[0] * len(marks))
                    )
    return labelled


def _on_other_ground(rng: Generator, leaf: Picture, without: str) -> Picture:
    """Soil at a leaf's margin, or seen through a bite, is no lesion."""
    leaf = cut_out(leaf)
    bitten = bite(rng, Picture(leaf.rgb, leaf.organs), log_uniform(rng, 0.005, 0.1), scars=False)
    size_wh, place = np.add(leaf.size_wh, 60).tolist(), affine.shift(30, 30)
    collage = Collage(rng, pick(rng, [bench_ground, field_ground])(rng, tuple(size_wh), without))
    collage.lay(bitten, place, eaten=rng.random() < 0.4)
    marked = mask_of([mark.mapped(place) for mark in leaf.marks], size_wh) > collage.missing
    marks = [simplify(part, 0.4) for part in parts_of(marked)]
    return Picture(collage.rgb, [leaf.organs[0].mapped(place)], marks, [0] * len(marks))


@stage
def lesion_patches(folder: Path, number: int) -> list[Patch]:
    without = ROUNDS[number][1]
    crops = by_crop("train", without)
    diseased = {"coffee": [photo.picture for photo in crops["coffee"] if not photo.healthy]}
    diseased |= labelled_by_round(number - 1, without) if number > 1 else {}
    grafts = [[graft for leaf in of for graft in grafts_of(leaf)] for of in diseased.values()]
    healthy = [[photo.picture for photo in of if photo.healthy] for of in crops.values()]
    healthy = [of for of in healthy if of]

    def patches_of(picture: Picture) -> list[Patch]:
        return replace(picture, organs=picture.organs[:1]).for_detector(folder, ORGAN_SIZE_PX)

    patches = []
    for rng in draws(f"lesions {number}", _PAINTED):
        patches += patches_of(sicken(pick(rng, pick(rng, healthy)), rng, grafts))
    sources = [*healthy, *diseased.values(), diseased["coffee"]]
    for rng in draws(f"moved {number}", _MOVED * (number > 1)):
        patches += patches_of(_on_other_ground(rng, pick(rng, pick(rng, sources)), without))
    for crop, pictures in diseased.items():
        patches += [p for leaf in pictures for p in patches_of(leaf)] * (
            (16 if number > 2 else 6) if crop == "coffee" else 3
        )
    for pictures in healthy:
        patches += [p for leaf in pictures for p in patches_of(leaf)] * round(250 / len(pictures))
    return patches


@stage
def lesion_network(folder: Path, number: int) -> Network:
    examples = TileExamples(lesion_patches(number), "map", 1, zoom_octaves=0.7)
    start = lesion_network(number - 1) if number > 1 else None
    return train_detector(folder, examples, ROUNDS[number][0], "mobilenet-map", start=start)
