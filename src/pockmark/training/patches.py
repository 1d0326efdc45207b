"""The parts of photos that training draws its examples from, kept on disk."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pockmark.inputs.files import read_photo
from pockmark.labels.labelset import LabelledPhoto
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array, Pixels, Views
from pockmark.pipeline.segment import typical_size_px
from pockmark.pipeline.shape import Shape
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.video_views import is_video, video_views

_FRAME_SIDE_PX = 1024
_PLOT_SIDE_PX = 560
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

    @cached_property
    def xyxy(self) -> Array:
        return np.array([mark.xyxy for mark in self.marks]).reshape(-1, 4)

    def pixels(self) -> ArrayPixels:
        return ArrayPixels(np.load(self.file, mmap_mode="r"))


def save_patch(folder: Path, rgb: Array, organs: list[Shape]) -> Patch:
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".npy", delete=False) as file:
        np.save(file, rgb)
    return Patch(Path(file.name), organs, [], [])


def frame_patch(photo: LabelledPhoto, folder: Path) -> Patch:
    """The whole photo, reduced, for the segmenter."""
    pixels = photo.pixels(_FRAME_SIDE_PX)
    scale = min(1.0, _FRAME_SIDE_PX / max(pixels.size_wh))
    rgb, to_patch = _crop(pixels, np.array([0, 0, *pixels.size_wh]), scale)
    return save_patch(folder, rgb, [organ.mapped(to_patch) for organ in photo.organs])


def organ_patches(photo: LabelledPhoto, folder: Path, organ_size_px: float) -> list[Patch]:
    """Each organ near the working scale, for the detector."""
    working_scale = organ_size_px / typical_size_px(photo.organs)
    scale = min(1.0, working_scale * _ORGAN_OVERSAMPLING)
    pixels, patches = photo.pixels(max(photo.size_wh) * scale), []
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


def plot_patches(
    views: list[LabelledPhoto], folder: Path, find_roots: Callable[[Pixels], list[Shape]]
) -> list[Patch]:
    """Each view of a plot, with its roots as serving will find them, or else as labelled."""
    patches = []
    for view in views:
        data = read_photo(view.path)
        for index, still in enumerate(video_views(data) if is_video(data) else [data]):
            pixels = open_photo(still, _PLOT_SIDE_PX)
            if roots := find_roots(pixels) or view.organs * (index == 0):
                around = boxes.around(np.vstack([root.outline for root in roots]))
                rgb, to_patch = _crop(pixels, around, _PLOT_SIDE_PX / max(around[2:] - around[:2]))
                patches.append(save_patch(folder, rgb, [root.mapped(to_patch) for root in roots]))
    return patches


def _crop(pixels: ArrayPixels, xyxy: Array, scale: float) -> tuple[Array, Array]:
    x0, y0, x1, y1 = boxes.whole_pixels(xyxy).tolist()
    to_photo = affine.shift(x0, y0) @ affine.zoom(1 / scale)
    size_wh = (round((x1 - x0) * scale), round((y1 - y0) * scale))
    rgb = pixels.cut(Views(to_photo[None], size_wh, affine.shrink_for(1 / scale)))[0]
    return rgb, np.linalg.inv(to_photo)
