"""Leaves of shapes that the real photos lack, and bites out of any leaf."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.labels.entries import parts_of
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.shape import Shape, paint_all, simplify
from pockmark.render.noise import Noise, ramp
from recipes.collage import Collage, cut_out, spread
from recipes.scenes import Picture, mask_of
from recipes.stages import log_uniform, pick


def level(cutout: Picture, stretch: float = 1) -> Picture:
    """Laid along x, and made so many times as slender."""
    _, (length, width), degrees = cv2.minAreaRect(cutout.organs[0].outline.astype(np.float32))
    turn = affine.turn(-math.radians(degrees + 90 * (width > length)))
    matrix = affine.zoom(math.sqrt(stretch), 1 / math.sqrt(stretch)) @ turn
    x0, y0, x1, y1 = boxes.grow(cutout.organs[0].mapped(matrix).xyxy, 3)
    matrix = affine.shift(-x0, -y0) @ matrix
    size_wh = math.ceil(x1 - x0), math.ceil(y1 - y0)
    rgb = cv2.warpAffine(cutout.rgb, matrix[:2], size_wh, borderMode=cv2.BORDER_REPLICATE)
    marks = [mark.mapped(matrix) for mark in cutout.marks]
    return replace(cutout, rgb=rgb, organs=[cutout.organs[0].mapped(matrix)], marks=marks)


def other_shape(rng: Generator, cutout: Picture) -> Picture:
    """Slender as a willow's, lobed as a sweetpotato's or a vine's, or toothed."""
    kind = rng.random()
    if kind < 0.4:
        return level(cutout, log_uniform(rng, 1.3, 3.5))
    return _lobed(rng, cutout) if kind < 0.8 else _toothed(rng, cutout)


def _lobed(rng: Generator, cutout: Picture) -> Picture:
    lobe = level(cutout, rng.uniform(1, 1.8))
    length, width = lobe.size_wh
    whole = Collage(rng, np.zeros((440, 440, 3), np.uint8))
    whole.shadow = 0
    pairs, apart, taper = rng.integers(1, 4), rng.uniform(0.6, 1.0), rng.uniform(0.65, 0.92)
    for rank in sorted(range(-pairs, pairs + 1), key=abs, reverse=True):
        zoom = affine.zoom(230 / length * taper ** abs(rank))
        matrix = affine.shift(220, 220) @ affine.turn(rank * min(apart, 2.5 / pairs)) @ zoom
        whole.lay(lobe, matrix @ affine.shift(-0.18 * length, -width / 2))
    outline = simplify(parts_of(whole.owner > 0)[0], 0.6).outline
    return cut_out(Picture(whole.rgb, [Shape(outline)]))


def _toothed(rng: Generator, cutout: Picture) -> Picture:
    ring = np.vstack([cutout.organs[0].outline, cutout.organs[0].outline[:1]])
    travelled = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(ring, axis=0).T))])
    along = np.linspace(0, 1, 360, endpoint=False)
    points = np.stack([np.interp(along * travelled[-1], travelled, axis) for axis in ring.T], 1)
    teeth, middle = rng.integers(14, 50), points.mean(axis=0)
    inwards = (along * teeth % 1) * rng.uniform(0.6, 2) / teeth
    return replace(cutout, organs=[Shape(points + (middle - points) * inwards[:, None])])


def without_bites(cutout: Picture) -> Picture:
    """For a scan: the white that shows through its bites is painted over with leaf."""
    tissue = cutout.organs[0].paint(cutout.size_wh) > paint_all(cutout.marks, cutout.size_wh)
    tissue &= cutout.rgb[..., 2] < 170
    return replace(cutout, rgb=spread(cutout.rgb, tissue.view(np.uint8)))


def bite(rng: Generator, leaf: Picture, share: float, *, scars: bool = True) -> Picture:
    """Adds bites to its marks until about this share is eaten. They may have brown edges."""
    whole = leaf.organs[0].paint(leaf.size_wh)
    size_px, gone = math.sqrt(leaf.organs[0].area), mask_of(leaf.marks, leaf.size_wh).view(np.uint8)
    noise = Noise(leaf.size_wh, size_px / 100, rng)
    depth = cv2.distanceTransform(np.pad(whole, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    places, margin = (np.argwhere(of)[:, ::-1] for of in (whole, (depth > 0) & (depth < 3)))
    at_margin, widest = pick(rng, [0, 0.15, 0.5, 1]), math.sqrt(share) * size_px
    usual_px = log_uniform(rng, 0.08, 0.45) * widest + 1
    for _ in range(250):
        lacking_px = share * size_px**2 - np.count_nonzero(gone & whole)
        if lacking_px <= 0:
            break
        on_margin = rng.random() < at_margin
        xy = pick(rng, margin if on_margin else places).astype(float)
        radius = min(usual_px * log_uniform(rng, 0.4, 1.6) * (1 + on_margin), lacking_px**0.5 / 1.7)
        for _ in range(rng.integers(1, 5)):  # a mouthful after a mouthful
            axes = np.maximum(radius * rng.uniform(0.5, 1.1, 2), 1)
            cv2.ellipse(
                gone, (xy.tolist(), (2 * axes).tolist(), rng.uniform(0, 180)), 1, cv2.FILLED
            )
            xy += rng.normal(0, 0.6 * radius, 2)
    soft = cv2.GaussianBlur(gone.astype(np.float32), (0, 0), 0.006 * size_px + 0.3)
    ragged = soft + rng.uniform(0, 0.25) * noise(rng.uniform(2, 5), 2) * (soft > 0.05) > 0.5
    tissue, *_ = parts_of(whole > ragged) or leaf.organs  # what is cut loose falls off
    gone = (whole > tissue.paint(leaf.size_wh)) | (ragged & (whole > 0))
    rgb = leaf.rgb
    if scars and rng.random() < 0.6:
        edge = cv2.GaussianBlur(gone.astype(np.float32), (0, 0), rng.uniform(0.003, 0.01) * size_px)
        scar = (ramp(edge, 0.03, 0.3) * rng.uniform(0.3, 0.9))[..., None]
        rgb = (rgb + (np.array([150, 115, 60]) * rng.uniform(0.4, 1.2) - rgb) * scar).astype(
            np.uint8
        )
    marks = [simplify(part, 0.4) for part in parts_of(gone)]
    return Picture(rgb, leaf.organs, marks, [0] * len(marks))
