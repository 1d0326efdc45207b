"""The steps that need pixels: segment, judge the photo, tile and detect."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from pockmark.errors import PhotoError
from pockmark.pipeline import affine
from pockmark.pipeline.detect import Detections, detect
from pockmark.pipeline.interfaces import Network, Pixels
from pockmark.pipeline.plot import PlotView, Scored, plot_frame, plot_picture
from pockmark.pipeline.segment import find_heap, find_organs, typical_size_px, whole_photo
from pockmark.pipeline.shape import Shape
from pockmark.pipeline.sharpness import measure_blur, measure_scene_blur
from pockmark.pipeline.tile import Tiles, plan_tiles
from pockmark.schema.limits import MAX_TILES
from pockmark.schema.manifest import Assay, Manifest, Role
from pockmark.schema.options import Options
from pockmark.schema.result import Status

_SCALES_AN_OCTAVE = 16


@dataclass(frozen=True)
class Networks:
    by_role: Mapping[Role, Network]
    chunk: int = 16  # tiles cut and held at a time

    def __getitem__(self, role: Role) -> Network:
        return self.by_role[role]


@dataclass(frozen=True)
class Observation:
    """Everything but `size_wh` is in working pixels, `scale` to each of the photo's."""

    size_wh: tuple[int, int]
    scale: float
    organs: list[Shape]
    tiles: Tiles
    detections: Detections
    qr: dict[str, float] | None = None


@dataclass(frozen=True)
class Refusal:
    status: Status
    reason: str | None
    size_wh: tuple[int, int] | None = None
    qr: dict[str, float] | None = None


Seen: TypeAlias = Observation | Scored | Refusal


def likely_side_px(manifest: Manifest) -> float:
    """A photo's longer side at the working scale, if its organs fill it as usual."""
    fills = manifest.segmenter is None or manifest.assay == "plot-score"
    return (1.5 if fills else 2.9) * manifest.working_scale.organ_size_px


def observe(
    pixels: Pixels, networks: Networks, manifest: Manifest, options: Options
) -> Observation | PlotView | Refusal:
    look = _look_at_plot if manifest.assay == "plot-score" else _look_for_marks
    organs = organs_of(pixels, networks, manifest)
    seen = look(pixels, organs, networks, manifest, options) if organs else _no_organ(pixels)
    if not options.read_qr:
        return seen
    from pockmark.pipeline.qr import read_qr_codes  # its library is loaded only when asked for

    return replace(seen, qr=read_qr_codes(pixels))


def organs_of(pixels: Pixels, networks: Networks, manifest: Manifest) -> list[Shape]:
    if manifest.segmenter is None:
        return whole_photo(pixels.size_wh)
    side_px, confidence = manifest.segmenter.side_px, manifest.organ_confidence
    find = organ_finder(manifest.assay)
    return find(pixels, networks["segmenter"], side_px=side_px, confidence=confidence)


def organ_finder(assay: Assay) -> Callable[..., list[Shape]]:
    return find_heap if assay == "plot-score" else find_organs


def _no_organ(pixels: Pixels) -> Refusal:
    return Refusal("no_organ", None, pixels.size_wh)


def _look_at_plot(
    pixels: Pixels, organs: list[Shape], _: Networks, manifest: Manifest, options: Options
) -> PlotView | Refusal:
    if not (organs := _wanted(organs, options, 1, 0)[0]):
        return _no_organ(pixels)
    scale = working_scale(organs, manifest, options)
    if reason := _too_coarse(scale, manifest) or too_blurred(pixels, organs, scale, manifest):
        return Refusal("retake", reason, pixels.size_wh)
    picture = plot_picture(pixels, organs, plot_frame(organs, manifest.tile_px), manifest.tile_px)
    return PlotView(pixels.size_wh, organs, picture)


