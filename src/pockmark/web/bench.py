"""The Bench page: the latest photo, its count, and what comes next."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from pockmark.limits import MAX_MEGABYTES
from pockmark.names import Name, name_key
from pockmark.store import search
from pockmark.store.corrections import current
from pockmark.trial.layout import Plot
from pockmark.trial.ledger import Ledger
from pockmark.trial.sample import Sample
from pockmark.web.desk import AtDesk, Desk, page

router = APIRouter()

_RECENT = 7
_VIEWS = ("TOP", "BOTTOM")


@router.get("/")
def bench(desk: AtDesk) -> HTMLResponse:
    return page(
        "bench.html", tab="Bench", max_megabytes=MAX_MEGABYTES, stamp=stamp(desk), **_state(desk, 0)
    )


@router.get("/bench/now")
def now(desk: AtDesk, skip: Annotated[int, Query(ge=0, le=10_000)] = 0) -> HTMLResponse:
    return page("bench_now.html", **_state(desk, skip))


@router.get("/api/bench/stamp")
def stamp(desk: AtDesk) -> str:
    """Changes whenever the page would."""
    rows = search.latest(desk.store, _RECENT)
    states = [(r.id, r.sample, r.section, r.replication, r.doubt, r.revision) for r in rows]
    return f"{hash((*states, *_troubles(desk), id(desk.setup))):x}"


def _troubles(desk: Desk) -> list[str]:
    return desk.monitor.troubles() if desk.monitor else []


def _state(desk: Desk, skip: int) -> dict[str, Any]:
    rows = search.latest(desk.store, _RECENT)
    latest, recent = next(iter(rows), None), rows[1:]
    ledger = desk.own_ledger()
    named = next((row for row in rows if row.sample), None)
    sample, start = _sample_of(ledger, named) if named else (None, 0)
    upcoming = islice(_still_to_take(ledger, sample, start), skip, None)
    result = current(desk.store, latest.id, desk.model["digest"]).result if latest else None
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
        "model": desk.model,
        "troubles": _troubles(desk),
    }


def _sample_of(ledger: Ledger, capture: Any) -> tuple[Sample | None, int]:
    """Its sample, and that sample's row in the sheet."""
    version = next(iter(ledger.versions), None)
    if ledger.layout is None:
        return ledger.sample_named(capture, version), 0
    plots = ledger.plots_meant(capture)
    return ledger.sample_of(plots[0], version) if len(plots) == 1 else (None, 0)


def _still_to_take(
    ledger: Ledger, sample: Sample | None, start: int
) -> Iterator[tuple[Plot, Name]]:
    """Onwards from a sample through its trial, and then from the top of that trial."""
    samples: Iterator[Sample] = iter([sample] if sample else [])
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


def _optional_section(ledger: Ledger, sample: Sample) -> tuple[Plot, Name] | None:
    optional = _VIEWS[1:] if ledger.assay == "plot-score" else ledger.protocol.optional
    taken = {name_key(photo.section) for photo in sample.photos}
    left = [section for section in optional if name_key(section) not in taken]
    return _named(sample, left[0]) if left and sample.status == "complete" else None


def _named(sample: Sample, section: str) -> tuple[Plot, Name]:
    """Filed as the sample's other photos are, so that they stay one sample."""
    plot = sample.plot
    trial = sample.photos[0].trial if sample.photos else plot.trial
    return plot, Name.tidy(
        trial=trial, replication=plot.replication, sample=plot.plot, section=section
    )
