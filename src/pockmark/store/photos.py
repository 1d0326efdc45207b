"""Finds a store's photos, names them and sets them aside."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from pockmark.errors import UsageError
from pockmark.schema.names import Name
from pockmark.store import rows
from pockmark.store.records import Photo, SampleName
from pockmark.store.rows import KEPT, NAME, NAMED, PHOTOS
from pockmark.store.store import Store
from pockmark.store.tables import captures, scans

PAGE = 48
FILTERS = {
    "all": KEPT,
    "unnamed": captures.c.sample_key.is_(None) & captures.c.flight.is_(None) & KEPT,
    "failed": captures.c.status.in_(["no_organ", "retake", "error", "cut off"]) & KEPT,
    "accepted": captures.c.accepted & KEPT,
    "set aside": captures.c.set_aside == sa.true(),
}

_CHOICES: dict[str | None, Any] = {None: sa.true(), "reviewed": (captures.c.revision > 0) & KEPT}
_CHOICES.update(FILTERS.items())
_IN_ORDER = (captures.c.received_at, captures.c.id)
_NEWEST_FIRST = tuple(column.desc() for column in _IN_ORDER)
_LISTED_AT_ONCE = 200


@dataclass(frozen=True)
class Among:
    """Narrows a query to some samples' names."""

    trials: Collection[str | None]
    sample_keys: Collection[str]
    replications: Collection[str | None] | None = None  # any

    @classmethod
    def of(cls, *names: SampleName) -> "Among":
        trials, replications, keys = map(set, zip(*names, strict=True))
        return cls(trials, keys, replications)

    def holds(self, table: Any) -> sa.ColumnElement[bool]:
        condition = table.c.sample_key.in_(self.sample_keys) & _is_in(table.c.trial, self.trials)
        if self.replications is None or "replication" not in table.c:
            return condition
        return condition & _is_in(table.c.replication, self.replications)


def _is_in(column: Any, values: Collection[str | None]) -> sa.ColumnElement[bool]:
    listed = column.in_([value for value in values if value is not None])
    return listed | column.is_(None) if None in values else listed


def _load(store: Store, query: Any) -> list[Photo]:
    with store.database.snapshot() as connection:
        return rows.load_photos(connection, query)


def _fetch(store: Store, query: Any) -> Sequence[Any]:
    with store.database.reading() as connection:
        return connection.execute(query).all()


def photo_by_id(store: Store, capture_id: str) -> Photo:
    with store.database.snapshot() as connection:
        return rows.load_one(connection, capture_id)


def photo_called(store: Store, text: str) -> Photo:
    """Finds the one photo that has this path, or whose id starts so."""
    by_id = captures.c.id.startswith(text, autoescape=True) & (len(text) >= 6)
    photos = _load(store, PHOTOS.where((captures.c.path == text) | by_id).limit(2))
    if len(photos) != 1:
        found = "several photos" if photos else "no photo"
        raise UsageError(f"{text!r} matches {found}: give an id from `pockmark photos`")
    return photos[0]


def every_photo(store: Store, show: str | None = None) -> Iterator[Photo]:
    """Yields them in the order received. It reads in pages, so that writers may go on."""
    query = page = PHOTOS.where(_CHOICES[show]).order_by(*_IN_ORDER)
    while photos := _load(store, query.limit(_LISTED_AT_ONCE)):
        yield from photos
        query = page.where(sa.tuple_(*_IN_ORDER) > (photos[-1].received_at, photos[-1].id))


def named_photos(store: Store, among: Among) -> list[Photo]:
    """Returns those that are not set aside, in the order taken."""
    photos = _load(store, PHOTOS.where(NAMED, among.holds(captures)))
    return sorted(photos, key=lambda photo: (photo.taken_at, photo.received_at))


def photos_of_flight(store: Store, flight: str) -> list[Photo]:
    """Returns them in the order taken, with those that are set aside."""
    query = PHOTOS.where(captures.c.flight == flight)
    return _load(store, query.order_by(captures.c.taken_at, captures.c.path))


def search(
    store: Store,
    *,
    show: str = "all",
    text: str = "",
    ids: Collection[str] | None = None,
    page: int = 0,
    count: int = PAGE + 1,
) -> list[Photo]:
    """Returns the newest first, or by name if `ids` are given. One over a page means more."""
    query = PHOTOS.where(FILTERS[show] if ids is None else captures.c.id.in_(ids))
    for word in text.split():
        columns = captures.c["sample", "path", "trial"]
        query = query.where(sa.or_(*(c.icontains(word, autoescape=True) for c in columns)))
    order = _NEWEST_FIRST if ids is None else (*NAME, captures.c.received_at)
    return _load(store, query.order_by(*order).offset(page * PAGE).limit(count))


