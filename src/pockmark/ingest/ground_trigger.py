"""Takes the sharpest frame of each new stretch of ground.

It goes by how the picture moves, since positions wander in a hover and may be 10 m coarse.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from pockmark.drone.features import SIDE_PX, find_features, sharpness_of, similarity, tie
from pockmark.ingest.frames import Frame
from pockmark.ingest.triggers import Trigger
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.schema.pose import USUAL_ACCURACY_M, Pose
from pockmark.telemetry.timeline import distance_m

_LOOK_EVERY_S = 0.06
_THUMBNAIL_WIDTH = 256
_SHARPNESS_SIDE_PX = 640
# Frames compete from this share of a stride on, until the stride is full or this long has passed.
_OPENS_AT, _HOLD_S = 0.6, 2.0
# Frames that differ in scale by much more than this no longer match.
_ZOOM_A_STRIDE = 1.4
_LEAST_FOLLOWED = 12


@dataclass(frozen=True)
class _Look:
    frame: Frame
    grey: Array
    to_taken: Array  # from its thumbnail to that of the last frame taken
    sharpness: float


class NewGround(Trigger):
    def __init__(self, overlap_pct: float, pose_of: Callable[[Frame], Pose]) -> None:
        self._stride, self._pose_of = 1 - overlap_pct / 100, pose_of
        self._scaler, self._looked_s = VideoReformatter(), -math.inf
        self._thumbnail: Array | None = None
        self._to_taken: Array = np.eye(3)
        self._is_lost = True
        self._starts_afresh = True  # nothing taken shows this ground, so any frame will do
        self._taken: _Look | None = None
        self._best: _Look | None = None
        self._opened_s = 0.0

    def choose(self, frame: Frame) -> list[Frame]:
        if 0 <= frame.time_s - self._looked_s < _LOOK_EVERY_S:
            return []
        self._looked_s = frame.time_s
        grey = self._scaler.reformat(frame.picture, format="gray").to_ndarray()
        before, self._thumbnail = self._thumbnail, _reduced(grey, _THUMBNAIL_WIDTH)
        step = None if before is None else _motion(self._thumbnail, before)
        if step is None:
            chosen = [] if self._is_lost else self.flush()
            self._is_lost, self._starts_afresh = True, self._has_moved(frame)
            return chosen + self._consider(frame, grey, 0)
        if self._is_lost:
            self._find_the_way(grey)
        else:
            self._to_taken = self._to_taken @ step
        return self._consider(frame, grey, self._progress(self._thumbnail))

    def flush(self) -> list[Frame]:
        if (best := self._best) is None:
            return []
        self._to_taken = np.linalg.inv(best.to_taken) @ self._to_taken
        self._taken, self._best, self._starts_afresh = best, None, False
        return [best.frame]

    def _consider(self, frame: Frame, grey: Array, progress: float) -> list[Frame]:
        progress += _OPENS_AT * self._starts_afresh
        self.note = "" if progress >= _OPENS_AT else "no new ground"
        if progress >= _OPENS_AT and (progress < 1 or self._best is None):
            top, left = (max(0, (side - _SHARPNESS_SIDE_PX) // 2) for side in grey.shape)
            sharpness = sharpness_of(grey[top:, left:][:_SHARPNESS_SIDE_PX, :_SHARPNESS_SIDE_PX])
            if self._best is None:
                self._opened_s = frame.time_s
            if self._best is None or sharpness > self._best.sharpness:
                self._best = _Look(frame, grey, self._to_taken, sharpness)
        is_due = progress >= 1 or not 0 <= frame.time_s - self._opened_s < _HOLD_S
        return self.flush() if is_due else []

    def _progress(self, thumbnail: Array) -> float:
        """In strides. Turning on the spot shows no new ground."""
        centre = np.array(thumbnail.shape[::-1]) / 2
        moved = abs(affine.apply(self._to_taken, centre) - centre) / (2 * centre)
        zoomed = abs(math.log(affine.step(self._to_taken), _ZOOM_A_STRIDE))
        return max(float(moved.max()) / self._stride, zoomed)

    def _find_the_way(self, grey: Array) -> None:
        """After a break, the drone may be hovering just where it was."""
        self._to_taken, self._is_lost, self._best = np.eye(3), False, None
        views = (grey, self._taken.grey) if self._taken else ()
        tied = tie(*(find_features(_reduced(view, SIDE_PX)) for view in views)) if views else None
        self._starts_afresh = tied is None
        if tied:
            turn, shift = similarity(tied.points * _THUMBNAIL_WIDTH)
            centre = np.array([1, grey.shape[0] / grey.shape[1]]) * _THUMBNAIL_WIDTH / 2
            self._to_taken = (
                affine.shift(*centre)
                @ affine.shift(shift.real, shift.imag)
                @ affine.of_complex(turn)
                @ affine.shift(*-centre)
            )

    def _has_moved(self, frame: Frame) -> bool:
        """Over ground with nothing to follow, positions are all there is to go by."""
        if self._taken is None:
            return True
        here, there = self._pose_of(frame), self._pose_of(self._taken.frame)
        if not (here.has_position and there.has_position):
            return False
        side_m = (here.mm_per_px(frame.width_px) or 0) * frame.picture.height / 1000
        least_m = max(_OPENS_AT * self._stride * side_m, 2 * (here.accuracy_m or USUAL_ACCURACY_M))
        return bool(distance_m([here], [there])[0] > least_m)


def _reduced(grey: Array, width: int) -> Array:
    while grey.shape[1] >= 2 * width and min(grey.shape) >= 4:
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(grey, (width, max(2, round(width * grey.shape[0] / grey.shape[1]))))


def _motion(now: Array, before: Array) -> Array | None:
    """From one thumbnail to the one before it. None if too little of it can be followed."""
    if now.shape != before.shape:
        return None
    grid = (np.mgrid[:8, :6].reshape(2, -1).T + 1) / (9, 7) * now.shape[::-1]
    points = grid.astype(np.float32)
    found, is_found, _ = cv2.calcOpticalFlowPyrLK(now, before, points, points.copy(), maxLevel=3)
    followed = is_found[:, 0] > 0
    if followed.sum() < _LEAST_FOLLOWED:
        return None
    matrix, fits = cv2.estimateAffinePartial2D(
        points[followed], found[followed], ransacReprojThreshold=1
    )
    if matrix is None or fits.sum() < _LEAST_FOLLOWED or not 0.5 < affine.step(matrix) < 2:
        return None
    return np.vstack([matrix, [0, 0, 1]])
