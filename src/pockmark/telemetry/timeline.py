"""Poses over time: the pose at any moment, and a heading from the track where none is recorded."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from pyproj import Geod

from pockmark.pipeline.interfaces import Array
from pockmark.schema.pose import USUAL_ACCURACY_M, Pose, wrapped

# Beyond this, a frame has no position rather than a stale one.
MAX_GAP_S = 2.5

_STRIDES = [2**power for power in range(12)]


@dataclass(frozen=True, slots=True)
class Fix:
    seconds: float | None  # into the video; of a live feed, when it arrived
    time: datetime | None  # by the drone's clock, which has no zone
    pose: Pose
    record: int = 0


def _lon_lat(poses: Sequence[Pose]) -> Array:
    return np.array([[pose.longitude, pose.latitude] for pose in poses], float).reshape(-1, 2).T


def _between(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Each course in degrees, and each distance in metres."""
    course, _, metres = Geod(ellps="WGS84").inv(*starts.tolist(), *ends.tolist())
    return np.array(course), np.array(metres)


def distance_m(starts: Sequence[Pose], ends: Sequence[Pose]) -> Array:
    return _between(_lon_lat(starts), _lon_lat(ends))[1]


def with_headings(poses: Sequence[Pose]) -> list[Pose]:
    """A missing yaw becomes the course, over the shortest stretch that outruns the GPS's error."""
    placed = [index for index, pose in enumerate(poses) if pose.has_position]
    points, filled = _lon_lat([poses[index] for index in placed]), list(poses)
    waiting = np.flatnonzero([poses[index].yaw_deg is None for index in placed])
    least_m = np.array([2 * (poses[index].accuracy_m or USUAL_ACCURACY_M) for index in placed])
    for stride in _STRIDES:
        if not len(waiting):
            break
        first, last = np.maximum(waiting - stride, 0), np.minimum(waiting + stride, len(placed) - 1)
        course, metres = _between(points[:, first], points[:, last])
        moved = metres >= least_m[waiting]
        for at, heading in zip(waiting[moved].tolist(), course[moved].tolist(), strict=True):
            filled[placed[at]] = poses[placed[at]].model_copy(update={"yaw_deg": round(heading, 1)})
        waiting = waiting[~moved]
    return filled


def fix_at(fixes: Sequence[Fix], seconds: float) -> Fix | None:
    """`fixes` are in order, and all have their `seconds`."""
    after = bisect.bisect_right(fixes, seconds, key=_seconds)
    around = [fixes[at] for at in (after - 1, after) if 0 <= at < len(fixes)]
    near = [fix for fix in around if abs(_seconds(fix) - seconds) <= MAX_GAP_S]
    if not near:
        return None
    nearest = min(near, key=lambda fix: abs(_seconds(fix) - seconds))
    if len(near) < 2 or not all(fix.pose.has_position for fix in near):
        return nearest
    share = (seconds - _seconds(near[0])) / (_seconds(near[1]) - _seconds(near[0]))
    between = {}
    for name in ("latitude", "longitude", "yaw_deg", "height_m", "altitude_m"):
        start, end = (getattr(fix.pose, name) for fix in near)
        if start is not None and end is not None:
            wrap = float if name.endswith("_m") else wrapped
            between[name] = wrap(start + share * wrap(end - start))
    return Fix(seconds, nearest.time, nearest.pose.model_copy(update=between))


def _seconds(fix: Fix) -> float:
    return fix.seconds or 0
