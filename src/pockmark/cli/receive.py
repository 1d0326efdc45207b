"""`pockmark receive`"""

from argparse import Namespace

from pockmark.cli import OK, say
from pockmark.store.store import Store
from pockmark.system.extras import require
from pockmark.system.ports import listen


def run(args: Namespace) -> int:
    require("service", "receiving from rigs", "fastapi", "uvicorn")
    import uvicorn

    from pockmark.web.access import password_for
    from pockmark.web.receiving import make_receiver

    password = password_for(args.host)
    with listen(args.host, args.port) as listener, Store(args.store, patient=True) as store:
        app = make_receiver(store, password)
        settings = uvicorn.Config(
            app, log_level="warning", proxy_headers=False, timeout_graceful_shutdown=10
        )
        say(f"Ready: receiving at {args.host}:{listener.getsockname()[1]} into {args.store}.")
        uvicorn.Server(settings).run([listener])
    return OK
