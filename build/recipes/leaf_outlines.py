"""Outlines the leaves of `crop-leaves` with SAM. These labels are model-labelled."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape, simplify, trace
from pockmark.runtimes.decode import decode_upright
from recipes.stages import data, stage

FIELD_CROPS = ("bean", "chilli")
# As shares of the photo. A leaf on a plain ground needs only the first five.
CLICKS = [(0.5, 0.5), (0.5, 0.3), (0.5, 0.7), (0.3, 0.5), (0.7, 0.5)]
FIELD_CLICKS = [
    *CLICKS,
    *[(0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)],
    *[(0.5, 0.15), (0.5, 0.85), (0.15, 0.5), (0.85, 0.5)],
]
_GRID_PX = 256
# Every outline was looked at. These were wrong, or left out an equal leaf, and train nothing.
REJECTED = {
    "apple/black-rot": "25 50 72",
    "apple/healthy": "15 16 38 43 84",
    "apple/scab": "13 20 54",
    "bean/angular-spot": "1 4 5 6 7 13 19 28 30 33 35 36 37 38 46 48 56 58",
    "bean/healthy": "11 24 35 39 48 57 60 63 65 66 70 71 87 89",
    "bean/rust": "5 9 20 30 33 34 37 39 41 51 53 57",
    "chilli/cercospora": "66 70 90",
    "chilli/healthy": "11 31",
    "citrus/black-spot": "3 39 45",
    "citrus/healthy": "25 31",
    "pepper/bacterial-spot": "14 35 87",
    "pepper/healthy": "19 25 27 70 83",
}


@dataclass(frozen=True)
class _Candidate:
    shape: Shape  # on the grid
    mask: Array
    merit: float  # how sure SAM is, and how like one whole leaf it is
    sharpness: float
    cut_off: float  # the share of its outline that is the photo's edge

    @property
    def prominence(self) -> float:
        off_centre = np.hypot(*(np.argwhere(self.mask).mean(axis=0) / _GRID_PX - 0.5))
        return self.merit * self.shape.area**0.15 * (1 - off_centre) * (1 - self.cut_off)


@stage
def sam_outlines(_: Path) -> dict[Path, list[Shape]]:
    """By each photo's path below `crop-leaves`."""
    from pockmark.training.sam import Sam

    sam, outlines = Sam(side_px=512), {}
    for path in sorted(data("crop-leaves").glob("*/*/*.jpg")):
        name = path.relative_to(data("crop-leaves"))
        if str(int(path.stem)) in REJECTED.get(name.parent.as_posix(), "").split():
            continue
        rgb, in_field = decode_upright(path.read_bytes()), name.parts[0] in FIELD_CROPS
        clicks = np.array(FIELD_CLICKS if in_field else CLICKS)[:, None] * rgb.shape[1::-1]
        logits, merits = sam.masks(sam.embed(rgb), clicks, np.ones(clicks.shape[:2]))
        logits = logits.reshape(-1, *logits.shape[2:])
        outlines[name] = choose_leaves(rgb, logits, merits.ravel(), several=in_field)
    return outlines


def choose_leaves(rgb: Array, logits: Array, merits: Array, *, several: bool) -> list[Shape]:
    """Of SAM's masks, the subject of the photo, and any other leaf as sharp and nearly as large."""
    small = cv2.resize(rgb, (_GRID_PX, _GRID_PX), interpolation=cv2.INTER_AREA)
    found = [_judged(small, *pair) for pair in zip(logits, merits, strict=True)]
    found = sorted(filter(None, found), key=lambda one: -one.prominence)
    chosen = found[:1]
    for other in found[1:] if several else []:
        main = chosen[0]
        is_alike = (
            other.shape.area > 0.4 * main.shape.area and other.sharpness > 0.7 * main.sharpness
        )
        is_new = all((other.mask & one.mask).sum() < 0.1 * other.shape.area for one in chosen)
        if is_alike and is_new and other.merit > 0.7 and other.cut_off < 0.2:
            chosen.append(other)
    to_photo = affine.zoom(rgb.shape[1] / _GRID_PX, rgb.shape[0] / _GRID_PX)
    return [_tidied(one.mask).mapped(to_photo) for one in chosen]


def _tidied(mask: Array) -> Shape:
    """A stalk is no part of the blade, and a lesion on the margin that SAM left out is."""
    padded = np.pad(mask, 16).view(np.uint8)
    for step, size in ((cv2.MORPH_CLOSE, 17), (cv2.MORPH_OPEN, 7)):
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))
        padded = cv2.morphologyEx(padded, step, disc)
    # Painting took in the pixels that the outline touches.
    smooth = cv2.GaussianBlur(padded[16:-16, 16:-16] * 255, (3, 3), 0) > 170
    return Shape(simplify(trace(smooth)[0], 0.6).outline)


def _judged(rgb: Array, logits: Array, sureness: float) -> _Candidate | None:
    fine = cv2.resize(logits.astype(np.float32), (_GRID_PX, _GRID_PX))
    blade = cv2.morphologyEx((fine > 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    if blade.sum() < 600:
        return None
    shape = Shape(simplify(trace(blade)[0], 0.6).outline)
    mask = shape.paint((_GRID_PX, _GRID_PX)) > 0
    outline = shape.outline.astype(np.float32)
    solidity = shape.area / cv2.contourArea(cv2.convexHull(outline))
    red, green, blue = rgb[mask].T.astype(int)
    leafy = np.mean((green > 0.85 * red) & (2 * green > red + blue + 6))
    rim = np.concatenate([mask[1], mask[-2], mask[:, 1], mask[:, -2]])
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    detail = abs(cv2.Laplacian(grey, cv2.CV_32F))[mask].mean() / (grey[mask].mean() + 20)
    merit = sureness * min(1, solidity / 0.93) ** 2 * min(1, 0.3 + leafy)
    return _Candidate(shape, mask, merit, detail, rim.sum() / cv2.arcLength(outline, True))
