"""A store's database: its transactions and its format. SQLite is here; PostgreSQL is beside it."""

import os
import shutil
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from pockmark.errors import StoreError, too_new
from pockmark.inputs.files import STORE_FILE
from pockmark.store.tables import FORMAT_VERSION

BUSY_TIMEOUT_S = 30

_MIGRATING = threading.Lock()  # Alembic has global state


class Database(ABC):
    is_read_only = False

    def __init__(self, folder: Path, engine: sa.Engine) -> None:
        self._folder, self._engine, self._is_prepared = folder, engine, False

    def prepare(self) -> None:
        """Makes its tables, or brings older ones up to date."""
        if not self._is_prepared:
            with self._connected() as connection:
                version = self._version(connection)
            if version < FORMAT_VERSION:
                self._migrate()
            self._is_prepared = True

    def reading(self) -> AbstractContextManager[sa.Connection]:
        self.prepare()
        return self._connected()

    def writing(
        self, only: str | None = None, *, is_cache: bool = False
    ) -> AbstractContextManager[sa.Connection]:
        """One transaction, with no other writer in any process.

        With `only`, writers that name something else may go on beside it.
        """
        if self.is_read_only and not is_cache:
            raise StoreError(f"the store {self._folder} is read-only")
        self.prepare()
        return self._transaction(only)

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[sa.Connection]:
        """Reads every table as it was at one moment, and holds up no writer."""

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _transaction(self, only: str | None) -> AbstractContextManager[sa.Connection]: ...

    def _failure(self, error: Exception) -> StoreError:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        return StoreError(f"the store {self._folder} failed: {cause}")

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise self._failure(error) from error

    def _version(self, connection: sa.Connection) -> int:
        if not sa.inspect(connection).has_table("alembic_version"):
            return 0
        version = str(connection.scalar(sa.text("SELECT version_num FROM alembic_version")))
        if not version.isdecimal() or int(version) > FORMAT_VERSION:
            raise StoreError(too_new(f"the store {self._folder}", version, FORMAT_VERSION))
        return int(version)

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config, scripts = Config(), Path(__file__).with_name("migrations")
        config.set_main_option("script_location", str(scripts).replace("%", "%%"))
        with _MIGRATING, self._transaction(None) as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


class Sqlite(Database):
    """One that cannot be written is read from a copy, where an older format can be upgraded."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / STORE_FILE
        self.is_read_only = self._file.exists() and not all(
            os.access(path, os.W_OK) for path in (folder, self._file)
        )
        if self.is_read_only:
            self._copy = TemporaryDirectory()
            for path in folder.glob(f"{STORE_FILE}*"):  # with its log
                shutil.copyfile(path, Path(self._copy.name, path.name))
            self._file = Path(self._copy.name, STORE_FILE)
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(self._file)),
            # Transactions are begun by hand: the driver's own leave out table changes.
            connect_args={"timeout": BUSY_TIMEOUT_S, "isolation_level": None},
            max_overflow=-1,
        )
        sa.event.listen(engine, "connect", _set_up)
        super().__init__(folder, engine)
        self._writer = threading.Lock()

    def close(self) -> None:
        super().close()
        if self.is_read_only:
            self._copy.cleanup()

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        with self.reading() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def _transaction(self, only: str | None) -> Iterator[sa.Connection]:
        # Threads queue on the lock, which is quicker than SQLite's polling.
        with self._writer, self._connected() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def _migrate(self) -> None:
        # One at a time, since SQLite does not wait to change its journal.
        with FileLock(self._file.with_suffix(".lock")):
            with self._connected() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # readers block no writer
            super()._migrate()


def _set_up(connection: Any, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")  # a commit must outlast a power cut
