"""Writes rendered photos to a folder, with their truth as COCO labels and as a table."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg

from pockmark.errors import UsageError
from pockmark.labels.classes import ORGAN
from pockmark.labels.coco import COCO_FILE, as_coco
from pockmark.labels.entries import Label
from pockmark.pipeline.shape import Shape
from pockmark.render.canopy import photograph_canopy
from pockmark.render.plot import DAMAGE, harvest, photograph_plot
from pockmark.render.root import grow_root
from pockmark.render.scene import Scene, photograph_root, photograph_tray
from pockmark.system.cores import usable_cores

TRUTH_FILE = "truth.csv"


@dataclass(frozen=True)
class Shot:
    sample: str
    section: str
    take: Callable[[], Scene]
    score: int | None = None
    folder: str = ""

    @property
    def name(self) -> str:
        return f"{self.folder}{self.sample} {self.section}".strip() + ".jpg"


def plan_shots(
    kind: str, count: int, *, seed: int, megapixels: float, distance: float = 1.0
) -> Iterator[Shot]:
    """`kind` is `sections`, `whole`, `tray`, `empty`, `canopy` or `plots`."""
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        sample = f"{ {'sections': 'root', 'plots': 'plot'}.get(kind, kind) }{seed}-{index + 1:03}"
        if kind == "canopy":
            yield Shot(sample, "", partial(photograph_canopy, rng, megapixels=megapixels))
            continue
        if kind == "plots":
            plot = harvest(rng, list(DAMAGE)[index % len(DAMAGE)])
            for side, name in enumerate(("top", "bottom")):
                take = partial(photograph_plot, plot, side, megapixels=megapixels)
                yield Shot(sample, name, take, plot.score)
            continue
        if kind in ("tray", "empty"):
            roots = int(rng.integers(2, 16)) * (kind == "tray")
            yield Shot(
                sample, "", partial(photograph_tray, rng, count=roots, megapixels=megapixels)
            )
            continue
        lined = kind == "sections"
        root = grow_root(rng, lined=lined, tuber=rng.random() < (0.15 if lined else 0.5))
        for section, letter in enumerate("ABCD"[: len(root.lines)] or [""]):
            label = f"{sample.upper()} {letter}"
            take = partial(
                photograph_root,
                root,
                section,
                megapixels=megapixels,
                distance=distance,
                label=label,
            )
            yield Shot(sample, letter, take)


def encode(scene: Scene, quality: int = 90) -> bytes:
    return simplejpeg.encode_jpeg(scene.rgb, quality, colorsubsampling="420")


def make_empty_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder: choose a new one")
    folder.mkdir(parents=True, exist_ok=True)


def write_dataset(
    folder: Path, shots: Iterable[Shot], on_photo: Callable[[], None] = lambda: None
) -> None:
    make_empty_folder(folder)

    classes: dict[str, None] = {}

    def write(shot: Shot) -> tuple[dict[str, Any], list[Label]]:
        scene, path = shot.take(), folder / shot.name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encode(scene))
        on_photo()
        height, width = scene.rgb.shape[:2]
        image = {"file_name": shot.name, "width": width, "height": height}
        image |= {"sample": shot.sample, "section": shot.section, "mm_per_px": scene.mm_per_px}
        image |= {"score": shot.score} if shot.score else {}
        classes.update({} if shot.score else dict.fromkeys(scene.classes))
        marks = zip(scene.class_ids, scene.xyxy, strict=True)
        labels = [Label(ORGAN, "outline", organ) for organ in scene.organs]
        return image, labels + [Label(scene.classes[n], "box", Shape.of_box(b)) for n, b in marks]

    with ThreadPoolExecutor(min(usable_cores(), 4)) as pool:
        written = list(pool.map(write, shots))
    info = {"description": "Rendered by pockmark. Nothing in it is real.", "rendered": True}
    coco = as_coco(written, [*classes, ORGAN], info)
    (folder / COCO_FILE).write_text(json.dumps(coco), encoding="utf-8")
    with (folder / TRUTH_FILE).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(_truth(written, list(classes)))


def _truth(written: list[tuple[dict[str, Any], list[Label]]], classes: list[str]) -> list[Any]:
    if not classes:
        return [("plot", "score"), *{im["sample"]: im["score"] for im, _ in written}.items()]
    rows: list[Any] = [["source", "sample", "section", *classes, "total"]]
    for image, labels in written:
        counts = [sum(label.name == name for label in labels) for name in classes]
        rows.append([image["file_name"], image["sample"], image["section"], *counts, sum(counts)])
    return rows
