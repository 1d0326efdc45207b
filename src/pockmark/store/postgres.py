"""A store whose tables are in PostgreSQL. Its folder holds the photos, and the database's URL."""

import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from pockmark.errors import StoreAway, StoreError, UsageError
from pockmark.inputs.files import DATABASE_URL_FILE, STORE_FILE
from pockmark.store.database import BUSY_TIMEOUT_S, Database
from pockmark.store.tables import captures
from pockmark.system.access import secret
from pockmark.system.durable import write_durably
from pockmark.system.extras import require

PASSWORD_VARIABLE = "POCKMARK_DATABASE_PASSWORD"

_ALL, _ONE = 0x706F636B, 0x6D61726B  # the two kinds of advisory lock
_LOCK_ALL = f"SELECT pg_advisory_xact_lock({_ALL}, 0)"
_LOCK_ONE = f"SELECT pg_advisory_xact_lock_shared({_ALL}, 0), pg_advisory_xact_lock({_ONE}, {{}})"
_CONNECTION = {
    "connect_timeout": 10,
    # A server that vanishes is noticed within a minute, and so is a client that holds a lock.
    "keepalives_idle": 20,
    "tcp_user_timeout": 40_000,
    "options": "-c tcp_keepalives_idle=20 -c tcp_user_timeout=40000",
}


def open_postgres(folder: Path, url: str | None) -> Database:
    """With a `url`, the folder becomes that database's, unless either belongs to another store."""
    require("service", "a store in PostgreSQL", "psycopg")
    file = folder / DATABASE_URL_FILE
    if file.exists():
        own = file.read_text(errors="replace").strip()
        if url and _checked(url) != _checked(own):
            raise StoreError(f"{folder} has another database: to move it, edit {file}")
        return Postgres(folder, own)
    assert url
    if (folder / STORE_FILE).exists():
        raise StoreError(f"{folder} is an SQLite store: `pockmark copy` it to a new folder")
    with closing(Postgres(folder, url)) as database, database.reading() as connection:
        if connection.scalar(sa.select(captures.c.id).limit(1)):
            raise StoreError(f"that database belongs to another store: {folder} lacks its photos")
    write_durably(file, f"{url}\n".encode())
    return Postgres(folder, url)


def _checked(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.drivername not in ("postgresql", "postgres"):
        raise UsageError("a database is named as postgresql://USER@HOST:PORT/NAME")
    if url.password or "password" in url.query:
        raise UsageError(f"the URL is kept in the store: put its password in {PASSWORD_VARIABLE}")
    return url.set(drivername="postgresql+psycopg")


class Postgres(Database):
    def __init__(self, folder: Path, url: str) -> None:
        engine = sa.create_engine(
            _checked(url).set(password=secret(PASSWORD_VARIABLE)),
            connect_args=_CONNECTION,
            pool_pre_ping=True,
            pool_size=4,
            max_overflow=12,
            pool_timeout=BUSY_TIMEOUT_S,
        )
        sa.event.listen(engine, "before_cursor_execute", _without_nul, retval=True)
        super().__init__(folder, engine)

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        with self.reading() as connection:
            yield connection.execution_options(isolation_level="REPEATABLE READ")

    @contextmanager
    def _transaction(self, only: str | None) -> Iterator[sa.Connection]:
        with self._connected() as connection:
            key = zlib.crc32((only or "").encode()) >> 1
            connection.exec_driver_sql(_LOCK_ONE.format(key) if only else _LOCK_ALL)
            yield connection
            connection.commit()

    def _failure(self, error: Exception) -> StoreError:
        failure = super()._failure(error)
        if "password" in str(failure):
            return StoreError(f"{failure}; it is taken from {PASSWORD_VARIABLE}")
        return StoreAway(*failure.args) if isinstance(error, sa.exc.OperationalError) else failure


def _without_nul(*arguments: Any) -> tuple[str, Any]:
    """PostgreSQL's text cannot hold one, and a QR code's or a search's may."""
    _, _, statement, values, _, _ = arguments

    def clean(row: dict[str, Any]) -> dict[str, Any]:
        return {n: v.replace("\0", "\ufffd") if isinstance(v, str) else v for n, v in row.items()}

    return statement, clean(values) if isinstance(values, dict) else [*map(clean, values)]
