"""`pockmark ingest`"""

import contextlib
import logging
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator

from pockmark.cli import FAILED, OK
from pockmark.ingest.config import load_config
from pockmark.ingest.daemon import run_daemon
from pockmark.ingest.monitor import JsonLines, Monitor, event, log
from pockmark.report.table import printable

_STATUS_EVERY_S = 60


def run(args: Namespace) -> int:
    config, stop = load_config(args.config), threading.Event()
    monitor = Monitor([source.name for source in config.sources])
    for request in (signal.SIGINT, signal.SIGTERM):
        # From another thread, since the interrupted one may hold the event's own lock.
        signal.signal(request, lambda *_: threading.Thread(target=stop.set).start())
    log.propagate = False
    with _for_a_person(monitor) if sys.stderr.isatty() else _for_a_log(monitor, stop):
        finished = run_daemon(config, monitor, stop, once=args.once)
    return FAILED if args.once and (monitor.failed or not finished) else OK


@contextlib.contextmanager
def _for_a_person(monitor: Monitor) -> Iterator[None]:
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
def _for_a_log(monitor: Monitor, stop: threading.Event) -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    log.addHandler(handler)

    def report() -> None:
        while not stop.wait(_STATUS_EVERY_S):
            for line in monitor.lines():
                event("status", line)

    threading.Thread(target=report, daemon=True).start()
    yield
