"""`pockmark export`"""

import json
import sys
from argparse import Namespace
from contextlib import nullcontext

from pockmark.cli import OK, say
from pockmark.errors import UsageError
from pockmark.files import STORE_FILE
from pockmark.store.catalogue import list_results
from pockmark.store.store import Store


def run(args: Namespace) -> int:
    if args.out and args.out.name.startswith(STORE_FILE):
        raise UsageError("--out names a store's own database")
    conflicts, digests = set(), set()
    with Store(args.store) as store:
        if args.model and next(list_results(store, args.model), None) is None:
            raise UsageError(f"{args.store} has no result from the model {args.model!r}")
        with args.out.open("w", encoding="utf-8") if args.out else nullcontext(sys.stdout) as out:
            for result in list_results(store, args.model):
                out.write(json.dumps(result) + "\n")
                digests.add(result["model"]["digest"])
                if result["capture"]["conflict"]:
                    conflicts.add(result["capture"]["id"])
    if len(digests) > 1:
        say(f"These results are from {len(digests)} models. --model chooses one.")
    if conflicts:
        say(f"{len(conflicts)} photos are in conflict. `pockmark photos --conflicts` lists them.")
    return OK
