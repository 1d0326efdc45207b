"""Brings pixels to 8-bit sRGB, which is what the networks learned from."""

import functools
import io

import cv2
import numpy as np
from PIL import Image, ImageCms

from pockmark.pipeline.interfaces import Array

_SENSOR_BITS = (10, 12, 14, 16)
_UNNOTICEABLE = 2  # levels


@functools.lru_cache(16)
def to_srgb(profile: bytes | None, mode: str = "RGB") -> ImageCms.ImageCmsTransform | None:
    """The conversion from a file's colour profile, unless that would change nothing."""
    if not profile:
        return None
    try:
        srgb = ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except ImageCms.PyCMSError:
        return None  # it is damaged, or of another mode, and every viewer passes over it
    if mode != "RGB":
        return transform
    swatches = np.mgrid[15:256:40, 15:256:40, 15:256:40].reshape(3, -1).T.astype(np.uint8)
    moved = abs(converted(swatches, transform).astype(int) - swatches).max()
    return transform if moved > _UNNOTICEABLE else None


def converted(rgb: Array, transform: ImageCms.ImageCmsTransform) -> Array:
    """For an array of any shape that ends in rows of RGB pixels."""
    image = Image.fromarray(rgb.reshape(-1, *rgb.shape[-2:]))
    return np.array(transform.apply(image)).reshape(rgb.shape)


def to_eight_bits(deep: Array) -> Array:
    """A sensor's 10, 12 or 14 bits are often saved as they are, in the low end of 16."""
    brightest = int(deep.max())
    bits = next(bits for bits in _SENSOR_BITS if brightest < 2**bits)
    return cv2.convertScaleAbs(deep, alpha=255 / (2**bits - 1))
