"""Shows the daemon's events: to a person at a terminal, or as lines of JSON."""

import contextlib
import logging
import threading
from collections.abc import Iterator

from pockmark.ingest.monitor import JsonLines, Monitor, event, log
from pockmark.system.text import printable

_STATUS_EVERY_S = 60


@contextlib.contextmanager
def for_a_person(monitor: Monitor) -> Iterator[None]:
    """Events scroll past, above a live line for each source."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True, highlight=False)

    class Scroll(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            style = "dim" if record.levelno == logging.INFO else "yellow"
            console.print(Text(printable(self.format(record)), style))

    handler = Scroll()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    with Live(console=console, get_renderable=lambda: Text("\n".join(monitor.lines()), "bold")):
        yield


@contextlib.contextmanager
def for_a_log(monitor: Monitor, stop: threading.Event) -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    log.addHandler(handler)

    def report() -> None:
        while not stop.wait(_STATUS_EVERY_S):
            for line in monitor.lines():
                event("status", line)

    threading.Thread(target=report, daemon=True).start()
    yield
