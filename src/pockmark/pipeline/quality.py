"""Judges whether each organ can be measured, and says what to do about one that cannot."""

import math
from dataclasses import dataclass

import numpy as np

from pockmark.pipeline import affine, boxes
from pockmark.pipeline.interfaces import Array, Pixels
from pockmark.pipeline.segment import overview, square_views
from pockmark.pipeline.shape import Shape
from pockmark.pipeline.sharpness import measure_blur, measure_scene_blur
from pockmark.pipeline.surface import Surface, read_surfaces
from pockmark.pipeline.tile import Tiles, plan_tiles
from pockmark.schema.manifest import Fault, Manifest

_CAST = "the light is too strongly coloured: use white light, or set the camera's white balance"
# In the order in which they are told, since bad light also makes a photo look blurred.
REASONS: dict[Fault, str] = {
    "coarse": "too coarse to show its marks: move closer, or use a higher resolution",
    "dark": "too dark: add light, or lengthen the exposure",
    "glare": "glare or overexposure hides part of it: soften the light or turn the flash off, "
    "and lower the exposure",
    "clipped": "too bright, so its colours are burnt out: lower the exposure",
    "grey": "it has no colour: set the camera to colour, and use white light",
    "no_red": _CAST,
    "no_green": _CAST,
    "no_blue": _CAST,
    "blurred": "too blurred: refocus, or hold the camera still",
    "part_blurred": "too blurred in part: wipe the lens, lay it flat, or use a smaller aperture",
}
_NO_EDGE_PX = 99.0
_LEAST_CELLS = 5  # fewer cannot be compared with each other
_PART = 0.17  # of an organ; a fault in less of it than this moves no figure far


@dataclass(frozen=True)
class Condition:
    """One organ's measure of each fault, where more is worse, and the part that has it."""

    measures: dict[Fault, float]
    xyxy: Array  # in working pixels
    places: dict[Fault, Array]

    def fault(self, limits: dict[Fault, float]) -> Fault | None:
        return next((f for f in REASONS if self.measures.get(f, 0) > limits[f]), None)

    def place(self, fault: Fault) -> Array:
        return boxes.intersection(self.places.get(fault, self.xyxy), self.xyxy)


def conditions(
    pixels: Pixels,
    organs: list[Shape],
    edges: list[Shape],
    tiles: Tiles,
    scale: float,
    manifest: Manifest,
) -> list[Condition]:
    """`organs` and their tiles are in working pixels, and each one's real edge in the photo's."""
    whole = pixels.read(square_views([overview(pixels.size_wh, 48)], 48)).reshape(-1, 3)
    brightest = np.sort(whole, axis=0)[-len(whole) // 50]
    surfaces = read_surfaces(pixels, organs, tiles, scale)
    blurs = _edge_blurs(pixels, edges, scale, manifest)
    judged = []
    for organ, surface, blur_px in zip(organs, surfaces, blurs, strict=True):
        measures: dict[Fault, float] = {"coarse": scale, "blurred": blur_px}
        if manifest.gives_a_share and manifest.segmenter:  # a share is of the leaf's own size
            size_px = math.sqrt(organ.area)
            measures["coarse"] *= max(1, manifest.working_scale.organ_size_px / size_px / 1.5)
        places: dict[Fault, Array] = {}
        if len(surface.weight):
            measures |= _light(surface, places) | _colour(surface, brightest)
        if surface.weight.sum() > _LEAST_CELLS:
            measures["part_blurred"] = _unevenness(surface, places)
        judged.append(Condition(measures, organ.xyxy, places))
    return judged


def heap_condition(
    pixels: Pixels, roots: list[Shape], scale: float, manifest: Manifest
) -> Condition:
    """A plot's roots lie in one plane and one light, so the best of the largest speaks for all."""
    largest = sorted(roots, key=lambda root: -root.area)[:4]
    scaled = [root.mapped(affine.zoom(scale)) for root in largest]
    tiles = plan_tiles(scaled, tile_px=manifest.tile_px, overlap_px=0)
    each = [of.measures for of in conditions(pixels, scaled, largest, tiles, scale, manifest)]
    best = {fault: min(measures.get(fault, 0) for measures in each) for fault in REASONS}
    return Condition(best, boxes.around(np.vstack([root.outline for root in roots])) * scale, {})


def _edge_blurs(
    pixels: Pixels, organs: list[Shape], scale: float, manifest: Manifest
) -> list[float]:
    if manifest.segmenter is None:
        # A close-up of clean skin has no edge, and must not be refused for that.
        return [measure_scene_blur(pixels, scale) or 0] * len(organs)
    return [_NO_EDGE_PX if blur is None else blur for blur in measure_blur(pixels, organs, scale)]


def _light(surface: Surface, places: dict[Fault, Array]) -> dict[Fault, float]:
    level = surface.rgb.max(axis=1)
    dim = max(_quantile(level, surface, _PART), 1)
    places["dark"] = _around(surface, level <= 1.3 * dim)
    places["glare"] = _around(surface, surface.white >= surface.white.max() / 2)
    return {
        "dark": 2.2 * math.log2(255 / dim),  # in stops below white
        "glare": float(np.average(surface.white, weights=surface.weight)),
        "clipped": float(np.average(surface.clipped, weights=surface.weight)),
    }


def _colour(surface: Surface, brightest: Array) -> dict[Fault, float]:
    """A colour is missing from the light only if the organ and all around it lack it."""
    rgb = surface.rgb + 2
    saturation = _quantile(1 - rgb.min(axis=1) / rgb.max(axis=1), surface, 1 - _PART)
    own, around = np.average(rgb, axis=0, weights=surface.weight), brightest + 2.0
    red, green, blue = np.log2(np.minimum(own.max() / own, around.max() / around)).tolist()
    greyness = -math.log2(saturation + 0.005)
    return {"grey": greyness, "no_red": red, "no_green": green, "no_blue": blue}


def _unevenness(surface: Surface, places: dict[Fault, Array]) -> float:
    """How many times as much detail the sharp part has as the soft. Smooth skin is even."""
    soft, sharp = (_quantile(surface.detail, surface, share) for share in (_PART, 0.88))
    places["part_blurred"] = _around(surface, surface.detail <= soft * 1.2)
    return sharp / soft


def _quantile(values: Array, surface: Surface, share: float) -> float:
    order = np.argsort(values)
    covered = np.cumsum(surface.weight[order])
    return float(values[order[np.searchsorted(covered, share * covered[-1])]])


def _around(surface: Surface, chosen: Array) -> Array:
    return boxes.around(surface.xyxy[chosen | ~chosen.any()].reshape(-1, 2))
