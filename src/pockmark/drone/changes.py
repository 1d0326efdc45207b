"""What users change of a flight. A change that is refused leaves it as it was."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import shapely

from pockmark.drone.alignment import Alignment, read_control_points
from pockmark.drone.flight import Flight, OtherField
from pockmark.drone.request import MapRequest
from pockmark.drone.tally import emptied_plot, inner_shapes, plot_shapes, tallied
from pockmark.errors import UsageError
from pockmark.inputs.sheet import sheet_bytes
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.scanner.engine import Engine
from pockmark.store.flights import ControlPoint, frame_counts, move_frames, save_plan
from pockmark.store.store import Store
from pockmark.system.extras import DRONE_MODULES, require
from pockmark.system.parallel import Progress, silently

Plots = Mapping[str, Any]  # shapes in longitude and latitude, by id


@dataclass(frozen=True)
class Change:
    """What is None stays as it is. Plots and points are read once the flight's place is known."""

    engine: Engine | None = None  # to count with
    confidence: float | None = None
    mounting: Mapping[str, float] = field(default_factory=dict)
    plots: Callable[[Flight], Plots] | None = None
    control_points: Callable[[Flight], Sequence[ControlPoint]] | None = None
    buffer_m: float | None = None
    trial: str | None = None

    @classmethod
    def of(cls, request: MapRequest, engine: Engine | None, confidence: float | None) -> "Change":
        """Reads the control points now, so that a missing file is told before the long part."""
        plots: Callable[[Flight], Plots] | None = None
        points: Callable[[Flight], Sequence[ControlPoint]] | None = None
        if request.plots or request.corners:
            plots = partial(_read_plots, request)
        if sheet := request.control_points:
            points = partial(
                read_control_points, data=sheet_bytes(sheet), name=sheet.name, crs=request.crs
            )
        elif request.shift:
            points = partial(shifted, east_m=request.shift[0], north_m=request.shift[1])
        return cls(
            engine, confidence, request.mounting, plots, points, request.buffer, request.trial
        )


def _read_plots(request: MapRequest, flight: Flight) -> Plots:
    from pockmark.drone.boundaries import boundary_files, grid_between, read_boundaries

    if request.plots:
        files, places = boundary_files(request.plots), flight.positions()
        return read_boundaries(files, places, crs=request.crs, id_column=request.id_column)
    grid = request.corners or "", request.rows or 1, request.columns or 1, flight.positions()
    return grid_between(*grid, serpentine=request.serpentine, crs=request.crs)


def apply(store: Store, name: str | None, change: Change, progress: Progress = silently) -> Flight:
    """Changes a flight, or the newest, and returns it with its figures.

    New frames of another field, which only their date put in it, go on to a flight of their own.
    Then that is the one that is changed.
    """
    while True:
        with Flight.changing(store, name) as flight:
            try:
                _apply(flight, change, progress)
                return tallied(store, flight.name)
            except OtherField:
                name = _next_name(flight.name)
                move_frames(store, [frame.photo for frame in flight.frames if frame.is_new], name)


def count_again(
    store: Store, engine: Engine, confidence: float | None, progress: Progress = silently
) -> Iterator[Flight]:
    """Counts the flights of a model's assay. Each holds one model's figures, so no others."""
    for name in frame_counts(store):
        model = Flight.named(store, name).model
        if model and model.assay == engine.info.assay:
            yield apply(store, name, Change(engine, confidence), progress)


def _next_name(name: str) -> str:
    numbered = re.fullmatch(r"(.*) \((\d+)\)", name)
    return f"{numbered[1]} ({int(numbered[2]) + 1})" if numbered else f"{name} (2)"


def _apply(flight: Flight, change: Change, progress: Progress) -> None:
    if change.engine is None and (flight.survey is None or change.mounting):
        raise UsageError(f"{flight.name} has to be counted first, with a model: see --model")
    # Read first, so that a wrong file is told before the long part.
    plots = change.plots(flight) if change.plots else None
    if change.engine:
        if plots and flight.may_part and _lie_elsewhere(plots, flight):
            raise OtherField
        require("drone", "counting a flight", *DRONE_MODULES)
        from pockmark.drone.survey import survey

        mounting = flight.plan.mounting.model_copy(update=change.mounting)
        flight.plan = flight.plan.model_copy(update={"mounting": mounting})
        survey(flight, change.engine, change.confidence, progress)
    points = change.control_points(flight) if change.control_points and flight.owners else None
    given = {
        "plots": plots and {plot: shapely.to_wkt(shape, 10) for plot, shape in plots.items()},
        "control_points": None if points is None else tuple(points),
        "buffer_m": change.buffer_m,
        "trial": change.trial and " ".join(change.trial.split()),
    }
    if changed := {name: value for name, value in given.items() if value is not None}:
        flight.plan = flight.plan.model_copy(update=changed)
        if points:
            Alignment(flight).check()
        if flight.owners and (why := emptied_plot(flight, inner_shapes(flight, Alignment(flight)))):
            raise UsageError(why)
        save_plan(flight.store, flight.name, flight.plan)


def _lie_elsewhere(plots: Plots, flight: Flight) -> bool:
    new, old = shapely.union_all(list(plots.values())), shapely.union_all(plot_shapes(flight))
    return bool((new & old).area < 0.1 * min(new.area, old.area))


def shifted(flight: Flight, east_m: float, north_m: float) -> list[ControlPoint]:
    return Alignment(flight).points_for(affine.shift(east_m, north_m))


def dragged(flight: Flight, move: Array) -> list[ControlPoint]:
    """Returns the points that move the plots, as the map showed them, by this 3 x 3 matrix."""
    alignment = Alignment(flight)
    return alignment.points_for(alignment.matrix @ np.linalg.inv(move))
