"""A root in three dimensions: its shape, its marker lines and its holes.

A point on the skin is `along`, from -1 to 1 between the tips, and `around`, in radians.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pockmark.pipeline.interfaces import Array
from pockmark.render.looks import DRAWN, Looks
from pockmark.render.noise import wave

ALONG = np.sin(np.linspace(-math.pi / 2, math.pi / 2, 121))

_INKS = {3: ("red", "green", "blue"), 4: ("red", "green", "blue", "black")}


@dataclass(frozen=True)
class Line:
    ink: str
    around: Array  # at each of ALONG


@dataclass(frozen=True)
class Holes:
    along: Array
    around: Array
    radius_mm: Array
    class_id: Array


@dataclass(frozen=True)
class Root:
    length_mm: float
    radius_mm: Array  # at each of ALONG
    lines: tuple[Line, ...]
    line_width_mm: float
    holes: Holes
    seed: int  # of its skin
    looks: Looks = DRAWN

    def roll_for(self, section: int) -> float:
        """The angle that turns a section to the camera."""
        if not self.lines:
            return 0.0
        first, second = self.section_lines(section)
        return float(np.mean(first + second) / 2)

    def section_lines(self, section: int) -> tuple[Array, Array]:
        following = (section + 1) % len(self.lines)
        full_turn = 2 * math.pi * (following == 0)
        return self.lines[section].around, self.lines[following].around + full_turn

    def holes_in(self, section: int) -> Array:
        first, second = (
            np.interp(self.holes.along, ALONG, line) for line in self.section_lines(section)
        )
        return (self.holes.around - first) % (2 * math.pi) < second - first


def grow_root(
    rng: Generator,
    *,
    lined: bool,
    tuber: bool = False,
    size: float = 1,
    holes: int | None = None,
    looks: Looks = DRAWN,
) -> Root:
    """A spindle like a sweetpotato, or with `tuber` a blunt one like a potato."""
    if tuber:
        radius = rng.uniform(24, 38) * size
        length = 2 * radius * (1 + abs(rng.normal(0, 0.5)))
        profile = (1 - abs(ALONG) ** rng.uniform(1.9, 2.7)) ** rng.uniform(0.42, 0.55)
    else:
        radius = rng.uniform(22, 35) * size
        length = min(2 * radius * rng.uniform(1.9, 3.8), 220 * size)
        profile = (1 - abs(ALONG) ** rng.uniform(1.8, 3.2)) ** rng.uniform(0.5, 1.1)
        profile = np.hypot(profile, rng.uniform(0.03, 0.14))  # where it was cut from the vine
    profile *= 1 + rng.uniform(-0.2, 0.2) * ALONG + wave(rng, ALONG, 0.04)
    lines = []
    if lined:
        inks = _INKS[4 if radius > 31 * size else 3]
        for index, ink in enumerate(inks):
            start = 2 * math.pi * index / len(inks) + rng.uniform(-0.06, 0.06)
            lines.append(Line(ink, start + wave(rng, ALONG, 0.035, terms=7)))
    none = Holes(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, int))
    seed = int(rng.integers(2**32))
    root = Root(length, radius * profile, tuple(lines), rng.uniform(1.0, 2.4), none, seed, looks)
    usual = 0 if rng.random() < 0.08 else int(rng.gamma(2.5, 36) * size**2)
    return replace(root, holes=_feed(rng, root, usual if holes is None else holes))


def _feed(rng: Generator, root: Root, count: int) -> Holes:
    """Weevils feed in clusters, and here and there."""
    haunts = rng.uniform([-0.7, 0], [0.7, 2 * math.pi], (rng.integers(2, 8), 2))
    usual_radius = rng.uniform(0.5, 0.8)
    placed = np.zeros((0, 3))
    for _ in range(50 * count):
        if len(placed) == count:
            break
        along, around = rng.uniform([-0.88, 0], [0.88, 2 * math.pi])
        if rng.random() < 0.45:
            along, around = rng.choice(haunts) + rng.normal(0, [16 / root.length_mm, 0.28])
        girth = np.interp(along, ALONG, root.radius_mm)
        radius = root.looks.hole_radius_mm(rng, usual_radius)
        lines = np.array([np.interp(along, ALONG, line.around) for line in root.lines])
        on_ink = (abs(signed_angle(lines - around)) * girth < root.line_width_mm / 2 + radius).any()
        apart = np.hypot(
            (placed[:, 0] - along) * root.length_mm / 2, signed_angle(placed[:, 1] - around) * girth
        )
        crowded = (apart < placed[:, 2] + radius + 0.8).any()
        on_skin = abs(along) < 0.88 and rng.random() < girth / root.radius_mm.max()
        if on_skin and not on_ink and not crowded:
            placed = np.vstack([placed, [along, around, radius]])
    unplugged = rng.random(len(placed)) > rng.uniform(0.15, 0.55)
    return Holes(placed[:, 0], placed[:, 1], placed[:, 2], unplugged.astype(int))


def signed_angle(radians: Array) -> Array:
    return (radians + math.pi) % (2 * math.pi) - math.pi
