"""The Photos page: search, name, and settle conflicts."""

from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import Field

from pockmark.errors import UsageError
from pockmark.manifest import Strict
from pockmark.names import MAX_NAME_LENGTH, name_key
from pockmark.store import search
from pockmark.store.catalogue import rename
from pockmark.store.corrections import current
from pockmark.trial.sample import Sample
from pockmark.web.bodies import read_fields
from pockmark.web.desk import AtDesk, Desk, page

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
    desk: AtDesk,
    show: str = "all",
    q: Annotated[str, Query(max_length=MAX_NAME_LENGTH)] = "",
    trial: str = "",
    genotype: str | None = None,
    ids: Annotated[str | None, Query(max_length=4000)] = None,
    number: Annotated[int, Query(alias="page", ge=0, le=10**6)] = 0,
) -> HTMLResponse:
    filters = [*search.FILTERS, *[_STRAYS] * bool(desk.setup.layout)]
    if show not in filters:
        raise UsageError(f"photos are filtered by one of {', '.join(filters)}")
    chosen, causes, offset = ids.split(",") if ids else None, {}, number
    if genotype is not None:
        chosen = _of_genotype(desk, trial, genotype)
    elif show == _STRAYS:
        strays = (s for s in desk.own_ledger().strays() if q.casefold() in s.path.casefold())
        first = number * search.PAGE
        causes = {stray.id: stray.cause for stray in islice(strays, first, first + search.PAGE + 1)}
        chosen, offset = list(causes), 0
    rows = search.find(desk.store, show=show, text=q, ids=chosen, page=offset)
    shown = rows[: search.PAGE]
    in_conflict = search.conflicting_ids(desk.store, [row.id for row in shown])
    if ids and shown and (sample := _sample_in_sheet(desk, shown[0])):
        in_conflict |= set(sample.rivals)  # which may go by different names of one plot
    return page(
        "photos.html",
        tab="Photos",
        cards=[(row, current(desk.store, row.id, desk.model["digest"]).result) for row in shown],
        in_conflict=in_conflict,
        causes=causes,
        has_more=len(rows) > search.PAGE,
        filters=filters,
        query={"show": show, "q": q}
        | ({} if genotype is None else {"trial": trial, "genotype": genotype}),
        number=number,
        is_chosen=genotype is not None or bool(ids),
    )


def _of_genotype(desk: Desk, trial: str, genotype: str) -> list[str]:
    ledger = desk.own_ledger()
    samples = ledger.samples(trial, None) if trial in ledger.trials else []
    own = (sample for sample in samples if name_key(sample.plot.genotype) == name_key(genotype))
    return [photo.id for sample in own for photo in sample.photos]


@router.patch("/api/photos/{capture_id}")
async def change(request: Request, desk: AtDesk, capture_id: str) -> dict[str, str]:
    return await run_in_threadpool(_change, desk, capture_id, await read_fields(request, Change))


def _change(desk: Desk, capture_id: str, wanted: Change) -> dict[str, str]:
    parts = wanted.model_dump(exclude={"set_aside", "is_retake"})
    name = rename(desk.store, search.capture(desk.store, capture_id), **parts)
    if wanted.set_aside is not None:
        search.set_aside(desk.store, [capture_id], aside=wanted.set_aside)
    if wanted.is_retake:
        search.set_aside(desk.store, _rivals(desk, capture_id))
    return {"name": str(name)}


def _sample_in_sheet(desk: Desk, capture: Any) -> Sample | None:
    ledger = desk.own_ledger()
    plots = ledger.plots_meant(capture) if ledger.layout else []
    return (
        ledger.sample_of(plots[0], next(iter(ledger.versions), None))[0]
        if len(plots) == 1
        else None
    )


def _rivals(desk: Desk, capture_id: str) -> list[str]:
    """The other photos of its section under any of its plot's names, and its bytes' other names."""
    own = search.capture(desk.store, capture_id)
    if not own.sample:
        raise UsageError("name the photo first")
    ids = [row.id for row in search.views_of(desk.store, own) if row.section == own.section]
    if sample := _sample_in_sheet(desk, own):
        ids += [photo.id for photo in sample.photos if photo.section == (own.section or "")]
    return [other for other in (*ids, *search.copies_of(desk.store, own)) if other != capture_id]
