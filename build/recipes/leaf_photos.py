"""The real leaves, with their outlines, and which of them train, tune and test."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2

from pockmark.labels.entries import parts_of
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape, simplify
from pockmark.runtimes.decode import decode_upright
from recipes.leaf_outlines import FIELD_CROPS, sam_outlines
from recipes.scenes import Picture
from recipes.stages import data, stage

CROPS = ("apple", "bean", "chilli", "citrus", "pepper")
_MOST_SIZE_PX = 430  # the root of a leaf's area; no network works finer


@dataclass(frozen=True)
class LeafPhoto:
    path: Path
    crop: str
    healthy: bool
    picture: Picture  # its marks are coffee's lesions or soybean's bites

    @property
    def in_field(self) -> bool:
        return self.crop in FIELD_CROPS


def split(paths: list[Path], part: str) -> list[Path]:
    """By runs of names, since photos of one leaf are next to each other."""
    start, end = {"train": (0, 0.68), "tune": (0.68, 0.75), "test": (0.75, 1)}[part]
    return sorted(paths)[round(start * len(paths)) : round(end * len(paths))]


def crop_paths(crop: str, part: str) -> list[Path]:
    kinds = sorted(folder for folder in (data("crop-leaves") / crop).iterdir() if folder.is_dir())
    return [path for kind in kinds for path in split(list(kind.glob("*.jpg")), part)]


def coffee_paths(part: str) -> list[Path]:
    """The publishers' own `val` tests."""
    folder = data("coffee-leaves/images") / ("val" if part == "test" else "train")
    paths = sorted(folder.glob("*.jpg"))
    tuning = paths[::10]
    return {"train": [p for p in paths if p not in tuning], "tune": tuning, "test": paths}[part]


def soy_paths(part: str) -> list[Path]:
    return split(list(data("soy-leaflets/images").glob("*.jpg")), part)


def read(path: Path) -> Array:
    return decode_upright(path.read_bytes())


def crop_picture(path: Path) -> Picture | None:
    organs = sam_outlines().get(path.relative_to(data("crop-leaves")))
    return Picture(read(path), organs) if organs else None


def coffee_picture(path: Path) -> Picture:
    [mask_path] = data("coffee-leaves/masks").glob(f"{path.parent.name}/{path.stem}[._]*")
    mask = read(mask_path)
    return _outlined(read(path), mask.max(axis=2) > 100, mask[..., 0] > 200, least_px=10)


def soy_picture(path: Path) -> Picture:
    whole, eaten = (read(path.parents[1] / of / f"{path.stem}.png") for of in ("whole", "eaten"))
    return _outlined(read(path), whole[..., 0] > 127, eaten[..., 0] > 127, least_px=4)


def _outlined(rgb: Array, leaf: Array, marked: Array, least_px: int) -> Picture:
    organ = Shape(simplify(parts_of(leaf)[0], 1).outline)
    marks = [simplify(part, 0.5) for part in parts_of(marked) if part.area >= least_px]
    return Picture(rgb, [organ], marks, [0] * len(marks))


@stage
def leaf_photos(_: Path, part: str) -> list[LeafPhoto]:
    found = [(path, crop, crop_picture(path)) for crop in CROPS for path in crop_paths(crop, part)]
    photos = [LeafPhoto(p, c, p.parent.name == "healthy", _reduced(of)) for p, c, of in found if of]
    for path in coffee_paths(part):
        picture = _reduced(coffee_picture(path))
        photos.append(LeafPhoto(path, "coffee", not picture.marks, picture))
    return photos + [
        LeafPhoto(path, "soybean", False, _reduced(soy_picture(path))) for path in soy_paths(part)
    ]


def _reduced(picture: Picture) -> Picture:
    return picture.zoomed(min(1, _MOST_SIZE_PX / math.sqrt(picture.organs[0].area)))


def by_crop(part: str, without: str = "none") -> dict[str, list[LeafPhoto]]:
    crops = {}
    for photo in leaf_photos(part):
        if photo.crop != without:
            crops.setdefault(photo.crop, []).append(photo)
    return crops


def solidity(shape: Shape) -> float:
    return shape.area / cv2.contourArea(cv2.convexHull(shape.outline.astype("float32")))


def in_full_view(picture: Picture) -> bool:
    """Whether next to none of its first leaf's outline is the photo's edge."""
    inside = picture.organs[0].paint(picture.size_wh)
    touching = inside[1].sum() + inside[-2].sum() + inside[:, 1].sum() + inside[:, -2].sum()
    return touching < 0.15 * math.sqrt(picture.organs[0].area)
