"""`pockmark rescan`"""

from argparse import Namespace

from pockmark.cli import OK, say
from pockmark.cli.results import print_results
from pockmark.scanner import Scanner
from pockmark.store.scanning import not_yet_scanned, rescan
from pockmark.store.store import Store


def run(args: Namespace) -> int:
    with (
        Store(args.store) as store,
        Scanner(
            args.model, server=args.server, device=args.device, confidence=args.confidence
        ) as scanner,
    ):
        due = not_yet_scanned(store, scanner.engine, args.confidence)
        if not due:
            say(f"Every photo in {args.store} already has a result from this model.")
            return OK
        sources = [views[0].path for views in due]
        return print_results(
            rescan(store, scanner.engine, due), scanner.model, sources, jsonl=args.jsonl
        )
