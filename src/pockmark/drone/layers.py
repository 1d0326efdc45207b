"""A flight's plots, frames and marks, as GeoJSON features in longitude and latitude."""

from collections.abc import Iterator
from typing import Any, Literal

import shapely
import shapely.geometry

from pockmark.drone.alignment import Alignment
from pockmark.drone.flight import Flight
from pockmark.drone.tally import counted_frames, plot_records, plot_shapes
from pockmark.errors import UsageError

Layer = Literal["plots", "frames", "marks"]


def features_of(flight: Flight, layer: Layer | None) -> Iterator[dict[str, Any]]:
    """What can be refused is refused before the first feature."""
    layer = layer or ("plots" if flight.plan.plots else "frames")
    if layer == "plots":
        if not flight.plan.plots:
            raise UsageError(f"{flight.name} has no plots: give --plots or --corners")
        return _plots(flight)
    return (_frames if layer == "frames" else _marks)(flight, Alignment(flight))


def _feature(shape: Any, properties: dict[str, Any]) -> dict[str, Any]:
    rounded = shapely.transform(shapely.orient_polygons(shape), lambda xy: xy.round(9))
    geometry = shapely.geometry.mapping(rounded)
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _plots(flight: Flight) -> Iterator[dict[str, Any]]:
    model, survey = flight.model, flight.survey
    shared = {
        "flight": flight.name,
        "trial": flight.trial,
        "model": model and model.name,
        "notice": model and model.notice,
        "problem": survey and (survey.refusal or survey.withheld),
    }
    for shape, record in zip(plot_shapes(flight), plot_records(flight), strict=True):
        yield _feature(shape, record | shared)


def _frames(flight: Flight, alignment: Alignment) -> Iterator[dict[str, Any]]:
    for frame in flight.frames:
        if frame.camera:
            owned_m2 = frame.cell.area * abs(alignment.turn) ** 2 if frame.cell else 0.0
            properties = {"source": frame.path, "id": frame.id, "mm_per_px": frame.mm_per_px}
            properties |= {"owned_m2": round(owned_m2, 3), "problem": frame.fault}
            yield _feature(
                shapely.transform(frame.camera.footprint(), alignment.to_lon_lat), properties
            )


def _marks(flight: Flight, alignment: Alignment) -> Iterator[dict[str, Any]]:
    for counted in counted_frames(flight):
        places = alignment.to_lon_lat(counted.ground).round(9).tolist()
        for mark, place in zip(counted.marks, places, strict=True):
            properties = {"class": mark.name, "confidence": mark.confidence}
            yield {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": place},
                "properties": properties | {"source": counted.frame.path},
            }
