"""A field of soybean plots whose damage is known, and a drone's flight over it."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from pockmark.assays.canopy import Canopy
from pockmark.drone.coordinates import Site
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array
from pockmark.render.canopy import grow_leaves, lay_leaf, leaf_green
from pockmark.render.ground import paint_ground
from pockmark.schema.pose import focal_px, fov_of_equivalent
from pockmark.system.cores import usable_cores
from pockmark.system.parallel import ordered_map

ORIGIN = (32.615, 0.525)
PLOT_M = np.array([1.5, 2.0])
FOCAL_MM = 24

_ALLEY_M, _HEADLAND_M = 0.12, 1.0
_BEGAN = datetime(2027, 1, 4, 10)
_XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-'
    'syntax-ns#"><rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" {}/>'
    "</rdf:RDF></x:xmpmeta>"
)


@dataclass(frozen=True)
class Attitude:
    """Metres from the field's south-west corner, and degrees."""

    east: float
    north: float
    height: float
    yaw: float
    pitch: float = -90
    roll: float = 0

    def to_ground(self, size_wh: tuple[int, int]) -> Array:
        """A homography, built apart from the code that has to recover it."""
        focal = focal_px(fov_of_equivalent(FOCAL_MM, size_wh), size_wh[0])
        rays = affine.zoom(1 / focal, -1 / focal) @ affine.shift(*-np.array(size_wh) / 2)
        tilt, roll, yaw = np.radians([self.pitch + 90, self.roll, self.yaw])
        tilted, rolled = (
            cv2.Rodrigues(np.array(axis))[0] for axis in ([-tilt, 0, 0], [0, roll, 0])
        )
        placed = affine.shift(self.east, self.north) @ affine.zoom(self.height) @ affine.turn(-yaw)
        return placed @ tilted @ rolled @ rays


class Field:
    """Each genotype has a plot in each row. `truth` has a row for each plot."""

    def __init__(self, genotypes: int, rows: int, *, seed: int, mm_per_px: float) -> None:
        rng, self.mm_per_px = np.random.default_rng([seed, 7]), mm_per_px
        self.size_m = PLOT_M * (genotypes, rows)
        self._to_px = affine.zoom(1000 / mm_per_px) @ affine.shift(_HEADLAND_M, _HEADLAND_M)
        width, height = ((self.size_m + 2 * _HEADLAND_M) * 1000 / mm_per_px).astype(int).tolist()
        self.rgb = np.vstack(
            [
                paint_ground(rng, (width, min(2000, height - top)), 1 / mm_per_px)
                for top in range(0, height, 2000)
            ]
        )
        self.truth: list[dict[str, object]] = []
        self.boxes_m: list[Array] = []
        shares, green = np.linspace(0.05, 0.75, genotypes), leaf_green(rng)
        for row in range(rows):
            for column, genotype in enumerate(rng.permutation(genotypes).tolist()):
                box = np.tile(PLOT_M, 2) * [column, row, column + 1, row + 1]
                share = float(np.clip(shares[genotype] + rng.normal(0, 0.03), 0, 1))
                counts = self._sow(rng, box, share, green)
                self.boxes_m.append(box)
                self.truth.append(
                    {"plot_id": f"{row + 1}{column + 1:02}", "genotype": f"G{genotype + 1:02}"}
                    | {"replication": row + 1}
                    | dict(zip(Canopy.usual_classes, counts, strict=True))
                )

    def _sow(self, rng: np.random.Generator, box_m: Array, share: float, green: Array) -> list[int]:
        bed_mm, to_px = 1000 * boxes.grow(box_m, -_ALLEY_M), self._to_px @ affine.zoom(1e-3)
        for shaded in grow_leaves(rng, bed_mm, 0, apart=1.2):
            lay_leaf(self.rgb, shaded, to_px, green, light=rng.uniform(0.35, 0.55))
        leaves = grow_leaves(rng, bed_mm, share)
        for leaf in leaves:
            lay_leaf(self.rgb, leaf, to_px, green)
        return np.bincount([leaf.class_id for leaf in leaves], minlength=3).tolist()

    def seen_from(self, attitude: Attitude, size_wh: tuple[int, int]) -> Array:
        to_px = self._to_px @ attitude.to_ground(size_wh)
        to_field: Array = affine.shift(-0.5, -0.5) @ to_px @ affine.shift(0.5, 0.5)
        soil, flags = self.rgb[:50, :50].mean(axis=(0, 1)).tolist(), cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(
            self.rgb, to_field, size_wh, flags=flags | cv2.INTER_LINEAR, borderValue=soil
        )

    def height_for(self, size_wh: tuple[int, int]) -> float:
        return self.mm_per_px / 1000 * focal_px(fov_of_equivalent(FOCAL_MM, size_wh), size_wh[0])

    def plots_geojson(self) -> str:
        features = [
            {
                "type": "Feature",
                "properties": {"plot_id": plot["plot_id"]},
                "geometry": {
                    "type": "Polygon",
                    "coordinates": [to_lon_lat(affine.corners(box)[[0, 1, 2, 3, 0]]).tolist()],
                },
            }
            for plot, box in zip(self.truth, self.boxes_m, strict=True)
        ]
        return json.dumps({"type": "FeatureCollection", "features": features})


