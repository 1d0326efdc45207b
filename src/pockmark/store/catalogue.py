"""Reads what a store holds, and names its photos."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC
from typing import Any

import sqlalchemy as sa

from pockmark.errors import UsageError
from pockmark.names import Name
from pockmark.store.store import Store
from pockmark.store.tables import captures, results

_IN_ORDER = (captures.c.received_at, captures.c.id)
_NAME_PARTS = tuple(Name.model_fields)
_PAGE = 1000


def list_captures(store: Store) -> Iterator[dict[str, Any]]:
    """Every capture, in the order received. Read in pages, so that writers may go on."""
    repeats = _repeats(store)
    page = sa.select(captures).order_by(*_IN_ORDER).limit(_PAGE)
    query = page
    while True:
        with store.database.reading() as connection:
            rows = connection.execute(query).all()
        if not rows:
            return
        yield from (_describe(row, repeats) for row in rows)
        query = page.where(sa.tuple_(*_IN_ORDER) > (rows[-1].received_at, rows[-1].id))


def list_results(store: Store, model: str | None = None) -> Iterator[dict[str, Any]]:
    """Each result as a scan gave it, with its capture. `model` is a name or a digest's start."""
    repeats = _repeats(store)
    query = sa.select(captures, results.c.result, results.c.options.label("used")).join(results)
    if model:
        query = query.where(
            (results.c.model == model) | results.c.digest.startswith(model, autoescape=True)
        )
    with store.database.reading() as connection:
        for row in connection.execute(query.order_by(*_IN_ORDER, results.c.scanned_at)):
            capture = _describe(row, repeats)
            name = {part: capture.pop(part) for part in _NAME_PARTS}
            yield (
                json.loads(row.result)
                | name
                | {"options": json.loads(row.used), "capture": capture}
            )


def has_result(store: Store, capture_id: str, digest: str, options_key: str) -> bool:
    query = sa.select(results.c.status).filter_by(
        capture_id=capture_id, digest=digest, options=options_key
    )
    with store.database.reading() as connection:
        return connection.scalar(query) is not None


def rename(store: Store, photo: str, **parts: str | None) -> Name:
    """`photo` is a capture's path, or the start of its id. Parts that are None stay as they are."""
    chosen = (captures.c.path == photo) | captures.c.id.startswith(photo, autoescape=True) & (
        len(photo) >= 6
    )
    with store.database.writing() as connection:
        rows = connection.execute(sa.select(captures).where(chosen).limit(2)).all()
        if len(rows) != 1:
            found = "several photos" if rows else "no photo"
            raise UsageError(f"{photo!r} matches {found}: give an id from `pockmark photos`")
        old = {part: getattr(rows[0], part) for part in _NAME_PARTS}
        name = Name.tidy(**(old | {part: text for part, text in parts.items() if text is not None}))
        connection.execute(captures.update().filter_by(id=rows[0].id).values(name.model_dump()))
    return name


def _repeats(store: Store) -> dict[str, tuple[str, bool]]:
    """For bytes that came more than once: their first capture, and whether their names conflict."""
    repeated = sa.select(captures.c.sha256).group_by(captures.c.sha256).having(sa.func.count() > 1)
    first: dict[str, str] = {}
    names = defaultdict(set)
    with store.database.reading() as connection:
        query = sa.select(captures).where(captures.c.sha256.in_(repeated)).order_by(*_IN_ORDER)
        for row in connection.execute(query):
            first.setdefault(row.sha256, row.id)
            if row.sample:
                names[row.sha256].add(
                    tuple((getattr(row, p) or "").casefold() for p in _NAME_PARTS)
                )
    return {sha256: (capture_id, len(names[sha256]) > 1) for sha256, capture_id in first.items()}


def _describe(row: sa.Row[Any], repeats: dict[str, tuple[str, bool]]) -> dict[str, Any]:
    first, conflict = repeats.get(row.sha256, (row.id, False))
    plain = ("id", "source", "path", "sha256", "file", *_NAME_PARTS)
    return {column: getattr(row, column) for column in plain} | {
        "taken_at": row.taken_at.replace(tzinfo=UTC).isoformat(),
        "received_at": row.received_at.replace(tzinfo=UTC).isoformat(),
        "options": json.loads(row.options),
        "copy_of": None if first == row.id else first,
        "conflict": conflict,
    }
