"""Made-up photos with their labels, and their way into training."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from pockmark.labels.labelset import LabelledPhoto
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.segment import whole_photo
from pockmark.pipeline.shape import Shape, paint_all
from pockmark.render.scene import Scene
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.training.patches import Patch, organ_patches, save_patch


@dataclass(frozen=True)
class Picture:
    """Stands in for a labelled photo that was never a file."""

    rgb: Array
    organs: list[Shape]
    marks: list[Shape] = field(default_factory=list)
    mark_classes: list[int] = field(default_factory=list)
    mm_per_px: float | None = None

    @classmethod
    def of(cls, scene: Scene) -> "Picture":
        return cls.of_boxes(
            scene.rgb, scene.organs, scene.xyxy, scene.class_ids.tolist(), scene.mm_per_px
        )

    @classmethod
    def of_boxes(
        cls,
        rgb: Array,
        organs: list[Shape],
        xyxy: Array,
        classes: list[int] | None = None,
        mm_per_px: float | None = None,
    ) -> "Picture":
        return cls(
            rgb, organs, list(map(Shape.of_box, xyxy)), classes or [0] * len(xyxy), mm_per_px
        )

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.rgb.shape[1::-1]

    @property
    def xyxy(self) -> Array:
        return Patch(Path(), [], self.marks, []).xyxy

    def pixels(self, _: float = 0) -> ArrayPixels:
        return ArrayPixels(self.rgb)

    def zoomed(self, zoom: float) -> "Picture":
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        rgb = cv2.resize(self.rgb, None, fx=zoom, fy=zoom, interpolation=method)
        return self._moved(rgb, affine.zoom(zoom))

    def alone(self, organ: Shape) -> "Picture":
        """One organ, on the plain colour of the ground."""
        x0, y0, x1, y1 = np.maximum(boxes.whole_pixels(boxes.grow(organ.xyxy, 20)), 0)
        own = np.flatnonzero(organ.contains(boxes.centres(self.xyxy)))
        one = Picture(self.rgb, [organ], [self.marks[n] for n in own], [0] * len(own))
        one = one._moved(self.rgb[y0:y1, x0:x1].copy(), affine.shift(-x0, -y0))
        beyond = one.organs[0].paint(one.size_wh, margin_px=16) == 0
        one.rgb[beyond] = np.median(one.rgb[beyond], axis=0)
        return one

    def padded(self, by_px: int) -> "Picture":
        """With more of its ground around it."""
        ground = np.median(self.rgb[[0, -1]], axis=(0, 1)).tolist()
        rgb = cv2.copyMakeBorder(self.rgb, *[by_px] * 4, cv2.BORDER_CONSTANT, value=ground)
        return self._moved(rgb, affine.shift(by_px, by_px))

    def _moved(self, rgb: Array, matrix: Array) -> "Picture":
        organs, marks = ([shape.mapped(matrix) for shape in of] for of in (self.organs, self.marks))
        mm_per_px = self.mm_per_px and self.mm_per_px / affine.step(matrix)
        return Picture(rgb, organs, marks, self.mark_classes, mm_per_px)

    def jpeg(self) -> bytes:
        return simplejpeg.encode_jpeg(np.ascontiguousarray(self.rgb), 92, colorsubsampling="420")

    def saved(self, path: Path) -> LabelledPhoto:
        path.write_bytes(self.jpeg())
        return self.filed(path)

    def filed(self, path: Path) -> LabelledPhoto:
        """As the labels of the file that it was read from."""
        labels = self.organs or whole_photo(self.size_wh), self.marks, self.mark_classes
        identity = path, path.name, sha256_of(path), self.size_wh, path.name
        return LabelledPhoto(*identity, *labels, mm_per_px=self.mm_per_px)

    def for_detector(self, folder: Path, organ_size_px: float) -> list[Patch]:
        return organ_patches(self, folder, organ_size_px) if self.organs else []

    def for_segmenter(self, folder: Path, side_px: int = 640) -> Patch:
        small = self.zoomed(min(1, side_px / max(self.size_wh)))
        return save_patch(folder, small.rgb, small.organs)


def sha256_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def mask_of(shapes: list[Shape], size_wh: tuple[int, int]) -> Array:
    """Which pixels the shapes mostly cover. Painting takes in each that an outline touches."""
    return cover_of(shapes, np.eye(3), size_wh) > 0.6


def cover_of(shapes: list[Shape], matrix: Array, size_wh: tuple[int, int]) -> Array:
    fine = paint_all((s.mapped(affine.zoom(3) @ matrix) for s in shapes), np.multiply(size_wh, 3))
    return cv2.resize(fine * 255, size_wh, interpolation=cv2.INTER_AREA) * np.float32(1 / 255)
