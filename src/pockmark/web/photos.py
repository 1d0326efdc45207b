"""The Photos page: search, name, and settle conflicts."""

from contextlib import suppress
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from pydantic import Field

from pockmark.errors import ScanError, ServerError, UsageError
from pockmark.recording import join_views
from pockmark.schema.manifest import Strict
from pockmark.schema.names import MAX_NAME_LENGTH, Name, name_key
from pockmark.store import photos as stored
from pockmark.store.photos import PAGE
from pockmark.trial.conflicts import conflicting_ids, keep_only
from pockmark.web.context import AppContext, Chosen, Context, page

router = APIRouter()

_FILTERS = ["all", "unnamed", "conflicts", "failed", "accepted", "set aside"]
_STRAYS = "not in the sheet"
_MOST_CONFLICTS = 10_000

_Text = Annotated[str | None, Field(max_length=MAX_NAME_LENGTH)]


class Change(Strict):
    trial: _Text = None
    replication: _Text = None
    sample: _Text = None
    section: _Text = None
    set_aside: bool | None = None
    vouched: bool | None = None
    is_retake: bool = False  # sets the other photos of its section aside


@router.get("/photos")
def photos(
    context: Context,
    chosen: Chosen = "",
    show: str = "all",
    q: Annotated[str, Query(max_length=MAX_NAME_LENGTH)] = "",
    trial: str = "",
    genotype: str | None = None,
    ids: Annotated[str | None, Query(max_length=4000)] = None,
    number: Annotated[int, Query(alias="page", ge=0, le=10**6)] = 0,
) -> HTMLResponse:
    store, versions = context.store, context.versions(chosen)
    filters = [*_FILTERS, _STRAYS] if context.setup.sheet else _FILTERS
    if show not in filters:
        raise UsageError(f"photos are filtered by one of {', '.join(filters)}")
    only, causes, offset = ids.split(",") if ids else None, {}, number
    if genotype is not None:
        only = _of_genotype(context, trial, genotype)
    elif show == "conflicts":
        only = sorted(conflicting_ids(store, None, versions))[:_MOST_CONFLICTS]
    elif show == _STRAYS:
        strays = (s for s in context.results().strays() if q.casefold() in s.path.casefold())
        causes = {s.id: s.cause for s in islice(strays, number * PAGE, (number + 1) * PAGE + 1)}
        only, offset = list(causes), 0
    found = stored.search(store, show=show, text=q, ids=only, page=offset)
    in_conflict = conflicting_ids(store, {photo.sample_name for photo in found}, versions)
    if ids and found:  # a plot's photos, which may go by different names of it
        results, version = context.own_results()
        if observation := results.observation_of(found[0], version):
            in_conflict |= observation.in_conflict
    return page(
        "photos.html",
        tab="Photos",
        cards=[context.current(photo, chosen) for photo in found[:PAGE]],
        in_conflict=in_conflict,
        causes=causes,
        has_more=len(found) > PAGE,
        filters=filters,
        query={"show": show, "q": q}
        | ({} if genotype is None else {"trial": trial, "genotype": genotype}),
        number=number,
        is_chosen=genotype is not None or bool(ids),
    )


def _of_genotype(context: AppContext, trial: str, genotype: str) -> list[str]:
    results = context.results()
    every = results.observations(trial, None) if trial in results.trials else []
    own = (seen for seen in every if name_key(seen.plot.genotype) == name_key(genotype))
    return [standing.photo.id for seen in own for standing in seen.photos]


@router.patch("/api/photos/{capture_id}")
def change(context: Context, capture_id: str, wanted: Change) -> dict[str, str]:
    store = context.store
    name = stored.rename(store, capture_id, **wanted.model_dump(include=set(Name.model_fields)))
    if wanted.set_aside is not None:
        stored.set_aside(store, [capture_id], aside=wanted.set_aside)
    if wanted.vouched is not None:
        stored.vouch(store, capture_id, vouched=wanted.vouched)
    if wanted.is_retake:
        keep_only(context.results(), stored.photo_by_id(store, capture_id))
    if context.engine:
        with suppress(ScanError, ServerError):  # the plot then says that its views are apart
            join_views(store, context.engine, capture_id)
    return {"name": str(name)}
