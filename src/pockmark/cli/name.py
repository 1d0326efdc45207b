"""`pockmark name`"""

from argparse import Namespace

from pockmark.cli import OK, say
from pockmark.errors import UsageError
from pockmark.report.table import printable
from pockmark.schema.names import Name
from pockmark.store.capture import storable
from pockmark.store.catalogue import one_capture, rename
from pockmark.store.search import set_aside
from pockmark.store.store import Store


def run(args: Namespace) -> int:
    given = {part: getattr(args, part) for part in Name.model_fields}
    parts = {part: storable(text) for part, text in given.items() if text is not None}
    if not parts and args.set_aside is None:
        raise UsageError("give the photo a name, or --set-aside")
    with Store(args.store) as store:
        capture = one_capture(store, storable(args.photo))
        name = rename(store, capture, **parts)
        if args.set_aside is not None:
            set_aside(store, [capture.id], aside=args.set_aside)
    say(printable(f"{args.photo} is now {'set aside' if args.set_aside else name}"))
    return OK
