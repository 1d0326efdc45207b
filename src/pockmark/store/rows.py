"""Turns rows into photos, and keeps what the tables cache of them true. For the store alone."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from pockmark.assays.figures import Figures
from pockmark.errors import UsageError
from pockmark.schema.names import Name, name_key
from pockmark.schema.result import ModelInfo
from pockmark.store.records import Photo, Review, Scan
from pockmark.store.tables import captures, flights, reviews, scans

BATCH = 1000  # ids in one statement
FIGURES = TypeAdapter(Figures)

KEPT = ~captures.c.set_aside
NAMED = captures.c.sample_key.is_not(None) & KEPT
NAME = captures.c["trial", "replication", "sample_key", "section"]

_other = captures.alias()
_HAS_OTHER_NAME = NAMED & sa.exists().where(
    _other.c.sha256 == captures.c.sha256,
    _other.c.sample_key.is_not(None),
    ~_other.c.set_aside,
    sa.or_(*(own.is_distinct_from(_other.c[own.name]) for own in NAME)),
)
PHOTOS = sa.select(  # in the order of `Photo`
    *captures.c["id", "source", "path", "sha256", "file", "fault", "taken_at", "received_at"],
    *captures.c["trial", "replication", "sample", "sample_key", "section"],
    *captures.c["set_aside", "vouched", "revision", "flight", "pose", "options"],
    sa.type_coerce(_HAS_OTHER_NAME, sa.Boolean),
)

_IDS: Any = sa.bindparam("ids", expanding=True)
_BY_ID = PHOTOS.where(captures.c.id.in_(_IDS))
_SCANS = (
    sa.select(*scans.c["capture_id", "id", "version", "options", "joined", "turn", "retired"])
    .add_columns(scans.c.figures)
    .where(scans.c.capture_id.in_(_IDS))
    .order_by(scans.c.scanned_at)
)
_REVIEWS = (
    sa.select(*(column for column in reviews.c if column is not reviews.c.annotation))
    .where(reviews.c.capture_id.in_(_IDS), reviews.c.is_latest)
    .order_by(reviews.c.revision)
)
_SUMMARISE = captures.update().where(captures.c.id == sa.bindparam("capture"))


def load_photos(connection: sa.Connection, query: Any, **values: Any) -> list[Photo]:
    """Runs a query that is built on `PHOTOS`."""
    photos = {row[0]: Photo(*row) for row in connection.execute(query, values).all()}
    for ids in batches(photos):
        found = connection.execute(_SCANS, {"ids": ids}).all()
        for owner, id, version, options, joined, turn, retired, figures in found:
            views, own = tuple(joined.split()), FIGURES.validate_json(figures)
            photos[owner].scans.append(Scan(id, version, options, views, turn, retired, own))
    for ids in batches([photo.id for photo in photos.values() if photo.revision]):
        for row in connection.execute(_REVIEWS, {"ids": ids}):
            if (review := review_of(row)).exists:
                photos[row.capture_id].reviews[row.assay] = review
    return list(photos.values())


def load_by_id(connection: sa.Connection, ids: Collection[str]) -> list[Photo]:
    return [photo for some in batches(ids) for photo in load_photos(connection, _BY_ID, ids=some)]


def load_one(connection: sa.Connection, capture_id: str) -> Photo:
    if not (photos := load_by_id(connection, [capture_id])):
        raise UsageError("no such photo")
    return photos[0]


def review_of(row: sa.Row[Any]) -> Review:
    return Review(
        revision=row.revision,
        scan_id=row.scan_id,
        model=ModelInfo.model_validate_json(row.model),
        size_wh=(row.width, row.height),
        is_changed=row.is_changed,
        from_scratch=row.from_scratch,
        accepted=row.accepted,
        figures=FIGURES.validate_json(row.figures),
    )


def summarise(connection: sa.Connection, ids: Collection[str]) -> None:
    """Rewrites the columns of `captures` that searches and the queue for review go by."""
    for some in batches(ids):
        if summaries := list(map(_summary, load_by_id(connection, some))):
            connection.execute(_SUMMARISE, summaries)


def _summary(photo: Photo) -> dict[str, Any]:
    standing = photo.preferring()
    if standing.scan:
        doubt = standing.scan.figures.doubt
    else:
        doubt = -1 if photo.fault or photo.is_frame else 1
    state = {"status": standing.failure, "doubt": doubt, "accepted": standing.accepted}
    return {"capture": photo.id, **state}


def check_views(connection: sa.Connection, groups: Iterable[tuple[str, ...]]) -> None:
    """Retires the scans of views that are no longer all one plot's, and restores those that are."""
    for group in set(filter(None, groups)):
        views = [view for view in load_by_id(connection, group) if not view.set_aside]
        is_whole = len(views) == len(group) and len({view.sample_name for view in views}) == 1
        own = scans.c.capture_id.in_(group) & (scans.c.joined == " ".join(group))
        connection.execute(scans.update().where(own).values(retired=not is_whole))
        summarise(connection, group)


def touch_flights(connection: sa.Connection, names: Iterable[str | None]) -> None:
    """Says that these flights' observations must be added up again."""
    if known := set(filter(None, names)):
        stale = flights.update().values(changes=flights.c.changes + 1, is_tallied=False)
        connection.execute(stale.where(flights.c.name.in_(known)))


def batches(ids: Iterable[str]) -> list[list[str]]:
    every = list(ids)
    return [every[at : at + BATCH] for at in range(0, len(every), BATCH)]


def name_columns(name: Name) -> dict[str, str | None]:
    return name.model_dump() | {"sample_key": name_key(name.sample) if name.sample else None}


def in_utc(moment: datetime | None = None) -> datetime:
    """Returns a moment, or now, with no zone that a database could convert it from."""
    return (moment or datetime.now(UTC)).astimezone(UTC).replace(tzinfo=None)
