"""Reads the QR codes in a photo, from pixels that a scan has already decoded."""

import cv2
import zxingcpp

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Pixels

# The longer side is searched at this size or up to twice it. A module needs about 2 px.
_SEARCH_SIDE_PX = 1000


def read_qr_codes(pixels: Pixels) -> list[str]:
    rgb = pixels.reduced(affine.shrink_for(max(pixels.size_wh) / _SEARCH_SIDE_PX / 1.2))
    codes = zxingcpp.read_barcodes(
        cv2.extractChannel(rgb, 1),
        formats=zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode),
        try_rotate=False,  # QR codes are found at any angle without it
        try_invert=False,
    )
    return sorted({code.text for code in codes})
