"""Counts each of the daemon's flights once its frames have stopped coming."""

import logging
import threading
import time
from collections.abc import Callable

from pockmark.drone.changes import Change, apply
from pockmark.drone.flight import Flight
from pockmark.drone.summary import facts, problems
from pockmark.errors import PockmarkError
from pockmark.ingest.config import Config
from pockmark.ingest.monitor import Monitor, event
from pockmark.scanner.engine import Engine
from pockmark.store.flights import frame_counts
from pockmark.store.store import Store

# Longer than a turn at the end of a line, since new frames move every cell a little.
QUIET_S = 10

_POLL_S, _RETRY_S = 2, 30


class Surveyor:
    def __init__(
        self, store: Store, config: Config, connect: Callable[[], Engine], monitor: Monitor
    ) -> None:
        self._store, self._connect, self._monitor = store, connect, monitor
        self._sources = [source.name for source in config.sources if source.drone]
        self._confidence = config.confidence
        self._since: dict[str, tuple[int, float]] = {}  # each flight's frames, and since when
        self._counted: dict[str, int] = {}

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(_POLL_S if self.catch_up(QUIET_S) else _RETRY_S):
            pass

    def catch_up(self, quiet_s: float) -> bool:
        """Returns whether nothing failed. One flight's failure holds up no other."""
        causes = []
        try:
            counts = frame_counts(self._store, self._sources)
        except PockmarkError as error:
            counts, causes = {}, [str(error)]
        for name, count in counts.items():
            if self._since.get(name, (None, 0))[0] != count:
                self._since[name] = count, time.monotonic()
            is_quiet = time.monotonic() - self._since[name][1] >= quiet_s
            if is_quiet and self._counted.get(name) != count:
                try:
                    self._survey(name)
                    # Frames of another field may have left it.
                    self._counted[name] = min(count, frame_counts(self._store)[name])
                except Exception as error:
                    causes.append(str(error) if isinstance(error, PockmarkError) else repr(error))
        self._monitor.trouble(
            "survey", f"a flight waits to be counted: {causes[0]}" if causes else None
        )
        return not causes

    def _survey(self, name: str) -> None:
        if Flight.named(self._store, name).is_surveyed:
            return
        flight = apply(self._store, name, Change(self._connect(), self._confidence))
        assert flight.survey
        self._monitor.failed |= bool(flight.survey.refusal)
        level = logging.WARNING if problems(flight) else logging.INFO
        message = " ".join([f"{flight.name}:", *facts(flight), *problems(flight)])
        event("flight", message, level, flight=flight.name, counts=flight.survey.counts)
