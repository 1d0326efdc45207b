"""What a store holds of a flight: what users said, where its frames lie, and its plots' figures."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from pockmark.schema.manifest import Strict
from pockmark.schema.pose import Mounting
from pockmark.store import rows
from pockmark.store.photos import Among
from pockmark.store.records import Photo, SampleName
from pockmark.store.store import Store
from pockmark.store.tables import captures, flights, frames, observations, scans


class ControlPoint(Strict):
    """Kept by its pixel, so that it stays true when the frames are placed again."""

    capture_id: str
    pixel: tuple[float, float]
    lon_lat: tuple[float, float]


class Plan(Strict):
    mounting: Mounting = Mounting()
    plots: dict[str, str] = Field(default_factory=dict)  # WKT in longitude and latitude, by id
    trial: str | None = None
    buffer_m: float = Field(default=0, ge=0, le=100)
    control_points: tuple[ControlPoint, ...] = ()


class Survey(Strict):
    frames: int  # how many the flight had, to tell when more have come
    version: str  # of the model that counted
    origin: tuple[float, float] | None = None
    accuracy_m: float | None = None
    misfit_m: float | None = None
    refusal: str | None = None  # why nothing can be totalled
    # These follow from the plan too.
    counts: dict[str, int] | None = None
    area_m2: float = 0
    withheld: str | None = None  # why plots have no figures, though the flight has


@dataclass(frozen=True)
class FlightRecord:
    plan: Plan
    survey: Survey | None
    changes: int  # goes up whenever anything changes that its figures follow from
    is_tallied: bool  # its totals and observations are those of that state


@dataclass(frozen=True)
class Placing:
    """What a survey made of one frame."""

    mm_per_px: float | None
    camera: dict[str, Any] | None
    cell: bytes | None  # WKB: the ground that it owns
    fault: str | None  # why it can own none


@dataclass(frozen=True)
class FlownPlot:
    """One plot as one flight saw it."""

    flight: str
    trial: str
    sample: str
    sample_key: str
    version: str
    date: date
    taken_at: datetime
    covered_pct: float
    problem: str | None  # why it has no value
    counts: list[dict[str, int]]  # one for each set of classes that its frames were marked with
    rendered: bool  # a model that learned on rendered photos counted some of it, unreviewed

    @property
    def sample_name(self) -> SampleName:
        return SampleName(self.trial, None, self.sample_key)


def frame_counts(store: Store, sources: Collection[str] | None = None) -> dict[str, int]:
    """Counts each flight's frames, the newest flight first; or only of those sources' flights."""
    query = sa.select(captures.c.flight, sa.func.count().filter(rows.KEPT))
    query = query.where(captures.c.flight.is_not(None)).group_by(captures.c.flight)
    if sources is not None:
        query = query.having(sa.func.count().filter(captures.c.source.in_(sources)) > 0)
    with store.database.reading() as connection:
        newest_first = query.order_by(sa.func.max(captures.c.received_at).desc())
        return {row.flight: row[1] for row in connection.execute(newest_first)}


def flights_of(store: Store, capture_ids: Iterable[str]) -> list[str]:
    query = sa.select(captures.c.flight).distinct()
    with store.database.reading() as connection:
        queries = (query.where(captures.c.id.in_(ids)) for ids in rows.batches(capture_ids))
        return sorted({name for some in queries for name in connection.scalars(some)})


def untallied_flights(store: Store) -> list[str]:
    with store.database.reading() as connection:
        return list(connection.scalars(sa.select(flights.c.name).where(~flights.c.is_tallied)))


def load_flight(store: Store, name: str) -> FlightRecord:
    with store.database.reading() as connection:
        row = connection.execute(sa.select(flights).filter_by(name=name)).first()
    if row is None:
        return FlightRecord(Plan(), None, 0, True)
    survey = Survey.model_validate_json(row.survey) if row.survey else None
    return FlightRecord(Plan.model_validate_json(row.plan), survey, row.changes, row.is_tallied)


def load_placings(store: Store, name: str) -> dict[str, Placing]:
    with store.database.reading() as connection:
        return {
            row.capture_id: Placing(
                row.mm_per_px, json.loads(row.camera or "null"), row.cell, row.fault
            )
            for row in connection.execute(sa.select(frames).filter_by(flight=name))
        }


def save_plan(store: Store, name: str, plan: Plan) -> None:
    with store.database.writing() as connection:
        _save(connection, name, plan=plan.model_dump_json())


def save_survey(
    store: Store,
    name: str,
    plan: Plan,
    survey: Survey,
    placings: Mapping[str, Placing],
    scan_ids: Collection[str],
) -> None:
    """Stores a survey at one stroke. Its scans take the place of the model's earlier ones."""
    digest = survey.version.partition("@")[0]
    with store.database.writing() as connection:
        _save(connection, name, plan=plan.model_dump_json(), survey=survey.model_dump_json())
        connection.execute(frames.delete().filter_by(flight=name))
        for capture_id, placing in placings.items():
            row = asdict(placing) | {"camera": placing.camera and json.dumps(placing.camera)}
            connection.execute(frames.insert(), row | {"capture_id": capture_id, "flight": name})
        photos = rows.load_photos(connection, rows.PHOTOS.where(captures.c.flight == name))
        for photo in (photo for photo in photos if photo.is_frame):
            last_turn = max((scan.turn for scan in photo.scans), default=0)
            for scan in (scan for scan in photo.scans if scan.version.startswith(digest)):
                state = {"retired": scan.id not in scan_ids, "turn": last_turn + 1}
                connection.execute(scans.update().filter_by(id=scan.id).values(state))
        rows.summarise(connection, [photo.id for photo in photos])


def _save(connection: sa.Connection, name: str, **values: str) -> None:
    if not connection.execute(flights.update().filter_by(name=name).values(values)).rowcount:
        connection.execute(flights.insert(), {"name": name, **values})
    rows.touch_flights(connection, [name])


def save_tally(
    store: Store, name: str, changes: int, survey: Survey | None, plots: list[FlownPlot]
) -> None:
    """Caches a flight's totals and observations, unless it has changed since it was read."""
    with store.database.writing(is_cache=True) as connection:
        values = {"survey": survey and survey.model_dump_json(), "is_tallied": True}
        unchanged = flights.update().filter_by(name=name, changes=changes)
        if connection.execute(unchanged.values(values)).rowcount:
            connection.execute(observations.delete().filter_by(flight=name))
            if plots:
                every = [vars(plot) | {"counts": json.dumps(plot.counts)} for plot in plots]
                connection.execute(observations.insert(), every)


def move_frames(store: Store, photos: list[Photo], flight: str) -> None:
    """Files frames that no survey has placed under another flight."""
    with store.database.writing() as connection:
        for ids in rows.batches(photo.id for photo in photos):
            connection.execute(
                captures.update().where(captures.c.id.in_(ids)).values(flight=flight)
            )


def flown_plots(store: Store, among: Among | None = None, **equal: str) -> list[FlownPlot]:
    query = sa.select(observations).filter_by(**equal).order_by(observations.c.taken_at)
    with store.database.reading() as connection:
        found = connection.execute(query.where(among.holds(observations)) if among else query)
        return [FlownPlot(**row._asdict() | {"counts": json.loads(row.counts)}) for row in found]


def flown_trials(store: Store) -> set[str]:
    with store.database.reading() as connection:
        return set(connection.scalars(sa.select(observations.c.trial).distinct()))
