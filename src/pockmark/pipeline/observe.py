"""The steps that need pixels: segment, judge the photo, tile and detect."""

from dataclasses import dataclass, replace

import numpy as np

from pockmark.errors import PhotoError
from pockmark.limits import MAX_TILES
from pockmark.manifest import Manifest
from pockmark.options import Options
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.detect import Detections, detect
from pockmark.pipeline.interfaces import Array, Network, Pixels
from pockmark.pipeline.segment import find_organs, typical_size_px
from pockmark.pipeline.shape import Shape, simplify, trace
from pockmark.pipeline.sharpness import measure_blur
from pockmark.pipeline.tile import Tiles, plan_tiles
from pockmark.result import Status


@dataclass(frozen=True)
class Networks:
    segmenter: Network
    detector: Network
    chunk: int = 16  # tiles cut and held at a time


@dataclass(frozen=True)
class Observation:
    """Everything but `size_wh` is in working pixels, `scale` to each of the photo's."""

    size_wh: tuple[int, int]
    scale: float
    organs: list[Shape]
    tiles: Tiles
    detections: Detections
    qr: list[str] | None = None


@dataclass(frozen=True)
class Refusal:
    status: Status
    reason: str | None
    size_wh: tuple[int, int] | None = None
    qr: list[str] | None = None


def likely_side_px(manifest: Manifest) -> float:
    """A photo's longer side at the working scale, if one organ fills it as usual."""
    return 2.9 * manifest.working_scale.organ_size_px


def observe(
    pixels: Pixels, networks: Networks, manifest: Manifest, options: Options
) -> Observation | Refusal:
    seen = _look_for_marks(pixels, networks, manifest, options)
    if not options.read_qr:
        return seen
    from pockmark.pipeline.qr import read_qr_codes  # its library is loaded only when asked for

    return replace(seen, qr=read_qr_codes(pixels))


def _look_for_marks(
    pixels: Pixels, networks: Networks, manifest: Manifest, options: Options
) -> Observation | Refusal:
    organs = find_organs(
        pixels,
        networks.segmenter,
        side_px=manifest.segmenter.side_px,
        confidence=manifest.organ_confidence,
    )
    if not organs:
        return Refusal("no_organ", None, pixels.size_wh)
    scale = working_scale(organs, manifest, options)
    if reason := _too_coarse(scale, manifest) or too_blurred(pixels, organs, scale, manifest):
        return Refusal("retake", reason, pixels.size_wh)
    organs = [organ.mapped(affine.zoom(scale)) for organ in organs]
    if (
        sum(organ.area for organ in organs)
        > MAX_TILES * (manifest.tile_px - manifest.overlap_px) ** 2
    ):
        raise PhotoError(f"the organs are too large at this scale: the limit is {MAX_TILES} tiles")
    if options.region:
        region = np.array(options.region) * scale
        organs = [part for organ in organs for part in _within(organ, region)]
        if not organs:
            return Refusal("no_organ", None, pixels.size_wh)
    detections, tiles = detect(
        pixels,
        networks.detector,
        plan_tiles(organs, tile_px=manifest.tile_px, overlap_px=manifest.overlap_px),
        organs,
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
    if options.mm_per_px and target.mm_per_px:
        return options.mm_per_px / target.mm_per_px
    return target.organ_size_px / typical_size_px(organs)


def _too_coarse(scale: float, manifest: Manifest) -> str | None:
    shortfall = scale / manifest.working_scale.max_enlargement
    if shortfall <= 1:
        return None
    return (
        f"too coarse: {manifest.name} needs {np.ceil(shortfall * 10) / 10:g} times as many pixels "
        "across the organ; move closer or use a higher resolution"
    )


def too_blurred(
    pixels: Pixels, organs: list[Shape], scale: float, manifest: Manifest
) -> str | None:
    blurs = measure_blur(pixels, organs, scale)
    measured = [blur for blur in blurs if blur is not None]
    if not measured:
        return (
            "too blurred or too dim: no edge of the organ is in clear view; refocus, or step back"
        )
    if max(measured) <= manifest.max_blur_px:
        return None
    return (
        f"too blurred: edges spread over {max(measured) / scale:.1f} px, and {manifest.name} sees "
        f"marks up to {manifest.max_blur_px / scale:.1f} px; refocus, or hold the camera still"
    )


def _within(organ: Shape, region: Array) -> list[Shape]:
    """The parts of an organ inside a box."""
    x0, y0, x1, y1 = boxes.whole_pixels(boxes.intersection(organ.xyxy, region)).tolist()
    if x1 <= x0 or y1 <= y0:
        return []
    mask = organ.mapped(affine.shift(-x0, -y0)).paint((x1 - x0, y1 - y0))
    return [simplify(part, 1).mapped(affine.shift(x0, y0)) for part in trace(mask)]
