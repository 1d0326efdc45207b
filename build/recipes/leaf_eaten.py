"""leaf-eaten: real bites on soybean leaflets, and made-up bites on whole leaves of six crops."""

import math
from pathlib import Path

from numpy.random import Generator

from pockmark.labels.labelset import LabelledPhoto
from pockmark.pipeline import affine
from pockmark.training.examples import FrameExamples, TileExamples
from pockmark.training.patches import Patch
from recipes import scoring
from recipes.assembly import Parts, assemble
from recipes.collage import Collage
from recipes.grounds import bench_ground, field_ground
from recipes.leaf_photos import by_crop, soy_paths, soy_picture
from recipes.leaf_scenes import LeafSupply
from recipes.leaf_spot import LEAF_CREDITS, training_paths, usual_leaves
from recipes.lesions import LEFT_OUT, lesion_network
from recipes.networks import Network, train_detector, train_segmenter
from recipes.scenes import Picture
from recipes.segmenters import leaf_segmenter, made_leaf_frames, not_leaves, real_leaf_frames
from recipes.stages import WORK, draws, log_uniform, pick, stage

ORGAN_SIZE_PX = 240

_DATA = f"""\
Scans of 95 soybean leaflets with their publisher's masks of real bites, and made-up bites in
whole leaves of six more crops, on many grounds. Outside soybean and coffee, the leaf outlines
are model-labelled with SAM 2.1. The recipe is `build/recipes/leaf_eaten.py`.

{LEAF_CREDITS}"""
_UNSEEN = """\
Real bites on any crop but soybean, or on the plant; a leaf that is over half eaten;
skeletonised or mined tissue, which is still there and is not counted. It may take the gap
between two lobes for a bite."""


def _one_leaf(rng: Generator, supply: LeafSupply) -> Picture:
    size_px = log_uniform(rng, 130, 320)
    leaf = supply.leaf(rng, supply.crop(rng), size_px)
    zoom = size_px / math.sqrt(leaf.organs[0].area)
    size_wh = tuple(round(side * zoom) + 60 for side in leaf.size_wh)
    collage = Collage(rng, pick(rng, [*[bench_ground] * 5, field_ground])(rng, size_wh))
    collage.lay(leaf, affine.shift(30, 30) @ affine.zoom(zoom), eaten=True)
    return collage.picture()


@stage
def bitten_patches(folder: Path) -> list[Patch]:
    supply, crops = LeafSupply("none", eaten=True), by_crop("train")
    made = (_one_leaf(rng, supply) for rng in draws("bitten", 2000))
    patches = [patch for leaf in made for patch in leaf.for_detector(folder, ORGAN_SIZE_PX)]
    for photo in crops["soybean"]:
        patches += photo.picture.for_detector(folder, ORGAN_SIZE_PX) * 8
    # Real shadows, glare and pale lesions, none of which is a bite.
    for crop, photos in crops.items():
        for photo in photos[:: 4 if crop == "coffee" else 1]:
            if photo.healthy or crop in ("coffee", "chilli", "citrus"):
                uneaten = Picture(photo.picture.rgb, photo.picture.organs[:1])
                patches += uneaten.for_detector(folder, ORGAN_SIZE_PX)
    return patches


@stage
def bite_network(folder: Path) -> Network:
    examples = TileExamples(bitten_patches(), "map", 1, zoom_octaves=0.8)
    return train_detector(folder, examples, 30_000, "mobilenet-map", start=lesion_network(1))


@stage
def restoring_segmenter(folder: Path, number: int) -> Network:
    """Outlines a leaf as it was before it was eaten."""
    frames = made_leaf_frames("none", "eaten") * 2 + not_leaves()
    for crop, own in real_leaf_frames().items():
        frames += own * 5 if crop == "soybean" else own[:: 3 if crop == "coffee" else 1]
    start = restoring_segmenter(1) if number > 1 else leaf_segmenter(LEFT_OUT)
    return train_segmenter(folder, FrameExamples(frames), 25_000 * number, start)


@stage
def tuning_bites(folder: Path) -> list[LabelledPhoto]:
    supply = LeafSupply("none", eaten=True, part="tune")
    made = [
        _one_leaf(rng, supply).padded(30).saved(folder / f"{index}.jpg")
        for index, rng in enumerate(draws("tuning", 30))
    ]
    real = [soy_picture(path).filed(path) for path in soy_paths("tune")]
    return real + made


def bundle() -> Path:
    parts = Parts(
        "leaf-eaten",
        "defoliation",
        {"segmenter": restoring_segmenter(1), "detector": bite_network()},
        ORGAN_SIZE_PX,
        tuning_bites(),
        usual_leaves() + [soy_picture(path).filed(path) for path in soy_paths("train")],
        training_paths(),
        rendered=False,
        data=_DATA,
        unseen=_UNSEEN,
    )
    return assemble(parts, WORK / parts.name, scoring.soybean)
