"""`pockmark web`"""

import logging
import socket
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pockmark.cli import OK, say
from pockmark.cli.samples import setup_of
from pockmark.errors import UsageError
from pockmark.scanner.engine import Engine, open_engine
from pockmark.store.store import Store
from pockmark.system.extras import WEB_MODULES, require
from pockmark.system.ports import listen
from pockmark.trial.setup import Setup
from pockmark.trial.versions import stored_versions

if TYPE_CHECKING:
    from pockmark.web.context import AppContext


def run(args: Namespace) -> int:
    require("web", "the web bench", *WEB_MODULES)
    import uvicorn

    from pockmark.web.access import password_for
    from pockmark.web.app import make_app
    from pockmark.web.context import AppContext

    password = password_for(args.host)
    if args.watch and not args.watch.is_dir():
        raise UsageError(f"--watch needs a folder, and there is none at {args.watch}")
    if args.certificate and not args.certificate.is_file():
        raise UsageError(f"no such file: {args.certificate}")
    with ExitStack() as held:
        listener = held.enter_context(listen(args.host, args.port))
        model = open_engine(args.model, args.server) if args.model else None
        store = held.enter_context(Store(args.store, create=True))
        setup = setup_of(store, args)
        setup.remember(store)
        context = AppContext(store, setup, model or _no_model(store, setup))
        if args.watch:
            held.enter_context(_watching(context, args.watch))
        app = make_app(context, password)
        settings = uvicorn.Config(
            app,
            log_level="warning",
            ssl_certfile=args.certificate,
            proxy_headers=False,
            timeout_graceful_shutdown=10,
        )
        host = {"0.0.0.0": socket.gethostname(), "::": socket.gethostname()}.get(
            args.host, args.host
        )
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        scheme = "https" if args.certificate else "http"
        say(f"Ready: open {scheme}://{address} in a browser. Ctrl-C stops it.")
        if password and not args.certificate:
            say("Without --certificate, others on the network can read the password and photos.")
        uvicorn.Server(settings).run([listener])
    return OK


def _no_model(store: Store, setup: Setup) -> Engine:
    """It marks what the user says, or else what the store's newest model does."""
    from pockmark.web.context import NoModel

    blank = setup.blank_model()
    if not setup.choices.assay and (versions := stored_versions(store)):
        blank.update({"assay": versions[-1].info["assay"], "classes": versions[-1].info["classes"]})
    return NoModel(blank)


@contextmanager
def _watching(context: "AppContext", folder: Path) -> Iterator[None]:
    """The ingest daemon, on a thread and with a spool of its own."""
    from pockmark.ingest.config import config_of
    from pockmark.ingest.daemon import run_daemon
    from pockmark.ingest.monitor import Monitor, log

    store = context.store.folder
    if folder.resolve() in (store.resolve(), store.resolve() / "photos"):
        raise UsageError("--watch names the store: give each its own folder")
    config = config_of(store, {"name": "bench", "folder": folder}, spool=store / "web-spool")
    context.monitor, stop = (monitor := Monitor(["bench"])), threading.Event()
    log.setLevel(logging.WARNING if context.model["digest"] else logging.ERROR)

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
