"""`pockmark rescan`"""

from argparse import Namespace

from pockmark.cli import OK, say
from pockmark.cli.progress import stages
from pockmark.cli.results import print_results
from pockmark.report.table import printable
from pockmark.scanner.api import Scanner
from pockmark.scanner.engine import Engine
from pockmark.schema.result import Result
from pockmark.store.scanning import not_yet_scanned, rescan
from pockmark.store.search import frame_counts
from pockmark.store.store import Store
from pockmark.store.stored_result import plain
from pockmark.system.extras import DRONE_MODULES, require


def run(args: Namespace) -> int:
    with (
        Store(args.store) as store,
        Scanner(
            args.model, server=args.server, device=args.device, confidence=args.confidence
        ) as scanner,
    ):
        due = not_yet_scanned(store, scanner.engine, args.confidence)
        if flights := frame_counts(store):
            _count_again(store, list(flights), scanner.engine, args.confidence)
        if not due:
            say(f"Every photo in {args.store} already has a result from this model.")
            return OK
        sources = [views[0].path for views in due]
        return print_results(
            map(Result.model_validate, rescan(store, scanner.engine, due)),
            scanner.engine.info,
            sources,
            jsonl=args.jsonl,
        )


def _count_again(store: Store, names: list[str], engine: Engine, confidence: float | None) -> None:
    """A flight holds one model's figures, so a model of another assay must leave them alone."""
    require("drone", "counting a flight", *DRONE_MODULES)
    from pockmark.drone.flight import Flight
    from pockmark.drone.summary import facts, problems
    from pockmark.drone.survey import survey
    from pockmark.drone.tally import model_of

    for name in names:
        with Flight.changing(store, name) as flight, stages() as stage:
            if (model := model_of(flight)) and model["assay"] == plain(engine.info)["assay"]:
                survey(flight, engine, confidence, stage)
                say(printable(" ".join([f"{name}:", *facts(flight), *problems(flight)])))
