"""canopy-synthetic: canopies built from real leaves, and rendered ones."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pockmark.labels.labelset import LabelledPhoto
from pockmark.pipeline.segment import whole_photo
from pockmark.pipeline.shape import Shape
from pockmark.render.canopy import photograph_canopy
from pockmark.training.examples import TileExamples
from pockmark.training.patches import Patch, save_patch
from recipes import scoring
from recipes.assembly import Parts, assemble
from recipes.canopies import Leaflets, build_canopy
from recipes.grounds import field_ground
from recipes.leaf_photos import by_crop
from recipes.leaf_spot import LEAF_CREDITS, training_paths
from recipes.lesions import LEFT_OUT
from recipes.networks import Network, train_detector
from recipes.scenes import Picture
from recipes.segmenters import empty_frames, leaf_segmenter, root_frames
from recipes.stages import WORK, draws, log_uniform, stage

LEAF_SIZE_PX = 60  # the root of the area of a leaf's box, at the working scale
_PHOTO_SIZE_PX = 520  # the root of a photo's area at the first look

_DATA = f"""\
Canopies that were built from real soybean leaflets with their real bites, and from uneaten
leaves of four more crops, over real soil, with shadows, sheen and overlap. Further bites were
cut for `severe`. It also saw rendered canopies. The recipe is
`build/recipes/canopy_synthetic.py`.

{LEAF_CREDITS}"""
_UNSEEN = """\
A real canopy with its leaves labelled, or one from a drone. It counts the leaves that are at
least half in view and not deep in shade."""


def _patch(folder: Path, picture: Picture, px_per_working_px: float) -> Patch:
    patch = save_patch(folder, picture.rgb, whole_photo(picture.size_wh))
    return replace(
        patch,
        marks=picture.marks,
        mark_classes=picture.mark_classes,
        px_per_working_px=px_per_working_px,
    )


def _at_scale(folder: Path, picture: Picture, zoom: float = 1) -> Patch:
    sizes = [np.sqrt(mark.area) for mark in picture.marks] or [LEAF_SIZE_PX]
    return _patch(folder, picture, np.median(sizes) / LEAF_SIZE_PX / zoom)


@stage
def canopy_patches(folder: Path) -> list[Patch]:
    leaflets, patches = Leaflets("train"), []
    for rng in draws("canopies", 900):
        canopy = build_canopy(rng, leaflets, (560, 420), leaf_px=rng.uniform(45, 80))
        patches.append(_at_scale(folder, canopy))
        if rng.random() < 0.2:  # a first look must find leaves of any size, to choose the scale
            patches.append(_at_scale(folder, canopy, zoom=rng.choice([0.5, 2.2])))
    for rng in draws("rendered canopies", 330):
        canopy = Picture.of(photograph_canopy(rng, megapixels=log_uniform(rng, 0.1, 0.4)))
        patches.append(_at_scale(folder, canopy))
    for photo in (*by_crop("train")["bean"], *by_crop("train")["chilli"]):
        if photo.healthy:
            leaves = [Shape.of_box(organ.xyxy) for organ in photo.picture.organs]
            on_the_plant = Picture(photo.picture.rgb, [], leaves, [0] * len(leaves))
            patches.append(_at_scale(folder, on_the_plant, zoom=1.8))
    for rng in draws("bare ground", 50):
        patches.append(_patch(folder, Picture(field_ground(rng, (560, 420)), []), 1))
    for frame in empty_frames()[:200] + root_frames()[::25]:
        patches.append(replace(frame, organs=whole_photo(frame.pixels().size_wh)))
    return patches


@stage
def leaf_detector(folder: Path, number: int) -> Network:
    examples = TileExamples(canopy_patches(), "boxes", 3, zoom_octaves=0.9)
    start = leaf_detector(1) if number > 1 else leaf_segmenter(LEFT_OUT)
    return train_detector(
        folder, examples, 45_000 * number, "mobilenet", class_count=3, start=start
    )


@stage
def tuning_canopies(folder: Path) -> list[LabelledPhoto]:
    """Built and rendered ones in turn. The rendered ones have a true scale, for flights."""
    rendered = (photograph_canopy(rng, megapixels=0.4) for rng in draws("tuning", 30))
    pairs = zip(scoring.built_canopies("tune", 30), map(Picture.of, rendered), strict=True)
    pictures = [picture for pair in pairs for picture in pair]
    return [picture.saved(folder / f"{index}.jpg") for index, picture in enumerate(pictures)]


def bundle() -> Path:
    parts = Parts(
        "canopy-synthetic",
        "canopy",
        {"detector": leaf_detector(1)},
        _PHOTO_SIZE_PX,
        tuning_canopies(),
        [],
        training_paths(),
        rendered=True,
        data=_DATA,
        unseen=_UNSEEN,
        mark_size_px=LEAF_SIZE_PX,
    )
    return assemble(parts, WORK / parts.name, scoring.canopies)