def to_lon_lat(metres: Array) -> Array:
    return Site(ORIGIN).to_lon_lat(metres)


def plan_flight(
    field: Field, size_wh: tuple[int, int], *, seed: int, overlap: float = 0.8, gps_m: float = 2
) -> list[tuple[Attitude, Attitude]]:
    """Lines to and fro. For each photo, where the camera is and what the drone records.

    The GPS errs by `gps_m` on each axis in each photo, and the whole flight by as much again.
    """
    rng = np.random.default_rng([seed, 8])
    steps_m = np.array(size_wh) * field.mm_per_px / 1000 * (1 - overlap)
    easts, norths = (
        side / 2 + step * (np.arange(count := math.ceil(side / step) + 1) - (count - 1) / 2)
        for side, step in zip(field.size_m, steps_m, strict=True)
    )
    bearing = rng.uniform(0, 2 * math.pi)
    bias = [gps_m * math.sin(bearing), gps_m * math.cos(bearing), 0, rng.normal(0, 3), 0, 0]
    height, flight = field.height_for(size_wh), []
    for line, east in enumerate(easts):
        for north in norths[:: -1 if line % 2 else 1]:
            planned = np.array([east, north, height, 180 * (line % 2), -90, 0])
            true = planned + rng.normal(0, [*steps_m * 0.08, 0.015 * height, 2, 2, 2])
            error = bias + rng.normal(0, [gps_m, gps_m, 0.05 * height, 3, 2, 2])
            flight.append((Attitude(*true), Attitude(*true + error)))
    return flight


def as_drone_photo(rgb: Array, recorded: Attitude, second: float) -> bytes:
    """A JPEG with the EXIF and XMP that a DJI drone writes."""
    longitude, latitude = to_lon_lat(np.array([[recorded.east, recorded.north]]))[0]
    exif = Image.Exif()
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "N",
        GPS.GPSLatitude: _sexagesimal(latitude),
        GPS.GPSLongitudeRef: "E",
        GPS.GPSLongitude: _sexagesimal(longitude),
    }
    exif[IFD.Exif] = {
        Base.FocalLengthIn35mmFilm: FOCAL_MM,
        Base.DateTimeOriginal: f"{_BEGAN + timedelta(seconds=second):%Y:%m:%d %H:%M:%S}",
    }
    angles = {"Yaw": recorded.yaw, "Pitch": recorded.pitch, "Roll": recorded.roll}
    values = {f"Gimbal{axis}Degree": angle for axis, angle in angles.items()}
    values["RelativeAltitude"] = recorded.height
    xmp = _XMP.format(" ".join(f'drone-dji:{name}="{n:+.2f}"' for name, n in values.items()))
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=90, exif=exif, xmp=xmp.encode())
    return file.getvalue()


def _sexagesimal(degrees: float) -> tuple[int, int, Fraction]:
    minutes, seconds = divmod(Fraction(round(degrees * 3600e5), 10**5), 60)
    return (*divmod(minutes, 60), seconds)


def write_flight(
    folder: Path,
    field: Field,
    flight: list[tuple[Attitude, Attitude]],
    size_wh: tuple[int, int],
    on_photo: Callable[[], None] = lambda: None,
) -> None:
    """The card, the plots' boundaries, control points at the field's corners, and the truth."""
    names = [f"DJI_{number + 1:04}.JPG" for number in range(len(flight))]
    (folder / "card").mkdir(parents=True)

    def write(at: int) -> None:
        photo = as_drone_photo(field.seen_from(flight[at][0], size_wh), flight[at][1], 2 * at)
        (folder / "card" / names[at]).write_bytes(photo)

    for _ in ordered_map(write, range(len(flight)), usable_cores()):
        on_photo()
    (folder / "plots.geojson").write_text(field.plots_geojson(), encoding="utf-8")
    tables = {
        "truth.csv": field.truth,
        "samples.csv": [dict(list(plot.items())[:3]) for plot in field.truth],
        "control-points.csv": list(_control_points(field, flight, names, size_wh)),
    }
    for name, rows in tables.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


def _control_points(
    field: Field,
    flight: list[tuple[Attitude, Attitude]],
    names: list[str],
    size_wh: tuple[int, int],
) -> Iterator[dict[str, object]]:
    for corner in affine.corners(np.array([0, 0, *field.size_m])):
        at = int(np.argmin([math.dist(corner, (true.east, true.north)) for true, _ in flight]))
        x, y, weight = np.linalg.inv(flight[at][0].to_ground(size_wh)) @ [*corner, 1]
        longitude, latitude = to_lon_lat(corner[None])[0].round(8).tolist()
        pixel = {"x": round(x / weight), "y": round(y / weight)}
        yield {"photo": names[at], **pixel, "latitude": latitude, "longitude": longitude}
