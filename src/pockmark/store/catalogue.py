"""Reads what a store holds, and names its photos."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from pockmark.errors import UsageError
from pockmark.schema.names import Name, name_key
from pockmark.store.store import Store, name_columns, version_key
from pockmark.store.tables import captures, corrections, results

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


def list_results(
    store: Store, versions: list[str] | None = None, *, only_accepted: bool = False
) -> Iterator[dict[str, Any]]:
    """Each result with its capture, of these versions or of all. A correction takes its place."""
    repeats = _repeats(store)
    revised = (corrections.c.capture_id == captures.c.id) & (
        corrections.c.revision == captures.c.revision
    )
    query = sa.select(
        captures,
        results.c.result,
        results.c.options.label("used"),
        corrections.c.result.label("corrected"),
    ).select_from(
        captures.outerjoin(results).outerjoin(
            corrections, revised & corrections.c.figures.is_not(None)
        )
    )
    query = query.where(captures.c.accepted) if only_accepted else query
    with store.database.reading() as connection:
        query = query.order_by(*_IN_ORDER, results.c.scanned_at)
        rows = connection.execute(query.execution_options(yield_per=100))
        for _, (row, *others) in groupby(rows, lambda row: row.id):
            capture = _describe(row, repeats)
            added = {part: capture.pop(part) for part in _NAME_PARTS} | {"capture": capture}
            scans = [(json.loads(r.result), json.loads(r.used)) for r in (row, *others) if r.result]
            if versions is not None:
                scans = [
                    (r, o)
                    for r, o in scans
                    if version_key(r["model"]["digest"], o["confidence"]) in versions
                ]
            corrected = json.loads(row.corrected or "{}")
            for result, options in scans or [(corrected, capture["options"])] * bool(corrected):
                review: dict[str, Any] = {"review": None}
                if corrected and corrected["model"]["assay"] == result["model"]["assay"]:
                    review = corrected | {
                        "source": row.path,
                        "model": result["model"],
                        "tiles": result["tiles"],
                    }
                    review["review"] = "accepted" if row.accepted else "corrected"
                    review["model_counts"] = result["counts"] if scans else None
                yield result | review | added | {"options": options}


def has_result(store: Store, capture_id: str, digest: str, options_key: str) -> bool:
    query = sa.select(results.c.status).filter_by(
        capture_id=capture_id, digest=digest, options=options_key
    )
    with store.database.reading() as connection:
        return connection.scalar(query) is not None


def one_capture(store: Store, photo: str) -> sa.Row[Any]:
    """`photo` is a capture's path, or the start of its id."""
    by_id = captures.c.id.startswith(photo, autoescape=True) & (len(photo) >= 6)
    with store.database.reading() as connection:
        rows = connection.execute(
            sa.select(captures).where((captures.c.path == photo) | by_id).limit(2)
        ).all()
    if len(rows) != 1:
        found = "several photos" if rows else "no photo"
        raise UsageError(f"{photo!r} matches {found}: give an id from `pockmark photos`")
    return rows[0]


def rename(store: Store, row: sa.Row[Any], **parts: str | None) -> Name:
    """Parts that are None stay as they are."""
    with store.database.writing() as connection:
        old = {part: getattr(row, part) for part in _NAME_PARTS}
        name = Name.tidy(**(old | {part: text for part, text in parts.items() if text is not None}))
        connection.execute(captures.update().filter_by(id=row.id).values(name_columns(name)))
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
            if row.sample and not row.set_aside:
                names[row.sha256].add(tuple(name_key(getattr(row, p) or "") for p in _NAME_PARTS))
    return {sha256: (capture_id, len(names[sha256]) > 1) for sha256, capture_id in first.items()}


def _describe(row: sa.Row[Any], repeats: dict[str, tuple[str, bool]]) -> dict[str, Any]:
    first, conflict = repeats.get(row.sha256, (row.id, False))
    plain = ("id", "source", "path", "sha256", "file", "set_aside", "flight", *_NAME_PARTS)
    return {column: getattr(row, column) for column in plain} | {
        "taken_at": row.taken_at.replace(tzinfo=UTC).isoformat(),
        "received_at": row.received_at.replace(tzinfo=UTC).isoformat(),
        "options": json.loads(row.options),
        "pose": row.pose and json.loads(row.pose),
        "copy_of": None if first == row.id else first,
        "conflict": conflict,
    }
