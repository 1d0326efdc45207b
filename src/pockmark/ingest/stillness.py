"""Compares two pictures of one place, whatever the light has done between them."""

import cv2
import numpy as np

from pockmark.pipeline.interfaces import Array

# Added before the logarithm, so that noise in the dark does not pass for detail.
_DARK_LEVELS = 24
_LEAST_CHANGE = 0.07
_NOISE_MULTIPLE = 9


def detail_of(image: Array) -> Array:
    """Local contrast, which flicker, exposure and soft shadows hardly change."""
    logarithm = cv2.log(cv2.GaussianBlur(image.astype(np.float32), (3, 3), 0) + _DARK_LEVELS)
    return logarithm - cv2.blur(logarithm, (9, 9))


def changed_share(detail: Array, earlier: Array, where: Array | None = None) -> float:
    if detail.shape != earlier.shape:
        return 1.0
    change = abs(detail - earlier)
    noise = float(np.median(change[::4, ::4]))
    # A strong edge changes by a share of itself when the bench behind it is overexposed.
    limit = max(_LEAST_CHANGE, _NOISE_MULTIPLE * noise) + 0.25 * abs(earlier)
    changed = change > limit
    return float((changed if where is None else changed[where]).mean())
