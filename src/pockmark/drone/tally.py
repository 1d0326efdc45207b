"""Puts each counted mark on the ground, and adds them up by plot."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
import sqlalchemy as sa

from pockmark.drone.alignment import Alignment
from pockmark.drone.flight import Flight, Frame
from pockmark.errors import UsageError
from pockmark.pipeline import boxes
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape
from pockmark.schema.names import name_key
from pockmark.store import corrections
from pockmark.store.figures import Figures
from pockmark.store.stored_result import Mark, ModelInfo, Result, damaged_pct
from pockmark.store.tables import flown_plots, models

# With less than this of it seen, a plot's count would be low.
COMPLETE_PCT = 98


@dataclass(frozen=True)
class Counted:
    """The marks on the ground that one frame owns."""

    frame: Frame
    marks: list[Mark]
    ground: Array
    is_reviewed: bool


def model_of(flight: Flight) -> ModelInfo | None:
    """None until it has scanned a frame."""
    query = sa.select(models.c.info).filter_by(version=flight.survey and flight.survey.version)
    with flight.store.database.reading() as connection:
        return json.loads(connection.scalar(query) or "null")


def counted_frames(flight: Flight) -> Iterator[Counted]:
    assert flight.survey
    digest = flight.survey.version.partition("@")[0]
    for frame in flight.owners:
        assert frame.camera
        now = corrections.current(flight.store, frame.id, digest)
        marks = now.result["marks"] if now.result else []
        if now.revision:
            with flight.store.database.reading() as connection:
                scanned = corrections.latest_result(connection, frame.id, digest)
            marks = _as_reviewed(scanned, now.result if now.counts else None)
        ground = frame.camera.to_ground(_centres(marks))
        own = shapely.contains_xy(frame.cell, *ground.T)
        yield Counted(frame, [marks[at] for at in np.flatnonzero(own)], ground[own], now.accepted)


def _centres(marks: list[Mark]) -> Array:
    return boxes.centres(np.array([mark["xyxy"] for mark in marks], float).reshape(-1, 4))


def _as_reviewed(scanned: Result | None, corrected: Result | None) -> list[Mark]:
    """A correction speaks for the ground that the frame owned then, which may since have grown."""
    marks = scanned["marks"] if scanned else []
    if not corrected or (scanned and corrected["model"]["classes"] != scanned["model"]["classes"]):
        return marks
    seen = [Shape(np.array(o["outline"])).contains(_centres(marks)) for o in corrected["organs"]]
    return corrected["marks"] + [marks[at] for at in np.flatnonzero(~np.any(seen, axis=0))]


def plot_shapes(flight: Flight) -> Array:
    """In longitude and latitude, in the order of the plan."""
    return shapely.from_wkt(np.array(list(flight.plan.plots.values()), object))


def inner_shapes(flight: Flight, alignment: Alignment) -> Array:
    """Without their edges, in the flight's metres."""
    shapes = shapely.transform(plot_shapes(flight), alignment.to_ground)
    inner = shapely.buffer(shapes, -flight.plan.buffer_m / abs(alignment.turn), join_style="mitre")
    for plot, shape in zip(flight.plan.plots, inner, strict=True):
        if shape.is_empty:
            raise UsageError(
                f"a buffer of {flight.plan.buffer_m:g} m leaves nothing of plot {plot}"
            )
    return inner


def tally(flight: Flight) -> None:
    """Stores the plan, with the flight's totals and its plots' figures."""
    rows: list[dict[str, Any]] = []
    if flight.survey and flight.owners and (model := model_of(flight)):
        alignment = Alignment(flight)
        inner = inner_shapes(flight, alignment)
        withheld = _why_withheld(flight, alignment, inner)
        totals, rows = _add_up(flight, model, inner, withheld)
        area_m2 = sum(frame.cell.area for frame in flight.owners) * abs(alignment.turn) ** 2
        found = {"counts": totals, "area_m2": round(area_m2, 2), "withheld": withheld}
        flight.survey = flight.survey.model_copy(update=found)
    with flight.store.database.writing() as connection:
        flight.save(connection)
        connection.execute(flown_plots.delete().filter_by(flight=flight.name))
        if rows:
            connection.execute(flown_plots.insert(), rows)


