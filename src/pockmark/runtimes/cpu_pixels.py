"""Cuts views from a photo with OpenCV."""

import cv2
import numpy as np

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import MASK_STRIDE, Array, Views


class ArrayPixels:
    """An RGB array, with its reductions made on demand."""

    def __init__(self, rgb: Array) -> None:
        self.size_wh = (rgb.shape[1], rgb.shape[0])
        self.to_stored = np.eye(3)
        self._levels = {1: rgb}

    def level(self, shrink: int) -> Array:
        if shrink not in self._levels:
            self._levels[shrink] = halve(self.level(shrink // 2))
        return self._levels[shrink]

    def cut(self, views: Views) -> Array:
        width, height = views.size_wh
        source = self.level(views.shrink)
        matrices = affine.zoom(1 / views.shrink) @ self.to_stored @ views.to_photo
        # OpenCV warps from no image over 32,767 px a side, so each view gets just its own part.
        reach = matrices[:, :2] @ np.array([[0, width] * 2, [0, 0, height, height], [1] * 4])
        parts = boxes.whole_pixels(boxes.grow(np.hstack([reach.min(2), reach.max(2)]), 1))
        parts = np.clip(parts, 0, np.tile(source.shape[1::-1], 2))
        matrices[:, :2, 2] -= parts[:, :2]
        batch = np.zeros((len(matrices), height, width, 3), np.uint8)
        for index, matrix in enumerate(affine.on_indices(matrices)):
            x0, y0, x1, y1 = parts[index].tolist()
            if x0 == x1 or y0 == y1:
                continue
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            view = cv2.warpAffine(source[y0:y1, x0:x1], matrix, views.size_wh, flags=flags)
            if views.keep is None:
                batch[index] = view
            else:
                keep = views.keep[index].repeat(MASK_STRIDE, 1).repeat(MASK_STRIDE, 0)
                cv2.copyTo(view, keep, batch[index])
        return batch

    def read(self, views: Views) -> Array:
        return self.cut(views)

    def reduced(self, shrink: int) -> Array:
        return self.level(shrink)


def halve(rgb: Array) -> Array:
    """Averages each 2 x 2 block, repeating an odd last row or column."""
    (rows, odd_row), (columns, odd_column) = (divmod(side, 2) for side in rgb.shape[:2])
    half = np.empty((rows + odd_row, columns + odd_column, *rgb.shape[2:]), rgb.dtype)
    if rows and columns:
        even = rgb[: 2 * rows, : 2 * columns]
        cv2.resize(even, (columns, rows), half[:rows, :columns], interpolation=cv2.INTER_AREA)
    # The edges apart, since padding would copy the whole photo.
    if odd_row:
        half[-1:] = halve(rgb[[-1, -1]])
    if odd_column and rows:
        half[:rows, -1:] = halve(rgb[: 2 * rows, [-1, -1]].copy())
    return half
