"""`pockmark web` and `receive`"""

import socket
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pockmark.cli import say
from pockmark.cli.options import AssayName, Port, Samples, Server, StoreFolder, listed
from pockmark.errors import UsageError
from pockmark.system.extras import WEB_MODULES, require
from pockmark.system.ports import listen

Host = Annotated[str, Parameter(help="Any other address needs POCKMARK_PASSWORD.")]


def web(
    store: StoreFolder,
    /,
    *,
    model: str | None = None,
    server: Server = None,
    watch: Path | None = None,
    sheet: Samples = Samples(),
    assay: AssayName | None = None,
    classes: str | None = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    certificate: Path | None = None,
) -> None:
    """Take, name, review and rank photos in a browser.

    Args:
        model: Scan new photos with this: a shipped name, or a bundle's folder.
        watch: Take the photos that appear in this folder.
        assay: What to mark, without a model. The default is holes.
        classes: Its classes as A,B if they are not the usual.
        certificate: Serve HTTPS with this PEM file of a certificate and its key.
    """
    require("web", "the web bench", *WEB_MODULES)
    from pockmark.scanner.engine import open_engine
    from pockmark.store.store import Store
    from pockmark.trial.setup import Setup
    from pockmark.web.access import password_for
    from pockmark.web.app import make_app
    from pockmark.web.context import AppContext
    from pockmark.web.serving import serve
    from pockmark.web.watching import watching

    password = password_for(host)
    if watch and not watch.is_dir():
        raise UsageError(f"--watch needs a folder, and there is none at {watch}")
    if certificate and not certificate.is_file():
        raise UsageError(f"no such file: {certificate}")
    with ExitStack() as held:
        listener = held.enter_context(listen(host, port))
        engine = open_engine(model, server) if model else None
        opened = held.enter_context(Store(store, create=True))
        setup = Setup.load(opened, assay=assay, classes=listed(classes), **vars(sheet))
        setup.remember(opened)
        context = AppContext(opened, setup, engine)
        if watch:
            held.enter_context(watching(context, watch))
        app, name = make_app(context, password), f"[{host}]" if ":" in host else host
        name = socket.gethostname() if host in ("0.0.0.0", "::") else name
        address = f"{'https' if certificate else 'http'}://{name}:{listener.getsockname()[1]}"
        say(f"Ready: open {address} in a browser. Ctrl-C stops it.")
        if password and not certificate:
            say("Without --certificate, others on the network can read the password and photos.")
        serve(app, listener, certificate)


def receive(store: StoreFolder, /, *, host: Host = "127.0.0.1", port: Port = 8002) -> None:
    """Take in what remote rigs send through the gateway."""
    require("service", "receiving from rigs", "fastapi", "uvicorn")
    from pockmark.store.store import Store
    from pockmark.web.access import password_for
    from pockmark.web.receiving import make_receiver
    from pockmark.web.serving import serve

    password = password_for(host)
    with listen(host, port) as listener, Store(store, patient=True) as opened:
        app = make_receiver(opened, password)
        say(f"Ready: receiving at {host}:{listener.getsockname()[1]} into {store}.")
        serve(app, listener)
