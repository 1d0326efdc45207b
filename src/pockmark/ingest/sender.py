"""Moves photos from the spool through a scan into the store. What fails stays in the spool."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

from pockmark.errors import (
    AccessError,
    PhotoRefused,
    PockmarkError,
    ServerError,
    StoreAway,
    StoreError,
)
from pockmark.ingest.folder import PATIENCE_S
from pockmark.ingest.monitor import Monitor, event
from pockmark.ingest.spool import Spool
from pockmark.recording import RemoteStore, examine, keep
from pockmark.scanner.engine import Engine
from pockmark.store.capture import Capture
from pockmark.store.store import Store

_RETRY_S = 0.5
_MAX_RETRY_S = 300


class Sender:
    def __init__(
        self,
        spool: Spool,
        connect: Callable[[], Engine | None],
        sink: Store | RemoteStore,
        monitor: Monitor,
        stop: threading.Event,
        is_replaced: Callable[[Capture], bool],
    ) -> None:
        self._spool, self._connect, self._sink = spool, connect, sink
        self._monitor, self._stop, self._is_replaced = monitor, stop, is_replaced
        self._failures = Counter[str]()
        self._progress_at = time.monotonic()

    def is_stuck(self, for_s: float) -> bool:
        """Whether something is failing, and no photo has got through for that long."""
        failing = self._monitor.has_trouble("disk", "server", "store")
        failing = failing or len(self._failures) >= len(self._spool) > 0
        return failing and time.monotonic() - self._progress_at > for_s

    def run(self) -> None:
        self._say_refused()
        while not self._stop.is_set():
            try:
                engine = self._connect()
            except PockmarkError as error:
                self._away(error)
                continue
            self._monitor.trouble("server", None)
            # One more than the engine needs, since some are waiting for the disk.
            workers = [
                threading.Thread(target=self._work, args=[engine], daemon=True)
                for _ in range(engine.concurrency + 1 if engine else 2)
            ]
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()

    def _away(self, error: Exception) -> None:
        self._monitor.trouble("server", f"{error}; photos wait in the spool")
        self._stop.wait(_RETRY_S)

    def _work(self, engine: Engine | None) -> None:
        while not self._stop.is_set():
            if (entry := self._spool.take(timeout_s=0.1)) is None:
                continue
            try:
                self._send(engine, entry)
            except ServerError as error:
                self._away(error)
                self._spool.defer(entry, 0)
            except Exception as error:
                self._failures[entry] += 1
                delay_s = min(_RETRY_S * 2 ** min(self._failures[entry], 20), _MAX_RETRY_S)
                cause = str(error) if isinstance(error, PockmarkError) else repr(error)
                message = f"a photo stays in the spool, to be tried again in {delay_s:g} s: {cause}"
                event("retry", message, logging.ERROR, entry=entry)
                self._spool.defer(entry, delay_s)

    def _send(self, engine: Engine | None, entry: str) -> None:
        try:
            capture, photo = self._spool.read(entry)
        except StoreError as error:
            return self._set_apart(entry, "damaged", str(error))
        examined = examine(engine, capture, photo)
        if examined.result:
            self._monitor.trouble("server", None)
        if examined.capture.fault and capture.is_file and not capture.fault:
            # It may be half written. If its file changes, the new bytes come by themselves.
            if self._is_replaced(capture):
                return self._finish(entry)
            quiet_since = min(capture.received_at, capture.taken_at)
            patience_s = PATIENCE_S - (datetime.now(UTC) - quiet_since).total_seconds()
            if 0 < patience_s <= PATIENCE_S:
                return self._spool.defer(entry, patience_s)
        try:
            is_new, result = keep(self._sink, engine, examined)
        except PhotoRefused as error:
            self._set_apart(entry, "refused", f"{capture.path} is not in the store: {error}")
            return self._say_refused()
        except (StoreError, AccessError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            self._monitor.trouble(
                "store", f"photos wait in the spool, as the store cannot be written: {cause}"
            )
            self._stop.wait(4 * _RETRY_S)
            if not isinstance(error, StoreAway | AccessError):  # it may be this photo alone
                self._failures[entry] += 1
            return self._spool.defer(entry, 0, self._failures[entry])
        self._monitor.trouble("store", None)
        if is_new:
            self._monitor.committed(examined.capture, examined.name, result)
        self._finish(entry)

    def _set_apart(self, entry: str, why: Literal["damaged", "refused"], cause: str) -> None:
        self._monitor.failed = True
        event(why, f"{cause}, and is kept as {self._spool.set_aside(entry, why)}", logging.ERROR)
        self._finish(entry)

    def _say_refused(self) -> None:
        folder = self._spool.folder / "refused"
        if count := len(list(folder.glob("*.photo"))):
            self._monitor.trouble("refused", f"the site refused {count} photos: see {folder}")

    def _finish(self, entry: str) -> None:
        self._spool.remove(entry)
        self._failures.pop(entry, None)
        self._progress_at = time.monotonic()