def _why_withheld(flight: Flight, alignment: Alignment, shapes: Array) -> str | None:
    assert flight.survey
    if alignment.points or not len(shapes):
        return None
    width_m = 2 * np.median(shapely.length(shapely.maximum_inscribed_circle(shapes[:100])))
    if (accuracy_m := flight.survey.accuracy_m or 0) <= width_m / 10:
        return None
    return (
        f"GPS may put the whole flight {accuracy_m:g} m off, and plots are {width_m:.1f} m wide: "
        "align it by dragging on the Map page, or with --control-points or --shift"
    )


def _add_up(
    flight: Flight, model: ModelInfo, shapes: Array, withheld: str | None
) -> tuple[dict[str, int], list[dict[str, Any]]]:
    assert flight.survey
    classes, tree = model["classes"], shapely.STRtree(shapes)
    totals, counts = Counter[str](), np.zeros((len(shapes), len(classes)), int)
    seen_m2, is_unreviewed = np.zeros(len(shapes)), np.zeros(len(shapes), bool)
    for counted in counted_frames(flight):
        names = [mark["class"] for mark in counted.marks]
        totals.update(names)
        marks, plots = tree.query(shapely.points(counted.ground), "within")
        np.add.at(counts, (plots, np.array([classes.index(n) for n in names], int)[marks]), 1)
        under = tree.query(counted.frame.cell, "intersects")
        seen_m2[under] += shapely.area(shapely.intersection(shapes[under], counted.frame.cell))
        is_unreviewed[under] |= not counted.is_reviewed
    shared = {"flight": flight.name, "trial": flight.trial, "version": flight.survey.version}
    rows = []
    for at, plot in enumerate(flight.plan.plots):
        covered_pct = 0.0 if withheld else min(round(100 * seen_m2[at] / shapes[at].area, 1), 100)
        figures = _figures(model, counts[at] * (covered_pct > 0), is_unreviewed[at])
        if covered_pct < COMPLETE_PCT:
            figures["status"] = "is not aligned" if withheld else f"covers {covered_pct:g}% of it"
        own = {"sample": plot, "sample_key": name_key(plot), "covered_pct": float(covered_pct)}
        rows.append(
            shared | own | {"taken_at": flight.frames[-1].taken_at, "figures": json.dumps(figures)}
        )
    return {name: totals[name] for name in classes}, rows


def _figures(model: ModelInfo, counts: Array, is_unreviewed: bool) -> Figures:
    return Figures(
        assay=model["assay"],
        status="ok",
        counts=dict(zip(model["classes"], counts.tolist(), strict=True)),
        area_px=0,
        mm_per_px=None,
        severity_pct=None,
        probabilities=None,
        cut_off=False,
        rendered=bool(model["notice"] and is_unreviewed),
    )


def plot_records(flight: Flight) -> list[dict[str, Any]]:
    """Every plot of the plan. One that was not covered has no counts, rather than counts of 0."""
    with flight.store.database.reading() as connection:
        query = sa.select(flown_plots).filter_by(flight=flight.name)
        rows = {row.sample: row for row in connection.execute(query)}
    model, survey = model_of(flight), flight.survey
    is_counted = bool(survey and survey.counts is not None and not survey.withheld)
    records = []
    for plot in flight.plan.plots:
        record = {"plot": plot, "status": "missing", "covered_pct": 0.0 if is_counted else None}
        record |= dict.fromkeys(["count", "damaged_pct"])
        counts = dict.fromkeys(model["classes"] if model else [])
        if (row := rows.get(plot)) and row.covered_pct:
            counts = json.loads(row.figures)["counts"]
            record["status"] = "complete" if row.covered_pct >= COMPLETE_PCT else "incomplete"
            record |= {"covered_pct": row.covered_pct, "count": sum(counts.values())}
            record["damaged_pct"] = damaged_pct(counts)
        records.append(record | {f"count_{name}": count for name, count in counts.items()})
    return records
