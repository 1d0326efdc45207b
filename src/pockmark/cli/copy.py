"""`pockmark copy`"""

from argparse import Namespace

from pockmark.cli import FAILED, OK, say
from pockmark.errors import UsageError
from pockmark.report.table import printable
from pockmark.store.copying import copy_store
from pockmark.store.store import Store


def run(args: Namespace) -> int:
    if args.link_to and not args.link_to.is_dir():
        raise UsageError(f"--link-to needs an earlier copy, and there is none at {args.link_to}")
    if args.source.resolve() == args.target.resolve():
        raise UsageError("a store cannot be copied onto itself")
    faults: list[str] = []
    with Store(args.source) as source, Store(args.target, create=True, url=args.database) as target:
        count = copy_store(source, target, args.link_to, faults.append)
    for fault in faults:
        say(printable(f"{fault}, and was left out"))
    say(f"{count:,} captures are in {args.target}, with their photos and results.")
    return FAILED if faults else OK
