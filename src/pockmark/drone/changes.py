"""What users change of a flight. A change that is refused leaves it as it was."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely

from pockmark.drone.alignment import Alignment
from pockmark.drone.flight import ControlPoint, Flight
from pockmark.drone.tally import tally
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array


def set_mounting(flight: Flight, values: Mapping[str, float]) -> None:
    """It tells at the next survey."""
    mounting = flight.plan.mounting.model_copy(update=values)
    flight.plan = flight.plan.model_copy(update={"mounting": mounting})


def change(
    flight: Flight,
    *,
    plots: Mapping[str, Any] | None = None,
    control_points: Sequence[ControlPoint] | None = None,
    buffer_m: float | None = None,
    trial: str | None = None,
) -> None:
    """What is None stays as it is."""
    given = {
        "plots": plots and {plot: shapely.to_wkt(shape, 10) for plot, shape in plots.items()},
        "control_points": None if control_points is None else tuple(control_points),
        "buffer_m": buffer_m,
        "trial": trial and " ".join(trial.split()),
    }
    if changed := {name: value for name, value in given.items() if value is not None}:
        flight.plan = flight.plan.model_copy(update=changed)
        if control_points:
            Alignment(flight).check()
        tally(flight)


def shifted(flight: Flight, east_m: float, north_m: float) -> list[ControlPoint]:
    return Alignment(flight).points_for(affine.shift(east_m, north_m))


def dragged(flight: Flight, move: Array) -> list[ControlPoint]:
    """The plots, as the map showed them, have been moved by this 3 x 3 matrix."""
    alignment = Alignment(flight)
    return alignment.points_for(alignment.matrix @ np.linalg.inv(move))
