"""Scenes that a lab's labelled photos lack: empty benches, other benches and several organs."""

import math
from pathlib import Path

import cv2
import numpy as np

from pockmark.pipeline.shape import paint_all
from pockmark.render.bench import Bench
from pockmark.render.canopy import photograph_canopy
from pockmark.render.plot import DAMAGE, harvest, photograph_plot
from pockmark.render.props import make_label
from pockmark.render.scene import photograph_tray
from pockmark.training.patches import Patch, save_patch

_SIZE_WH = (768, 512)


def make_collages(frames: list[Patch], folder: Path, count: int) -> list[Patch]:
    """Organs cut from their photos and laid on rendered benches, among props."""
    cutouts = [(frame, organ) for frame in frames for organ in frame.organs]
    collages = []
    for rng in np.random.default_rng(0).spawn(count):
        bench = Bench(rng, _SIZE_WH)
        wanted = int(rng.choice([0, 1, 1, 2, 2, 3, 4, 6, 9, 14])) * bool(cutouts)
        size_px = rng.uniform(110, 330) / math.sqrt(wanted + 0.5)
        bench.add_props(int(rng.integers(3 if wanted else 7)), rng.uniform(1, 3))
        if rng.random() < 0.3:
            bench.add(make_label(rng, f"PLOT {rng.integers(999)}"), rng.uniform(1, 3))
        organs = []
        for index in rng.integers(len(cutouts) or 1, size=wanted):
            frame, organ = cutouts[index]
            scale = size_px * rng.uniform(0.7, 1.2) / math.sqrt(organ.area)
            if (to_photo := bench.find_room(organ, scale)) is None:
                continue
            # The darker of its neighbours hides the rim of white bench that a cut leaves.
            rgb = cv2.erode(frame.pixels().level(1), np.ones((3, 3), np.uint8))
            bench.lay(rgb, organ, to_photo)
            organs.append(organ.mapped(to_photo))
        collages.append(save_patch(folder, bench.photograph(), organs))
    return collages


def other_subjects(frames: list[Patch], folder: Path, count: int) -> list[Patch]:
    """Photos in which nothing is an organ: roots if the frames' organs are green, else foliage."""
    outlined = [frame for frame in frames if frame.organs][:20]
    colours = [
        cv2.mean(np.array(frame.pixels().level(1)), paint_all(frame.organs, frame.pixels().size_wh))
        for frame in outlined
    ]
    red, green, *_ = np.mean(colours, axis=0)
    scenes = (
        photograph_tray(rng, count=int(rng.integers(1, 9)), megapixels=0.3)
        if green > red
        else photograph_canopy(rng, megapixels=0.1)
        for rng in np.random.default_rng(0).spawn(count)
    )
    return [save_patch(folder, scene.rgb, []) for scene in scenes]


def rendered_plots(folder: Path, count: int) -> list[Patch]:
    plots = (
        harvest(rng, rng.choice(list(DAMAGE))) for rng in np.random.default_rng(0).spawn(count)
    )
    scenes = (photograph_plot(plot, 0, megapixels=0.5) for plot in plots)
    return [save_patch(folder, scene.rgb, scene.organs) for scene in scenes]
