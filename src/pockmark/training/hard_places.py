"""The places where a detector lately saw a mark that is none, to be shown to it again."""

import multiprocessing

import numpy as np
from numpy.random import Generator

from pockmark.pipeline.interfaces import Array

_KEPT = 1500
_WORTH_KEEPING = 0.2


class HardPlaces:
    """A ring of (patch, x, y). It is shared memory, so the processes that cut examples see it."""

    def __init__(self) -> None:
        self._ring = np.frombuffer(multiprocessing.RawArray("d", 3 * _KEPT)).reshape(-1, 3)
        self._added = multiprocessing.RawValue("q")

    def __len__(self) -> int:
        return min(self._added.value, _KEPT)

    def add(self, patches: Array, to_patch: Array, false_alarms: Array) -> None:
        """`false_alarms` has x, y and a confidence for each example, in its own pixels."""
        for patch, matrix, (x, y, confidence) in zip(patches, to_patch, false_alarms, strict=True):
            if confidence > _WORTH_KEEPING:
                self._ring[self._added.value % _KEPT] = patch, *(matrix @ (x, y, 1))[:2]
                self._added.value += 1

    def draw(self, rng: Generator) -> tuple[int, Array]:
        patch, *xy = self._ring[rng.integers(len(self))]
        return int(patch), np.array(xy)
