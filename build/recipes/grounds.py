"""What lies behind the organs of a made-up photo, and photos of other things altogether."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import paint_all
from pockmark.render.bench import paint_bench
from pockmark.render.ground import paint_ground
from pockmark.render.noise import Noise
from recipes.leaf_photos import by_crop, read
from recipes.stages import data, draws, log_uniform, pick, stage


def other_paths(folder: str, part: str) -> list[Path]:
    """The first half of the tomato and drone photos trains, and the second half tests."""
    paths = sorted(path for path in data(folder).rglob("*") if path.suffix.lower() == ".jpg")
    return paths[: len(paths) // 2] if part == "train" else paths[len(paths) // 2 :]


@stage
def other_photos(_: Path, folder: str) -> list[Array]:
    photos = [read(path) for path in other_paths(folder, "train")]
    return [cv2.resize(p, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA) for p in photos]


@stage
def real_grounds(_: Path, without: str) -> dict[bool, list[Array]]:
    """Squares of the leaf photos that show no outlined leaf, by whether they are of a field."""
    grounds = {True: [], False: []}
    for photo in (photo for of in by_crop("train", without).values() for photo in of):
        free = 1 - paint_all(photo.picture.organs, photo.picture.size_wh)
        room = cv2.distanceTransform(np.pad(free, 1), cv2.DIST_C, 3)[1:-1, 1:-1]
        (y, x), half = np.unravel_index(room.argmax(), room.shape), int(room.max()) - 3
        if half > (55 if photo.in_field else 36):
            square = photo.picture.rgb[y - half : y + half, x - half : x + half]
            grounds[photo.in_field].append(square.copy())
    return grounds


def part_of(rng: Generator, rgb: Array, size_wh: tuple[int, int], zoom: float) -> Array:
    """A turned part of a picture, which is mirrored where it ends."""
    centre = rng.uniform(0.3, 0.7, 2) * rgb.shape[1::-1]
    matrix = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), zoom)
    matrix[:, 2] += np.divide(size_wh, 2) - centre
    smooth = cv2.GaussianBlur(rgb, (0, 0), 0.4 / zoom) if zoom < 0.7 else rgb
    return cv2.warpAffine(smooth, matrix, size_wh, borderMode=cv2.BORDER_REFLECT)


def field_ground(
    rng: Generator, size_wh: tuple[int, int], without: str = "none", *, far: bool = False
) -> Array:
    if rng.random() < 0.15:
        return paint_ground(rng, size_wh, log_uniform(rng, 0.7, 4))
    square = pick(rng, real_grounds(without)[True])
    zoom = max(size_wh) / len(square) * rng.uniform(0.35, 0.9)
    return part_of(rng, square, size_wh, zoom / 2.5 if far else zoom)


def bench_ground(rng: Generator, size_wh: tuple[int, int], without: str = "none") -> Array:
    """A light box, a scanner's lid, cloth, wood, squared paper or a real grey ground."""
    kind = rng.random()
    if kind < 0.35:
        return paint_bench(rng, size_wh)
    if kind < 0.55:
        square = pick(rng, real_grounds(without)[False])
        return part_of(rng, square, size_wh, rng.uniform(1, 3))
    noise, light = Noise(size_wh, 1, rng), np.ones(size_wh[::-1], np.float32)
    if kind < 0.78:
        colour = np.minimum(rng.uniform(235, 265) + rng.normal(0, 3, 3), 255)
    elif kind < 0.87:
        colour = np.array([175, 130, 85]) * rng.uniform(0.45, 1.25) + rng.normal(0, 8, 3)
        light += rng.uniform(0.04, 0.16) * noise(rng.uniform(3, 14), 3, stretch=20)
    elif kind < 0.96:
        colour = rng.uniform(10, 230, 3)
        light += 0.06 * noise(80, 3) + rng.uniform(0, 0.1) * noise(2)
    else:
        colour, step = rng.uniform(200, 250, 3), rng.integers(8, 40)
        light[::step] = light[:, ::step] = rng.uniform(0.5, 0.85)
    return np.clip(light[..., None] * colour, 0, 255).astype(np.uint8)


def scenery(name: str, folder: str, count: int, size_wh: tuple[int, int]) -> list[Array]:
    """Parts of the tomato or the drone photos, from near and far."""
    return [
        part_of(rng, pick(rng, other_photos(folder)), size_wh, log_uniform(rng, 0.35, 1.6))
        for rng in draws(name, count)
    ]
