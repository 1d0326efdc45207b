"""The telemetry that drones write as subtitles: a `.SRT` sidecar, or a track in the video.

Every firmware has its own dialect, so values are found by their names, not by their places.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from pockmark.errors import TelemetryError
from pockmark.inputs.sheet import decode_text
from pockmark.schema.pose import USUAL_ACCURACY_M, Pose, fov_of_equivalent
from pockmark.telemetry.timeline import Fix, distance_m

MAX_MEGABYTES = 200  # three hours at 60 records a second

_MAX_RECORD_CHARACTERS = 4000
_METRES_A_DEGREE = 111_000  # only to say how coarse a position is
_MAX_LEAP_M = 1000

_NUMBER = r"[-+]?\d{1,9}(?:\.\d{1,20})?"
# Something must follow, or the record may have been cut in the middle of the number.
_NAMED = re.compile(rf"(?<![\w.])([a-z][\w.]{{0,24}}) *[:=( ] *({_NUMBER})(?=[ \n,;\])<m°])")
_GROUP = re.compile(r"\b(gps|rtk|g\.pry|f\.pry) *:? *\(([^()\n]{0,120})\)")
_COORDINATE = re.compile(rf" *(?:([nsew]):? *)?({_NUMBER})[ °]*([nsew])? *")
_CUE = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{1,3}) *-+>[^\n]*")
_DATE = re.compile(
    r"\b(\d{4})[-./](\d\d?)[-./](\d\d?)[ t]+(\d\d?):(\d\d?):(\d\d?)(?:[.,:](\d{3}))?"
)
_RECORD_START = re.compile(r"\n[ \t]*\n\s*|\n(?=\d{1,9}\n\d+:\d\d:\d\d[,.]\d+ *-+>)")

_LATITUDE = ("latitude", "lat")
_LONGITUDE = ("longitude", "longtitude", "lon", "lng", "long")
_HEIGHT = ("rel_alt", "barometer", "hb", "h", "height")
_ALTITUDE = ("abs_alt", "altitude", "alt")


@dataclass(frozen=True)
class Subtitles:
    fixes: list[Fix]  # with those that have no position
    damaged: list[int]  # the numbers of the records that were skipped

    def warnings(self) -> list[str]:
        lacking = sum(not fix.pose.has_position for fix in self.fixes)
        numbers = ", ".join(map(str, self.damaged[:5])) + ", ..." * (len(self.damaged) > 5)
        return [f"skipped {len(self.damaged)} damaged or cut off: record {numbers}"] * bool(
            self.damaged
        ) + [f"{lacking} of {len(self.fixes)} records have no GPS fix"] * bool(lacking)


def sidecar_of(video: Path) -> Path | None:
    wanted = f"{video.stem}.srt".casefold()
    return next((p for p in video.parent.iterdir() if p.name.casefold() == wanted), None)


def read_subtitles(path: Path) -> Subtitles:
    """Of a sidecar, or of a video from its sidecar or its own track. Raises `TelemetryError`."""
    try:
        sidecar = path if path.suffix.lower() == ".srt" else sidecar_of(path)
        if sidecar is None:
            return _parse_records(list(_track_of(path)))
        if not 0 < (size := sidecar.stat().st_size) <= MAX_MEGABYTES * 10**6:
            fault = f"over the limit of {MAX_MEGABYTES} MB" if size else "empty"
            raise TelemetryError(f"{'the file' if sidecar == path else sidecar.name} is {fault}")
        return parse_subtitles(sidecar.read_bytes())
    except OSError as error:
        raise TelemetryError(f"the file cannot be read: {error.strerror}") from error


def parse_subtitles(data: bytes) -> Subtitles:
    # A card that lost power leaves stray bytes, and all that matters here is ASCII.
    is_wide = data[:2] in (b"\xff\xfe", b"\xfe\xff") or data[1:4:2] == b"\0\0"
    text = decode_text(data) if is_wide else data.decode(errors="replace")
    text = re.sub(r"\r\n?", "\n", text).replace("\t", " ").strip("\ufeff\0")
    records = []
    for block in filter(str.strip, _RECORD_START.split(text)):
        seconds = None
        if cue := _CUE.search(block[:_MAX_RECORD_CHARACTERS]):
            seconds = 3600 * int(cue[1]) + 60 * int(cue[2]) + float(f"{cue[3]}.{cue[4]}")
        records.append((seconds, f"{block}\n"))
    if records and not text.endswith("\n"):
        records[-1] = (records[-1][0], records[-1][1].removesuffix("\n"))
    return _parse_records(records)


def _track_of(video: Path) -> Iterator[tuple[float | None, str]]:
    import av

    try:
        with av.open(f"file:{video}") as container:
            if not container.streams.subtitles:
                raise TelemetryError("the video has neither a .SRT sidecar nor a subtitle track")
            stream = container.streams.subtitles[0]
            start = 2 if stream.codec_context.name == "mov_text" else 0  # after its length
            for packet in container.demux(stream):
                if packet.pts is not None and (text := bytes(packet)[start:]):
                    yield float(packet.pts * packet.time_base), text.decode(errors="replace") + "\n"
    except av.FFmpegError as error:
        raise TelemetryError(f"the video is cut off or damaged ({error.strerror})") from error


def _parse_records(records: list[tuple[float | None, str]]) -> Subtitles:
    """Each record's place in the video, if it has one, and its text."""
    texts = [text[:_MAX_RECORD_CHARACTERS].lower() for _, text in records]
    latitude_first = _is_latitude_first(texts)
    read = [_read(text, latitude_first) for text in texts]
    if not any(read):
        is_subtitles = any(seconds is not None for seconds, _ in records)
        raise TelemetryError(
            "no record has a position: the drone wrote none, or in a dialect that is not known"
            if is_subtitles
            else "it is not a subtitle file, or has no position"
        )
    decimals = max(entry[1] for entry in read if entry)
    accuracy_m = round(max(USUAL_ACCURACY_M, _METRES_A_DEGREE / 10**decimals / 2), 1)
    times = [_time(text) for text in texts]
    origin = next(filter(None, times), None)
    has_cues = any(seconds is not None for seconds, _ in records)
    fixes = {}
    for number, ((seconds, _), entry, time) in enumerate(zip(records, read, times, strict=True), 1):
        if not has_cues and time and origin:
            seconds = (time - origin).total_seconds()
        if entry and (seconds is not None or not has_cues):
            coarseness = accuracy_m if accuracy_m > USUAL_ACCURACY_M else None
            fixes[number] = Fix(seconds, time, Pose.recorded(**entry[0], accuracy_m=coarseness))
    for number in _leaps(fixes):
        del fixes[number]
    damaged = [number for number in range(1, len(records) + 1) if number not in fixes]
    return Subtitles([replace(fix, record=number) for number, fix in fixes.items()], damaged)


