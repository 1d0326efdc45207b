"""The Bench page: the latest photo, its count, and what comes next."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from pockmark.schema.limits import MAX_MEGABYTES
from pockmark.schema.names import Name, name_key
from pockmark.store import search
from pockmark.store.corrections import current
from pockmark.trial.observation import Observation
from pockmark.trial.results import TrialResults
from pockmark.trial.sample_sheet import Plot
from pockmark.web.context import AppContext, Context, page

router = APIRouter()

_RECENT = 7
_VIEWS = ("TOP", "BOTTOM")


@router.get("/")
def bench(context: Context) -> HTMLResponse:
    return page(
        "bench.html",
        tab="Bench",
        max_megabytes=MAX_MEGABYTES,
        stamp=stamp(context),
        **_state(context, 0),
    )


@router.get("/bench/now")
def now(context: Context, skip: Annotated[int, Query(ge=0, le=10_000)] = 0) -> HTMLResponse:
    return page("bench_now.html", **_state(context, skip))


@router.get("/api/bench/stamp")
def stamp(context: Context) -> str:
    """Changes whenever the page would."""
    rows = search.latest(context.store, _RECENT)
    states = [(r.id, r.sample, r.section, r.replication, r.doubt, r.revision) for r in rows]
    return f"{hash((*states, *_troubles(context), id(context.setup))):x}"


def _troubles(context: AppContext) -> list[str]:
    return context.monitor.troubles() if context.monitor else []


def _state(context: AppContext, skip: int) -> dict[str, Any]:
    rows = search.latest(context.store, _RECENT)
    latest, recent = next(iter(rows), None), rows[1:]
    ledger = context.own_ledger()
    named = next((row for row in rows if row.sample), None)
    sample, start = _sample_of(ledger, named) if named else (None, 0)
    upcoming = islice(_still_to_take(ledger, sample, start), skip, None)
    result = current(context.store, latest.id, context.model["digest"]).result if latest else None
    own = sample if latest and latest is named else None
    return {
        "latest": latest,
        "recent": recent,
        "result": result,
        "sample": own,
        "has_rivals": bool(own and latest and latest.id in own.rivals),
        "next": next(upcoming, None),
        "extra": _optional_section(ledger, sample) if sample else None,
        "has_sheet": ledger.layout is not None,
        "model": context.model,
        "troubles": _troubles(context),
    }


def _sample_of(ledger: TrialResults, capture: Any) -> tuple[Observation | None, int]:
    """Its sample, and that sample's row in the sheet."""
    version = next(iter(ledger.versions), None)
    if ledger.layout is None:
        return ledger.sample_named(capture, version), 0
    plots = ledger.plots_meant(capture)
    return ledger.sample_of(plots[0], version) if len(plots) == 1 else (None, 0)


def _still_to_take(
    ledger: TrialResults, sample: Observation | None, start: int
) -> Iterator[tuple[Plot, Name]]:
    """Onwards from a sample through its trial, and then from the top of that trial."""
    samples: Iterator[Observation] = iter([sample] if sample else [])
    if ledger.layout:
        version = next(iter(ledger.versions), None)
        trials = ledger.trials
        trial = sample.plot.trial if sample else trials[0]
        following = trials[trials.index(trial) + 1 :][:1]
        samples = chain(
            ledger.samples(trial, version, start),
            islice(ledger.samples(trial, version), start),
            *(ledger.samples(name, version) for name in following),
        )
    for one in samples:
        lacking = one.lacking
        if ledger.assay == "plot-score" and lacking == [""]:
            lacking = [_VIEWS[0]]
        yield from (_named(one, section) for section in lacking)


def _optional_section(ledger: TrialResults, sample: Observation) -> tuple[Plot, Name] | None:
    optional = _VIEWS[1:] if ledger.assay == "plot-score" else ledger.protocol.optional
    taken = {name_key(photo.section) for photo in sample.photos}
    left = [section for section in optional if name_key(section) not in taken]
    return _named(sample, left[0]) if left and sample.status == "complete" else None


def _named(sample: Observation, section: str) -> tuple[Plot, Name]:
    """Filed as the sample's other photos are, so that they stay one sample."""
    plot = sample.plot
    trial = sample.photos[0].trial if sample.photos else plot.trial
    return plot, Name.tidy(
        trial=trial, replication=plot.replication, sample=plot.plot, section=section
    )
