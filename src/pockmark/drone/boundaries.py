"""Reads plots from GeoJSON, KML or a shapefile, or lays them out between four corners."""

import codecs
import io
import json
import re
import struct
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
import shapefile
import shapely
import shapely.geometry

from pockmark.drone.coordinates import near_flight
from pockmark.errors import UsageError
from pockmark.inputs.sheet import decode_text, heading_key
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.regions import polygons_in
from pockmark.schema.names import MAX_NAME_LENGTH, PLOT_HEADINGS, name_key

MAX_MEGABYTES = 50
MAX_PLOTS = 50_000

_SHAPEFILE_PARTS = (".shp", ".dbf", ".prj", ".cpg")
_UNREADABLE = (
    *(ValueError, TypeError, LookupError, AttributeError, RuntimeError, EOFError, OverflowError),
    *(struct.error, zlib.error, zipfile.BadZipFile, ElementTree.ParseError),
    *(shapefile.ShapefileException, Warning, shapely.errors.ShapelyError),
)


@dataclass(frozen=True)
class _Feature:
    attributes: Mapping[str, Any]
    geometry: Any


def boundary_files(path: Path) -> dict[str, bytes]:
    """The file first, and with a shapefile those beside it."""
    try:
        paths = [path]
        if path.suffix.lower() in _SHAPEFILE_PARTS:
            names = {path.stem.casefold() + suffix for suffix in _SHAPEFILE_PARTS}
            paths += [other for other in path.parent.iterdir() if other.name.casefold() in names]
        _check_size(path.name, sum(own.stat().st_size for own in set(paths)))
        return {own.name: own.read_bytes() for own in paths}
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


def read_boundaries(
    files: Mapping[str, bytes],
    flown: Array,
    *,
    crs: str | None = None,
    id_column: str | None = None,
) -> dict[str, Any]:
    """Each plot's polygon in longitude and latitude, by its id. `crs` is for a file with none."""
    name = next(iter(files))
    try:
        # A damaged shapefile is only warned of, and would lose plots.
        with warnings.catch_warnings(action="error"):
            features, own_crs = _features(files)
    except _UNREADABLE as error:
        raise UsageError(
            f"{name} cannot be read as GeoJSON, KML or a shapefile: {str(error)[:120]}"
        ) from error
    features = [feature for feature in features if shapely.get_dimensions(feature.geometry) == 2]
    features = [feature for feature in features if not feature.geometry.is_empty]
    if not 0 < len(features) <= MAX_PLOTS:
        raise UsageError(f"{name} has {len(features):,} polygons: it needs 1 to {MAX_PLOTS:,}")
    shapes = shapely.force_2d([feature.geometry for feature in features])
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise UsageError(f"{name} has a coordinate that is not a number")
    shapes = shapely.transform(shapes, lambda xy: near_flight(xy, own_crs or crs, flown, name))
    plots = dict(zip(_ids(features, name, id_column), shapes, strict=True))
    for plot, shape in plots.items():
        if not shape.is_valid:
            raise UsageError(f"{name}: the outline of plot {plot!r} crosses itself, or has no area")
    return {plot: shapely.union_all(polygons_in(shape)) for plot, shape in plots.items()}


def grid_between(
    corners: str, rows: int, columns: int, flown: Array, *, serpentine: bool, crs: str | None
) -> dict[str, Any]:
    """Numbered from 1 at the first corner, in rows that run towards the second."""
    numbers = re.findall(r"[-+]?\d+(?:\.\d+)?", corners)
    if len(numbers) != 8 or re.search(r"[^-+\d\s.,;()]", corners):
        raise UsageError("--corners needs four pairs of numbers, as in 0.5251,32.6154 ...")
    if rows * columns > MAX_PLOTS:
        raise UsageError(f"a grid of {rows * columns:,} plots is over the limit of {MAX_PLOTS:,}")
    points = np.array(numbers, float).reshape(4, 2)
    points = near_flight(points if crs else points[:, ::-1], crs, flown, "--corners")
    if not shapely.Polygon(points).is_valid:
        raise UsageError("--corners cross over: give them in order, going round the field")
    along, across = np.linspace(0, 1, columns + 1)[:, None], np.linspace(0, 1, rows + 1)
    near, far = (points[a] + along * (points[b] - points[a]) for a, b in ((0, 1), (3, 2)))
    nodes = near + across[:, None, None] * (far - near)
    cells = np.stack([nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]], axis=2)
    if serpentine:
        cells[1::2] = cells[1::2, ::-1].copy()
    return {str(n): cell for n, cell in enumerate(shapely.polygons(cells.reshape(-1, 4, 2)), 1)}


def _check_size(name: str, size_bytes: int) -> None:
    if size_bytes > MAX_MEGABYTES * 10**6:
        raise UsageError(f"{name} is over the limit of {MAX_MEGABYTES} MB for boundaries")