def _is_latitude_first(texts: list[str]) -> bool:
    """In `GPS(a,b,c)`. Only a longitude passes 90; otherwise the dialect must tell."""
    votes = [0, 0]
    for text in texts:
        found = (parts for name, parts in _GROUP.findall(text) if name in ("gps", "rtk"))
        parts = next(found, "").split(",")
        with suppress(ValueError, IndexError):
            if abs(float(parts[0])) > 90 or abs(float(parts[1])) > 90:
                votes[abs(float(parts[1])) > 90] += 2
            elif float(parts[0]) or float(parts[1]):
                votes[parts[-1].strip().endswith("m") or "barometer(" in text] += 1
    return votes[True] > votes[False]


def _read(text: str, latitude_first: bool) -> tuple[dict[str, float | None], int] | None:
    """A record's pose, and the decimals of its position. None if it has none, or is damaged."""
    named = dict(reversed(_NAMED.findall(text)))
    groups = {name: parts.split(",") for name, parts in _GROUP.findall(text)}

    def value(*names: str) -> float | None:
        return next((float(named[name]) for name in names if name in named), None)

    if pair := groups.get("rtk") or groups.get("gps"):
        position = _bracketed_position(pair, latitude_first)
    else:
        position = [
            next((named[n] for n in of if n in named), "") for of in (_LATITUDE, _LONGITUDE)
        ]
    if not all(position) or abs(float(position[0])) > 90 or abs(float(position[1])) > 180:
        return None
    gimbal, body = (
        [float(n) for n in re.findall(_NUMBER, ",".join(groups.get(name, [])))]
        for name in ("g.pry", "f.pry")
    )
    pitch, roll, yaw = gimbal if len(gimbal) == 3 else map(value, ("gb_pitch", "gb_roll", "gb_yaw"))
    values = {
        "latitude": float(position[0]),
        "longitude": float(position[1]),
        "height_m": value(*_HEIGHT),
        "altitude_m": value(*_ALTITUDE),
        "yaw_deg": body[2] if yaw is None and len(body) == 3 else yaw,
        "pitch_deg": pitch,
        "roll_deg": roll,
        "fov_deg": _field_of_view(named),
    }
    return values, max(len(part.partition(".")[2]) for part in position)


def _bracketed_position(parts: list[str], latitude_first: bool) -> list[str]:
    """Latitude and longitude, as written. Some makers give each a letter in place of a sign."""
    found = [match for part in parts[:2] if (match := _COORDINATE.fullmatch(part))]
    if len(found) < 2:
        return ["", ""]
    letters = [match[1] or match[3] for match in found]
    signed = [
        f"-{match[2].lstrip('+-')}" if letter in ("s", "w") else match[2]
        for match, letter in zip(found, letters, strict=True)
    ]
    if letters[0]:
        latitude_first = letters[0] in "ns"
    return signed if latitude_first else signed[::-1]


def _field_of_view(named: dict[str, str]) -> float | None:
    """Older firmware writes whole numbers: ten times the length, and 10,000 times the zoom."""
    if not (focal_mm := float(written := named.get("focal_len", "0"))):
        return None
    zoom = float(named.get("dzoom_ratio") or named.get("dzoom") or 0) or 1
    focal_mm /= 10 if "." not in written and focal_mm >= 100 else 1
    return fov_of_equivalent(focal_mm * (zoom / 10_000 if zoom >= 10_000 else zoom))


def _time(text: str) -> datetime | None:
    if found := _DATE.search(text):
        year, month, day, hour, minute, second, millisecond = map(int, found.groups("0"))
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second, 1000 * millisecond)
    return None


def _leaps(fixes: dict[int, Fix]) -> list[int]:
    """Records with a wrong digit or sign: far from both neighbours, which are near each other."""
    numbers = [number for number, fix in fixes.items() if fix.pose.has_position]
    if len(numbers) < 3:
        return []
    poses = [fixes[number].pose for number in numbers]
    # The first and the last are judged by the two beside them.
    before, after = [poses[2], *poses[:-1]], [*poses[1:], poses[-3]]
    is_leap = (
        (distance_m(before, poses) > _MAX_LEAP_M)
        & (distance_m(poses, after) > _MAX_LEAP_M)
        & (distance_m(before, after) < _MAX_LEAP_M)
    )
    return [number for number, leaps in zip(numbers, is_leap, strict=True) if leaps]
