"""Takes a drone's memory card or video into a store, through the daemon."""

import logging
import threading
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pockmark.drone.flight import Flight
from pockmark.errors import UsageError
from pockmark.ingest.config import config_of
from pockmark.ingest.daemon import run_daemon
from pockmark.ingest.monitor import Monitor, log
from pockmark.scanner.engine import Engine
from pockmark.store.flights import flights_of
from pockmark.store.store import Store


@dataclass(frozen=True)
class Added:
    frames: int  # that are new
    flights: list[str]  # those that gained frames; or else all that the card has frames of
    is_whole: bool  # every frame came in


def add_card(folder: Path, card: Path, flight: str | None, engine: Engine | None) -> Added:
    """The engine is for frames without a position. The others wait for their flight's survey."""
    if not card.exists():
        raise UsageError(f"no such file or folder: {card}")
    source = {"name": "drone", "drone": True, "flight": flight}
    source["folder" if card.is_dir() else "url"] = str(card)
    monitor = Monitor(["drone"])
    monitor.frames = set()
    log.setLevel(logging.WARNING)
    # The card itself is the copy to fall back on, so the spool need not last.
    with Store(folder, create=True) as store, TemporaryDirectory(dir=folder, prefix=".") as spool:
        config = config_of(folder, source, spool=Path(spool))
        is_whole = run_daemon(config, monitor, threading.Event(), once=True, connect=lambda: engine)
        if not (names := flights_of(store, monitor.frames)):
            raise UsageError(f"no photos or videos in {card}")
        changed = [name for name in names if not Flight.named(store, name).is_surveyed]
    count = monitor.sources["drone"].counts["results"]
    return Added(count, changed or names, is_whole and not monitor.failed)
