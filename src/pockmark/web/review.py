"""The Review page, and the saving of its corrections."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from pockmark.assays import assay_named, headline
from pockmark.schema.result import ModelInfo
from pockmark.store.flights import load_flight
from pockmark.store.photos import least_certain, photo_by_id
from pockmark.store.results import Current, current
from pockmark.store.reviews import Correction, save_review
from pockmark.store.versions import stored_versions
from pockmark.web.context import MEGABYTE, AppContext, Chosen, Context, colours_of, page
from pockmark.web.pictures import TILE_PX, size_of

router = APIRouter()


@router.get("/review")
def next_in_queue(context: Context, after: str | None = None) -> Response:
    """Leads to the least certain photo that nobody has accepted."""
    capture_id = least_certain(context.store, after) or least_certain(context.store)
    if capture_id is None:
        message = (
            "Every photo has been accepted. New ones will appear here, the least certain first."
        )
        return page("message.html", tab="Review", title="Nothing to review", message=message)
    return RedirectResponse(f"/review/{capture_id}", 303)


@router.get("/review/{capture_id}")
def review(context: Context, capture_id: str, chosen: Chosen = "") -> HTMLResponse:
    now, (width, height) = _current(context, capture_id, chosen), size_of(context.store, capture_id)
    model, scan = _offered(context, now), now.standing.scan
    assay, scanned_by = assay_named(model.assay), {s.version for s in now.standing.photo.scans}
    versions = [own for own in stored_versions(context.store) if own.key in scanned_by]
    has_ground = now.standing.photo.is_frame and bool(now.scanned and now.scanned.organs)
    fixed = {"id": capture_id, "width": width, "height": height, "tile": TILE_PX}
    return page(
        "review.html",
        tab="Review",
        now=now,
        assay=assay,
        versions=versions,
        shown=next((own for own in versions if scan and own.key == scan.version), None),
        start=fixed
        | {"hasMarks": assay.has_marks, "outlinesMarks": assay.outlines_marks}
        | {"hasGround": has_ground, "colours": list(colours_of(model.classes).items())}
        | _drawn(now, (width, height)),
    )


@router.get("/api/photos/{capture_id}/correction")
def latest_correction(context: Context, capture_id: str, chosen: Chosen = "") -> dict[str, Any]:
    return _drawn(_current(context, capture_id, chosen), size_of(context.store, capture_id))


@router.put("/api/photos/{capture_id}/correction", max_body_size=20 * MEGABYTE)
def save(
    context: Context, capture_id: str, correction: Correction, chosen: Chosen = ""
) -> dict[str, Any]:
    offered = _offered(context, _current(context, capture_id, chosen))
    save_review(context.store, capture_id, correction, offered, size_of(context.store, capture_id))
    # Its own revision, since another may have followed it already.
    return _state(_current(context, capture_id, chosen)) | {"revision": correction.based_on + 1}


def _current(context: AppContext, capture_id: str, chosen: str) -> Current:
    """Shows the marks that count: for a frame, those of its flight's model."""
    photo = photo_by_id(context.store, capture_id)
    if photo.flight and (survey := load_flight(context.store, photo.flight).survey):
        return current(context.store, photo.preferring(survey.version))
    return context.current(photo, chosen)


def _offered(context: AppContext, now: Current) -> ModelInfo:
    """Returns what may be marked: the classes of the photo's review, and those of its model."""
    model = now.scanned.model if now.scanned else context.model
    if now.draft is None:
        return model
    others = model.classes if now.scanned else []
    return now.draft.model.but(classes=list(dict.fromkeys([*now.draft.model.classes, *others])))


def _state(now: Current) -> dict[str, Any]:
    """Says what the drawing comes to."""
    result, review = now.draft.result() if now.draft else now.scanned, now.standing.review
    notes = []
    if review and not review.counts:
        notes.append("These marks count once you accept them.")
    if now.draft and not now.draft.drawn.organs:
        notes.append("With no outline, this photo has no figure.")
    elif result and (outside := len(now.drawn.marks) - len(result.marks)):
        notes.append(f"Outside every outline, and not counted: {outside}.")
    return {
        "revision": now.standing.photo.revision,
        "accepted": now.standing.accepted,
        "counts": result and result.counts,
        "headline": result and headline(result),
        "note": " ".join(notes),
        "isCutOff": bool(result and any(organ.cut_off for organ in result.organs)),
    }


def _drawn(now: Current, size_wh: tuple[int, int]) -> dict[str, Any]:
    """Returns the drawing in the form of a `Correction`, and its state."""
    drawn = now.drawn.model_dump(exclude_none=True)
    if any(organ.is_whole(size_wh) for organ in now.drawn.organs) and not now.drawn.organs[1:]:
        drawn["organs"] = []
    return _state(now) | {"drawn": drawn | {"scan": now.began_from}}
