"""A stored photo, reduced or in tiles."""

import threading
from functools import lru_cache
from typing import Annotated

import numpy as np
import simplejpeg
from fastapi import APIRouter, Path, Response

from pockmark.errors import UsageError
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array, Views
from pockmark.report.picture import upright
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.video_views import still_of
from pockmark.store.photos import photo_by_id
from pockmark.store.store import Store
from pockmark.web.context import Context

router = APIRouter()

TILE_PX = 512

_DECODING = threading.Semaphore(3)
_TILING = threading.Lock()  # a photo's tiles are asked for together, and share one decoding


def _file_of(store: Store, capture_id: str) -> str:
    if (file := photo_by_id(store, capture_id).file) is None:
        raise UsageError("this file could not be read")
    return file


@lru_cache(maxsize=2)
def _opened(store: Store, file: str) -> ArrayPixels:
    return open_photo(still_of(store.photo(file)), 1500)


def size_of(store: Store, capture_id: str) -> tuple[int, int]:
    with _TILING:
        return _opened(store, _file_of(store, capture_id)).size_wh


def _jpeg(rgb: Array) -> Response:
    data = simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), 88)
    return Response(
        data, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"}
    )


@router.get("/photos/{capture_id}/{side_px}.jpg")
def reduced(
    context: Context, capture_id: str, side_px: Annotated[int, Path(ge=64, le=4096)]
) -> Response:
    with _DECODING:
        return _jpeg(upright(context.store.photo(_file_of(context.store, capture_id)), side_px)[0])


@router.get("/photos/{capture_id}/tiles/{zoom}/{x}/{y}.jpg")
def tile(
    context: Context,
    capture_id: str,
    zoom: Annotated[int, Path(ge=-8, le=0)],
    x: Annotated[int, Path(ge=0, le=10_000)],
    y: Annotated[int, Path(ge=0, le=10_000)],
) -> Response:
    shrink, file = 2**-zoom, _file_of(context.store, capture_id)
    to_photo = affine.zoom(shrink) @ affine.shift(x * TILE_PX, y * TILE_PX)
    with _TILING:
        rgb = _opened(context.store, file).cut(Views(to_photo[None], (TILE_PX, TILE_PX), shrink))[0]
    return _jpeg(rgb)
