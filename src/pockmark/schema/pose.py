"""Where a drone's camera was, and where it looked."""

import math
from typing import Any, Self

from pydantic import Field, ValidationError

from pockmark.schema.manifest import Strict

# A receiver without corrections, as a standard deviation.
USUAL_ACCURACY_M = 2.5
STRAIGHT_DOWN_DEG = -90.0

_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)


class Mounting(Strict):
    """What a user can say of a whole flight, where its files do not."""

    height_m: float | None = Field(default=None, ge=-2000, le=20_000)  # above take-off
    pitch_deg: float | None = Field(default=None, ge=-180, le=180)
    fov_deg: float | None = Field(default=None, ge=1, le=160)  # across the photo's width
    accuracy_m: float | None = Field(default=None, gt=0, le=1e6)  # of the position


class Pose(Mounting):
    """What is not known is None, never 0."""

    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    altitude_m: float | None = Field(default=None, ge=-2000, le=20_000)  # above sea level
    yaw_deg: float | None = Field(default=None, ge=-720, le=720)  # of the photo's top, from north
    roll_deg: float | None = Field(default=None, ge=-180, le=180)

    @classmethod
    def recorded(cls, **values: Any) -> Self:
        """From a drone's own numbers. Those that cannot be true are left out."""
        try:
            pose = cls(**values)
        except ValidationError as error:
            pose = cls(**values | {str(problem["loc"][0]): None for problem in error.errors()})
        mended: dict[str, float | None] = {}
        # A receiver with no fix reports 0, 0, which is in the Atlantic.
        if None in (position := (pose.latitude, pose.longitude)) or position == (0, 0):
            mended = {"latitude": None, "longitude": None}
        # Straight down, a gimbal may give a half turn of yaw as a half turn of roll.
        if pose.roll_deg is not None and pose.yaw_deg is not None and abs(pose.roll_deg) > 90:
            mended["roll_deg"] = wrapped(pose.roll_deg + 180)
            mended["yaw_deg"] = wrapped(pose.yaw_deg + 180)
        return pose.model_copy(update=mended) if mended else pose

    @property
    def has_position(self) -> bool:
        return self.latitude is not None and self.longitude is not None

    @property
    def tilt_deg(self) -> float:
        """From straight down, which is assumed where nothing is known."""
        pitch = STRAIGHT_DOWN_DEG if self.pitch_deg is None else self.pitch_deg
        return math.hypot(pitch - STRAIGHT_DOWN_DEG, self.roll_deg or 0)

    def filled_from(self, mounting: Mounting) -> Self:
        given = {name: getattr(mounting, name) for name in Mounting.model_fields}
        return self.model_copy(update={n: v for n, v in given.items() if getattr(self, n) is None})

    def mm_per_px(self, width_px: int) -> float | None:
        """Straight below the camera, on ground level with its take-off."""
        if self.fov_deg is None or self.height_m is None or self.height_m <= 0:
            return None
        return 1000 * self.height_m / focal_px(self.fov_deg, width_px)


def wrapped(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


def focal_px(fov_deg: float, width_px: float) -> float:
    return width_px / 2 / math.tan(math.radians(fov_deg) / 2)


def fov_deg(focal: float, width: float) -> float:
    return round(math.degrees(2 * math.atan2(width / 2, focal)), 3)


def fov_of_equivalent(focal_mm: float, size_wh: tuple[int, int] = (16, 9)) -> float:
    """From a 35 mm equivalent. It is of the whole sensor, of which 16:9 is a crop of 4:3."""
    width, height = size_wh
    long, short = max(size_wh), min(size_wh)
    diagonal = long * 1.25 if long > 1.55 * short else math.hypot(width, height)
    return fov_deg(focal_mm / _FULL_FRAME_DIAGONAL_MM * diagonal, width)
