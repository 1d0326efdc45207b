"""Photos that are dropped on the page, or taken with a phone."""

import asyncio
import time
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from pockmark.errors import ScanError, ServerError
from pockmark.schema.limits import MAX_MEGABYTES, check_file_size
from pockmark.schema.names import MAX_NAME_LENGTH, Name
from pockmark.schema.options import Options
from pockmark.store import search
from pockmark.store.capture import new_capture, scan_capture
from pockmark.store.scanning import Due, rescan
from pockmark.web.bodies import read_body
from pockmark.web.context import AppContext, Context, NoModel

router = APIRouter()

_AT_ONCE = asyncio.Semaphore(3)  # the others wait, unread

Text = Annotated[str, Query(max_length=MAX_NAME_LENGTH)]


@router.post("/api/photos")
async def upload(
    request: Request,
    context: Context,
    file: Annotated[str, Query(min_length=1, max_length=1000)],
    trial: Text = "",
    replication: Text = "",
    sample: Text = "",
    section: Text = "",
) -> dict[str, str | None]:
    """The name given is for a photo that has neither a label nor a file name of its own."""
    given = Name.tidy(trial=trial, replication=replication, sample=sample, section=section)
    async with _AT_ONCE:
        photo = await read_body(request, MAX_MEGABYTES)
        return await run_in_threadpool(_take, context, photo, file, given)


def _take(context: AppContext, photo: bytes, file: str, given: Name) -> dict[str, str | None]:
    check_file_size(len(photo))
    parts = PurePosixPath(file.replace("\\", "/")).parts
    path = "/".join(part for part in parts if part.strip("./")) or "photo"
    capture, trouble = new_capture(photo, source="upload", path=path, taken_at=time.time()), None
    try:
        name, result = scan_capture(context.engine, capture, photo)
    except (ScanError, ServerError) as error:  # a phone keeps no copy, so it is stored even so
        name, result = scan_capture(NoModel(context.setup.blank_model()), capture, photo)
        trouble = f"kept, but not scanned: {error}"
    name = name if name.sample or not given.sample else given
    is_new = context.store.commit(capture, name, photo, result)
    if result["status"] == "ok" and context.model["assay"] == "plot-score" and name.section:
        _score_views_together(context, capture.id)
    again = None if is_new else "this photo was here already"
    return {"id": capture.id, "name": str(name), "problem": trouble or result["error"] or again}


def _score_views_together(context: AppContext, capture_id: str) -> None:
    rows = search.views_of(context.store, search.capture(context.store, capture_id))
    views = {row.section: row for row in rows if row.status == "ok"}
    if len(views) > 1:
        due = [Due(row.id, row.path, row.file, Options(read_qr=True)) for row in views.values()]
        list(rescan(context.store, context.engine, [due]))
