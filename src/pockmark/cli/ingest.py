"""`pockmark ingest`"""

import signal
import sys
import threading
from pathlib import Path

from pockmark.cli import FAILED, OK


def ingest(config: Path, /, *, once: bool = False) -> int:
    """Stream photos from cameras and folders into a store.

    Args:
        config: A YAML file.
        once: Finish what is there, then exit.
    """
    from pockmark.ingest.config import load_config
    from pockmark.ingest.console import for_a_log, for_a_person
    from pockmark.ingest.daemon import run_daemon
    from pockmark.ingest.monitor import Monitor, log

    settings, stop = load_config(config), threading.Event()
    monitor = Monitor([source.name for source in settings.sources])
    for request in (signal.SIGINT, signal.SIGTERM):
        # From another thread, since the interrupted one may hold the event's own lock.
        signal.signal(request, lambda *_: threading.Thread(target=stop.set).start())
    log.propagate = False
    with for_a_person(monitor) if sys.stderr.isatty() else for_a_log(monitor, stop):
        finished = run_daemon(settings, monitor, stop, once=once)
    return FAILED if once and (monitor.failed or not finished) else OK
