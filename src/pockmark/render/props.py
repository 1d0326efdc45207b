"""What lies beside the roots: labels, tags, colour cards and rulers."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape
from pockmark.render.noise import Noise, ramp, wave
from pockmark.render.skin import soil_colour

PROP_PX_PER_MM = 6
_TAGS = ((70, 150, 225), (225, 45, 55), (240, 215, 70), (70, 170, 100), (240, 140, 50))
_CARDBOARD = (190, 155, 105)


def make_label(rng: Generator, text: str) -> Array:
    paper = _sheet(
        rng.uniform(45, 75), rng.uniform(18, 32), rng.uniform(225, 252) - rng.random(3) * 14
    )
    _write(paper, text, 0.65, 0.88)
    return paper


def make_prop(rng: Generator) -> Array:
    return (_tag, _tag, _colour_card, _colour_card, _ruler)[rng.integers(5)](rng)


def _tag(rng: Generator) -> Array:
    colour = rng.choice([*_TAGS, _CARDBOARD]) * rng.uniform(0.8, 1.08) + rng.normal(0, 10, 3)
    tag = _sheet(rng.uniform(60, 125), rng.uniform(40, 70), colour)
    height, width = tag.shape[:2]
    top, left, bottom, right = rng.uniform([0.1, 0.05, 0.6, 0.65], [0.35, 0.3, 0.9, 0.95])
    sticker = tag[int(top * height) : int(bottom * height), int(left * width) : int(right * width)]
    if rng.random() < 0.85:
        size_wh = sticker.shape[1], sticker.shape[0]
        paper = _worn_outline(rng, *size_wh, rng.random()).paint(size_wh)
        sticker[paper > 0] = rng.uniform(195, 240) + rng.uniform(-10, 10, 3)
    for line in (0.3, 0.55, 0.8):
        letters = rng.choice(list(string.ascii_uppercase + string.digits + "   "), 18)
        _write(sticker, "".join(letters), line, rng.uniform(0.3, 0.9))
    return tag


def _colour_card(rng: Generator) -> Array:
    columns, rows = (4, 6) if rng.random() < 0.8 else rng.integers(2, 8, 2)
    cell_mm = rng.uniform(9, 17)
    frame = rng.uniform(15, 65) + rng.uniform(0, 20, 3)
    card = _sheet((columns + 0.4) * cell_mm, (rows + rng.uniform(0.4, 1)) * cell_mm, frame)
    cell = cell_mm * PROP_PX_PER_MM
    for column, row in np.ndindex(columns, rows):
        colour = rng.uniform(30, 225, 3) if column else np.full(3, 240 - 200 * row / rows)
        x, y = int((column + 0.28) * cell), int((row + 0.28) * cell)
        card[y : y + int(0.84 * cell), x : x + int(0.84 * cell)] = colour
    return card


def _ruler(rng: Generator) -> Array:
    colour = rng.choice([(235, 235, 230), (170, 172, 175), (230, 200, 60), _CARDBOARD])
    ruler = _sheet(rng.uniform(100, 210), rng.uniform(15, 30), colour)
    for mm in range(ruler.shape[1] // PROP_PX_PER_MM):
        ruler[: 42 if mm % 10 == 0 else 20, mm * PROP_PX_PER_MM :][:, :2] = 30
    return ruler


def _sheet(width_mm: float, height_mm: float, colour: Array) -> Array:
    size = (int(height_mm * PROP_PX_PER_MM), int(width_mm * PROP_PX_PER_MM), 3)
    return np.full(size, np.clip(colour, 0, 255), np.uint8)


def _write(sheet: Array, text: str, baseline: float, fill: float) -> None:
    font = cv2.FONT_HERSHEY_SIMPLEX
    height, width = sheet.shape[:2]
    size = min(fill * width / cv2.getTextSize(text, font, 1, 2)[0][0], height / 55)
    origin = (int(0.05 * width), int(baseline * height))
    cv2.putText(sheet, text, origin, font, size, (30, 30, 40), max(1, round(2 * size)), cv2.LINE_AA)


def wear(rng: Generator, prop: Array) -> tuple[Array, Shape]:
    """A prop as it comes from the field, creased and soiled, and its outline."""
    height, width = prop.shape[:2]
    noise, use = Noise((width, height), PROP_PX_PER_MM, rng), max(0, rng.uniform(-0.3, 1))
    dirt = (use * 0.7 * ramp(noise(rng.uniform(5, 25), 4), rng.uniform(0, 1.5), 2))[..., None]
    creases = 1 - use * 0.12 * abs(noise(30, 2))[..., None]
    worn = (prop * (1 - dirt) + soil_colour(rng) * dirt) * creases
    return np.clip(worn, 0, 255).astype(np.uint8), _worn_outline(rng, width, height, use)


def _worn_outline(rng: Generator, width: int, height: int, use: float) -> Shape:
    """A rectangle with rounded corners and frayed sides."""
    turn = np.linspace(-1, 1, 160)
    circle = np.stack([np.cos(turn * np.pi), np.sin(turn * np.pi)], axis=1)
    reach = np.linalg.norm(circle, rng.choice([6, 10, 20, 100]), axis=1)
    reach *= 1 + use * abs(wave(rng, 2 * turn, 0.05, terms=14))
    return Shape((circle / reach[:, None] + 1) * [width / 2, height / 2])
