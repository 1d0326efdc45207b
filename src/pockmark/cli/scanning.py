"""`pockmark scan` and `rescan`"""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from pockmark.cli import FAILED, OK, say
from pockmark.cli.options import Jsonl, Model, Scanning, StoreFolder
from pockmark.cli.progress import progress, stages
from pockmark.errors import ServerError, StoreError, UsageError

if TYPE_CHECKING:
    from pockmark.schema.result import ModelInfo, Result


def scan(
    paths: list[str],
    /,
    *,
    model: Model,
    how: Scanning = Scanning(),
    mm_per_px: float | None = None,
    region: Annotated[
        tuple[float, float, float, float] | None, Parameter(metavar="LEFT TOP RIGHT BOTTOM")
    ] = None,
    anyway: bool = False,
    out: Path | None = None,
    store: Path | None = None,
    jsonl: Jsonl = False,
) -> int:
    """Count the marks in photos.

    Args:
        paths: Photos, or folders to search.
        mm_per_px: The photos' scale. Without it, scale is judged by organ size.
        region: Count only within these pixels.
        anyway: Measure photos that would be retakes, and say why they would.
        out: Write CSV, JSON Lines and marked photos into this folder.
        store: Keep the photos and their results in this store.
    """
    from pockmark.report.folder import write_folder
    from pockmark.scanner.api import Scanner

    if out and out.exists() and not out.is_dir():
        raise UsageError(f"--out needs a folder, and {out} is a file")
    with ExitStack() as held:
        scanner = held.enter_context(
            Scanner(model, mm_per_px=mm_per_px, region=region, anyway=anyway, **vars(how))
        )
        if not (files := scanner.find(paths)):
            raise UsageError(f"no JPEG, PNG, TIFF, WebP or HEIC photos in {', '.join(paths)}")
        if store:
            from pockmark.recording import scan_files
            from pockmark.store.store import Store

            opened = held.enter_context(Store(store, create=True))
            results = scan_files(opened, scanner.engine, files, scanner.options)
        else:
            results = scanner.scan_files(files)
        if out:
            results = write_folder(out, scanner.engine.info, files, results)
        ending = "".join(f"; written to {folder}" for folder in (out, store) if folder)
        sources = [file.source for file in files]
        return _print(results, scanner.engine.info, sources, jsonl=jsonl, ending=ending)


def rescan(
    store: StoreFolder, /, *, model: Model, how: Scanning = Scanning(), jsonl: Jsonl = False
) -> int:
    """Scan a store's photos with another model. Each keeps its scale and region."""
    from pockmark import recording
    from pockmark.scanner.api import Scanner
    from pockmark.store.flights import frame_counts
    from pockmark.store.store import Store

    with Store(store) as opened, Scanner(model, **vars(how)) as scanner:
        engine = scanner.engine
        if frame_counts(opened):
            from pockmark.drone.changes import count_again
            from pockmark.drone.summary import facts, problems

            with stages() as stage:
                for flight in count_again(opened, engine, how.confidence, stage):
                    say(" ".join([f"{flight.name}:", *facts(flight), *problems(flight)]))
        if not (due := recording.not_yet_scanned(opened, engine, how.confidence)):
            say(f"Every photo in {store} already has a result from this model.")
            return OK
        results = recording.rescan(opened, engine, due, how.confidence)
        return _print(results, engine.info, [views[0].path for views in due], jsonl=jsonl)


def _print(
    results: Iterable["Result"],
    model: "ModelInfo",
    sources: list[str],
    *,
    jsonl: bool,
    ending: str = "",
) -> int:
    """Prints results as they come, and returns the exit status."""
    from pockmark.report.table import Table

    started, statuses, table = time.monotonic(), Counter[str](), Table(model, sources)
    with progress(len(sources)) as advance:
        if not jsonl:
            print(table.header())
        try:
            for result in results:
                print(result.as_json() if jsonl else "\n".join(table.rows(result)), flush=True)
                statuses[result.status] += 1
                advance()
        except (ServerError, StoreError) as error:
            say(f"pockmark: {error}, with {len(sources) - statuses.total()} photos not done")
            return FAILED
    if model.notice and not jsonl:
        print(f"\n{model.notice}", flush=True)
    tally = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    say(f"{tally} in {time.monotonic() - started:.1f} s{ending}")
    return FAILED if statuses["error"] else OK
