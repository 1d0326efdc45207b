"""Opens a store's SQLite file, and brings an older one up to date."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from pockmark.errors import StoreError, too_new
from pockmark.store.tables import FORMAT_VERSION

_BUSY_TIMEOUT_S = 30
_MIGRATING = threading.Lock()


class Database:
    def __init__(self, path: Path) -> None:
        self._path, self._writer = path, threading.Lock()
        self._engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            # Transactions are begun by hand: the driver's own leave out table changes.
            connect_args={"timeout": _BUSY_TIMEOUT_S, "isolation_level": None},
            max_overflow=-1,
        )
        sa.event.listen(self._engine, "connect", _set_up)
        try:
            with self.reading() as connection:
                version = self._version(connection)
            if version < FORMAT_VERSION:
                self._migrate()
        except StoreError:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise StoreError(f"the store {self._path.parent} failed: {error.orig}") from error

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, with no other writer in any process."""
        # Threads queue on the lock, which is quicker than SQLite's polling.
        with self._writer, self.reading() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def close(self) -> None:
        self._engine.dispose()

    def _version(self, connection: sa.Connection) -> int:
        if not sa.inspect(connection).has_table("alembic_version"):
            return 0
        version = str(connection.scalar(sa.text("SELECT version_num FROM alembic_version")))
        if not version.isdecimal() or int(version) > FORMAT_VERSION:
            raise StoreError(too_new(f"the store {self._path.parent}", version, FORMAT_VERSION))
        return int(version)

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config, scripts = Config(), Path(__file__).with_name("migrations")
        config.set_main_option("script_location", str(scripts).replace("%", "%%"))
        # One at a time: Alembic has global state, and SQLite does not wait to change its journal.
        with _MIGRATING, FileLock(self._path.with_suffix(".lock")):
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # readers block no writer
            with self.writing() as connection:
                config.attributes["connection"] = connection
                command.upgrade(config, "head")


def _set_up(connection: Any, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")  # a commit must outlast a power cut