def least_certain(store: Store, after: str | None = None) -> str | None:
    """Returns the id of the next photo to review. With `after`, the one behind that."""
    place = sa.tuple_(captures.c.doubt, captures.c.id)
    due = sa.select(captures.c.id).where(captures.c.accepted == sa.false(), KEPT)
    due = due.where(captures.c.doubt >= 0).order_by(captures.c.doubt.desc(), captures.c.id.desc())
    for (doubt,) in _fetch(store, sa.select(captures.c.doubt).filter_by(id=after or "")):
        due = due.where(place < (doubt, after))
    return next((row.id for row in _fetch(store, due.limit(1))), None)


def trial_names(store: Store) -> set[str | None]:
    return {row.trial for row in _fetch(store, sa.select(captures.c.trial).where(NAMED).distinct())}


def sample_names(
    store: Store, trials: Collection[str | None] | None = None
) -> Iterator[SampleName]:
    query = sa.select(*NAME[:3]).where(NAMED).distinct()
    query = query if trials is None else query.where(_is_in(captures.c.trial, trials))
    return map(SampleName._make, _fetch(store, query))


def repeated_names(store: Store) -> set[SampleName]:
    """Finds the samples of which a section or some bytes come twice, by the indexes alone."""
    twice, names = sa.func.count() > 1, sa.select(*NAME[:3]).where(NAMED)
    hashes = sa.select(captures.c.sha256).group_by(captures.c.sha256).having(twice)
    query = sa.union(
        names.group_by(*NAME).having(twice),
        names.where(captures.c.sha256.in_(hashes.correlate(None))),
    )
    return {SampleName._make(row) for row in _fetch(store, query)}


def scanned_names(store: Store, among: Among) -> set[tuple[SampleName, str]]:
    """Pairs each sample with each version that has scanned it."""
    query = sa.select(*NAME[:3], scans.c.version).join(scans).distinct()
    query = query.where(NAMED, ~scans.c.retired, among.holds(captures))
    return {(SampleName._make(row[:3]), row.version) for row in _fetch(store, query)}


def copies(store: Store, sha256: str | None = None) -> dict[str | None, list[str]]:
    """Returns the ids of captures whose bytes came more than once, by hash, the oldest first."""
    hashes = sa.select(captures.c.sha256).group_by(captures.c.sha256).having(sa.func.count() > 1)
    chosen = captures.c.sha256.in_([sha256] if sha256 else hashes.correlate(None))
    found: dict[str | None, list[str]] = {}
    query = sa.select(captures.c.sha256, captures.c.id).where(chosen).order_by(*_IN_ORDER)
    for row in _fetch(store, query):
        found.setdefault(row.sha256, []).append(row.id)
    return found


def rename(store: Store, capture_id: str, **parts: str | None) -> Name:
    """Changes the parts of a photo's name that are not None."""
    with store.database.writing() as connection:
        photo = rows.load_one(connection, capture_id)
        old = {part: getattr(photo, part) for part in Name.model_fields}
        name = Name.tidy(**(old | {part: text for part, text in parts.items() if text is not None}))
        _change(connection, [photo], rows.name_columns(name))
    return name


def set_aside(store: Store, ids: Collection[str], *, aside: bool = True) -> None:
    """Keeps photos out of every count, or puts them back."""
    with store.database.writing() as connection:
        _change(connection, rows.load_by_id(connection, ids), {"set_aside": aside})


def vouch(store: Store, capture_id: str, *, vouched: bool = True) -> None:
    """Lets a photo count though its organ is cut off by its edge, or takes that back."""
    with store.database.writing() as connection:
        _change(connection, [rows.load_one(connection, capture_id)], {"vouched": vouched})


def _change(connection: sa.Connection, photos: list[Photo], values: dict[str, Any]) -> None:
    ids = [photo.id for photo in photos]
    connection.execute(captures.update().where(captures.c.id.in_(ids)).values(values))
    rows.check_views(connection, (scan.joined for photo in photos for scan in photo.scans))
    rows.summarise(connection, ids)
    rows.touch_flights(connection, (photo.flight for photo in photos))
