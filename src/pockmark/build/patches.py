"""The parts of photos that training draws its examples from, kept on disk."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pockmark.build.labels import LabelledPhoto
from pockmark.errors import PhotoError, UsageError
from pockmark.files import read_photo
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array, Views
from pockmark.pipeline.segment import typical_size_px
from pockmark.pipeline.shape import Shape
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.runtimes.decode import open_photo

_FRAME_SIDE_PX = 1024
# Finer than the working scale, so that examples can also be zoomed in.
_ORGAN_OVERSAMPLING = 1.25


@dataclass(frozen=True)
class Patch:
    """Pixels with their labels. A set of them may be larger than memory."""

    file: Path
    organs: list[Shape]
    marks: list[Shape]
    mark_classes: list[int]
    px_per_working_px: float = 1.0

    def pixels(self) -> ArrayPixels:
        return ArrayPixels(np.load(self.file, mmap_mode="r"))


def save_patch(folder: Path, rgb: Array, organs: list[Shape]) -> Patch:
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".npy", delete=False) as file:
        np.save(file, rgb)
    return Patch(Path(file.name), organs, [], [])


def frame_patch(photo: LabelledPhoto, folder: Path) -> Patch:
    """The whole photo, reduced, for the segmenter."""
    pixels = _open(photo, _FRAME_SIDE_PX)
    scale = min(1.0, _FRAME_SIDE_PX / max(pixels.size_wh))
    rgb, to_patch = _crop(pixels, np.array([0, 0, *pixels.size_wh]), scale)
    return save_patch(folder, rgb, [organ.mapped(to_patch) for organ in photo.organs])


def organ_patches(photo: LabelledPhoto, folder: Path, organ_size_px: float) -> list[Patch]:
    """Each organ near the working scale, for the detector."""
    pixels = _open(photo, 1e9)
    working_scale = organ_size_px / typical_size_px(photo.organs)
    scale = min(1.0, working_scale * _ORGAN_OVERSAMPLING)
    patches = []
    for organ in photo.organs:
        rgb, to_patch = _crop(pixels, boxes.grow(organ.xyxy, 32 / scale), scale)
        own = np.flatnonzero(boxes.share_inside(photo.xyxy, organ.xyxy) > 0)
        patches.append(
            replace(
                save_patch(folder, rgb, [organ.mapped(to_patch)]),
                marks=[photo.marks[index].mapped(to_patch) for index in own],
                mark_classes=[photo.mark_classes[index] for index in own],
                px_per_working_px=scale / working_scale,
            )
        )
    return patches


def _open(photo: LabelledPhoto, likely_side_px: float) -> ArrayPixels:
    try:
        pixels = open_photo(read_photo(photo.path), likely_side_px)
        pixels.level(8)
    except PhotoError as error:
        raise UsageError(f"{photo.path}: {error}") from error
    return pixels


def _crop(pixels: ArrayPixels, xyxy: Array, scale: float) -> tuple[Array, Array]:
    x0, y0, x1, y1 = boxes.whole_pixels(xyxy).tolist()
    to_photo = affine.shift(x0, y0) @ affine.zoom(1 / scale)
    size_wh = (round((x1 - x0) * scale), round((y1 - y0) * scale))
    rgb = pixels.cut(Views(to_photo[None], size_wh, affine.shrink_for(1 / scale)))[0]
    return rgb, np.linalg.inv(to_photo)