def _look_for_marks(
    pixels: Pixels, organs: list[Shape], networks: Networks, manifest: Manifest, options: Options
) -> Observation | Refusal:
    scale = working_scale(organs, manifest, options)
    if reason := _too_coarse(scale, manifest) or too_blurred(pixels, organs, scale, manifest):
        return Refusal("retake", reason, pixels.size_wh)
    organs = [organ.mapped(affine.zoom(scale)) for organ in organs]
    organs, shown = _wanted(organs, options, scale, manifest.overlap_px / 2)
    if not organs:
        return _no_organ(pixels)
    most_px = MAX_TILES * (manifest.tile_px - manifest.overlap_px) ** 2
    if sum(organ.area for organ in shown) > most_px:
        raise PhotoError(f"the organs are too large at this scale: the limit is {MAX_TILES} tiles")
    detections, tiles = detect(
        pixels,
        networks["detector"],
        plan_tiles(shown, tile_px=manifest.tile_px, overlap_px=manifest.overlap_px),
        shown,
        scale=scale,
        tile_px=manifest.tile_px,
        overlap_px=manifest.overlap_px,
        confidence=options.confidence or manifest.confidence,
        chunk=networks.chunk,
    )
    return Observation(pixels.size_wh, scale, organs, tiles, detections)


def working_scale(organs: list[Shape], manifest: Manifest, options: Options) -> float:
    """One scale for the whole photo, since its organs share a camera."""
    target = manifest.working_scale
    if manifest.assay == "plot-score":
        return 1 / affine.step(plot_frame(organs, manifest.tile_px))
    if options.mm_per_px and target.mm_per_px:
        return options.mm_per_px / target.mm_per_px
    if options.mm_per_px and options.outlines and manifest.segmenter is None:
        # Scaled to the size of its training photos, a drone's frame would show no marks at all.
        raise PhotoError(
            f"{manifest.name} does not know how large its marks are: train it with --mm-per-px"
        )
    # In steps, so that a slightly different outline gives the very same pixels.
    octaves = math.log2(target.organ_size_px / typical_size_px(organs))
    return 2 ** (round(octaves * _SCALES_AN_OCTAVE) / _SCALES_AN_OCTAVE)


def _too_coarse(scale: float, manifest: Manifest) -> str | None:
    shortfall = scale / manifest.working_scale.max_enlargement
    if shortfall <= 1:
        return None
    return (
        f"too coarse: {manifest.name} needs {np.ceil(shortfall * 10) / 10:g} times as many pixels "
        "across the organ; move closer or use a higher resolution"
    )


def worst_blur(
    pixels: Pixels, organs: list[Shape], scale: float, manifest: Manifest
) -> float | None:
    """In working pixels. None if no edge is in view."""
    if manifest.segmenter is None:
        return measure_scene_blur(pixels, scale)
    if manifest.assay == "plot-score":  # its roots lie in one plane, and a few speak for all
        largest = sorted(organs, key=lambda organ: -organ.area)[:4]
        return min((b for b in measure_blur(pixels, largest, scale) if b is not None), default=None)
    return max((b for b in measure_blur(pixels, organs, scale) if b is not None), default=None)


def too_blurred(
    pixels: Pixels, organs: list[Shape], scale: float, manifest: Manifest
) -> str | None:
    blur = worst_blur(pixels, organs, scale, manifest)
    if blur is None:
        if manifest.segmenter is None and manifest.assay in ("holes", "lesions"):
            return None  # a close-up of clean skin has no edge, and must not be refused for that
        return (
            "too blurred or too dim: no edge of the organ is in clear view; refocus, or step back"
        )
    if blur <= manifest.max_blur_px:
        return None
    return (
        f"too blurred: edges spread over {blur / scale:.1f} px, and {manifest.name} sees "
        f"marks up to {manifest.max_blur_px / scale:.1f} px; refocus, or hold the camera still"
    )


def _wanted(
    organs: list[Shape], options: Options, scale: float, context_px: float
) -> tuple[list[Shape], list[Shape]]:
    """The parts of the organs that count, and what the detector is shown of each."""
    if not (options.region or options.outlines):
        return organs, organs
    from pockmark.pipeline.regions import parts_within  # its library is slow to load

    return parts_within(organs, options, scale, context_px)
