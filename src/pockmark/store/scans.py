"""Writes scans, and reads their results."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from pockmark.assays import assay_named
from pockmark.schema.options import Options
from pockmark.schema.result import ModelInfo, Result
from pockmark.store import rows
from pockmark.store.tables import scan_results, scans

_TURNS = sa.select(scans.c.id, scans.c.turn).where(scans.c.capture_id == sa.bindparam("capture"))
_ADD_MODEL = sa.text(
    "INSERT INTO models VALUES (:version, :info, :first_used_at) ON CONFLICT DO NOTHING"
).bindparams(sa.bindparam("first_used_at", type_=sa.DateTime))


def version_key(model: ModelInfo, confidence: float | None = None) -> str:
    """Names a bundle at a threshold. The results of two such are never mixed."""
    return f"{model.digest}@{confidence or model.confidence:g}"


def options_key(options: Options, model: ModelInfo) -> str:
    """Spells every option that changes a result in one way."""
    values = options.model_dump(exclude_none=True, exclude={"read_qr"})
    if options.outlines:  # they are long
        values["outlines"] = hashlib.sha256(json.dumps(options.outlines).encode()).hexdigest()[:16]
    return json.dumps({"confidence": model.confidence} | values, sort_keys=True)


def scan_id(capture_id: str, digest: str, options: str, joined: Sequence[str] = ()) -> str:
    identity = json.dumps([capture_id, digest, options, sorted(joined)])
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def figures_json(result: Result) -> str:
    figures = assay_named(result.model.assay).figures(result)
    return rows.FIGURES.dump_json(figures, exclude_defaults=True).decode()


def insert_scan(
    connection: sa.Connection,
    capture_id: str,
    options: Options,
    result: Result,
    joined: Sequence[str] = (),
    *,
    retired: bool = False,
) -> bool:
    """Makes a scan its photo's latest. Returns False if the same one was there already."""
    model, now, key = result.model, rows.in_utc(), options_key(options, result.model)
    own_id = scan_id(capture_id, model.digest, key, joined)
    turns = {row.id: row.turn for row in connection.execute(_TURNS, {"capture": capture_id})}
    turn = max(turns.values(), default=0) + 1
    if own_id in turns:
        connection.execute(scans.update().filter_by(id=own_id).values(turn=turn))
        return False
    version = version_key(model, options.confidence)
    row: dict[str, Any] = {"id": own_id, "capture_id": capture_id, "version": version}
    row |= {"options": key, "joined": " ".join(sorted(joined)), "turn": turn, "retired": retired}
    connection.execute(scans.insert(), row | {"scanned_at": now, "figures": figures_json(result)})
    connection.execute(scan_results.insert(), {"scan_id": own_id, "result": result.as_json()})
    first_use = {"version": version, "info": model.as_json(), "first_used_at": now}
    connection.execute(_ADD_MODEL, first_use)
    return True


def load_results(connection: sa.Connection, scan_ids: Iterable[str | None]) -> dict[str, Result]:
    query = sa.select(scan_results).where(scan_results.c.scan_id.in_(set(filter(None, scan_ids))))
    return {id: Result.model_validate_json(text) for id, text in connection.execute(query)}
