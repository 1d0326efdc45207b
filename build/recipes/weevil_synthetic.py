"""weevil-synthetic: painted holes, on real potato skin and on rendered roots."""

from pathlib import Path

from pockmark.labels.labelset import LabelledPhoto
from pockmark.render.root import grow_root
from pockmark.render.scene import photograph_root, photograph_tray
from pockmark.training.examples import TileExamples
from pockmark.training.patches import Patch
from recipes import holed_roots, scoring
from recipes.assembly import Parts, assemble
from recipes.leaf_spot import LEAF_CREDITS
from recipes.networks import Network, train_detector
from recipes.scenes import Picture
from recipes.segmenters import root_segmenter
from recipes.stages import WORK, data, draws, log_uniform, pick, stage
from recipes.tuber_photos import outlines, read, training_names, tubers

ORGAN_SIZE_PX = 560

_DATA = f"""\
Painted holes of 0.5 to 6 mm, on 45 real potatoes, recoloured to sweetpotato skins too, and on
rendered roots with and without marker lines. Real eyes, lenticels, scab and soil taught it what
is no hole, and leaves taught its segmenter what is no root. The recipe is
`build/recipes/weevil_synthetic.py`.

{LEAF_CREDITS}"""
_UNSEEN = """\
A real weevil hole, a real sweetpotato, or a real marker line. No hole that it learned from is
real, and `fecal` is only a painted guess at a plug."""


@stage
def root_patches(folder: Path, number: int) -> list[Patch]:
    patches = []
    for rng in draws(f"tubers {number}", 1600):
        scene = holed_roots.holed_tuber(rng, pick(rng, tubers()["train"]), rng.uniform(520, 700))
        patches += Picture.of(scene).for_detector(folder, ORGAN_SIZE_PX)
    for rng in draws(f"roots {number}", 900):
        scene = holed_roots.rendered_root(rng, log_uniform(rng, 0.9, 3), lined_share=0.45)
        patches += Picture.of(scene).for_detector(folder, ORGAN_SIZE_PX)
    # On a tray a root has fewer pixels, and many of its holes are on its flanks.
    for rng in draws(f"trays {number}", 50):
        looks, megapixels = holed_roots.any_looks(rng), log_uniform(rng, 3, 9)
        scene = photograph_tray(rng, count=8, megapixels=megapixels, looks=looks)
        patches += Picture.of(scene).for_detector(folder, ORGAN_SIZE_PX)
    return patches


@stage
def hole_detector(folder: Path, number: int) -> Network:
    """Each round has roots of its own."""
    examples = TileExamples(root_patches(number), "boxes", 2, zoom_octaves=0.6)
    start, count = (hole_detector(1), 220_000) if number > 1 else (None, 400_000)
    shape = {"class_count": 2, "crop_px": 160, "start": start}
    return train_detector(folder, examples, count, "yolo12n-narrow", **shape)


@stage
def tuning_roots(folder: Path) -> list[LabelledPhoto]:
    """Half are real tubers, with few holes or none, since false marks weigh most there."""
    pictures = []
    for index, rng in enumerate(draws("tuning", 120)):
        if index % 2:
            lined = rng.random() < 0.6
            scene = photograph_root(grow_root(rng, lined=lined), megapixels=2.5)
            pictures.append(Picture.of(scene))
        else:
            scene = holed_roots.holed_tuber(rng, pick(rng, tubers()["tune"]), 640, usual_holes=8)
            pictures.append(Picture.of(scene).padded(150))
    return [picture.saved(folder / f"{index}.jpg") for index, picture in enumerate(pictures)]


def scores(model: str | Path) -> scoring.Rows:
    yield from scoring.real_tubers(model)
    yield from scoring.rendered_roots(model)


def bundle() -> Path:
    paths = [data("tubers") / name for name in training_names()]
    trays = [Picture(rgb := read(path.name), outlines(rgb)).filed(path) for path in paths]
    parts = Parts(
        "weevil-synthetic",
        "holes",
        {"segmenter": root_segmenter(), "detector": hole_detector(2)},
        ORGAN_SIZE_PX,
        tuning_roots(),
        trays,
        paths,
        rendered=True,
        data=_DATA,
        unseen=_UNSEEN,
    )
    return assemble(parts, WORK / parts.name, scores)
