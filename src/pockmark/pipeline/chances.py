"""From a -map network's tiles to marks: one map for each organ, then its connected parts."""

import cv2
import numpy as np

from pockmark.pipeline.interfaces import MAP_STRIDE, Array

_EVEN = 128  # of 255
_LEAST_PX = 6


class ChanceMap:
    """The chances within a frame. Each cell is taken from the tile that it lies deepest in."""

    def __init__(self, frame: Array) -> None:
        self.frame = frame
        columns, rows = (frame[2:] - frame[:2]) // MAP_STRIDE
        self._chance, self._class_id, self._depth = np.zeros((3, rows, columns), np.uint8)

    def add(self, window: Array, chances: Array) -> None:
        x0, y0, x1, y1 = (window - np.tile(self.frame[:2], 2)) // MAP_STRIDE
        steps = np.arange(1, x1 - x0 + 1)
        inwards = np.minimum(steps, steps[::-1]).clip(max=255).astype(np.uint8)
        depth, cells = np.minimum.outer(inwards, inwards), np.s_[y0:y1, x0:x1]
        deeper = depth > self._depth[cells]
        np.copyto(self._depth[cells], depth, where=deeper)
        np.copyto(self._chance[cells], cv2.convertScaleAbs(chances.max(0), alpha=255), where=deeper)
        if len(chances) > 1:
            np.copyto(self._class_id[cells], chances.argmax(0).astype(np.uint8), where=deeper)

    def marks(self, confidence: float) -> tuple[Array, list[Array]]:
        """Rows of xyxy, confidence and class, and each one's mask within its box.

        A mark is a patch of pixels that are likelier marked than not. Its confidence runs from 0,
        where their mean chance is even, to 1.
        """
        chance = cv2.resize(self._chance, None, fx=MAP_STRIDE, fy=MAP_STRIDE)
        marked = chance >= _EVEN
        _, parts, stats, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8))
        rows, masks = [], []
        for part, (x, y, width, height, area_px) in enumerate(stats[1:].tolist(), 1):
            box = np.s_[y : y + height, x : x + width]
            mask = parts[box] == part
            sureness = (chance[box][mask].mean() - _EVEN) / (255 - _EVEN)
            if area_px >= _LEAST_PX and sureness >= confidence:
                down, across = np.nonzero(mask)
                classes = self._class_id[(down + y) // MAP_STRIDE, (across + x) // MAP_STRIDE]
                rows.append([x, y, x + width, y + height, sureness, np.bincount(classes).argmax()])
                masks.append(mask.view(np.uint8) * 255)
        found = np.array(rows, np.float32).reshape(-1, 6)
        found[:, :4] += np.tile(self.frame[:2], 2)
        return found, masks
