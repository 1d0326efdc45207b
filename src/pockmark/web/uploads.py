"""Photos that are dropped on the page, or taken with a phone."""

import asyncio
import time
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from pockmark.errors import ScanError, ServerError
from pockmark.recording import Examined, examine, keep
from pockmark.scanner.engine import Engine
from pockmark.schema.limits import MAX_MEGABYTES, check_file_size
from pockmark.schema.names import MAX_NAME_LENGTH, Name
from pockmark.store.capture import UPLOAD, new_capture
from pockmark.web.context import MEGABYTE, AppContext, Context

router = APIRouter()

_AT_ONCE = asyncio.Semaphore(3)  # the others wait, unread

Text = Annotated[str, Query(max_length=MAX_NAME_LENGTH)]


@router.post("/api/photos", max_body_size=MAX_MEGABYTES * MEGABYTE)
async def upload(
    request: Request,
    context: Context,
    file: Annotated[str, Query(min_length=1, max_length=1000)],
    trial: Text = "",
    replication: Text = "",
    sample: Text = "",
    section: Text = "",
) -> dict[str, str | None]:
    """Takes a photo. The name given is for one with no label or file name of its own."""
    given = Name.tidy(trial=trial, replication=replication, sample=sample, section=section)
    async with _AT_ONCE:
        photo = await request.body()
        return await run_in_threadpool(_take, context, photo, file, given)


def _take(context: AppContext, photo: bytes, file: str, given: Name) -> dict[str, str | None]:
    check_file_size(len(photo))
    parts = PurePosixPath(file.replace("\\", "/")).parts
    path = "/".join(part for part in parts if part.strip("./")) or "photo"
    capture, trouble = new_capture(photo, source=UPLOAD, path=path, taken_at=time.time()), None

    def record(engine: Engine | None) -> tuple[Examined, bool]:
        examined = examine(engine, capture, photo)
        if given.sample and not examined.name.sample:
            examined = replace(examined, name=given)
        return examined, keep(context.store, engine, examined)[0]

    try:
        examined, is_new = record(context.engine)
    except (ScanError, ServerError) as error:  # a phone keeps no copy, so it is stored even so
        (examined, is_new), trouble = record(None), f"kept, but not scanned: {error}"
    trouble = trouble or (examined.result.error if examined.result else examined.capture.fault)
    again = None if is_new else "this photo was here already"
    return {"id": capture.id, "name": str(examined.name), "problem": trouble or again}
