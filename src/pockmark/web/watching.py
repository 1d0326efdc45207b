"""The bench's own hot folder."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pockmark.errors import UsageError
from pockmark.ingest.config import config_of
from pockmark.ingest.daemon import run_daemon
from pockmark.ingest.monitor import Monitor, log
from pockmark.web.context import AppContext


@contextmanager
def watching(context: AppContext, folder: Path) -> Iterator[None]:
    """Runs the ingest daemon on a thread, with a spool of its own."""
    store = context.store.folder
    if folder.resolve() in (store.resolve(), store.resolve() / "photos"):
        raise UsageError("--watch names the store: give each its own folder")
    config = config_of(store, {"name": "bench", "folder": folder}, spool=store / "web-spool")
    context.monitor, stop = (monitor := Monitor(["bench"])), threading.Event()
    log.setLevel(logging.WARNING)

    def watch() -> None:
        try:
            run_daemon(config, monitor, stop, once=False, connect=lambda: context.engine)
        except Exception as error:
            monitor.trouble("store", f"{folder} is not being watched: {error}")

    (thread := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
