"""`pockmark map`"""

import json
import logging
import threading
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pockmark.cli import FAILED, OK, say
from pockmark.cli.output import opened
from pockmark.cli.progress import stages
from pockmark.errors import UsageError
from pockmark.report.geojson import feature_collection
from pockmark.report.table import aligned, printable
from pockmark.scanner.engine import Engine, open_engine
from pockmark.schema.options import Options
from pockmark.store.store import Store
from pockmark.system.extras import DRONE_MODULES, require

if TYPE_CHECKING:
    from pockmark.drone.flight import Flight


def run(args: Namespace) -> int:
    require("drone", "mapping a flight", *DRONE_MODULES)
    from pockmark.drone.flight import Flight

    _check(args)
    with ExitStack() as held:
        engine = None
        if args.model:
            engine = held.enter_context(closing(open_engine(args.model, args.server, args.device)))
        names, is_whole = _add(args, engine) if engine and args.add else ([args.flight], True)
        store = held.enter_context(Store(args.store))
        if len(names) > 1 and (args.out or args.control_points or args.shift):
            raise UsageError(
                f"its frames are kept, as {' and '.join(map(str, names))}: choose a --flight"
            )
        for name in names:
            with Flight.changing(store, name) as flight:
                _update(flight, engine, args)
            is_whole &= _report(flight, args)
        return OK if is_whole else FAILED


def _check(args: Namespace) -> None:
    Options.parse({"confidence": args.confidence})
    if args.add and not args.model:
        raise UsageError("--add needs --model, to count with")
    if args.add and not args.add.exists():
        raise UsageError(f"no such file or folder: {args.add}")
    if bool(args.corners) != bool(args.rows and args.columns):
        raise UsageError("--corners, --rows and --columns go together")
    for one, other in (("plots", "corners"), ("control_points", "shift")):
        if getattr(args, one) and getattr(args, other):
            raise UsageError(f"give --{one.replace('_', '-')} or --{other}, not both")
    inputs = [path.resolve() for path in (args.plots, args.control_points) if path]
    if args.out and args.out.resolve() in inputs:
        raise UsageError("--out names a file that is being read")


def _add(args: Namespace, engine: Engine) -> tuple[list[str | None], bool]:
    """Through the ingest daemon. Returns the flights, and whether every frame came in."""
    from pockmark.ingest.config import config_of
    from pockmark.ingest.daemon import run_daemon
    from pockmark.ingest.monitor import Monitor, log

    place = {"folder" if args.add.is_dir() else "url": str(args.add)}
    source = {"name": "drone", "drone": True, "flight": args.flight, **place}
    monitor = Monitor(["drone"])
    log.setLevel(logging.WARNING)
    # The card itself is the copy to fall back on, so the spool need not last.
    with Store(args.store, create=True), TemporaryDirectory(dir=args.store, prefix=".") as spool:
        config = config_of(args.store, source, spool=Path(spool))
        is_whole = run_daemon(
            config, monitor, threading.Event(), once=True, connect=lambda: engine, surveys=False
        )
    if not monitor.flights:
        raise UsageError(f"no photos or videos in {args.add}")
    say(f"{monitor.sources['drone'].counts['results']:,} new frames from {args.add}.")
    return list(monitor.flights), is_whole and not monitor.failed


def _mounting(args: Namespace) -> dict[str, float]:
    given = zip(
        ("fov_deg", "height_m", "pitch_deg", "accuracy_m"),
        (args.fov, args.height, args.pitch, args.accuracy),
        strict=True,
    )
    return {name: value for name, value in given if value is not None}


def _update(flight: "Flight", engine: Engine | None, args: Namespace) -> None:
    from pockmark.drone import changes
    from pockmark.drone.alignment import read_control_points
    from pockmark.drone.boundaries import boundary_files, grid_between, read_boundaries
    from pockmark.drone.survey import survey
    from pockmark.inputs.sheet import sheet_bytes

    if engine is None and (flight.survey is None or _mounting(args)):
        raise UsageError(f"{flight.name} has to be counted: give --model")
    # Read first, so that a wrong file is told before the long part.
    plots = None
    if args.plots:
        files = boundary_files(args.plots)
        plots = read_boundaries(files, flight.positions(), crs=args.crs, id_column=args.id_column)
    elif args.corners:
        layout = args.corners, args.rows, args.columns, flight.positions()
        plots = grid_between(*layout, serpentine=args.serpentine, crs=args.crs)
    sheet = args.control_points and sheet_bytes(args.control_points)
    if engine:
        changes.set_mounting(flight, _mounting(args))
        with stages() as stage:
            survey(flight, engine, args.confidence, stage)
    points = None
    if flight.owners and args.control_points:
        points = read_control_points(flight, sheet, args.control_points.name, args.crs)
    elif flight.owners and args.shift:
        points = changes.shifted(flight, *args.shift)
    changes.change(
        flight, plots=plots, control_points=points, buffer_m=args.buffer, trial=args.trial
    )


def _report(flight: "Flight", args: Namespace) -> bool:
    """Returns whether it has the totals that were asked for."""
    from pockmark.drone.layers import features_of
    from pockmark.drone.summary import facts, problems
    from pockmark.drone.tally import model_of, plot_records

    survey, model = flight.survey, model_of(flight)
    has_totals = bool(survey and not survey.refusal and not survey.withheld)
    for line in (f"{flight.name}:", *facts(flight), *problems(flight), model and model["notice"]):
        if line:
            say(printable(line))
    if args.out:
        features = features_of(flight, args.layer)
        with opened(None if str(args.out) == "-" else args.out) as file:
            file.writelines(feature_collection(features))
    if str(args.out) != "-" and survey and has_totals:
        whole = {"flight": flight.name, "area_m2": survey.area_m2}
        whole |= {f"count_{name}": count for name, count in (survey.counts or {}).items()}
        _print(plot_records(flight) or [whole], jsonl=args.jsonl)
    return has_totals


def _print(records: list[dict[str, Any]], *, jsonl: bool) -> None:
    if jsonl:
        print(*map(json.dumps, records), sep="\n")
        return
    headings = [heading.removeprefix("count_") for heading in records[0]]
    rows = [["" if cell is None else str(cell) for cell in record.values()] for record in records]
    print(aligned([headings, *rows]))
