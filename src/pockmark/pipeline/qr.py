"""Reads the QR codes in a photo, from pixels that a scan has already decoded."""

import math

import cv2
import numpy as np
import zxingcpp

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Pixels

# The longer side is searched at this size or up to twice it. A module needs about 2 px.
_SEARCH_SIDE_PX = 1000


def read_qr_codes(pixels: Pixels) -> dict[str, float]:
    """Each code's text, and its side in the photo's pixels."""
    shrink = affine.shrink_for(max(pixels.size_wh) / _SEARCH_SIDE_PX / 1.2)
    rgb = pixels.reduced(shrink)
    codes = zxingcpp.read_barcodes(
        cv2.extractChannel(rgb, 1),
        formats=zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode),
        try_rotate=False,  # QR codes are found at any angle without it
        try_invert=False,
    )
    return {code.text: _side_px(code.position) * shrink for code in codes}


def _side_px(at: zxingcpp.Position) -> float:
    corners = [(p.x, p.y) for p in (at.top_left, at.top_right, at.bottom_right, at.bottom_left)]
    return math.sqrt(cv2.contourArea(np.array(corners, np.float32)))
