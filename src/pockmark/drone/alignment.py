"""Brings a flight onto surveyed ground. GPS leaves the whole of it metres off."""

from pathlib import PurePosixPath

import numpy as np

from pockmark.drone.coordinates import Site, near_flight
from pockmark.drone.features import similarity
from pockmark.drone.flight import UNMATCHED, Flight, Frame
from pockmark.errors import SheetError, UsageError
from pockmark.inputs.sheet import Row, number, parse_sheet
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.store.flights import ControlPoint

MAX_CONTROL_POINTS = 1000

_COLUMNS = {
    "photo": ("photo", "image", "file", "file name", "image name", "frame", "source"),
    "x": ("x", "pixel x", "x px", "image x", "im x", "column"),
    "y": ("y", "pixel y", "y px", "image y", "im y", "row"),
    "longitude": ("longitude", "lon", "long", "lng", "easting", "east", "geo x"),
    "latitude": ("latitude", "lat", "northing", "north", "geo y"),
}
# Points nearer together than this say where the flight is, but not how it is turned.
_LEAST_SPREAD_M = 0.5
_MAX_MISS_M = 0.3
_MAX_ZOOM, _MAX_TURN_DEG, _MAX_SHIFT_M = 1.5, 45, 200


class Alignment:
    """From the flight's own metres to true ones."""

    def __init__(self, flight: Flight) -> None:
        if not (flight.survey and flight.survey.origin):
            raise UsageError(f"{flight.name} has no frames that are placed")
        self.site = Site(flight.survey.origin)
        self._placed = {f.id: f for f in flight.every_frame if f.camera and f.fault != UNMATCHED}
        self.points = [p for p in flight.plan.control_points if p.capture_id in self._placed]
        self.lost = len(flight.plan.control_points) - len(self.points)
        self.turn, self.shift, self.misses_m = 1 + 0j, 0j, np.zeros(0)
        if self.points:
            self._fit()

    def _fit(self) -> None:
        cameras = [self._placed[point.capture_id].camera for point in self.points]
        pixels = np.array([[point.pixel] for point in self.points])
        seen = np.vstack([c.to_ground(xy) for c, xy in zip(cameras, pixels, strict=True) if c])
        true = self.site.to_metres(np.array([point.lon_lat for point in self.points]))
        if np.hypot(*true.std(axis=0)) >= _LEAST_SPREAD_M:
            self.turn, self.shift = similarity(np.stack([seen, true]))
        else:
            self.shift = complex(*(true - seen).mean(axis=0))
        self.misses_m = np.linalg.norm(affine.apply(self.matrix, seen) - true, axis=1)

    @property
    def matrix(self) -> Array:
        return affine.shift(self.shift.real, self.shift.imag) @ affine.of_complex(self.turn)

    def to_lon_lat(self, ground: Array) -> Array:
        return self.site.to_lon_lat(affine.apply(self.matrix, ground))

    def to_ground(self, lon_lat: Array) -> Array:
        return affine.apply(np.linalg.inv(self.matrix), self.site.to_metres(lon_lat))

    def points_for(self, matrix: Array) -> list[ControlPoint]:
        """Control points at the flight's far ends, which would give this alignment."""
        cameras = {f.id: f.camera for f in self._placed.values() if f.camera and f.cell}
        if not cameras:
            raise UsageError("no frame of this flight is counted, so there is nothing to align")
        ids, centres = list(cameras), np.array([camera.centre for camera in cameras.values()])
        points = []
        for capture_id in {ids[at]: 0 for at in (*centres.argmin(0), *centres.argmax(0))}:
            pixels = np.array([[0.25], [0.75]]) * cameras[capture_id].size_wh
            true = affine.apply(matrix, cameras[capture_id].to_ground(pixels))
            points += [
                ControlPoint(capture_id=capture_id, pixel=pixel, lon_lat=place)
                for pixel, place in zip(
                    pixels.tolist(), self.site.to_lon_lat(true).tolist(), strict=True
                )
            ]
        return points

    def check(self) -> None:
        """A mistyped point would move every plot, and the counts would still look sound."""
        if len(self.points) > 2:
            worst = self._placed[self.points[int(self.misses_m.argmax())].capture_id]
            allowed_m = max(_MAX_MISS_M, 30 * (worst.mm_per_px or 0) / 1000)
            if self.misses_m.max() > allowed_m:
                raise UsageError(
                    f"the control points disagree: the one in {worst.path} is "
                    f"{self.misses_m.max():.2f} m from where the fit puts it"
                )
        zoom, degrees = abs(self.turn), abs(np.angle(self.turn, deg=True))
        if (
            not 1 / _MAX_ZOOM < zoom < _MAX_ZOOM
            or degrees > _MAX_TURN_DEG
            or abs(self.shift) > _MAX_SHIFT_M
        ):
            raise UsageError(
                f"that would move the flight by {abs(self.shift):.0f} m, turn it by {degrees:.0f} "
                f"degrees and scale it by {zoom:.2f}, which GPS cannot explain: check the points"
            )


def read_control_points(
    flight: Flight, data: bytes, name: str, crs: str | None
) -> list[ControlPoint]:
    rows = parse_sheet(data, name, _COLUMNS).rows
    if not 0 < len(rows) <= MAX_CONTROL_POINTS:
        raise SheetError(f"{name} has {len(rows)} points: it needs 1 to {MAX_CONTROL_POINTS}")
    frames, numbers = zip(*(_control_row(flight, row, name) for row in rows), strict=True)
    pixels, places = np.hsplit(np.array(numbers), 2)
    lon_lat = near_flight(places, crs, flight.positions(), name)
    return [
        ControlPoint(capture_id=frame.id, pixel=pixel, lon_lat=place)
        for frame, pixel, place in zip(frames, pixels.tolist(), lon_lat.tolist(), strict=True)
    ]


def _control_row(flight: Flight, row: Row, name: str) -> tuple[Frame, list[float]]:
    where, wanted = f"{name}, line {row.line}", row["photo"].replace("\\", "/").casefold()
    frames = [
        frame
        for frame in flight.frames
        for path in [PurePosixPath(frame.path.casefold())]
        if wanted in (str(path), path.name, path.stem, frame.id)
    ]
    if len(frames) != 1:
        raise SheetError(f"{where}: {len(frames) or 'no'} frames are named {row['photo']!r}")
    [frame] = frames
    if frame.camera is None or frame.fault == UNMATCHED:
        raise SheetError(f"{where}: {frame.path} is not placed, as {frame.fault}")
    try:
        values = [number(row[role]) for role in ("x", "y", "longitude", "latitude")]
    except ValueError as error:
        raise SheetError(f"{where}: a pixel or a coordinate is not a number") from error
    if not all(0 <= at <= side for at, side in zip(values, frame.camera.size_wh, strict=False)):
        raise SheetError(f"{where}: pixel {values[0]:g}, {values[1]:g} is outside {frame.path}")
    return frame, values
