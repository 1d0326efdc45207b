"""A store: a folder with a database, and each original photo under its content's hash."""

import hashlib
import json
import re
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Self

import sqlalchemy as sa

from pockmark.errors import StoreAway, StoreError
from pockmark.inputs.files import DATABASE_URL_FILE, STORE_FILE, STORE_FILES
from pockmark.schema.names import Name, name_key
from pockmark.schema.options import Framing, Options
from pockmark.store.capture import Capture
from pockmark.store.database import Database, Sqlite
from pockmark.store.figures import doubt_of, figures_of
from pockmark.store.stored_result import ModelInfo, Result
from pockmark.store.tables import captures, figures, results
from pockmark.system.durable import make_folder, write_durably

_AT_PLACE = sa.select(captures.c.id, captures.c.file, captures.c.received_at).where(
    captures.c.source == sa.bindparam("source"), captures.c.location == sa.bindparam("location")
)
_STATUSES = sa.select(results.c.status).where(results.c.capture_id == sa.bindparam("id"))
_RESULT = sa.select(results.c.result).where(
    *(c == sa.bindparam(c.name) for c in results.primary_key)
)
_ADD_MODEL = sa.text(
    "INSERT INTO models VALUES (:version, :info, :first_used_at) ON CONFLICT DO NOTHING"
).bindparams(sa.bindparam("first_used_at", type_=sa.DateTime))
_DROP_FIGURES = figures.delete().where(*(c == sa.bindparam(c.name) for c in figures.primary_key))
_UPDATE = captures.update().where(captures.c.id == sa.bindparam("capture"))
_FILE_OF = sa.select(captures.c.file).where(captures.c.sha256 == sa.bindparam("sha256")).limit(1)


def options_key(options: Options, model: ModelInfo) -> str:
    """Every option that changes a result, spelled one way."""
    values = options.model_dump(exclude_none=True, exclude={"read_qr"})
    if options.outlines:  # too long for a database's key
        values["outlines"] = hashlib.sha256(json.dumps(options.outlines).encode()).hexdigest()[:16]
    return json.dumps({"confidence": model["confidence"]} | values, sort_keys=True)


class Store:
    def __init__(
        self, folder: Path, *, create: bool = False, url: str | None = None, patient: bool = False
    ) -> None:
        """A new one keeps its tables in PostgreSQL at `url`, or else in a file of its own.

        A `patient` one opens while its server is away.
        """
        self.folder = folder
        if create and not folder.is_file():
            make_folder(folder.absolute())
        elif not any((folder / name).is_file() for name in STORE_FILES):
            raise StoreError(f"{folder} is not a store: it has no {STORE_FILE}")
        self.database: Database = Sqlite(folder)
        if url or (folder / DATABASE_URL_FILE).exists():
            from pockmark.store.postgres import open_postgres

            self.database = open_postgres(folder, url)
        try:
            self.database.prepare()
        except StoreError as error:
            if not (patient and isinstance(error, StoreAway)):
                self.database.close()
                raise

    def commit(self, capture: Capture, name: Name, photo: bytes, result: Result | None) -> bool:
        """See `Sink`. The photo is on disk before any row speaks of it."""
        file = self._keep(capture, photo)
        with self.database.writing(only=f"{capture.source}/{capture.location}") as connection:
            place = {"source": capture.source, "location": capture.location}
            here = connection.execute(_AT_PLACE, place).all()
            if is_new := capture.id not in {row.id for row in here}:
                row = _capture_columns(capture) | name_columns(name) | {"file": file}
                connection.execute(captures.insert(), row)
            if result:
                is_new = _add_result(connection, capture.id, capture.options, result)
            if any(row.id != capture.id for row in here):
                self._drop_unfinished(connection, place, capture)
        return is_new

    def add_result(self, capture_id: str, options: Options, result: Result) -> None:
        with self.database.writing() as connection:
            _add_result(connection, capture_id, options, result)

    def photo(self, file: str) -> bytes:
        try:
            data = (self.folder / file).read_bytes()
        except OSError as error:
            raise StoreError(f"the stored photo {file} cannot be read: {error.strerror}") from error
        if hashlib.sha256(data).hexdigest() != PurePosixPath(file).stem:
            raise StoreError(f"the stored photo {file} is damaged")
        return data

    def _keep(self, capture: Capture, photo: bytes) -> str | None:
        if capture.sha256 is None:
            return None
        with self.database.reading() as connection:
            file = connection.scalar(_FILE_OF, {"sha256": capture.sha256})
        suffix = PurePosixPath(capture.path).suffix.lower()
        suffix = suffix if re.fullmatch(r"\.[a-z]{3,4}", suffix) else ""
        file = file or f"photos/{capture.sha256[:2]}/{capture.sha256}{suffix}"
        path = self.folder / file
        if not path.is_file() or path.read_bytes() != photo:
            write_durably(path, photo)
        return str(file)

    def _drop_unfinished(
        self, connection: sa.Connection, place: dict[str, str], newcomer: Capture
    ) -> None:
        """A file that was bad, or only the start of itself, gives way to its next version."""
        now = in_utc(newcomer.received_at)  # old bytes may have come back
        versions = sorted(
            connection.execute(_AT_PLACE, place),
            key=lambda row: now if row.id == newcomer.id else row.received_at,
        )
        for earlier, later in pairwise(versions):
            if newcomer.id not in (earlier.id, later.id):
                continue
            statuses = {row.status for row in connection.execute(_STATUSES, {"id": earlier.id})}
            if statuses == {"error"} or self._grew(earlier.file, later.file):
                connection.execute(captures.delete().filter_by(id=earlier.id, revision=0))

    def _grew(self, earlier: str | None, later: str | None) -> bool:
        """Some copiers fill a file with zeros first."""
        if not earlier or not later:
            return False
        try:
            return self.photo(later).startswith(self.photo(earlier).rstrip(b"\0"))
        except StoreError:
            return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()


