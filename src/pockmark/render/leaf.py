"""A plain drawn leaf with spots: enough to exercise a lesion model, not to train one."""

import numpy as np

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape
from pockmark.render.bench import Bench
from pockmark.render.noise import Noise, tint, wave
from pockmark.render.root import ALONG
from pockmark.render.scene import Scene
from pockmark.render.spots import spot_at

_SIZE_WH = (2048, 1024)
_PX_PER_MM = 14


def photograph_leaf(seed: int, spots: int = 6) -> Scene:
    """A level leaf on white paper, with its spots apart in two rows."""
    rng = np.random.default_rng(seed)
    width, height = _SIZE_WH
    half = 310 * (1 - abs(ALONG) ** 2.2) * (1 + wave(rng, ALONG, 0.03, terms=12))
    edge = np.stack([860 * ALONG, half], axis=1)
    leaf = Shape(np.vstack([edge, edge[::-1] * [1, -1]])).mapped(
        affine.shift(width / 2, height / 2)
    )
    canvas = _blade(rng)
    boxes = []
    for index in range(spots):
        x = width / 2 + 1000 * ((index + 0.5) / spots - 0.5)
        xy, radius = np.array([x, height / 2 + (-1) ** index * 115]), rng.uniform(28, 50)
        if spot := spot_at(canvas, xy, radius):
            distance = spot.disc(rng, 0.08)
            spot.fill(distance, np.array([185, 165, 45]), 0.25)
            spot.fill(distance * 1.25, np.array([95, 55, 25]), 0.15)
            spot.fill(distance * 3, np.array([150, 115, 75]), 0.6)
            boxes.append([*(xy - radius), *(xy + radius)])
    bench = Bench(rng, _SIZE_WH)
    bench.rgb[:] = (222, 218, 216)
    bench.lay(
        np.ascontiguousarray(np.moveaxis(canvas, 0, 2).clip(0, 255), np.uint8), leaf, np.eye(3)
    )
    xyxy = np.array(boxes).reshape(-1, 4)
    return Scene(bench.photograph(), [leaf], xyxy, np.zeros(len(xyxy), int), 1 / _PX_PER_MM)


def _blade(rng: np.random.Generator) -> Array:
    width, height = _SIZE_WH
    canvas = np.empty((3, height, width), np.float32)
    canvas[:] = (np.array([70, 108, 35]) * rng.uniform(0.8, 1.15))[:, None, None]
    y, x = np.ogrid[:height, :width]
    from_rib = abs(y - height / 2).astype(np.float32)
    from_vein = abs((x - from_rib) % 170 - 85).astype(np.float32)
    veins = np.maximum(np.exp(-((from_rib / 6) ** 2)), 0.5 * np.exp(-((from_vein / 4) ** 2)))
    tint(canvas, np.array([140, 165, 70]), veins)
    return canvas * (0.93 + from_vein / 600 + 0.03 * Noise(_SIZE_WH, _PX_PER_MM, rng)(12, 5))
