"""`pockmark name`"""

from argparse import Namespace

from pockmark.cli import OK, say
from pockmark.names import Name
from pockmark.report.table import printable
from pockmark.store.capture import storable
from pockmark.store.catalogue import rename
from pockmark.store.store import Store


def run(args: Namespace) -> int:
    given = {part: getattr(args, part) for part in Name.model_fields}
    parts = {part: storable(text) for part, text in given.items() if text is not None}
    with Store(args.store) as store:
        name = rename(store, storable(args.photo), **parts)
    say(printable(f"{args.photo} is now {name}"))
    return OK
