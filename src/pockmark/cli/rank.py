"""`pockmark rank`"""

import json
import re
from argparse import Namespace
from dataclasses import asdict

from pockmark.cli import OK, say
from pockmark.cli.samples import model_named, say_what_is_amiss, setup_of
from pockmark.report.table import aligned, printable
from pockmark.store.store import Store
from pockmark.system.extras import require
from pockmark.trial.export import write_csv
from pockmark.trial.tables import RENDERED, Selection


def run(args: Namespace) -> int:
    require("web", "ranking", "statsmodels", "matplotlib")
    from pockmark.trial.ranking import rank
    from pockmark.trial.ranking_report import (
        HEADINGS,
        ranking_rows,
        ranking_svg,
        ranking_table,
        verdict,
    )

    with Store(args.store) as store:
        setup = setup_of(store, args)
        selection = Selection.of(
            setup.ledger(store, model_named(args)), args.trial, setup.blank_model()
        )
        trait = selection.trait(args.trait)
        for number, trial in enumerate(selection.versions, 1):
            samples = list(selection.samples(trial))
            ranking = rank(samples, trait)
            notice = RENDERED if any(sample.is_rendered for sample in samples) else ""
            rows = ranking_rows(ranking)
            if args.jsonl:
                print(json.dumps({"trial": trial, **asdict(ranking), "notice": notice or None}))
            else:
                table = [
                    [str(row[1]), *("" if v is None else f"{v:g}" for v in row[2:])] for row in rows
                ]
                words = [verdict(ranking), *ranking.notes, notice and f"Values are {notice}."]
                print(printable(f"{trial or 'Trial'}: {trait}, the least damaged first"))
                print(
                    aligned([HEADINGS[1:], *table]),
                    *map(printable, filter(None, words)),
                    "",
                    sep="\n",
                )
            if args.out:
                args.out.mkdir(parents=True, exist_ok=True)
                name = re.sub(r"\W+", "-", f"ranking {number} {trial}" if trial else "ranking")[:80]
                with (args.out / f"{name}.csv").open("wb") as file:
                    write_csv(file, ranking_table(ranking, notice), for_excel=True)
                (args.out / f"{name}.svg").write_bytes(ranking_svg(ranking, notice))
        say_what_is_amiss(selection.ledger, selection.tally)
    if args.out:
        say(f"The tables and plots are in {args.out}.")
    return OK
