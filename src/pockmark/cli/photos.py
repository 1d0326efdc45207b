"""`pockmark photos`"""

import json
from argparse import Namespace

from pockmark.cli import OK
from pockmark.report.table import printable
from pockmark.store.catalogue import list_captures
from pockmark.store.search import conflicting_ids
from pockmark.store.store import Store

_WIDTHS = {"id": 8, "trial": 12, "replication": 11, "sample": 14, "section": 7, "path": 0}


def run(args: Namespace) -> int:
    with Store(args.store) as store:
        if not args.jsonl:
            print("  ".join(name.ljust(width) for name, width in _WIDTHS.items()))
        in_conflict = conflicting_ids(store)
        for capture in list_captures(store):
            capture["conflict"] |= capture["id"] in in_conflict
            if (args.unnamed and (capture["sample"] or capture["flight"])) or (
                args.conflicts and not capture["conflict"]
            ):
                continue
            if args.jsonl:
                print(json.dumps(capture))
                continue
            shown = capture | {"id": capture["id"][:8]}
            cells = [printable(shown[name] or "-").ljust(width) for name, width in _WIDTHS.items()]
            cells += [f"same bytes as {capture['copy_of'][:8]}"] if capture["copy_of"] else []
            print(
                "  ".join(
                    cells
                    + ["CONFLICT"] * capture["conflict"]
                    + ["set aside"] * capture["set_aside"]
                )
            )
    return OK
