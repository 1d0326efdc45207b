"""The ordinary ways in which a photo goes wrong, each from mild to severe.

Lengths are in working pixels, so that a step is as bad in a large photo as in a small one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape
from pockmark.render.camera import MAGENTA, TUNGSTEN, compress, expose


@dataclass(frozen=True)
class Subject:
    rgb: Array
    organs: list[Shape]
    scale: float  # working pixels for each of the photo's

    def blurred(self, sigma_px: float) -> Array:
        return cv2.GaussianBlur(self.rgb, (0, 0), sigma_px / self.scale)

    def blended(self, other: Array, cover: Callable[[Array, Array], Array]) -> Array:
        """Lays `other` over each organ. `cover` takes x and y, which span it from -1 to 1."""
        total = np.zeros((256, 256), np.float32)
        to_grid = affine.zoom(256 / self.rgb.shape[1], 256 / self.rgb.shape[0])
        for x0, y0, x1, y1 in (organ.mapped(to_grid).xyxy for organ in self.organs):
            y, x = np.mgrid[:256, :256] + 0.5
            x, y = (2 * x - x0 - x1) / (x1 - x0), (2 * y - y0 - y1) / (y1 - y0)
            total = np.maximum(total, np.clip(cover(x, y), 0, 1) * (np.maximum(x * x, y * y) < 1.4))
        weight = cv2.resize(total.astype(np.float32), self.rgb.shape[1::-1])
        return cv2.blendLinear(other, self.rgb, weight, 1 - weight)


@dataclass(frozen=True)
class Spoiler:
    spoil: Callable[[Subject, float], Array]
    steps: tuple[float, ...]
    mild: int = 0  # how many of the first steps are no reason for a retake


def _reduced(subject: Subject, enlargement: float) -> Array:
    zoom = min(1, subject.scale / enlargement)
    return cv2.resize(subject.rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)


def _shaken(subject: Subject, length_px: float) -> Array:
    return cv2.blur(subject.rgb, (math.ceil(length_px / subject.scale), 1))


def _half_blurred(subject: Subject, sigma_px: float) -> Array:
    return subject.blended(subject.blurred(sigma_px), lambda x, _: 0.5 + 8 * x)


def _middle_blurred(subject: Subject, sigma_px: float) -> Array:
    return subject.blended(subject.blurred(sigma_px), lambda x, y: 12 * (0.75 - np.hypot(x, y)))


def _hot_spot(subject: Subject, radius: float) -> Array:
    white = np.full_like(subject.rgb, 255)
    return subject.blended(white, lambda x, y: 1.6 * np.exp(-(x * x + y * y) / radius**2))


def _half_shaded(subject: Subject, stops: float) -> Array:
    return subject.blended(expose(subject.rgb, -stops), lambda x, _: 0.5 + 8 * x)


def _faded(subject: Subject, share: float) -> Array:
    grey = cv2.cvtColor(cv2.cvtColor(subject.rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(grey, share, subject.rgb, 1 - share, 0)


def _cast(stops: Array) -> Callable[[Subject, float], Array]:
    return lambda subject, strength: expose(subject.rgb, strength * (stops - stops.max() / 2))


SPOILERS = {
    "coarse": Spoiler(_reduced, (1.5, 2, 2.7, 3.5, 4.5, 6, 8)),
    "blurred": Spoiler(Subject.blurred, (0.8, 1.4, 2, 2.8, 4, 5.5, 8)),
    "shaken": Spoiler(_shaken, (4, 8, 14, 24)),
    "half blurred": Spoiler(_half_blurred, (1.5, 2.2, 3, 4.5, 7, 12)),
    "middle blurred": Spoiler(_middle_blurred, (1.5, 3, 5, 10)),
    "dark": Spoiler(lambda s, stops: expose(s.rgb, -stops), (1, 2, 3, 4, 5, 6.5), mild=1),
    "half shaded": Spoiler(_half_shaded, (1, 3, 5, 7)),
    "bright": Spoiler(lambda s, stops: expose(s.rgb, stops), (0.5, 1, 1.5, 2, 3, 4), mild=2),
    "hot spot": Spoiler(_hot_spot, (0.15, 0.25, 0.35, 0.5, 0.7)),
    "tungsten": Spoiler(_cast(TUNGSTEN), (0.5, 1, 1.7, 2.5, 4), mild=2),
    "blue": Spoiler(_cast(-TUNGSTEN), (0.4, 1, 1.7, 2.5, 4), mild=1),
    "grow light": Spoiler(_cast(MAGENTA), (0.6, 1.3, 2.2, 3.5, 6), mild=1),
    "faded": Spoiler(_faded, (0.3, 0.55, 0.75, 0.9, 1)),
    "compressed": Spoiler(
        lambda s, quality: compress(s.rgb, int(quality)), (70, 40, 20, 8), mild=1
    ),
    "linear": Spoiler(lambda s, exponent: expose(s.rgb, 0, exponent), (1.5, 2.2)),
}
