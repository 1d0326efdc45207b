"""Reads labelled photos, from a COCO file or from mask images."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pockmark.errors import PhotoError, UsageError
from pockmark.files import find_photos, read_photo
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape, simplify, trace
from pockmark.runtimes.decode import decode_upright

COCO_FILE = "labels.json"
ORGAN_CATEGORY = "organ"

# Specks below this in a mask image are slips of the brush.
_MIN_LESION_PX = 10
_MIN_ORGAN_PX = 1000
_HELD_OUT_FOLDERS = {"val", "valid", "validation", "test"}


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    sample: str  # photos of one sample stay on one side of every split
    organs: list[Shape]
    marks: list[Shape]
    mark_classes: list[int]
    held_out: bool = False
    mm_per_px: float | None = None

    @property
    def xyxy(self) -> Array:
        return np.array([mark.xyxy for mark in self.marks]).reshape(-1, 4)

    @property
    def severity_pct(self) -> float:
        return 100 * sum(mark.area for mark in self.marks) / sum(o.area for o in self.organs)


@dataclass(frozen=True)
class LabelSet:
    photos: list[LabelledPhoto]
    classes: list[str]
    rendered: bool = False


@dataclass(frozen=True)
class Split:
    train: list[LabelledPhoto]
    tune: list[LabelledPhoto]  # chooses thresholds, limits and precision
    test: list[LabelledPhoto]  # only scores


def read_labels(*folders: Path) -> LabelSet:
    sets = [_read_folder(folder) for folder in folders]
    for folder, labels in zip(folders, sets, strict=True):
        if labels.classes != sets[0].classes:
            raise UsageError(f"{folder} has the classes {labels.classes}, not {sets[0].classes}")
    photos = [photo for labels in sets for photo in labels.photos]
    return LabelSet(photos, sets[0].classes, all(labels.rendered for labels in sets))


def _read_folder(folder: Path) -> LabelSet:
    if (folder / COCO_FILE).is_file():
        return _read_coco(folder)
    if (folder / "images").is_dir() and (folder / "masks").is_dir():
        return _read_masks(folder)
    raise UsageError(f"no labels in {folder}: expected {COCO_FILE}, or images/ beside masks/")


def split_by_sample(photos: list[LabelledPhoto]) -> Split:
    """A tenth of the samples tunes. Another tenth tests, unless the set holds its own out."""
    test = {photo.sample for photo in photos if photo.held_out}
    samples = sorted(
        {photo.sample for photo in photos} - test,
        key=lambda sample: hashlib.sha256(sample.encode()).digest(),
    )
    if len(samples) < 3:
        raise UsageError(f"training needs at least 3 labelled samples, and found {len(samples)}")
    tenth = max(1, len(samples) // 10)
    tune, test = set(samples[:tenth]), test or set(samples[tenth : 2 * tenth])
    return Split(
        train=[photo for photo in photos if photo.sample not in tune and photo.sample not in test],
        tune=[photo for photo in photos if photo.sample in tune],
        test=[photo for photo in photos if photo.sample in test],
    )


def _read_coco(folder: Path) -> LabelSet:
    try:
        coco = json.loads((folder / COCO_FILE).read_bytes())
        names = {category["id"]: category["name"] for category in coco["categories"]}
        classes = [name for name in names.values() if name != ORGAN_CATEGORY]
        by_photo = defaultdict(list)
        for annotation in coco["annotations"]:
            name = names[annotation["category_id"]]
            by_photo[annotation["image_id"]].append((name, _coco_shape(annotation)))
        photos = [
            _coco_photo(folder, image, by_photo[image["id"]], classes) for image in coco["images"]
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{folder / COCO_FILE} is not valid COCO: {error!r}") from error
    if missing := [photo.path for photo in photos if not photo.path.is_file()]:
        raise UsageError(f"{len(missing)} labelled photos are missing, such as {missing[0]}")
    return LabelSet(photos, classes, bool(coco.get("info", {}).get("rendered")))


def _coco_photo(
    folder: Path, image: dict[str, Any], shapes: list[tuple[str, Shape]], classes: list[str]
) -> LabelledPhoto:
    path = folder / image["file_name"]
    return LabelledPhoto(
        path=path,
        sample=str(image.get("sample", image["file_name"])),
        organs=[shape for name, shape in shapes if name == ORGAN_CATEGORY],
        marks=[shape for name, shape in shapes if name != ORGAN_CATEGORY],
        mark_classes=[classes.index(name) for name, _ in shapes if name != ORGAN_CATEGORY],
        held_out=_is_held_out(Path(image["file_name"])),
        mm_per_px=image.get("mm_per_px"),
    )


def _coco_shape(annotation: dict[str, Any]) -> Shape:
    if polygons := annotation.get("segmentation"):
        if not isinstance(polygons, list):
            raise ValueError("outlines must be polygons, not run-length masks")
        return Shape(np.array(max(polygons, key=len), float).reshape(-1, 2))
    x, y, width, height = map(float, annotation["bbox"])
    return Shape.of_box(np.array([x, y, x + width, y + height]))


def _read_masks(folder: Path) -> LabelSet:
    """Black is background, green is healthy and red is a lesion. Touching lesions are one."""
    masks = {
        Path(name.lower()).with_suffix("").as_posix().removesuffix("_mask"): path
        for name, path in _by_name(folder / "masks").items()
    }
    photos = []
    for name, path in _by_name(folder / "images").items():
        mask_path = masks.get(Path(name.lower()).with_suffix("").as_posix())
        if mask_path is None:
            raise UsageError(f"{path} has no mask in {folder / 'masks'}")
        try:
            mask = decode_upright(read_photo(mask_path))
            # Identical photos under two names are one sample.
            sample = hashlib.sha256(read_photo(path)).hexdigest()
        except PhotoError as error:
            raise UsageError(f"{path} or its mask cannot be read: {error}") from error
        red, green = mask[..., 0] > 127, mask[..., 1] > 88
        organs = [simplify(part, 1) for part in trace(red | green) if part.area >= _MIN_ORGAN_PX]
        marks = [part for part in trace(red & ~green) if part.area >= _MIN_LESION_PX]
        held_out = _is_held_out(Path(name))
        photos.append(LabelledPhoto(path, sample, organs, marks, [0] * len(marks), held_out))
    return LabelSet(photos, ["lesion"])


def _by_name(folder: Path) -> dict[str, Path]:
    return {file.path.relative_to(folder).as_posix(): file.path for file in find_photos([folder])}


def _is_held_out(relative: Path) -> bool:
    return any(part.lower() in _HELD_OUT_FOLDERS for part in relative.parent.parts)
