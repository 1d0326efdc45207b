"""The list of files that a spool has taken. Losing it costs reading them again, and no more."""

import contextlib
import os
import sqlite3
import threading
from pathlib import Path

from pockmark.errors import StoreError


class SeenFiles:
    """The size and times that each file had when it was taken."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        try:
            self._open(path)
        except sqlite3.OperationalError as error:
            raise StoreError(f"the spool {path.parent} failed: {error}") from error
        except sqlite3.DatabaseError:
            self._database.close()
            path.unlink()
            self._open(path)

    def _open(self, path: Path) -> None:
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE TABLE IF NOT EXISTS seen (source TEXT, path BLOB, stamp TEXT,"
            " PRIMARY KEY (source, path)) WITHOUT ROWID"
        )

    def of(self, source: str) -> dict[str, str]:
        with self._lock:
            rows = self._database.execute("SELECT path, stamp FROM seen WHERE source = ?", [source])
            return {os.fsdecode(path): stamp for path, stamp in rows}

    def add(self, source: str, path: str, stamp: str) -> None:
        row = source, os.fsencode(path), stamp
        with self._lock, contextlib.suppress(sqlite3.Error):  # then it is only read once more
            self._database.execute("REPLACE INTO seen VALUES (?, ?, ?)", row)

    def close(self) -> None:
        with self._lock:
            self._database.close()
