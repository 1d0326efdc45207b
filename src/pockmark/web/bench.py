"""The Bench page: the latest photo, its count, and what comes next."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from pockmark.schema.limits import MAX_MEGABYTES
from pockmark.schema.names import Name, name_key
from pockmark.store.photos import search
from pockmark.store.results import current
from pockmark.store.versions import Version
from pockmark.trial.observation import Observation
from pockmark.trial.results import TrialResults
from pockmark.trial.sample_sheet import Plot
from pockmark.web.context import AppContext, Context, page

router = APIRouter()

_RECENT = 7


@router.get("/")
def bench(context: Context) -> HTMLResponse:
    fixed: dict[str, Any] = {
        "tab": "Bench",
        "max_megabytes": MAX_MEGABYTES,
        "stamp": stamp(context),
    }
    return page("bench.html", **fixed | _state(context, 0))


@router.get("/bench/now")
def now(context: Context, skip: Annotated[int, Query(ge=0, le=10_000)] = 0) -> HTMLResponse:
    return page("bench_now.html", **_state(context, skip))


@router.get("/api/bench/stamp")
def stamp(context: Context) -> str:
    """Returns a text that changes whenever the page would."""
    shown = search(context.store, count=_RECENT), _troubles(context), id(context.setup)
    return f"{hash(repr(shown)):x}"


def _troubles(context: AppContext) -> list[str]:
    return context.monitor.troubles() if context.monitor else []


def _state(context: AppContext, skip: int) -> dict[str, Any]:
    photos = search(context.store, count=_RECENT)
    results, version = context.own_results()
    latest, named = next(iter(photos), None), next((p for p in photos if p.sample), None)
    observation = results.observation_of(named, version) if named else None
    shown = latest and latest.preferring(version.key if version else "")
    upcoming = islice(_still_to_take(results, version, observation), skip, None)
    return {
        "latest": latest,
        "recent": photos[1:],
        "result": shown and current(context.store, shown).result,
        "is_cut_off": shown and shown.failure == "cut off",
        "sample": observation if latest is named else None,
        "next": next(upcoming, None),
        "extra": observation and _optional_section(results, observation),
        "has_sheet": results.sheet is not None,
        "model": context.model,
        "troubles": _troubles(context),
    }


def _still_to_take(
    results: TrialResults, version: Version | None, last: Observation | None
) -> Iterator[tuple[Plot, Name]]:
    """Goes on from the last plot through its trial, and then from the top of that trial."""
    observations: Iterator[Observation] = iter([last] if last else [])
    if results.sheet:
        trials = results.trials
        trial = last.plot.trial if last else trials[0]
        start = results.sheet.trials[trial].index(last.plot) if last else 0
        following = trials[trials.index(trial) + 1 :][:1]
        observations = chain(
            results.observations(trial, version, start),
            islice(results.observations(trial, version), start),
            *(results.observations(name, version) for name in following),
        )
    for observation in observations:
        lacking = observation.lacking
        if results.assay.views and lacking == [""]:
            lacking = [results.assay.views[0]]
        yield from (_named(observation, section) for section in lacking)


def _optional_section(results: TrialResults, seen: Observation) -> tuple[Plot, Name] | None:
    optional = results.assay.views[1:] or results.method.sections.optional
    taken = {name_key(standing.photo.section or "") for standing in seen.photos}
    left = [section for section in optional if name_key(section) not in taken]
    return _named(seen, left[0]) if left and seen.status == "complete" else None


def _named(seen: Observation, section: str) -> tuple[Plot, Name]:
    """Files a section as the plot's other photos are, so that they stay one sample."""
    plot = seen.plot
    trial = seen.photos[0].photo.trial if seen.photos else plot.trial
    return plot, Name.tidy(
        trial=trial, replication=plot.replication, sample=plot.plot, section=section
    )
