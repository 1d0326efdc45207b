"""The positions in photos, sidecars and videos, as GeoJSON points."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import groupby
from typing import Any

from pockmark.errors import PhotoError, TelemetryError
from pockmark.inputs.files import PHOTO_SUFFIXES, VIDEO_SUFFIXES, PhotoFile, read_photo
from pockmark.telemetry.photo import read_exposure
from pockmark.telemetry.subtitles import read_subtitles, sidecar_of
from pockmark.telemetry.timeline import Fix, with_headings

SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES | {".srt"}

# Told a file's name, what is amiss, and whether the file gave no position at all.
Complain = Callable[[str, str, bool], None]


def track_points(files: list[PhotoFile], complain: Complain) -> Iterator[dict[str, Any]]:
    """File by file. Photos that follow each other are put in the order that they were taken."""
    listed = {file.path for file in files}
    for is_photo, run in groupby(files, lambda file: file.path.suffix.lower() in PHOTO_SUFFIXES):
        if is_photo:
            yield from _of_photos(list(run), complain)
            continue
        for file in run:
            if file.path.suffix.lower() == ".srt" or sidecar_of(file.path) not in listed:
                yield from _of_subtitles(file, complain)


def _of_photos(files: list[PhotoFile], complain: Complain) -> Iterator[dict[str, Any]]:
    found = []
    for file in files:
        try:
            exposure = read_exposure(read_photo(file.path))
        except PhotoError as error:
            complain(file.source, str(error), True)
            continue
        if not exposure.pose.has_position:
            complain(file.source, "it has no position: no GPS tags, or no fix", True)
            continue
        scale = exposure.mm_per_px
        own = {"source": file.source, "mm_per_px": scale and round(scale, 3)}
        found.append((Fix(None, exposure.time, exposure.pose), own))
    if all(fix.time for fix, _ in found):
        found.sort(key=lambda entry: entry[0].time or datetime.min)
    return _points(found)


def _of_subtitles(file: PhotoFile, complain: Complain) -> Iterator[dict[str, Any]]:
    try:
        subtitles = read_subtitles(file.path)
    except TelemetryError as error:
        complain(file.source, str(error), True)
        return iter(())
    placed = [fix for fix in subtitles.fixes if fix.pose.has_position]
    for warning in subtitles.warnings():
        complain(file.source, warning, not placed)
    return _points([(fix, {"source": file.source, "record": fix.record}) for fix in placed])


def _points(found: list[tuple[Fix, dict[str, Any]]]) -> Iterator[dict[str, Any]]:
    for (fix, own), pose in zip(found, with_headings([fix.pose for fix, _ in found]), strict=True):
        values = pose.model_dump()
        point = [round(values.pop(axis), 9) for axis in ("longitude", "latitude")]
        when = {"time": fix.time and fix.time.isoformat(), "seconds": fix.seconds}
        yield {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": point},
            "properties": own | when | values,
        }
