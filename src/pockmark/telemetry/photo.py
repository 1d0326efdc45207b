"""A photo's pose and time, from EXIF and from the XMP that DJI and others write."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from pockmark.runtimes.decode import opened
from pockmark.schema.limits import check_file_size
from pockmark.schema.pose import Pose, fov_deg, fov_of_equivalent

# As an attribute or as an element, under any maker's prefix.
_XMP_NUMBER = re.compile(
    rb":(\w{1,40})\s*(?:=\s*[\"']|>)\s*([-+]?\d{1,12}(?:\.\d{1,20})?)\s*[\"'<]"
)
_RTK_FIXED, _RTK_ACCURACY_M = 50, 0.05
_MM_A_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}


@dataclass(frozen=True)
class Exposure:
    pose: Pose
    time: datetime | None  # by the camera's clock, which has no zone
    size_wh: tuple[int, int]  # upright

    @property
    def mm_per_px(self) -> float | None:
        return self.pose.mm_per_px(self.size_wh[0])


def read_exposure(data: bytes) -> Exposure:
    """Raises `PhotoError`."""
    check_file_size(len(data))
    with opened(data) as image:
        exif = image.getexif()
        tags, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
        found = _XMP_NUMBER.findall(image.info.get("xmp") or b"")
        xmp = {name.decode(): float(value) for name, value in found}
        is_turned = exif.get(Base.Orientation) in (5, 6, 7, 8)
        size_wh = image.size[::-1] if is_turned else image.size
    has_fix = str(gps.get(GPS.GPSStatus, "A")).upper()[:1] != "V"
    latitude = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), "NS")
    longitude = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), "EW")
    if latitude is None or longitude is None:
        latitude, longitude = xmp.get("GpsLatitude"), _first(xmp, "GpsLongitude", "GpsLongtitude")
    altitude = _number(gps.get(GPS.GPSAltitude))
    if altitude is not None and gps.get(GPS.GPSAltitudeRef) in (1, b"\x01"):
        altitude = -altitude
    yaw = _first(xmp, "GimbalYawDegree", "FlightYawDegree", "CameraYawDegree")
    pose = Pose.recorded(
        latitude=latitude if has_fix else None,
        longitude=longitude,
        height_m=_first(xmp, "RelativeAltitude", "AboveGroundAltitude"),
        altitude_m=xmp.get("AbsoluteAltitude", altitude),
        yaw_deg=_number(gps.get(GPS.GPSImgDirection)) if yaw is None else yaw,
        pitch_deg=_pitch(xmp),
        roll_deg=_first(xmp, "GimbalRollDegree", "CameraRollDegree"),
        fov_deg=_field_of_view(tags, xmp, size_wh),
        accuracy_m=_RTK_ACCURACY_M
        if xmp.get("RtkFlag") == _RTK_FIXED
        else _number(gps.get(GPS.GPSHPositioningError)),
    )
    return Exposure(pose, _time(tags), size_wh)


def _first(xmp: dict[str, float], *names: str) -> float | None:
    return next((xmp[name] for name in names if name in xmp), None)


def _pitch(xmp: dict[str, float]) -> float | None:
    """Some of DJI's small drones write 0 for every angle of a gimbal that they cannot read."""
    if all(xmp.get(f"Gimbal{axis}Degree") == 0 for axis in ("Pitch", "Yaw", "Roll")):
        return None
    return _first(xmp, "GimbalPitchDegree", "CameraPitchDegree")


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, ZeroDivisionError):
        return float(value) if math.isfinite(float(value)) else None
    return None


def _degrees(parts: Any, hemisphere: Any, letters: str) -> float | None:
    numbers = [_number(part) for part in (parts if isinstance(parts, tuple) else [parts])]
    letter = str(hemisphere).upper()[:1]
    if None in numbers or hemisphere is None or letter not in letters:
        return None
    degrees = sum((number or 0) / 60**place for place, number in enumerate(numbers))
    return -abs(degrees) if letter == letters[1] else degrees


def _field_of_view(
    tags: dict[int, Any], xmp: dict[str, float], size_wh: tuple[int, int]
) -> float | None:
    # Pixels in EXIF and XMP are those of the photo as it was taken, before any resizing.
    share = size_wh[0] / max(size_wh)
    if (focal := xmp.get("CalibratedFocalLength")) and xmp.get("CalibratedOpticalCenterX"):
        return fov_deg(focal, 2 * xmp["CalibratedOpticalCenterX"] * share)
    if equivalent := _number(tags.get(Base.FocalLengthIn35mmFilm)):
        return fov_of_equivalent(equivalent, size_wh)
    names = (Base.FocalLength, Base.FocalPlaneXResolution, Base.ExifImageWidth)
    focal_mm, px_a_unit, width_px = (_number(tags.get(name)) for name in names)
    unit_mm = _MM_A_UNIT.get(tags.get(Base.FocalPlaneResolutionUnit, 2))
    if focal_mm and px_a_unit and width_px and unit_mm:
        return fov_deg(focal_mm * px_a_unit / unit_mm, width_px * share)
    return None


def _time(tags: dict[int, Any]) -> datetime | None:
    text = str(tags.get(Base.DateTimeOriginal, "")).strip("\0 ")
    fraction = re.sub(r"\D", "", str(tags.get(Base.SubsecTimeOriginal, "")))[:6] or 0
    with suppress(ValueError):
        return datetime.strptime(f"{text}.{fraction}", "%Y:%m:%d %H:%M:%S.%f")
    return None
