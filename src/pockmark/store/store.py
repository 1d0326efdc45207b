"""A store: a folder with a database, and each original photo under its content's hash."""

import hashlib
import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Self

import sqlalchemy as sa

from pockmark.errors import StoreAway, StoreError
from pockmark.inputs.files import DATABASE_URL_FILE, STORE_FILE, STORE_FILES
from pockmark.schema.names import Name
from pockmark.schema.options import Framing, Options
from pockmark.schema.result import Result
from pockmark.store import rows
from pockmark.store.capture import Capture
from pockmark.store.database import Sqlite
from pockmark.store.scans import insert_scan, load_results
from pockmark.store.tables import captures
from pockmark.system.durable import make_folder, write_durably

_AT_PLACE = sa.select(*captures.c["id", "file", "fault", "received_at"]).where(
    captures.c.source == sa.bindparam("source"), captures.c.location == sa.bindparam("location")
)
_FILE_OF = sa.select(captures.c.file).where(captures.c.sha256 == sa.bindparam("sha256")).limit(1)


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
        if url or (folder / DATABASE_URL_FILE).exists():
            from pockmark.store.postgres import open_postgres

            self.database = open_postgres(folder, url)
        else:
            self.database = Sqlite(folder)
        try:
            self.database.prepare()
        except StoreError as error:
            if not (patient and isinstance(error, StoreAway)):
                self.database.close()
                raise

    def commit(self, capture: Capture, name: Name, photo: bytes, result: Result | None) -> bool:
        """Keeps a photo and its scan, if any. Returns False if both were there already.

        The photo is on disk before any row speaks of it.
        """
        file = self._keep(capture, photo)
        with self.database.writing(only=f"{capture.source}/{capture.location}") as connection:
            place = {"source": capture.source, "location": capture.location}
            here = connection.execute(_AT_PLACE, place).all()
            if is_new := capture.id not in {row.id for row in here}:
                row = _capture_columns(capture) | rows.name_columns(name) | {"file": file}
                connection.execute(captures.insert(), row)
            if result:
                is_new = insert_scan(connection, capture.id, capture.options, result)
            rows.summarise(connection, [capture.id])
            if capture.is_watched and any(row.id != capture.id for row in here):
                self._drop_unfinished(connection, place, capture)
        return is_new

    def add_scan(self, options: Mapping[str, Options], result: Result) -> None:
        """Keeps one result of a photo, or of several views together. `options` is by their ids."""
        joined = tuple(sorted(options)) if len(options) > 1 else ()
        with self.database.writing() as connection:
            for capture_id, own in options.items():
                # Ground is a frame's only once its survey is saved.
                insert_scan(connection, capture_id, own, result, joined, retired=bool(own.outlines))
            rows.check_views(connection, [joined])
            rows.summarise(connection, options)

    def result(self, scan_id: str) -> Result | None:
        with self.database.reading() as connection:
            return load_results(connection, [scan_id]).get(scan_id)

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
        """Lets a file that was unreadable, or only its own start, give way to its next version."""
        now = rows.in_utc(newcomer.received_at)  # old bytes may have come back
        versions = sorted(
            connection.execute(_AT_PLACE, place),
            key=lambda row: now if row.id == newcomer.id else row.received_at,
        )
        for earlier, later in pairwise(versions):
            if newcomer.id not in (earlier.id, later.id):
                continue
            if earlier.fault or self._grew(earlier.file, later.file):
                unfinished = rows.load_one(connection, earlier.id)
                connection.execute(captures.delete().filter_by(id=earlier.id, revision=0))
                rows.check_views(connection, (scan.joined for scan in unfinished.scans))
                rows.touch_flights(connection, [unfinished.flight])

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
    plain = ("id", "source", "location", "path", "sha256", "flight", "fault")
    framing = capture.options.model_dump_json(include=set(Framing.model_fields), exclude_none=True)
    return {name: getattr(capture, name) for name in plain} | {
        "taken_at": rows.in_utc(capture.taken_at),
        "received_at": rows.in_utc(capture.received_at),
        "options": framing,
        "pose": capture.pose and capture.pose.model_dump_json(exclude_none=True),
    }
