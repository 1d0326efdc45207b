"""What matching and the map need of each frame, kept so that a flight is decoded once.

They lie in the store's `previews/`, and are made again if they are lost.
"""

import io
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import cv2
import numpy as np
import simplejpeg

from pockmark.drone.features import SIDE_PX, Features, find_features
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Views
from pockmark.runtimes.decode import open_photo
from pockmark.store.store import Store

PICTURE_SIDE_PX = SIDE_PX // 2


@dataclass(frozen=True)
class Preview:
    size_wh: tuple[int, int]  # of the photo
    features: Features
    jpeg: bytes


def preview_of(store: Store, file: str) -> Preview:
    """Raises `PhotoError` or `StoreError`."""
    path = store.folder / "previews" / f"{Path(file).stem}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        saved = np.load(io.BytesIO(path.read_bytes()))
        width, height, sharpness = saved["numbers"].tolist()
        features = Features(saved["points"], saved["descriptors"], sharpness)
        return Preview((int(width), int(height)), features, saved["jpeg"].tobytes())
    preview = _make(store.photo(file))
    path.parent.mkdir(exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.npz")
    np.savez(
        partial,
        numbers=np.array([*preview.size_wh, preview.features.sharpness]),
        points=preview.features.points,
        descriptors=preview.features.descriptors,
        jpeg=np.frombuffer(preview.jpeg, np.uint8),
    )
    partial.replace(path)
    return preview


def _make(photo: bytes) -> Preview:
    pixels = open_photo(photo, SIDE_PX)
    width, height = pixels.size_wh
    step = max(width, height) / SIDE_PX
    size_wh = SIDE_PX * width // max(width, height), SIDE_PX * height // max(width, height)
    size_wh = max(size_wh[0], 2), max(size_wh[1], 2)
    to_photo = affine.zoom(width / size_wh[0], height / size_wh[1])
    rgb = pixels.cut(Views(to_photo[None], size_wh, affine.shrink_for(step)))[0]
    picture = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    features = find_features(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    return Preview(
        pixels.size_wh, features, simplejpeg.encode_jpeg(picture, 80, colorsubsampling="420")
    )
