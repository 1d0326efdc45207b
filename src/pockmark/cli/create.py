"""`pockmark create`"""

from argparse import Namespace

from pockmark.cli import OK, say
from pockmark.store.store import Store


def run(args: Namespace) -> int:
    with Store(args.store, create=True, url=args.database):
        say(f"The store {args.store} is ready.")
    return OK
