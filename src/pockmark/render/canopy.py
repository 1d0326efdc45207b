"""A soybean canopy from above: leaves over leaves, some of them eaten."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.assays.canopy import Canopy
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape
from pockmark.render.ground import paint_ground
from pockmark.render.noise import Noise, tint, wave
from pockmark.render.scene import Scene, frame_size

# The eaten share of a leaf in each class.
_EATEN = ((-0.1, 0.04), (0.06, 0.28), (0.33, 0.65))
_FIELD_MM = 760
_ALONG = np.linspace(-1, 1, 33)


@dataclass(frozen=True)
class Leaf:
    xy_mm: Array
    length_mm: float
    angle: float
    class_id: int
    seed: int

    def outline(self) -> Shape:
        """Level, and one unit from its middle to its tip."""
        rng = np.random.default_rng(self.seed)
        half = rng.uniform(0.52, 0.72) * (1 - abs(_ALONG) ** 1.9) ** 0.75 * (1 - 0.25 * _ALONG)
        edges = [
            np.stack([_ALONG, side * half * (1 + wave(rng, _ALONG, 0.04))], 1) for side in (1, -1)
        ]
        return Shape(np.vstack([edges[0], edges[1][::-1]]))

    def to_ground(self) -> Array:
        return affine.shift(*self.xy_mm) @ affine.turn(self.angle) @ affine.zoom(self.length_mm / 2)


def grow_leaves(
    rng: Generator, xyxy_mm: Array, damaged_share: float, apart: float = 0.85
) -> list[Leaf]:
    """On a shaken grid, so that neighbours overlap and none is hidden."""
    length_mm = rng.uniform(75, 100)
    step = apart * length_mm
    xs, ys = (
        np.arange(xyxy_mm[axis] + step / 2, xyxy_mm[axis + 2] - step / 3, step) for axis in (0, 1)
    )
    chances = [1 - damaged_share, 0.7 * damaged_share, 0.3 * damaged_share]
    leaves = [
        Leaf(
            np.array([x, y]) + rng.uniform(-0.2, 0.2, 2) * step,
            length_mm * rng.uniform(0.75, 1.2),
            rng.uniform(0, 2 * math.pi),
            int(rng.choice(3, p=chances)),
            int(rng.integers(2**32)),
        )
        for y in ys
        for x in xs
        if rng.random() < 0.85
    ]
    return [leaves[index] for index in rng.permutation(len(leaves))]


def lay_leaf(rgb: Array, leaf: Leaf, to_photo: Array, green: Array, light: float = 1) -> Array:
    """Paints a leaf, through whose holes the photo shows. Returns its box."""
    to_px = to_photo @ leaf.to_ground()
    shape = leaf.outline().mapped(to_px)
    x0, y0, x1, y1 = np.clip(boxes.whole_pixels(shape.xyxy), 0, np.tile(rgb.shape[1::-1], 2))
    if min(x1 - x0, y1 - y0) < 3:
        return shape.xyxy
    rng, size_wh = np.random.default_rng([leaf.seed, 1]), (int(x1 - x0), int(y1 - y0))
    pixels = np.stack(np.meshgrid(np.arange(x0, x1) + 0.5, np.arange(y0, y1) + 0.5), axis=2)
    along, across = np.moveaxis(affine.apply(np.linalg.inv(to_px), pixels).astype(np.float32), 2, 0)
    noise = Noise(size_wh, affine.step(to_photo), rng)
    canvas = np.empty((3, *size_wh[::-1]), np.float32)
    canvas[:] = (green * rng.uniform(0.8, 1.2) + rng.normal(0, 5, 3))[:, None, None]
    from_vein = abs((along - abs(across) * 0.9) % 0.3 - 0.15)
    veins = np.maximum(np.exp(-((across / 0.022) ** 2)), 0.5 * np.exp(-((from_vein / 0.014) ** 2)))
    tint(canvas, green * 1.35 + 25, veins * np.float32(0.7))
    canvas *= 1 + rng.normal(0, 0.2) * across + 0.05 * noise(18, 3) + 0.5 * from_vein
    blade = shape.mapped(affine.shift(-x0, -y0)).paint(size_wh) > 0
    if (eaten := rng.uniform(*_EATEN[leaf.class_id])) > 0 and blade.any():
        appetite = noise(rng.uniform(6, 14), 2) + 0.7 * noise(35) - 1.5 * veins
        level = np.quantile(appetite[blade], 1 - eaten)
        tint(canvas, np.array([150, 125, 60]), (appetite > level - 0.18) * np.float32(0.6))
        blade &= appetite < level
    cover = cv2.GaussianBlur(blade.astype(np.float32), (3, 3), 0.6)
    skin = cv2.merge(list(np.clip(canvas * light, 0, 255).astype(np.uint8)))
    below = rgb[y0:y1, x0:x1]
    shade = 1 - 0.75 * cv2.blur(cover, (max(3, size_wh[0] // 6),) * 2)
    below[:] = cv2.blendLinear(skin, (below * shade[..., None]).astype(np.uint8), cover, 1 - cover)
    return shape.xyxy


def leaf_green(rng: Generator) -> Array:
    return np.array([72, 128, 55]) * rng.uniform(0.8, 1.2) + rng.normal(0, 7, 3)


def photograph_canopy(rng: Generator, *, megapixels: float) -> Scene:
    size_wh = frame_size(megapixels)
    px_per_mm = size_wh[0] / (_FIELD_MM * rng.uniform(0.85, 1.15))
    rgb, to_photo = paint_ground(rng, size_wh, px_per_mm), affine.zoom(px_per_mm)
    field, green = np.array([0, 0, *size_wh]) / px_per_mm, leaf_green(rng)
    if rng.random() < 0.3:  # the edge of a plot
        side = int(rng.integers(4))
        field[side] = field[2 + side % 2] * (rng.uniform(0.2, 0.6) + 0.2 * (side > 1))
    for shaded in grow_leaves(rng, boxes.grow(field, 50), 0, apart=rng.uniform(0.7, 1.4)):
        lay_leaf(rgb, shaded, to_photo, green, light=rng.uniform(0.35, 0.55))
    leaves = grow_leaves(rng, field, rng.uniform(0.05, 0.8))
    xyxy = np.array([lay_leaf(rgb, leaf, to_photo, green) for leaf in leaves]).reshape(-1, 4)
    class_ids = np.array([leaf.class_id for leaf in leaves], int)
    inside = np.clip(xyxy, 0, np.tile(size_wh, 2))
    return Scene(rgb, [], inside, class_ids, 1 / px_per_mm, Canopy.usual_classes)
