"""What `export`, `rank` and `web` share."""

from argparse import Namespace
from collections import Counter

from pockmark.cli import say
from pockmark.inputs.bundle import load_bundle, names_a_folder
from pockmark.report.table import printable
from pockmark.store.store import Store
from pockmark.trial.results import TrialResults
from pockmark.trial.setup import Setup


def model_named(args: Namespace) -> str | None:
    """Only a command may name a folder: a page's visitor must not reach the server's files."""
    return (
        load_bundle(args.model).digest if args.model and names_a_folder(args.model) else args.model
    )


def setup_of(store: Store, args: Namespace) -> Setup:
    names = ("id_column", "sections", "mm_per_px", "assay", "classes")
    return Setup.load(store, args.samples, **{name: getattr(args, name, None) for name in names})


def say_what_is_amiss(ledger: TrialResults, tally: Counter[str]) -> None:
    if layout := ledger.layout:
        for problem in layout.problems:
            say(printable(f"{layout.file_name}: {problem}"))
    for stray in ledger.strays():
        say(printable(f"{stray.path} is in no plot: {stray.cause}"))
    statuses = ", ".join(f"{count} {status}" for status, count in tally.most_common())
    ending = "; only complete ones have a value" * (set(tally) - {"complete"} != set())
    say(f"{tally.total()} plots: {statuses or 'none'}{ending}.")
