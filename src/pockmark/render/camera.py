"""What light, a lens and a file format do to a photo."""

import math

import cv2
import numpy as np
import simplejpeg
from numpy.random import Generator

from pockmark.pipeline.interfaces import Array

_GAMMA = 2.2
# The gain of red, green and blue, in stops.
TUNGSTEN, MAGENTA = np.array([0.55, 0, -1.0]), np.array([0.25, -0.35, 0.25])


def expose(rgb: Array, stops: float | Array, contrast: float = 1) -> Array:
    """With more or less light, of all colours alike or of each."""
    gain = np.broadcast_to(2 ** (np.asarray(stops) / _GAMMA), 3)
    curves = np.minimum(np.linspace(0, 1, 256)[:, None] * gain, 1) ** contrast
    return cv2.LUT(rgb, np.rint(255 * curves).astype(np.uint8)[None])


def compress(rgb: Array, quality: int) -> Array:
    encoded = simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality, colorsubsampling="420")
    return simplejpeg.decode_jpeg(encoded)


def another_camera(rgb: Array, rng: Generator, strength: float = 1) -> Array:
    """Another exposure, white balance, saturation, focus, sensor and compression."""
    is_faded = rng.random() < 0.08
    saturation = rng.uniform(0.25, 0.7) if is_faded else math.exp(rng.normal(0, 0.15 * strength))
    mix = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.015 * strength, (3, 3))
    # Now and then the data is linear, and no file says so.
    contrast = rng.uniform(1.3, _GAMMA) if rng.random() < 0.06 else math.exp(rng.normal(0, 0.13))
    stops = _light(rgb, rng)
    rgb = expose(cv2.transform(rgb, mix), stops if contrast < 1.3 else stops / 4, contrast)
    if rng.random() < 0.06:
        rgb = _veiled(rgb, rng)
    focus = rng.random()
    if focus < 0.22:
        rgb = cv2.GaussianBlur(rgb, (0, 0), 0.4 + min(rng.exponential(0.55), 1.8))
    elif focus < 0.36:
        size_wh, reduction = rgb.shape[1::-1], rng.uniform(0.36, 0.8)
        small = cv2.resize(rgb, None, fx=reduction, fy=reduction, interpolation=cv2.INTER_AREA)
        rgb = cv2.resize(compress(small, int(rng.integers(60, 96))), size_wh)
    elif focus < 0.48:
        rgb = cv2.addWeighted(rgb, 1.7, cv2.GaussianBlur(rgb, (0, 0), 1), -0.7, 0)
    if rng.random() < 0.15:
        reach = int(rng.integers(2, 10))
        rgb = cv2.add(rgb, rng.integers(-reach, reach + 1, rgb.shape, np.int16), dtype=cv2.CV_8U)
    return compress(rgb, int(rng.integers(25, 90))) if rng.random() < 0.15 else rgb


def _light(rgb: Array, rng: Generator) -> Array:
    """Mostly near right; else up to about two stops off, or with a plain cast."""
    stops = rng.uniform(-2.4, 2.1) if rng.random() < 0.3 else rng.normal(0, 0.4)
    # What is burnt out cannot be learned.
    middle = np.median(rgb[::8, ::8].max(axis=2))
    stops = min(stops, max(_GAMMA * math.log2(245 / max(middle, 1)), 0.6))
    cast = rng.normal(0, 0.08, 3)
    if rng.random() < 0.3:
        cast += rng.uniform(-0.8, 1.15) * TUNGSTEN + rng.uniform(-0.9, 0.9) * MAGENTA
    return stops + cast


def _veiled(rgb: Array, rng: Generator) -> Array:
    """With the edge of a flash's hot spot on it."""
    glare = cv2.resize(rng.uniform(-0.2, 0.6, (3, 3)).astype(np.float32), rgb.shape[1::-1]).clip(0)
    return cv2.blendLinear(np.full_like(rgb, 255), rgb, glare, 1 - glare)
