"""Puts disease on a healthy leaf: real lesions from other leaves, drawn spots and dead tissue."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from pockmark.labels.entries import parts_of
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import paint_all, simplify
from pockmark.render.noise import Noise, ramp
from recipes.scenes import Picture, mask_of
from recipes.stages import log_uniform, pick

_DEAD = [
    (190, 155, 110),
    (150, 105, 65),
    (110, 70, 42),
    (75, 50, 35),
    (170, 140, 115),
    (52, 40, 34),
]
_CENTRES = [*_DEAD, (215, 205, 190), (205, 180, 165), (175, 95, 35), (200, 150, 45), (125, 105, 95)]
_RINGS = [(70, 42, 30), (110, 60, 35), (85, 50, 62), (45, 35, 30), (140, 90, 50)]
_YELLOW = np.array([205, 190, 60])
_USUAL_LEAF_LEVEL = 95


@dataclass(frozen=True)
class Graft:
    """A real lesion, with a little of the leaf around it."""

    rgb: Array
    mask: Array
    on_leaf: Array  # which pixels are leaf at all
    green: Array  # the colour of that leaf
    leaf_size_px: float


def grafts_of(picture: Picture) -> list[Graft]:
    leaf, marked = (paint_all(of, picture.size_wh) for of in (picture.organs, picture.marks))
    if (leaf > marked).sum() < 0.2 * leaf.sum():
        return []
    green, grafts = np.median(picture.rgb[leaf > marked], axis=0), []
    for mark in picture.marks:
        box = boxes.whole_pixels(boxes.grow(mark.xyxy, 4 + 0.4 * math.sqrt(mark.area)))
        x0, y0, x1, y1 = np.maximum(box, 0)
        cut = np.s_[y0:y1, x0:x1]
        mask = mask_of([mark.mapped(affine.shift(-x0, -y0))], leaf[cut].shape[::-1]).view(np.uint8)
        on_leaf = cv2.erode(leaf[cut], None) & (mask | (marked[cut] == 0))
        size_px = math.sqrt(picture.organs[0].area)
        grafts.append(Graft(picture.rgb[cut], mask & on_leaf, on_leaf, green, size_px))
    return grafts


class SickLeaf:
    """A photo whose first leaf is being painted on."""

    def __init__(self, picture: Picture, rng: Generator) -> None:
        self._picture, self._rng = picture, rng
        self.rgb = picture.rgb.astype(np.float32)
        self._leaf = picture.organs[0].paint(picture.size_wh)
        self._marked = mask_of(picture.marks, picture.size_wh)
        self._size_px = math.sqrt(picture.organs[0].area)
        self._places = np.argwhere(self._leaf)[:, ::-1]
        self._noise = Noise(picture.size_wh, self._size_px / 100, rng)

    def finished(self) -> Picture:
        marks = [simplify(part, 0.4) for part in parts_of(self._marked & (self._leaf > 0))]
        rgb = np.clip(self.rgb, 0, 255).astype(np.uint8)
        return Picture(rgb, self._picture.organs, marks, [0] * len(marks))

    def _cover(self, colour: Array, cover: Array, cut: tuple = np.s_[:, :]) -> None:
        self.rgb[cut] += (colour - self.rgb[cut]) * (cover * self._leaf[cut])[..., None]

    def _window(self, reach_px: float) -> tuple[tuple, Array]:
        """The pixels around a random place on the leaf, and that place within them."""
        xy = pick(self._rng, self._places)
        x0, y0 = np.maximum(xy - math.ceil(reach_px), 0)
        x1, y1 = np.minimum(xy + math.ceil(reach_px) + 1, self._picture.size_wh)
        return np.s_[y0:y1, x0:x1], xy - (x0, y0)

    def _lit(self, cut: tuple, level: float = _USUAL_LEAF_LEVEL) -> Array:
        """How the leaf's own light, shade and veins show through what is painted there."""
        return (self.rgb[cut].mean(axis=2, keepdims=True) / level + 0.02) ** 0.55

    def change_variety(self) -> None:
        """Bluer, yellower, greyer or darker; now and then purple, as some sweetpotatoes are."""
        rng = self._rng
        gain = np.exp(rng.normal(0, [0.16, 0.04, 0.22]) + rng.normal(0, 0.15))
        changed = self.rgb * gain.astype(np.float32)
        if rng.random() < 0.1:
            purple = np.array([0.95, 0.68, 0.95], np.float32) * rng.uniform(0.5, 0.9)
            changed = self.rgb.mean(axis=2, keepdims=True) * purple
        self._cover(changed, cv2.blur(self._leaf.astype(np.float32), (3, 3)))

    def shade_and_glare(self) -> None:
        """What a leaf looks like outdoors, and no disease."""
        rng = self._rng
        if rng.random() < 0.6:
            field = self._noise(log_uniform(rng, 40, 110), 2, stretch=log_uniform(rng, 0.5, 3))
            shadow = ramp(field, rng.uniform(0.2, 1.2), log_uniform(rng, 0.05, 0.8))
            tone = np.array([0, -0.03, -0.08], np.float32) + rng.uniform(0.3, 0.65)
            self.rgb *= 1 - shadow[..., None] * tone
        else:
            field = self._noise(log_uniform(rng, 20, 60), 2) + 0.2 * self._noise(1.5, 2)
            shine = ramp(field, rng.uniform(0.6, 1.6), rng.uniform(0.8, 2))
            self._cover(np.array([235, 242, 250]), shine * rng.uniform(0.4, 0.9))

    def graft(self, grafts: list[Graft], count: int) -> None:
        rng, zoom = self._rng, log_uniform(self._rng, 0.55, 1.4)
        for graft in (pick(rng, grafts) for _ in range(count)):
            step = zoom * rng.uniform(0.75, 1.3) * self._size_px / graft.leaf_size_px
            cut, centre = self._window(0.6 * step * max(graft.mask.shape))
            to_window = affine.shift(*centre) @ affine.turn(rng.uniform(0, 6.3)) @ affine.zoom(step)
            to_window = to_window @ affine.shift(*np.divide(graft.mask.shape[::-1], -2))
            layers = np.dstack([graft.rgb, graft.mask, graft.on_leaf]).astype(np.float32)
            layers = cv2.GaussianBlur(layers, (0, 0), max(0.3, 0.45 / step))
            moved = cv2.warpAffine(layers, to_window[:2], self._leaf[cut].shape[::-1])
            rgb, mask, on_leaf = moved[..., :3], moved[..., 3], moved[..., 4]
            # Its halo comes along as a change of colour, so that its own green does not.
            near = cv2.GaussianBlur(mask, (0, 0), 0.6 + 0.05 * math.sqrt(mask.sum()))
            change = np.clip((rgb + 12) / (graft.green + 12), 0.5, 2)
            lit = self._lit(cut, graft.green.mean())
            self._cover(self.rgb[cut] * change, np.minimum(2 * near, 1) * on_leaf**4, cut)
            core = ramp(cv2.GaussianBlur(mask, (0, 0), 0.7), 0.35, 0.55) * rng.uniform(0.7, 1)
            self._cover(rgb * lit, core, cut)
            self._marked[cut] |= mask > 0.5

    def spot(self) -> None:
        """The spots of one made-up disease: pustules, frog-eyes, angular spots or smudges."""
        rng = self._rng
        usual_px = max(1.1, log_uniform(rng, 0.007, 0.075) * self._size_px)
        centre, ring = (np.array(pick(rng, of)) + rng.normal(0, 7, 3) for of in (_CENTRES, _RINGS))
        halo = rng.uniform(0.3, 0.9) * (rng.random() < 0.5)
        ring_width = rng.uniform(0.15, 0.55) * (rng.random() < 0.6 or centre.mean() > 170)
        softness, opacity, ragged = rng.uniform(0.05, 0.3), rng.uniform(0.8, 1), rng.uniform(0, 0.3)
        kind = rng.random()
        if kind < 0.17 and usual_px > 2.5:  # as scab and sooty moulds are
            centre = np.array(pick(rng, [(62, 58, 38), (55, 50, 45), (85, 72, 38)]))
            halo, ring_width, softness, opacity, ragged = 0, 0, 0.7, rng.uniform(0.55, 0.9), 0.25
        elif kind < 0.27:  # chlorotic flecks
            centre, ring_width, softness = _YELLOW + rng.normal(0, 10, 3), 0, 0.5
        grain = self._noise(rng.uniform(1, 3), 2)
        count = log_uniform(rng, 1, max(3, min(90, 0.035 * (self._size_px / usual_px) ** 2)))
        for _ in range(round(count)):
            radius = max(1, usual_px * log_uniform(rng, 0.5, 1.5))
            cut, xy = self._window(3 * radius)
            distance = (
                self._distance(cut, xy, radius, angular=kind > 0.82) + ragged * grain[cut] / 2
            )
            blur = math.hypot(softness, 1.3 / radius)
            lit = self._lit(cut) * (1 + 0.07 * grain[cut][..., None])
            self._cover(_YELLOW * lit, halo * ramp(-distance, -1.85, 0.6), cut)
            inside = ramp(-distance, -1 - blur / 2, blur) * opacity
            self._cover((ring if ring_width else centre) * lit, inside, cut)
            if ring_width:
                self._cover(centre * lit, ramp(-distance, ring_width - 1 - blur / 2, blur), cut)
            self._marked[cut] |= distance < (
                1.65 if halo else 1.05
            )  # as in coffee, a halo is lesion

    def _distance(self, cut: tuple, xy: Array, radius: float, *, angular: bool) -> Array:
        """From a spot's middle, where 1 is its edge."""
        rng = self._rng
        y, x = np.indices(self._leaf[cut].shape, np.float32)
        offset = (x - xy[0] + 1j * (y - xy[1])) * np.exp(1j * rng.uniform(0, 6.3)) / radius
        long = math.sqrt(1 + min(rng.exponential(0.3), 2))
        offset = offset.real / long + 1j * offset.imag * long
        if angular:
            sides = np.exp(2j * math.pi * (np.arange(5) + rng.uniform(-0.4, 0.4, 5)) / 5)
            return ((offset[..., None] * sides).real * rng.uniform(0.9, 1.5, 5)).max(axis=2)
        waves = sum(rng.normal(0, 0.06) * np.sin(n * np.angle(offset)) for n in (2, 3, 5))
        return abs(offset) * (1 + waves)

    def kill(self, share: float) -> None:
        """Dead tissue, spreading from the margin, from one end or from anywhere."""
        rng, noise, leaf = self._rng, self._noise, self._leaf > 0
        y, x = np.indices(leaf.shape, np.float32) / self._size_px
        angle = rng.uniform(0, 2 * math.pi)
        inwards = cv2.distanceTransform(self._leaf, cv2.DIST_L2, 3) / self._size_px
        field = rng.uniform(0.05, 0.5) * noise(log_uniform(rng, 15, 50), 4)
        field += rng.uniform(0, 3) * (x * math.cos(angle) + y * math.sin(angle))
        field -= max(0, rng.uniform(-4, 8)) * inwards
        dead = (field > np.quantile(field[leaf], 1 - share)).view(np.uint8)
        inside, outside = (cv2.distanceTransform(of, cv2.DIST_L2, 3) for of in (dead, 1 - dead))
        depth = np.clip(inside - outside, -1000, 1000) * 100 / self._size_px
        level = self.rgb[leaf].mean()
        lit = self._lit(np.s_[:, :], level) ** rng.uniform(0.6, 2) * (level / 95) ** 0.5
        first, second = (np.array(pick(rng, _DEAD)) + rng.normal(0, 6, 3) for _ in range(2))
        mottle = ramp(noise(log_uniform(rng, 5, 30), 4), -0.5, 3)[..., None] * rng.random()
        colour = (first + (second - first) * mottle) * lit
        colour *= 1 + rng.uniform(0, 0.12) * noise(2, 2)[..., None]
        halo = rng.uniform(2, 6) * (rng.random() < 0.5)
        if halo:
            self._cover(_YELLOW * lit, ramp(depth, -halo, 0.7 * halo) * rng.uniform(0.4, 1))
        edge = log_uniform(rng, 0.6, 4)
        self._cover(colour, ramp(depth, -edge / 2, edge))
        if rng.random() < 0.5:
            self._cover(pick(rng, _RINGS) * lit, np.exp(-((depth - 0.6) ** 2)) * 0.7)
        self._marked |= depth > -0.75 * halo


def sicken(picture: Picture, rng: Generator, grafts: list[list[Graft]]) -> Picture:
    """`grafts` has a list of real lesions for each crop."""
    leaf = SickLeaf(picture, rng)
    if not picture.marks and rng.random() < 0.4:
        leaf.change_variety()
    kind = rng.random()
    if kind < 0.45:
        leaf.graft(pick(rng, grafts), round(log_uniform(rng, 1, 25)))
    if 0.38 < kind < 0.76:
        leaf.spot()
    if 0.72 < kind < 0.88:
        leaf.kill(rng.uniform(0.02, 0.98) ** 1.4)
    if rng.random() < 0.25 or kind > 0.88:
        leaf.shade_and_glare()
    return leaf.finished()
