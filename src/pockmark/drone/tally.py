"""Puts each counted mark on the ground, and adds them up by plot."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from typing import Any

import numpy as np
import shapely

from pockmark.assays.canopy import damaged_pct
from pockmark.drone.alignment import Alignment
from pockmark.drone.flight import Flight, Frame
from pockmark.pipeline import boxes
from pockmark.pipeline.interfaces import Array
from pockmark.schema.names import name_key
from pockmark.schema.result import Mark, ModelInfo
from pockmark.store.flights import FlownPlot, Survey, flown_plots, save_tally
from pockmark.store.results import current
from pockmark.store.store import Store

# With less than this of it seen, a plot's count would be low.
COMPLETE_PCT = 98


@dataclass(frozen=True)
class Counted:
    """The marks on the ground that one frame owns."""

    frame: Frame
    classes: tuple[str, ...]
    marks: list[Mark]
    ground: Array
    is_reviewed: bool


def tallied(store: Store, name: str) -> Flight:
    """Returns a flight with its figures up to date. Whoever reads them first adds them up."""
    while not (flight := Flight.named(store, name)).is_tallied:
        save_tally(store, name, flight.changes, *_tally(flight))
    return flight


def counted_frames(flight: Flight) -> Iterator[Counted]:
    for frame in flight.owners:
        assert flight.survey
        assert flight.model
        assert frame.camera
        standing = frame.photo.under(flight.survey.version, flight.model.assay)
        if (result := current(flight.store, standing).result) and result.counts is not None:
            xyxy = np.array([mark.xyxy for mark in result.marks], float).reshape(-1, 4)
            ground = frame.camera.to_ground(boxes.centres(xyxy))
            own = np.flatnonzero(shapely.contains_xy(frame.cell, *ground.T))
            marks = [result.marks[at] for at in own]
            yield Counted(frame, tuple(result.counts), marks, ground[own], standing.accepted)


def plot_shapes(flight: Flight) -> Array:
    """Returns the plots in longitude and latitude, in the order of the plan."""
    return shapely.from_wkt(np.array(list(flight.plan.plots.values()), object))


def inner_shapes(flight: Flight, alignment: Alignment) -> Array:
    """Returns the plots without their edges, in the flight's metres."""
    shapes = shapely.transform(plot_shapes(flight), alignment.to_ground)
    return shapely.buffer(shapes, -flight.plan.buffer_m / abs(alignment.turn), join_style="mitre")


def emptied_plot(flight: Flight, shapes: Array) -> str | None:
    """Says which plot the buffer leaves nothing of, if any."""
    for plot, shape in zip(flight.plan.plots, shapes, strict=True):
        if shape.is_empty:
            return f"a buffer of {flight.plan.buffer_m:g} m leaves nothing of plot {plot}"
    return None


def _tally(flight: Flight) -> tuple[Survey | None, list[FlownPlot]]:
    if flight.survey is None:
        return None, []
    if not (flight.owners and flight.model):
        return flight.survey.model_copy(update={"counts": None, "withheld": None}), []
    alignment = Alignment(flight)
    shapes = inner_shapes(flight, alignment)
    withheld = emptied_plot(flight, shapes) or _why_not_aligned(flight.survey, alignment, shapes)
    totals, plots = _add_up(flight, flight.model, shapes, is_aligned=not withheld)
    area_m2 = sum(frame.cell.area for frame in flight.owners) * abs(alignment.turn) ** 2
    found = {"counts": totals, "area_m2": round(area_m2, 2), "withheld": withheld}
    return flight.survey.model_copy(update=found), plots


def _why_not_aligned(survey: Survey, alignment: Alignment, shapes: Array) -> str | None:
    how = "by dragging on the Map page, or with --control-points or --shift"
    if len(shapes) and alignment.lost:
        return f"a control point is in a frame that can no longer be placed: align it again {how}"
    if alignment.points or not len(shapes):
        return None
    width_m = 2 * np.median(shapely.length(shapely.maximum_inscribed_circle(shapes[:100])))
    if (accuracy_m := survey.accuracy_m or 0) <= width_m / 10:
        return None
    return (
        f"GPS may put the whole flight {accuracy_m:g} m off, and plots are {width_m:.1f} m wide: "
        f"align it {how}"
    )


def _add_up(
    flight: Flight, model: ModelInfo, shapes: Array, *, is_aligned: bool
) -> tuple[dict[str, int], list[FlownPlot]]:
    assert flight.survey
    tree, totals = shapely.STRtree(shapes), Counter(dict.fromkeys(model.classes, 0))
    # For each plot, by the classes that its frames were marked with.
    counts: dict[int, dict[tuple[str, ...], dict[str, int]]] = defaultdict(dict)
    seen_m2, is_unreviewed = np.zeros(len(shapes)), np.zeros(len(shapes), bool)
    for counted in counted_frames(flight):
        totals.update(mark.name for mark in counted.marks)
        under = tree.query(counted.frame.cell, "intersects")
        seen_m2[under] += shapely.area(shapely.intersection(shapes[under], counted.frame.cell))
        is_unreviewed[under] |= not counted.is_reviewed
        for at in under.tolist():
            counts[at].setdefault(counted.classes, dict.fromkeys(counted.classes, 0))
        for mark, at in tree.query(shapely.points(counted.ground), "within").T.tolist():
            counts[at][counted.classes][counted.marks[mark].name] += 1
    plots, trial, taken_at = [], flight.trial, flight.frames[-1].photo.taken_at
    for at, plot in enumerate(flight.plan.plots):
        covered_pct, problem = 0.0, "is not aligned"
        if is_aligned:
            covered_pct = min(round(float(100 * seen_m2[at] / shapes[at].area), 1), 100.0)
            problem = f"covers {covered_pct:g}% of it"
        plots.append(
            FlownPlot(
                flight=flight.name,
                trial=trial,
                sample=plot,
                sample_key=name_key(plot),
                version=flight.survey.version,
                date=taken_at.replace(tzinfo=UTC).astimezone().date(),  # as in the flight's name
                taken_at=taken_at,
                covered_pct=covered_pct,
                problem=problem if covered_pct < COMPLETE_PCT else None,
                counts=list(counts[at].values()) if covered_pct else [],
                rendered=bool(model.notice and is_unreviewed[at]),
            )
        )
    return dict(totals), plots


def plot_records(flight: Flight) -> list[dict[str, Any]]:
    """Lists every plot of the plan. One that was not covered has no counts, and not 0."""
    flown = {plot.sample: plot for plot in flown_plots(flight.store, flight=flight.name)}
    survey, records = flight.survey, []
    is_counted = bool(survey and survey.counts is not None and not survey.withheld)
    classes = (survey and survey.counts) or (flight.model.classes if flight.model else [])
    for plot in flight.plan.plots:
        record = {"plot": plot, "status": "missing", "covered_pct": 0.0 if is_counted else None}
        record |= dict.fromkeys(["count", "damaged_pct", *(f"count_{name}" for name in classes)])
        if (seen := flown.get(plot)) and seen.covered_pct:
            counts = sum(map(Counter, seen.counts), Counter[str]())
            record["status"] = "incomplete" if seen.problem else "complete"
            record |= {"covered_pct": seen.covered_pct, "count": counts.total()}
            record["damaged_pct"] = damaged_pct(*seen.counts)
            record |= {f"count_{name}": counts[name] for name in classes}
        records.append(record)
    return records
