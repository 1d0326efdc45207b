"""Puts the daemon together: a thread for each source, and a sender."""

import contextlib
import hashlib
import logging
import shutil
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from prometheus_client import start_http_server

from pockmark.errors import BundleError, PhotoError, UsageError
from pockmark.ingest.config import Config, SourceConfig
from pockmark.ingest.folder import FolderSource
from pockmark.ingest.intake import Intake, Stopping
from pockmark.ingest.monitor import Monitor, event
from pockmark.ingest.sender import Sender
from pockmark.ingest.spool import Spool
from pockmark.inputs.bundle import load_bundle
from pockmark.inputs.files import read_photo
from pockmark.scanner.engine import Engine, open_engine
from pockmark.store.capture import Capture
from pockmark.store.store import Store
from pockmark.system.extras import DRONE_MODULES, require

if TYPE_CHECKING:
    from pockmark.ingest.uplink import Uplink

DEFAULT_METRICS_PORT = 9464

_STOP_TIMEOUT_S = 10
# With `--once`, how long a failing server, store or disk is waited for.
_GIVE_UP_S = 20


def run_daemon(
    config: Config,
    monitor: Monitor,
    stop: threading.Event,
    *,
    once: bool,
    connect: Callable[[], Engine | None] | None = None,
) -> bool:
    """Runs until `stop` is set or, with `once`, all is done. Returns whether nothing was left.

    A caller that brings its own engine, or none, by `connect`, counts its own flights too.
    """
    sources = [source for source in config.sources if not (once and source.is_live)]
    for source in config.sources:
        if source not in sources:
            monitor.state(source.name, "left out: a live source has no end for --once", up=False)
    readers = {source.name: _reader(source, config, once) for source in sources}
    with contextlib.ExitStack() as held:
        own_connect = None if connect else _connector(config, held)
        connect = connect or own_connect
        assert connect
        held.push(store := _sink(config))
        spool = held.enter_context(Spool(config.spool_folder))
        _serve_metrics(config, monitor, spool, held, once)
        event("start", f"{len(spool)} photos are in the spool; the store is {config.store}")
        sender = Sender(spool, connect, store, monitor, stop, partial(_is_replaced, config))
        intakes = [Intake(source, config.confidence, spool, monitor, stop) for source in sources]
        threads = [_start(_keep_reading, readers[i.source.name], i, once) for i in intakes]
        workers = [_start(sender.run)]
        surveyor = None
        if not isinstance(store, Store):
            workers += [] if once else [_start(store.keep_reporting, monitor.registry, stop)]
        elif own_connect and any(source.drone for source in sources):
            from pockmark.ingest.surveyor import Surveyor

            surveyor = Surveyor(store, config, own_connect, monitor)
            workers += [] if once else [_start(surveyor.run, stop)]
        while not stop.wait(0.02 if once else 0.5):
            reading = any(thread.is_alive() for thread in threads)
            if once and not reading and not len(spool):
                break
            if (
                once
                and sender.is_stuck(_GIVE_UP_S)
                and (not reading or monitor.has_trouble("disk"))
            ):
                break
        finished = not len(spool) and not any(thread.is_alive() for thread in threads)
        if once and finished and surveyor:
            finished = surveyor.catch_up(quiet_s=0)
        stop.set()
        # Whatever is still being scanned after that is safe in the spool.
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        for thread in [*threads, *workers]:
            thread.join(max(0, deadline - time.monotonic()))
        event("stop", f"stopped, with {len(spool)} photos in the spool")
    return finished


def _start(target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread


def _sink(config: Config) -> "Store | Uplink":
    if isinstance(config.store, Path):
        return Store(config.store, create=True, patient=True)
    from pockmark.ingest.uplink import Uplink

    return Uplink(config.store, config.credentials)


def _connector(config: Config, held: contextlib.ExitStack) -> Callable[[], Engine]:
    """A wrong model or address stops the start. An absent server does not."""

    @cache
    def connect() -> Engine:
        engine = open_engine(
            config.model,
            config.server,
            config.device,
            retry_for_s=0,
            credentials=config.credentials,
        )
        return held.enter_context(contextlib.closing(engine))

    if config.server is None or config.device is not None:
        connect()
    else:
        from pockmark.scanner.client import Connection

        Connection(config.server, config.credentials).close()
    return connect


def _reader(source: SourceConfig, config: Config, once: bool) -> Callable[[Intake], None]:
    if source.drone:
        require("drone", "a drone source", *DRONE_MODULES)
        from pockmark.ingest.drone import read_drone

        return partial(read_drone, once=once)
    if folder := source.folder:
        return lambda intake: FolderSource(intake, folder).run(once=once)
    # Imported only for video, since FFmpeg and OpenVINO are slow to load.
    from pockmark.ingest import scene, triggers, video

    trigger = triggers.Interval(source.interval_s) if source.interval_s else triggers.Trigger()
    if source.settles:
        try:
            bundle = load_bundle(config.model)
        except BundleError as error:
            raise UsageError(
                f"the settle trigger needs the bundle on this machine: {error}"
            ) from error
        trigger = triggers.Settle(scene.Inspector(bundle), source.rest_s)
    if file := source.video_file:
        return lambda intake: video.run_video_file(intake, trigger, file)
    return lambda intake: video.run_live(intake, trigger, video.plain_keep(intake))


def _keep_reading(read: Callable[[Intake], None], intake: Intake, once: bool) -> None:
    """Whatever befalls one source, the others go on, and it is tried again."""
    with contextlib.suppress(Stopping):
        while True:
            try:
                return read(intake)
            except Stopping:
                raise
            except Exception as error:
                # Only its type is safe to show for a source that may have a password.
                intake.down(
                    f"failed: {type(error).__name__ if intake.source.is_live else repr(error)}"
                )
                intake.monitor.failed = True
            if once:
                return
            intake.pause(5)


def _is_replaced(config: Config, capture: Capture) -> bool:
    """Whether a captured file now has other bytes, which its source will bring."""
    for source in config.sources:
        if source.name == capture.source and source.folder:
            with contextlib.suppress(PhotoError):
                now = read_photo(source.folder / capture.path)
                return hashlib.sha256(now).hexdigest() != capture.sha256
    return False


def _serve_metrics(
    config: Config, monitor: Monitor, spool: Spool, held: contextlib.ExitStack, once: bool
) -> None:
    port = config.metrics_port
    monitor.spooled.set_function(lambda: len(spool))
    monitor.free.set_function(lambda: shutil.disk_usage(spool.folder).free)
    if port == 0 or (port is None and once):
        return
    try:
        server, _ = start_http_server(
            port or DEFAULT_METRICS_PORT, config.metrics_host, monitor.registry
        )
    except OSError as error:
        message = f"no metrics on port {port or DEFAULT_METRICS_PORT}: {error.strerror}"
        if port:
            raise UsageError(message) from error
        event("metrics", f"{message}; set metrics_port", logging.WARNING)
        return
    held.callback(server.server_close)
    held.callback(server.shutdown)
