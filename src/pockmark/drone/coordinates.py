"""Between longitude and latitude, a user's own coordinate system, and a flight's metres."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyproj
import shapely

from pockmark.errors import UsageError
from pockmark.pipeline.interfaces import Array

WGS84 = "EPSG:4326"
# Beyond this from every frame, boundaries or a control point cannot be this flight's.
MAX_DISTANCE_M = 200

pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]


class Site:
    """Metres east and north of an origin."""

    def __init__(self, origin: Sequence[float]) -> None:
        local = pyproj.CRS(proj="aeqd", lon_0=origin[0], lat_0=origin[1], datum="WGS84")
        self._transformer = pyproj.Transformer.from_crs(WGS84, local, always_xy=True)

    def to_metres(self, lon_lat: Array) -> Array:
        return _transformed(self._transformer, lon_lat)

    def to_lon_lat(self, metres: Array) -> Array:
        return _transformed(self._transformer, metres, direction="INVERSE")


def _transformed(transformer: pyproj.Transformer, points: Array, **options: Any) -> Array:
    return np.array(transformer.transform(*points.T.tolist(), **options)).T.reshape(-1, 2)


def near_flight(points: Array, crs: str | None, flown: Array, what: str) -> Array:
    """`points` are x, y in `crs`, and `flown` is longitude, latitude, like what is returned."""
    if crs is None and abs(points).max() > 360:
        raise UsageError(
            f"{what} has coordinates such as {points[0, 0]:.0f}, {points[0, 1]:.0f}, which are not "
            "degrees: name their coordinate system, as in --crs EPSG:32636"
        )
    try:
        converter = pyproj.Transformer.from_crs(crs or WGS84, WGS84, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise UsageError(f"{what}: the coordinate system {str(crs)[:60]!r} is not known") from error
    site = Site(flown[0])
    track = shapely.MultiPoint(site.to_metres(flown)).convex_hull

    def distance_m(lon_lat: Array) -> float:
        metres = site.to_metres(lon_lat)
        is_real = np.isfinite(metres).all()
        return float(shapely.MultiPoint(metres).convex_hull.distance(track)) if is_real else np.inf

    lon_lat = _transformed(converter, points)
    if (away_m := distance_m(lon_lat)) <= MAX_DISTANCE_M:
        return lon_lat
    if distance_m(_transformed(converter, points[:, ::-1])) <= MAX_DISTANCE_M:
        raise UsageError(
            f"{what} has its axes swapped: it lies on the flight only with "
            + ("northing and easting" if abs(points).max() > 360 else "latitude and longitude")
            + " the other way round"
        )
    away = f"{away_m / 1000:,.1f} km" if np.isfinite(away_m) else "far"
    raise UsageError(
        f"{what} lies {away} from the flight, which is at latitude {flown[0, 1]:.5f}, longitude "
        f"{flown[0, 0]:.5f}: it is of another field, or in another coordinate system"
    )
