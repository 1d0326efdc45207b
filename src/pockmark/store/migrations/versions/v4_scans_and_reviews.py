"""Scans, reviews that know their scan, and the observations of flights."""

import json
import re
from collections import Counter, defaultdict
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

from pockmark.assays.annotation import Annotation
from pockmark.schema.result import Result
from pockmark.store import rows, tables
from pockmark.store.reviews import Draft, insert_review
from pockmark.store.scans import figures_json, load_results, scan_id

revision = "4"
down_revision = "3"

# Any other error was the file's own.
_MODEL_LIMITS = re.compile("tiles|too many|organs|does not know how large|views, over")
_VIDEO = re.compile(r"\.(mp4|m4v|mov|avi|mkv|webm)$", re.IGNORECASE)
_DROP_RESULT = sa.text(
    "DELETE FROM results WHERE capture_id = :capture_id AND digest = :digest AND options = :options"
)


def upgrade() -> None:
    op.add_column("captures", sa.Column("fault", sa.Text))
    op.add_column("captures", _flag("vouched"))
    op.add_column("flights", sa.Column("changes", sa.Integer, nullable=False, server_default="0"))
    op.add_column("flights", _flag("is_tallied"))
    connection = op.get_bind()
    for table in (tables.scans, tables.scan_results, tables.reviews, tables.observations):
        table.create(connection)
    _move_results(connection)
    _move_corrections(connection)
    connection.execute(tables.models.delete().where(tables.models.c.version.startswith("@")))
    rows.summarise(connection, connection.scalars(sa.select(tables.captures.c.id)).all())
    for name in ("results", "figures", "corrections", "flown_plots"):
        op.drop_table(name)


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def _stream(connection: sa.Connection, query: str, moment: str) -> Any:
    typed = sa.text(query).columns(sa.column(moment, sa.DateTime))
    return connection.execute(typed.execution_options(yield_per=200))


def _move_results(connection: sa.Connection) -> None:
    joined, turns, faults = _joined_views(connection), Counter[str](), dict[str, str | None]()
    query = "SELECT scanned_at, capture_id, digest, options, result FROM results ORDER BY 2, 1"
    for batch in _stream(connection, query, "scanned_at").partitions():
        scans, results = [], []
        for scanned_at, capture_id, digest, options, text in batch:
            result = Result.model_validate_json(text)
            is_unread = result.status == "error" and not _MODEL_LIMITS.search(result.error or "")
            if faults.get(capture_id, True):
                faults[capture_id] = result.error if is_unread else None
            if not digest:  # no model had looked at it
                continue
            views = joined.get((capture_id, digest, options), [])
            own_id = scan_id(capture_id, digest, options, views)
            turns[capture_id] += 1
            scans.append(
                {"id": own_id, "capture_id": capture_id, "options": options}
                | {"version": f"{digest}@{json.loads(options)['confidence']:g}"}
                | {"joined": " ".join(sorted(views)), "retired": 0 < len(views) < result.views}
                | {"turn": turns[capture_id], "scanned_at": scanned_at}
                | {"figures": figures_json(result)}
            )
            results.append({"scan_id": own_id, "result": text})
        # At once, so that the new rows take the old ones' space.
        connection.execute(_DROP_RESULT, [row._asdict() for row in batch])
        if scans:
            connection.execute(tables.scans.insert(), scans)
            connection.execute(tables.scan_results.insert(), results)
    for capture_id, fault in faults.items():
        if fault:
            connection.execute(
                tables.captures.update().filter_by(id=capture_id).values(fault=fault)
            )


def _joined_views(connection: sa.Connection) -> dict[tuple[str, str, str], list[str]]:
    """Finds the views that were scored together: those of one plot that share one result.

    Where a view has been set aside or renamed since, the list is shorter than the result's `views`.
    """
    query = sa.text(
        "SELECT results.*, path, trial, replication, sample_key FROM results "
        "JOIN captures ON id = capture_id WHERE NOT set_aside AND digest IN "
        "(SELECT substr(version, 1, 64) FROM models WHERE info LIKE '%\"plot-score\"%')"
    )
    plots = defaultdict(list)
    for row in connection.execute(query):
        result = Result.model_validate_json(row.result)
        if result.views > 1 and not _VIDEO.search(row.path):
            plot = (row.trial, row.replication, row.sample_key, str(result.probabilities))
            plots[plot, row.digest].append((row.capture_id, row.digest, row.options))
    return {key: [view[0] for view in views] for views in plots.values() for key in views}


def _move_corrections(connection: sa.Connection) -> None:
    query = "SELECT saved_at, capture_id, revision, figures, result FROM corrections ORDER BY 2, 3"
    accepted = set(connection.scalars(sa.select(tables.captures.c.id).filter_by(accepted=True)))
    every = _stream(connection, query, "saved_at")
    for capture_id, group in groupby(every, lambda row: row.capture_id):
        revisions = list(group)
        began_id, began_from = _scan_begun_from(connection, revisions[0])
        is_frame = rows.load_one(connection, capture_id).is_frame
        for row in revisions:
            draft = _draft(Result.model_validate_json(row.result), began_from, is_frame=is_frame)
            is_accepted = capture_id in accepted and row is revisions[-1] and not draft.obstacle()
            own = {"capture_id": capture_id, "revision": row.revision, "saved_at": row.saved_at}
            own |= {"scan_id": began_id, "accepted": is_accepted}
            if began_from is None and draft.model.digest and revisions[0].figures:
                own["from_scratch"] = False  # its scan has gone, with the ground that it was of
            insert_review(connection, draft.columns() | own)


def _scan_begun_from(connection: sa.Connection, first: Any) -> tuple[str | None, Result | None]:
    """Finds the scan, of those there were, that has most marks in common with a first revision."""
    reviewed, scans = Result.model_validate_json(first.result), tables.scans
    query = sa.select(scans.c.id).filter_by(capture_id=first.capture_id)
    query = query.where(scans.c.version.startswith(f"{reviewed.model.digest}@"))
    ids = connection.scalars(
        query.where(scans.c.scanned_at <= first.saved_at).order_by(scans.c.turn)
    ).all()
    results, rings = load_results(connection, ids), {str(mark.ring) for mark in reviewed.marks}
    best = min(
        reversed(ids),
        key=lambda id: len(rings ^ {str(mark.ring) for mark in results[id].marks}),
        default=None,
    )
    return best, results.get(best or "")


def _draft(reviewed: Result, began_from: Result | None, *, is_frame: bool) -> Draft:
    # Marks that the person left alone have the area that the scan measured.
    scanned = {str(mark.ring): mark for mark in began_from.marks} if began_from else {}
    marks = [
        mark.but(area_px=scanned[str(mark.ring)].area_px if str(mark.ring) in scanned else None)
        for mark in reviewed.marks
    ]
    drawn = Annotation.of(reviewed.but(marks=marks))
    # The whole photo stood in for an outline that had been deleted.
    organs = [organ for organ in drawn.organs if not organ.is_whole(reviewed.size_wh)]
    draft = Draft(
        drawn.model_copy(update={"organs": organs}), began_from, reviewed.model, reviewed.size_wh
    )
    return draft.tidied(draft.start.organs if is_frame and not draft.from_scratch else None)
