"""The real tubers: their outlines, their few real holes, and their skin in other colours."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape, simplify, trace
from pockmark.render.noise import Noise, ramp
from pockmark.runtimes.decode import decode_upright
from recipes.stages import data, pick, stage

PX_PER_MM = 12.2  # by the colour card
# These three photos train and tune nothing.
HELD_OUT = ("2020fy2_317.jpg", "FY3Ch5_4_68.jpg", "FY3Rd19_14_21.jpg")
# Model-labelled, from a look at all 81 tubers. Each is x, y and a radius in pixels.
REAL_HOLES = {
    "2020fy2_092.jpg": [(3885, 1763, 17)],
    "2020fy2_317.jpg": [(4698, 895, 14)],
    "FY3Ch5_4_68.jpg": [(2727, 2237, 55), (5265, 2532, 20)],
}
# A photo cannot tell whether these are holes. They are painted out before training.
DOUBTFUL = {"FY3Ch1_15_15.jpg": [(3082, 2465, 20), (1160, 1733, 32), (1222, 1674, 20)]}


@dataclass(frozen=True)
class Tuber:
    rgb: Array
    shape: Shape


def read(name: str) -> Array:
    return decode_upright((data("tubers") / name).read_bytes())


def outlines(rgb: Array) -> list[Shape]:
    """Whatever is warmer or darker than the light box, but for the tag and the colour card."""
    small = cv2.resize(rgb, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA).astype(int)
    warm_or_dark = (small[..., 0] - small[..., 2] > 18) | (small[..., 2] < 140)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13))
    solid = cv2.morphologyEx(warm_or_dark.view(np.uint8), cv2.MORPH_OPEN, disc)
    found = []
    for part in trace(solid):
        shape = Shape(simplify(part, 0.7).outline).mapped(affine.zoom(4))
        x, y = boxes.centres(shape.xyxy) / rgb.shape[1::-1]
        is_prop = (x < 0.2 and y < 0.2) or (x > 0.86 and y > 0.72)
        if shape.area > 300**2 and not is_prop:
            found.append(shape)
    return found


def training_photo(name: str) -> Array:
    rgb = read(name).copy()
    for x, y, radius in REAL_HOLES.get(name, []) + DOUBTFUL.get(name, []):
        around = rgb[y - 3 * radius : y + 3 * radius, x - 3 * radius : x + 3 * radius]
        spot = np.zeros(around.shape[:2], np.uint8)
        cv2.circle(spot, (3 * radius,) * 2, round(1.5 * radius), 1, cv2.FILLED)
        around[:] = cv2.inpaint(around, spot, 5, cv2.INPAINT_TELEA)
    return rgb


def training_names() -> list[str]:
    return sorted(path.name for path in data("tubers").glob("*.jpg") if path.name not in HELD_OUT)


@stage
def tubers(_: Path) -> dict[str, list[Tuber]]:
    """Cut from the training photos. One tuber of each photo tunes, and the others train."""
    parts = {"train": [], "tune": []}
    for name in training_names():
        rgb = training_photo(name)
        for index, shape in enumerate(outlines(rgb)):
            x0, y0, x1, y1 = np.maximum(boxes.whole_pixels(boxes.grow(shape.xyxy, 60)), 0)
            tuber = Tuber(rgb[y0:y1, x0:x1].copy(), shape.mapped(affine.shift(-x0, -y0)))
            parts["tune" if index == 4 else "train"].append(tuber)
    return parts


def recolour(rng: Generator, rgb: Array, inside: Array, colour: Array) -> Array:
    """Float skin of another variety. Often its scab, cuts and soil keep their own colours."""
    skin = rgb.astype(np.float32) + 4
    own = np.median(skin[::8, ::8][inside[::8, ::8] > 0], axis=0)
    # Near-black skin has too few levels to be made pale.
    colour = colour * min(1, 1.9 * own.mean() / colour.mean())
    shade = skin.mean(axis=2, keepdims=True) / own.mean()
    tinge = (skin / own / shade) ** np.float32(rng.uniform(0.2, 0.7))
    changed = shade ** np.float32(rng.uniform(0.8, 1.15)) * tinge * colour.astype(np.float32)
    weight = cv2.blur(inside.astype(np.float32), (3, 3))
    if rng.random() < 0.5:
        hue = skin[..., 0] / skin[..., 1] - own[0] / own[1], skin[..., 2] / skin[..., 1]
        unlike = abs(hue[0]) + abs(hue[1] - own[2] / own[1])
        weight *= 1 - 0.8 * ramp(cv2.blur(unlike, (3, 3)), 0.12, 0.3)
    return skin + (changed - skin) * weight[..., None] - 4


def real_skin(rng: Generator, noise: Noise, colour: Array) -> Array:
    """Three float planes of one real tuber's skin, mirrored over a rendered root."""
    tuber = pick(rng, tubers()["train"])
    x, y = boxes.centres(tuber.shape.xyxy).astype(int)
    half = int(
        0.68
        * cv2.pointPolygonTest(tuber.shape.outline.astype(np.float32), (x * 1.0, y * 1.0), True)
    )
    zoom = noise.px_per_mm / PX_PER_MM * rng.uniform(0.9, 1.3)
    square = tuber.rgb[y - half : y + half, x - half : x + half]
    square = cv2.resize(square, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.75:
        square = recolour(rng, square, np.ones(square.shape[:2], np.uint8), colour)
    to_square = affine.turn(noise.rng.uniform(0, 6.3))[:2]
    skin = cv2.warpAffine(square, to_square, noise.size_wh, borderMode=cv2.BORDER_REFLECT)
    return np.ascontiguousarray(np.moveaxis(skin, 2, 0), np.float32)
