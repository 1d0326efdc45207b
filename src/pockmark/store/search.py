"""Finds photos by name and state, a page at a time."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from pockmark.errors import UsageError
from pockmark.store.store import Store
from pockmark.store.tables import captures

PAGE = 48

_NAME = (captures.c.trial, captures.c.replication, captures.c.sample_key, captures.c.section)
_KEPT = ~captures.c.set_aside
_FAILED = captures.c.status.in_(["no_organ", "retake", "error"]) & ~captures.c.accepted


_other = captures.alias()
# PostgreSQL can look up only the plain comparison in an index.
_same_name = sa.and_(
    captures.c.sample_key == _other.c.sample_key,
    *(own.is_not_distinct_from(_other.c[own.name]) for own in _NAME),
)


def _may_count(photos: Any) -> sa.ColumnElement[bool]:
    is_good = (sa.func.coalesce(photos.c.status, "ok") == "ok") | photos.c.accepted
    return is_good & ~photos.c.set_aside


NAMED = captures.c.sample_key.is_not(None) & _KEPT
UNNAMED = captures.c.sample_key.is_(None) & captures.c.flight.is_(None) & _KEPT
HAS_OTHER_NAME = sa.exists().where(
    _other.c.sha256 == captures.c.sha256,
    _other.c.sample_key.is_not(None),
    ~_other.c.set_aside,
    ~_same_name,
)
_HAS_RIVAL = sa.exists().where(_same_name, _other.c.sha256 != captures.c.sha256, _may_count(_other))
_IN_CONFLICT = NAMED & (HAS_OTHER_NAME | (_may_count(captures) & _HAS_RIVAL))


def _suspects() -> sa.ColumnElement[bool]:
    """Names and bytes that come twice, which the indexes alone can tell."""
    twice = sa.func.count() > 1
    samples = sa.select(captures.c.sample_key).where(NAMED).group_by(*_NAME).having(twice)
    hashes = sa.select(captures.c.sha256).group_by(captures.c.sha256).having(twice)
    return captures.c.sample_key.in_(samples.correlate(None)) | captures.c.sha256.in_(
        hashes.correlate(None)
    )


FILTERS = {
    "all": _KEPT,
    "unnamed": UNNAMED,
    "conflicts": _suspects() & _IN_CONFLICT,
    "failed": _FAILED & _KEPT,
    "accepted": captures.c.accepted & _KEPT,
    "set aside": captures.c.set_aside == sa.true(),
}


def find(
    store: Store,
    *,
    show: str = "all",
    text: str = "",
    ids: Sequence[str] | None = None,
    page: int = 0,
) -> list[sa.Row[Any]]:
    """The newest first, and one more than a page if there are more."""
    query = sa.select(captures).where(FILTERS[show] if ids is None else captures.c.id.in_(ids))
    for word in text.split():
        columns = (captures.c.sample, captures.c.path, captures.c.trial)
        query = query.where(sa.or_(*(c.icontains(word, autoescape=True) for c in columns)))
    by_name = show == "conflicts" or ids is not None
    order = (
        (*_NAME, captures.c.received_at)
        if by_name
        else (captures.c.received_at.desc(), captures.c.id.desc())
    )
    with store.database.reading() as connection:
        return list(connection.execute(query.order_by(*order).offset(page * PAGE).limit(PAGE + 1)))


def conflicting_ids(store: Store, among: Sequence[str] | None = None) -> set[str]:
    """Two good photos for one section, or the same bytes under two names."""
    chosen = _suspects() if among is None else captures.c.id.in_(among)
    with store.database.reading() as connection:
        return set(connection.scalars(sa.select(captures.c.id).where(chosen, _IN_CONFLICT)))


def copies_of(store: Store, of: sa.Row[Any]) -> list[str]:
    with store.database.reading() as connection:
        return list(
            connection.scalars(
                sa.select(captures.c.id).where(captures.c.sha256 == (of.sha256 or ""))
            )
        )


def capture(store: Store, capture_id: str) -> sa.Row[Any]:
    if not (rows := find(store, ids=[capture_id])):
        raise UsageError("no such photo")
    return rows[0]


def latest(store: Store, count: int = 1) -> list[sa.Row[Any]]:
    order = (captures.c.received_at.desc(), captures.c.id.desc())
    with store.database.reading() as connection:
        return list(
            connection.execute(sa.select(captures).where(_KEPT).order_by(*order).limit(count))
        )


def least_certain(store: Store, after: str | None = None) -> str | None:
    """The next photo to review. With `after`, the one behind that in the queue."""
    due = sa.select(captures.c.id).where(
        captures.c.accepted == sa.false(), captures.c.doubt >= 0, _KEPT
    )
    if after:
        own = capture(store, after)
        due = due.where(sa.tuple_(captures.c.doubt, captures.c.id) < (own.doubt, own.id))
    with store.database.reading() as connection:
        return connection.scalar(
            due.order_by(captures.c.doubt.desc(), captures.c.id.desc()).limit(1)
        )


def views_of(store: Store, of: sa.Row[Any]) -> list[sa.Row[Any]]:
    """The photos that share a named photo's sample."""
    same = [own == getattr(of, own.name) for own in _NAME[:3]]
    with store.database.reading() as connection:
        return list(
            connection.execute(
                sa.select(captures).where(*same, _KEPT).order_by(captures.c.received_at)
            )
        )


def set_aside(store: Store, ids: Sequence[str], *, aside: bool = True) -> None:
    """Such a photo counts for nothing. It is kept, and can be put back."""
    with store.database.writing() as connection:
        connection.execute(captures.update().where(captures.c.id.in_(ids)).values(set_aside=aside))


def frame_counts(store: Store, sources: Sequence[str] | None = None) -> dict[str, int]:
    """By flight, the newest first. With `sources`, only the flights that they have added to."""
    query = sa.select(captures.c.flight, sa.func.count().filter(~captures.c.set_aside))
    query = query.where(captures.c.flight.is_not(None)).group_by(captures.c.flight)
    if sources is not None:
        query = query.having(sa.func.count().filter(captures.c.source.in_(sources)) > 0)
    with store.database.reading() as connection:
        rows = connection.execute(query.order_by(sa.func.max(captures.c.received_at).desc()))
        return {row[0]: row[1] for row in rows}
