"""The Map page: a flight's frames and plots, and the aligning of the two."""

import threading
from functools import lru_cache, partial
from typing import Annotated, Any

import cv2
import numpy as np
import shapely
from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse
from pydantic import Field

from pockmark.drone import boundaries, changes
from pockmark.drone.alignment import Alignment
from pockmark.drone.backdrop import TILE_PX, Backdrop
from pockmark.drone.flight import Flight
from pockmark.drone.layers import Layer, features_of
from pockmark.drone.summary import facts, problems
from pockmark.drone.tally import plot_records, plot_shapes, tallied
from pockmark.errors import UsageError
from pockmark.pipeline import affine
from pockmark.pipeline.regions import polygons_in
from pockmark.report.geojson import feature_collection
from pockmark.schema.manifest import Strict
from pockmark.store.flights import frame_counts
from pockmark.store.store import Store
from pockmark.web.context import MEGABYTE, Context, page

router = APIRouter()

_TILING = threading.Lock()  # neighbouring tiles share their decoded photos

_Metres = Annotated[float, Field(ge=-1e6, le=1e6)]
_Short = Annotated[str, Query(max_length=255)]


class Adjustment(Strict):
    # The plots were moved by z -> turn z + shift, where z is east + i north.
    turn: tuple[Annotated[float, Field(ge=0.1, le=10)], Annotated[float, Field(ge=-10, le=10)]] = (
        1,
        0,
    )
    shift: tuple[_Metres, _Metres] | None = None
    buffer_m: float | None = Field(default=None, ge=0, le=100)


@router.get("/map")
def map_page(context: Context, flight: str | None = None) -> HTMLResponse:
    if not (names := list(frame_counts(context.store))):
        message = (
            "Take in a drone's memory card with `pockmark map --add`, or with `pockmark ingest`."
        )
        return page("message.html", tab="Map", title="No flight yet", message=message)
    shown = _counted(context.store, flight)
    return page(
        "map.html",
        tab="Map",
        names=names,
        flight=shown,
        facts=facts(shown),
        problems=problems(shown),
        notice=shown.model and shown.model.notice,
        counter=context.engine.info.name if context.engine and not shown.is_surveyed else None,
        start=_drawn(shown),
    )


def _counted(store: Store, name: str | None) -> Flight:
    return tallied(store, Flight.load(store, name).name)


def _drawn(flight: Flight) -> dict[str, Any] | None:
    """In the flight's metres, north first as Leaflet has it."""
    if not (flight.survey and flight.survey.origin):
        return None
    shapes = shapely.transform(plot_shapes(flight), Alignment(flight).to_ground)
    plots = [
        {"figures": record, "rings": [_rings(part) for part in polygons_in(shape)]}
        for record, shape in zip(plot_records(flight), shapes, strict=True)
    ]
    stamp = f"{flight.changes} {flight.survey.misfit_m} {flight.survey.version}"
    bounds = _backdrop(flight.store, flight.name, stamp).bounds
    return {"name": flight.name, "stamp": stamp, "tile": TILE_PX, "bounds": bounds, "plots": plots}


def _rings(polygon: shapely.Polygon) -> list[Any]:
    rings = polygon.exterior, *polygon.interiors
    return [np.array(ring.coords)[:-1, ::-1].round(3).tolist() for ring in rings]


@lru_cache(maxsize=2)
def _backdrop(store: Store, name: str, stamp: str) -> Backdrop:
    """The stamp changes with the flight, for this cache and the browser's."""
    return Backdrop(Flight.load(store, name))


@router.get("/map/tiles/{zoom}/{x}/{y}.webp")
def tile(
    context: Context,
    flight: str,
    stamp: str,
    zoom: Annotated[int, Path(ge=-8, le=14)],
    x: Annotated[int, Path(ge=-(10**7), le=10**7)],
    y: Annotated[int, Path(ge=-(10**7), le=10**7)],
) -> Response:
    with _TILING:
        rgba = _backdrop(context.store, flight, stamp).tile(zoom, x, y)
    _, data = cv2.imencode(".webp", rgba[..., [2, 1, 0, 3]], [cv2.IMWRITE_WEBP_QUALITY, 80])
    headers = {"Cache-Control": "private, max-age=86400"}
    return Response(data.tobytes(), media_type="image/webp", headers=headers)


@router.get("/map/photo")
def photo_at(
    context: Context,
    flight: str,
    stamp: str,
    east: Annotated[float, Query(ge=-1e7, le=1e7)],
    north: Annotated[float, Query(ge=-1e7, le=1e7)],
) -> RedirectResponse:
    if (frame := _backdrop(context.store, flight, stamp).frame_at(east, north)) is None:
        raise UsageError("no frame covers this ground")
    return RedirectResponse(f"/review/{frame.id}", 303)


@router.get("/map/{layer}.geojson")
def download(context: Context, flight: str, layer: Layer) -> StreamingResponse:
    features = features_of(_counted(context.store, flight), layer)
    headers = {"Content-Disposition": f'attachment; filename="pockmark-{layer}.geojson"'}
    return StreamingResponse(
        feature_collection(features), headers=headers, media_type="application/geo+json"
    )


@router.put("/api/flight/plots", max_body_size=boundaries.MAX_MEGABYTES * MEGABYTE)
async def load_plots(
    request: Request,
    context: Context,
    flight: str,
    file: _Short,
    crs: _Short = "",
    id_column: _Short = "",
) -> None:
    files = {file: await request.body()}

    def read(own: Flight) -> changes.Plots:
        options = {"crs": crs or None, "id_column": id_column or None}
        return boundaries.read_boundaries(files, own.positions(), **options)

    await run_in_threadpool(changes.apply, context.store, flight, changes.Change(plots=read))


@router.put("/api/flight/adjustment")
def adjust(context: Context, flight: str, given: Adjustment) -> None:
    points = None
    if given.shift:
        move = affine.shift(*given.shift) @ affine.of_complex(complex(*given.turn))
        points = partial(changes.dragged, move=move)
    change = changes.Change(control_points=points, buffer_m=given.buffer_m)
    changes.apply(context.store, flight, change)


@router.post("/api/flight/survey")
def count(context: Context, flight: str) -> None:
    if context.engine is None:
        raise UsageError("this bench has no model: start it with --model")
    changes.apply(context.store, flight, changes.Change(context.engine))