def _features(files: Mapping[str, bytes]) -> tuple[list[_Feature], str | None]:
    name, data = next(iter(files.items()))
    if data[:2] == b"PK":
        files = _unzipped(name, data)
    by_suffix = {PurePosixPath(own).suffix.lower(): content for own, content in files.items()}
    if by_suffix.keys() & set(_SHAPEFILE_PARTS):
        return _of_shapefile(name, by_suffix)
    text = decode_text(next(iter(files.values()))).lstrip()
    return (list(_of_kml(text)), None) if text.startswith("<") else _of_geojson(json.loads(text))


def _unzipped(name: str, data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [
            member
            for member in archive.infolist()
            if member.filename.lower().endswith((*_SHAPEFILE_PARTS, ".kml", "json"))
            and not PurePosixPath(member.filename).name.startswith(".")
        ]
        _check_size(name, sum(member.file_size for member in members))
        layers = {PurePosixPath(member.filename).with_suffix("") for member in members}
        if len(layers) != 1:
            raise UsageError(f"{name} holds {len(layers)} layers: it needs one, of plots")
        return {member.filename: archive.read(member) for member in members}


def _of_geojson(document: dict[str, Any]) -> tuple[list[_Feature], str | None]:
    features = document.get("features", [document])
    crs = (document.get("crs") or {}).get("properties", {}).get("name")
    return [
        _Feature(
            {"id": feature.get("id")} | (feature.get("properties") or {}),
            shapely.geometry.shape(feature["geometry"]),
        )
        for feature in features
        if feature["geometry"]
    ], crs


def _of_kml(text: str) -> Iterator[_Feature]:
    for mark in ElementTree.fromstring(text).iterfind(".//{*}Placemark"):
        attributes = {"name": mark.findtext("{*}name")}
        attributes |= {
            d.attrib["name"]: d.findtext("{*}value") for d in mark.iterfind(".//{*}Data")
        }
        attributes |= {d.attrib["name"]: d.text for d in mark.iterfind(".//{*}SimpleData")}
        polygons = []
        for polygon in mark.iterfind(".//{*}Polygon"):
            outer, inner = (
                [_kml_ring(ring.text or "") for ring in polygon.iterfind(path)]
                for path in (
                    f"{{*}}{side}BoundaryIs//{{*}}coordinates" for side in ("outer", "inner")
                )
            )
            polygons.append(shapely.Polygon(outer[0], inner))
        yield _Feature(attributes, shapely.MultiPolygon(polygons))


def _kml_ring(text: str) -> list[list[float]]:
    corners = ",".join(part.strip() for part in text.split(",")).split()
    return [[float(number) for number in corner.split(",")[:2]] for corner in corners]


def _of_shapefile(name: str, parts: Mapping[str, bytes]) -> tuple[list[_Feature], str | None]:
    if lacking := [suffix for suffix in (".shp", ".dbf") if suffix not in parts]:
        raise UsageError(f"{name} lacks its {lacking[0]} file: keep them together, or zip them")
    encoding = re.sub(r"^(?:ANSI )?(\d+)$", r"cp\1", parts.get(".cpg", b"utf-8").decode().strip())
    reader = shapefile.Reader(
        shp=io.BytesIO(parts[".shp"]),
        dbf=io.BytesIO(parts[".dbf"]),
        encoding=codecs.lookup(encoding).name,
        encodingErrors="replace",
    )
    features = [
        _Feature(record.as_dict(), shapely.geometry.shape(shape))
        for shape, record in zip(
            reader.iterShapes(), reader.iterRecords(deleted_as_None=True), strict=True
        )
        if shape.shapeType != shapefile.NULL and record is not None
    ]
    return features, decode_text(parts[".prj"]) if ".prj" in parts else None


def _ids(features: list[_Feature], name: str, id_column: str | None) -> list[str]:
    filled = {
        key for feature in features for key, value in feature.attributes.items() if _text(value)
    }
    columns = {heading_key(key): key for key in sorted(filled)}
    wanted = map(heading_key, [id_column] if id_column else PLOT_HEADINGS)
    if (column := next((columns[key] for key in wanted if key in columns), None)) is None:
        raise UsageError(
            f"{name} has no attribute {id_column or 'plot_id'!r} to name its plots: choose one "
            f"with --id-column, from {', '.join(sorted(filled)[:20]) or 'none at all'}"
        )
    ids = [_text(feature.attributes.get(column)) for feature in features]
    for number, plot in enumerate(ids, 1):
        if not 0 < len(plot) <= MAX_NAME_LENGTH:
            raise UsageError(f"{name}: polygon {number} has no usable {column}")
    times = Counter(map(name_key, ids))
    if twice := next((plot for plot in ids if times[name_key(plot)] > 1), None):
        raise UsageError(f"{name} has two plots whose {column} is {twice!r}: ids must be unique")
    return ids


def _text(value: Any) -> str:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return "" if value is None else " ".join(filter(str.isprintable, str(whole).split()))
