"""Tells a file that lost pixels from one that only ends oddly."""

import re
import struct

import numpy as np
from PIL import Image, ImageSequence

from pockmark.errors import PhotoError
from pockmark.pipeline.interfaces import Array

_END_OF_IMAGE, _START_OF_SCAN, _PROGRESSIVE = b"\xff\xd9", 0xDA, 0xC2
# Within a JPEG's pixels, 0xFF is followed only by 0 or by a restart marker.
_ANY_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")


def with_end_marker(jpeg: bytes) -> bytes:
    """Ends a JPEG where its pixels do. If some are missing, decoding it then says so."""
    at = 2
    while at + 4 <= len(jpeg):
        _, kind, length = struct.unpack_from(">BBH", jpeg, at)
        at += 2 + length
        if kind == _PROGRESSIVE:  # whole passes may be missing, and nothing would show it
            break
        if kind == _START_OF_SCAN:
            marker = _ANY_MARKER.search(jpeg, at)
            # Zeros would decode as pixels.
            return jpeg[: marker.start() if marker else None].rstrip(b"\0") + _END_OF_IMAGE
    return jpeg


def check_single_page(image: Image.Image) -> None:
    """A smaller copy, such as a thumbnail or a pyramid's level, is no page."""
    if image.format not in ("TIFF", "PNG", "WEBP") or not getattr(image, "is_animated", False):
        return
    least_px = 0.3 * image.width * image.height
    pages = sum(page.width * page.height > least_px for page in ImageSequence.Iterator(image))
    image.seek(0)
    if pages > 1:
        raise PhotoError(f"the file holds {pages} pictures: save each as a file of its own")


def check_wholly_copied(data: bytes, rgb: Array, *, bottom_up: bool) -> None:
    """A copy that stopped leaves zeros, which cut straight across the picture.

    A whole photo on black ends in zeros too. But its subject narrows before it ends, or it has
    the same black bar at its other end.
    """
    if not data.endswith(bytes(2 * rgb.shape[1])):
        return
    blue = rgb[::-1, :, 2] if bottom_up else rgb[..., 2]  # of three planes, it is stored last
    filled = np.count_nonzero(blue != blue[-1, -1], axis=1)
    rows = np.flatnonzero(filled)
    if len(rows) < 2:
        return
    has_bars = abs(rows[0] - (len(filled) - 1 - rows[-1])) <= 2
    if not has_bars and filled[rows[-2]] > filled.max() / 4:
        raise PhotoError("the image is cut off: its end is blank, as after a copy that stopped")