def _capture_columns(capture: Capture) -> dict[str, object]:
    plain = ("id", "source", "location", "path", "sha256", "flight")
    framing = capture.options.model_dump_json(include=set(Framing.model_fields), exclude_none=True)
    return {name: getattr(capture, name) for name in plain} | {
        "taken_at": in_utc(capture.taken_at),
        "received_at": in_utc(capture.received_at),
        "options": framing,
        "pose": capture.pose and capture.pose.model_dump_json(exclude_none=True),
        "doubt": -1 if capture.awaits_its_flight else 1,
    }


def in_utc(moment: datetime) -> datetime:
    """As the tables hold it, with no zone that a database could convert it from."""
    return moment.astimezone(UTC).replace(tzinfo=None)


def name_columns(name: Name) -> dict[str, str | None]:
    return name.model_dump() | {"sample_key": name_key(name.sample) if name.sample else None}


def version_key(digest: str, confidence: float) -> str:
    return f"{digest}@{confidence:g}"


def _add_result(
    connection: sa.Connection, capture_id: str, options: Options, result: Result
) -> bool:
    model, now = result["model"], in_utc(datetime.now(UTC))
    if not model["digest"] and result["status"] != "error":
        return True  # no model has looked at it
    key = {
        "capture_id": capture_id,
        "digest": model["digest"],
        "options": options_key(options, model),
    }
    if (known := connection.scalar(_RESULT, key)) is not None:
        if json.loads(known).get("views", 0) >= result.get("views", 0):
            return False
        connection.execute(results.delete().filter_by(**key))  # its plot has gained a view
    row = {"model": model["name"], "status": result["status"], "result": json.dumps(result)}
    connection.execute(results.insert(), key | row | {"scanned_at": now})
    version = {"version": version_key(model["digest"], options.confidence or model["confidence"])}
    connection.execute(_ADD_MODEL, version | {"info": json.dumps(model), "first_used_at": now})
    own = version | {"capture_id": capture_id}
    connection.execute(_DROP_FIGURES, own)
    connection.execute(
        figures.insert(), own | {"figures": json.dumps(figures_of(result, options.mm_per_px))}
    )
    connection.execute(
        _UPDATE, {"capture": capture_id, "status": result["status"], "doubt": doubt_of(result)}
    )
    return True
