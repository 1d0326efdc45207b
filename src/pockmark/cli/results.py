"""Prints results as they come, for `scan` and `rescan`."""

import time
from collections import Counter
from collections.abc import Iterable

from pockmark.cli import FAILED, OK, say
from pockmark.cli.progress import progress
from pockmark.errors import ServerError, StoreError
from pockmark.report.table import Table
from pockmark.schema.result import ModelInfo, Result


def print_results(
    results: Iterable[Result],
    model: ModelInfo,
    sources: list[str],
    *,
    jsonl: bool,
    ending: str = "",
) -> int:
    """Returns the exit status."""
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
