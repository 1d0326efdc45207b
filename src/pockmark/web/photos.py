"""The Photos page: search, name, and settle conflicts."""

from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import Field

from pockmark.errors import UsageError
from pockmark.schema.manifest import Strict
from pockmark.schema.names import MAX_NAME_LENGTH, name_key
from pockmark.store import search
from pockmark.store.catalogue import rename
from pockmark.store.corrections import current
from pockmark.trial.observation import Observation
from pockmark.web.bodies import read_fields
from pockmark.web.context import AppContext, Context, page

router = APIRouter()

_STRAYS = "not in the sheet"

_Text = Annotated[str | None, Field(max_length=MAX_NAME_LENGTH)]


class Change(Strict):
    trial: _Text = None
    replication: _Text = None
    sample: _Text = None
    section: _Text = None
    set_aside: bool | None = None
    is_retake: bool = False  # sets the other photos of its section aside


@router.get("/photos")
def photos(
    context: Context,
    show: str = "all",
    q: Annotated[str, Query(max_length=MAX_NAME_LENGTH)] = "",
    trial: str = "",
    genotype: str | None = None,
    ids: Annotated[str | None, Query(max_length=4000)] = None,
    number: Annotated[int, Query(alias="page", ge=0, le=10**6)] = 0,
) -> HTMLResponse:
    filters = [*search.FILTERS, *[_STRAYS] * bool(context.setup.layout)]
    if show not in filters:
        raise UsageError(f"photos are filtered by one of {', '.join(filters)}")
    chosen, causes, offset = ids.split(",") if ids else None, {}, number
    if genotype is not None:
        chosen = _of_genotype(context, trial, genotype)
    elif show == _STRAYS:
        strays = (s for s in context.own_ledger().strays() if q.casefold() in s.path.casefold())
        first = number * search.PAGE
        causes = {stray.id: stray.cause for stray in islice(strays, first, first + search.PAGE + 1)}
        chosen, offset = list(causes), 0
    rows = search.find(context.store, show=show, text=q, ids=chosen, page=offset)
    shown = rows[: search.PAGE]
    in_conflict = search.conflicting_ids(context.store, [row.id for row in shown])
    if ids and shown and (sample := _sample_in_sheet(context, shown[0])):
        in_conflict |= set(sample.rivals)  # which may go by different names of one plot
    return page(
        "photos.html",
        tab="Photos",
        cards=[
            (row, current(context.store, row.id, context.model["digest"]).result) for row in shown
        ],
        in_conflict=in_conflict,
        causes=causes,
        has_more=len(rows) > search.PAGE,
        filters=filters,
        query={"show": show, "q": q}
        | ({} if genotype is None else {"trial": trial, "genotype": genotype}),
        number=number,
        is_chosen=genotype is not None or bool(ids),
    )


def _of_genotype(context: AppContext, trial: str, genotype: str) -> list[str]:
    ledger = context.own_ledger()
    samples = ledger.samples(trial, None) if trial in ledger.trials else []
    own = (sample for sample in samples if name_key(sample.plot.genotype) == name_key(genotype))
    return [photo.id for sample in own for photo in sample.photos]


@router.patch("/api/photos/{capture_id}")
async def change(request: Request, context: Context, capture_id: str) -> dict[str, str]:
    return await run_in_threadpool(_change, context, capture_id, await read_fields(request, Change))


def _change(context: AppContext, capture_id: str, wanted: Change) -> dict[str, str]:
    parts = wanted.model_dump(exclude={"set_aside", "is_retake"})
    name = rename(context.store, search.capture(context.store, capture_id), **parts)
    if wanted.set_aside is not None:
        search.set_aside(context.store, [capture_id], aside=wanted.set_aside)
    if wanted.is_retake:
        search.set_aside(context.store, _rivals(context, capture_id))
    return {"name": str(name)}


def _sample_in_sheet(context: AppContext, capture: Any) -> Observation | None:
    ledger = context.own_ledger()
    plots = ledger.plots_meant(capture) if ledger.layout else []
    return (
        ledger.sample_of(plots[0], next(iter(ledger.versions), None))[0]
        if len(plots) == 1
        else None
    )


def _rivals(context: AppContext, capture_id: str) -> list[str]:
    """The other photos of its section under any of its plot's names, and its bytes' other names."""
    own = search.capture(context.store, capture_id)
    if not own.sample:
        raise UsageError("name the photo first")
    ids = [row.id for row in search.views_of(context.store, own) if row.section == own.section]
    if sample := _sample_in_sheet(context, own):
        ids += [photo.id for photo in sample.photos if photo.section == (own.section or "")]
    return [other for other in (*ids, *search.copies_of(context.store, own)) if other != capture_id]
