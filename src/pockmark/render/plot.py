"""A harvested plot: its roots laid on the ground, then turned over."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.render.bench import Bench
from pockmark.render.ground import paint_ground
from pockmark.render.noise import Noise, ramp
from pockmark.render.root import Root, grow_root
from pockmark.render.scene import Scene, frame_size
from pockmark.render.view import RootView, paint_root

# For each score, the share of roots that are damaged, and the share of each one's skin.
DAMAGE = {
    1: ((0, 0), (0, 0)),
    3: ((0.01, 0.049), (0.15, 0.35)),
    5: ((0.16, 0.33), (0.15, 0.4)),
    7: ((0.67, 0.99), (0.2, 0.5)),
    9: ((1, 1), (0.35, 0.7)),
}
_COLUMNS = 5


@dataclass(frozen=True)
class Plot:
    score: int
    roots: list[Root]
    scarred: Array  # the share of each root's skin
    seed: int


def harvest(rng: Generator, score: int) -> Plot:
    count, seed = int(rng.integers(21, 26)), int(rng.integers(2**32))
    roots = [grow_root(rng, lined=False, size=rng.uniform(0.8, 1.1), holes=0) for _ in range(count)]
    (least, most), skin = DAMAGE[score]
    damaged = rng.integers(math.ceil(least * count), math.floor(most * count) + 1)
    return Plot(score, roots, rng.uniform(*skin, count) * (rng.permutation(count) < damaged), seed)


def photograph_plot(plot: Plot, side: int, *, megapixels: float) -> Scene:
    rng = np.random.default_rng([plot.seed, side])
    bench = Bench(rng, frame_size(megapixels))
    px_per_mm = bench.size_wh[1] / rng.uniform(760, 900)
    if np.random.default_rng(plot.seed).random() < 0.75:  # or else a tarpaulin
        bench.rgb = paint_ground(np.random.default_rng(plot.seed), bench.size_wh, px_per_mm)
    middle, organs = np.array(bench.size_wh) / 2 + rng.normal(0, 15 * px_per_mm, 2), []
    to_photo = affine.shift(*middle) @ affine.turn(rng.normal(0, 0.06)) @ affine.zoom(px_per_mm)
    for index, (root, scarred) in enumerate(zip(plot.roots, plot.scarred, strict=True)):
        view = RootView.of(root, side * len(plot.roots) + index, rng)
        skin, to_skin = paint_root(view, min(px_per_mm, 4), variety=plot.seed)
        outline = view.silhouette().mapped(to_skin)
        if scarred and rng.random() < 0.95:  # now and then it is all on the other side
            _scar(
                skin,
                outline.paint((skin.shape[1], len(skin))) > 0,
                scarred,
                affine.step(to_skin),
                rng,
            )
        row, column = divmod(index, _COLUMNS)
        place = (np.array([column, row]) - 2) * (205, 125) + rng.normal(0, (10, 9))
        lying = to_photo @ affine.shift(*place) @ affine.turn(rng.normal(0, 0.28))
        bench.lay(skin, outline, lying @ np.linalg.inv(to_skin))
        organs.append(view.silhouette().mapped(lying))
    return Scene(bench.photograph(), organs, np.zeros((0, 4)), np.zeros(0, int), 1 / px_per_mm)


def _scar(skin: Array, on_root: Array, share: float, px_per_mm: float, rng: Generator) -> None:
    """Sunken, blackened galleries, riddled with holes and pale frass."""
    noise = Noise((skin.shape[1], len(skin)), px_per_mm, rng)
    field = noise(rng.uniform(25, 45), 3)
    cover = ramp(field, float(np.quantile(field[on_root], 1 - share)) - 0.1, 0.2)
    pits = noise(rng.uniform(5, 7), 2)
    rot = np.array([38, 28, 20]) * rng.uniform(0.6, 1.3)
    colour = rot + ramp(pits, 0.6, 0.4)[..., None] * np.array([175, 160, 115])
    skin[:] = cv2.blendLinear(colour.clip(0, 255).astype(np.uint8), skin, cover, 1 - cover)
