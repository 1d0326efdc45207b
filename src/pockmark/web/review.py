"""The Review page, and the saving of its corrections."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, RedirectResponse

from pockmark.drone.flight import Flight
from pockmark.drone.tally import tally
from pockmark.schema.result import Mark
from pockmark.store import corrections, search
from pockmark.store.corrections import Correction, Current
from pockmark.store.stored_result import headline
from pockmark.web.bodies import read_fields
from pockmark.web.context import AppContext, Context, colours_of, page
from pockmark.web.pictures import TILE_PX, size_of

router = APIRouter()


@router.get("/review")
def next_in_queue(context: Context, after: str | None = None) -> Response:
    """The least certain photo that nobody has accepted."""
    capture_id = search.least_certain(context.store, after) or search.least_certain(context.store)
    if capture_id is None:
        message = (
            "Every photo has been accepted. New ones will appear here, the least certain first."
        )
        return page("message.html", tab="Review", title="Nothing to review", message=message)
    return RedirectResponse(f"/review/{capture_id}", 303)


@router.get("/review/{capture_id}")
def review(context: Context, capture_id: str) -> HTMLResponse:
    now = corrections.current(context.store, capture_id, context.model["digest"])
    model = now.result["model"] if now.result else context.model
    width, height = size_of(context.store, capture_id)
    fixed = {"id": capture_id, "width": width, "height": height, "tile": TILE_PX}
    fixed |= {"assay": model["assay"], "colours": list(colours_of(model["classes"]).items())}
    row = search.capture(context.store, capture_id)
    return page(
        "review.html", tab="Review", photo=row, model=model, now=now, start=fixed | _drawn(now)
    )


@router.get("/api/photos/{capture_id}/correction")
def latest_correction(context: Context, capture_id: str) -> dict[str, Any]:
    return _drawn(corrections.current(context.store, capture_id, context.model["digest"]))


@router.put("/api/photos/{capture_id}/correction")
async def save(request: Request, context: Context, capture_id: str) -> dict[str, Any]:
    correction = await read_fields(request, Correction)
    return await run_in_threadpool(_save, context, capture_id, correction)


def _save(context: AppContext, capture_id: str, correction: Correction) -> dict[str, Any]:
    size_wh = size_of(context.store, capture_id)
    saved = corrections.save(context.store, capture_id, correction, context.model, size_wh)
    if name := search.capture(context.store, capture_id).flight:
        with Flight.changing(context.store, name) as flight:
            tally(flight)
    return {"revision": saved.revision, "headline": saved.result and headline(saved.result)}


def _drawn(now: Current) -> dict[str, Any]:
    """In the form of a `Correction`."""
    drawn: dict[str, Any] = {"organs": [], "marks": [], "score": None}
    if result := now.result:
        drawn["score"] = result.get("score")
        drawn["organs"] = [
            o["outline"] for o in result["organs"] if not corrections.is_whole_photo(o, result)
        ]
        drawn["marks"] = [
            {
                "name": m["class"],
                "outline": Mark.model_validate(m).ring,
                "confidence": m["confidence"],
            }
            for m in result["marks"]
        ]
    return {"revision": now.revision, "accepted": now.accepted, "drawn": drawn}
