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

from pockmark.build.labels import COCO_FILE, ORGAN_CATEGORY
from pockmark.cores import usable_cores
from pockmark.errors import UsageError
from pockmark.pipeline.shape import Shape
from pockmark.render.root import CLASSES, grow_root
from pockmark.render.scene import Scene, photograph_root, photograph_tray

TRUTH_FILE = "truth.csv"


@dataclass(frozen=True)
class Shot:
    sample: str
    section: str
    take: Callable[[], Scene]

    @property
    def name(self) -> str:
        return f"{self.sample} {self.section}".strip() + ".jpg"


def plan_shots(
    kind: str, count: int, *, seed: int, megapixels: float, distance: float = 1.0
) -> Iterator[Shot]:
    """`kind` is `sections`, `whole`, `tray` or `empty`."""
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        sample = f"{'root' if kind == 'sections' else kind}{seed}-{index + 1:03}"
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

    def write(shot: Shot) -> tuple[dict[str, Any], list[tuple[str, Shape]]]:
        scene = shot.take()
        (folder / shot.name).write_bytes(encode(scene))
        on_photo()
        height, width = scene.rgb.shape[:2]
        image = {"file_name": shot.name, "width": width, "height": height}
        image |= {"sample": shot.sample, "section": shot.section, "mm_per_px": scene.mm_per_px}
        holes = zip(scene.class_ids, scene.xyxy, strict=True)
        shapes = [(ORGAN_CATEGORY, organ) for organ in scene.organs]
        return image, shapes + [(CLASSES[class_id], Shape.of_box(box)) for class_id, box in holes]

    with ThreadPoolExecutor(min(usable_cores(), 4)) as pool:
        written = list(pool.map(write, shots))
    (folder / COCO_FILE).write_text(json.dumps(_as_coco(written)), encoding="utf-8")
    with (folder / TRUTH_FILE).open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["source", "sample", "section", *CLASSES, "total"])
        for image, shapes in written:
            counts = [sum(name == wanted for name, _ in shapes) for wanted in CLASSES]
            table.writerow(
                [image["file_name"], image["sample"], image["section"], *counts, sum(counts)]
            )


def _as_coco(written: list[tuple[dict[str, Any], list[tuple[str, Shape]]]]) -> dict[str, Any]:
    category_ids = {name: number for number, name in enumerate([*CLASSES, ORGAN_CATEGORY], 1)}
    annotations: list[dict[str, Any]] = []
    for image_id, (_, shapes) in enumerate(written, 1):
        for name, shape in shapes:
            x0, y0, x1, y1 = shape.xyxy
            outline = [shape.outline.round(1).ravel().tolist()] if name == ORGAN_CATEGORY else []
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": category_ids[name],
                    "bbox": np.round([x0, y0, x1 - x0, y1 - y0], 1).tolist(),
                    "area": round(shape.area, 1),
                    "segmentation": outline,
                    "iscrowd": 0,
                }
            )
    return {
        "info": {"description": "Rendered by pockmark. No hole is real.", "rendered": True},
        "images": [{"id": number, **image} for number, (image, _) in enumerate(written, 1)],
        "categories": [{"id": number, "name": name} for name, number in category_ids.items()],
        "annotations": annotations,
    }
