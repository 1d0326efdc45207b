"""The steps that need pixels: segment, judge the photo, tile and detect."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from pockmark.errors import PhotoError
from pockmark.pipeline import affine, boxes
from pockmark.pipeline.detect import Detections
from pockmark.pipeline.interfaces import Networks, Pixels
from pockmark.pipeline.plot import PlotView, Scored, plot_frame, plot_picture
from pockmark.pipeline.quality import Condition, conditions, heap_condition
from pockmark.pipeline.search import Search, in_steps, wanted_parts
from pockmark.pipeline.segment import find_heap, find_organs, typical_size_px, whole_photo
from pockmark.pipeline.shape import Shape
from pockmark.pipeline.tile import Tiles
from pockmark.pipeline.verdict import judge, too_coarse
from pockmark.schema.manifest import Manifest
from pockmark.schema.options import Options
from pockmark.schema.result import NO_REMARKS, Remarks, Status

# So far past its limit, not even `anyway` enlarges a photo: that would take long, and show nothing.
_HOPELESS = 3


@dataclass(frozen=True)
class Observation:
    """Everything but `size_wh` is in working pixels, `scale` to each of the photo's."""

    size_wh: tuple[int, int]
    scale: float
    organs: list[Shape]
    tiles: Tiles
    detections: Detections
    qr: dict[str, float] | None = None
    remarks: Remarks = NO_REMARKS


@dataclass(frozen=True)
class Refusal:
    status: Status
    reason: str | None
    size_wh: tuple[int, int] | None = None
    qr: dict[str, float] | None = None
    remarks: Remarks = NO_REMARKS


Seen: TypeAlias = Observation | Scored | Refusal


def likely_side_px(manifest: Manifest) -> float:
    """A photo's longer side at the working scale, if its organs fill it as usual."""
    fills = manifest.segmenter is None or manifest.scorer
    return (1.5 if fills else 2.9) * manifest.working_scale.organ_size_px


def observe(
    pixels: Pixels, networks: Networks, manifest: Manifest, options: Options
) -> Observation | PlotView | Refusal:
    look = _look_at_plot if manifest.scorer else _look_for_marks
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
    find = find_heap if manifest.scorer else find_organs
    return find(pixels, networks["segmenter"], side_px=side_px, confidence=confidence)


def _no_organ(pixels: Pixels) -> Refusal:
    return Refusal("no_organ", None, pixels.size_wh)


def _look_at_plot(
    pixels: Pixels, organs: list[Shape], _: Networks, manifest: Manifest, options: Options
) -> PlotView | Refusal:
    if not (organs := wanted_parts(organs, options, 1, 0)[0]):
        return _no_organ(pixels)
    scale = working_scale(organs, manifest, options)
    verdict = judge(conditions_at(pixels, organs, scale, manifest), scale, manifest, options)
    if verdict.retake:
        return Refusal("retake", verdict.retake, pixels.size_wh, remarks=verdict.remarks)
    picture = plot_picture(pixels, organs, plot_frame(organs, manifest.tile_px), manifest.tile_px)
    return PlotView(pixels.size_wh, organs, picture, remarks=verdict.remarks)


def _look_for_marks(
    pixels: Pixels, organs: list[Shape], networks: Networks, manifest: Manifest, options: Options
) -> Observation | Refusal:
    search = Search.of(pixels, organs, working_scale(organs, manifest, options), manifest, options)
    target, found = manifest.working_scale, None
    # A flight's frame has a known scale, and may rightly show only soil.
    is_frame = bool(options.outlines)
    if target.mark_size_px and not is_frame and not (options.mm_per_px and target.mm_per_px):
        search, found = search.at_scale_of_marks(networks)
    if search.scale > (_HOPELESS if options.anyway else 1) * target.max_enlargement:
        return Refusal("retake", too_coarse(search.scale, manifest), pixels.size_wh)
    if not search.counted:
        return _no_organ(pixels)
    verdict = judge(_conditions(search), search.scale, manifest, options)
    if verdict.retake:
        return Refusal("retake", verdict.retake, pixels.size_wh, remarks=verdict.remarks)
    if verdict.left_out:
        search, found = search.without(verdict.left_out), None
    detections, tiles = found or search.run(networks)
    least_px = manifest.least_cover * sum(organ.area for organ in search.counted)
    if not is_frame and boxes.area(detections.xyxy).sum() < least_px:
        return _no_organ(pixels)
    size_wh, scale = pixels.size_wh, search.scale
    return Observation(size_wh, scale, search.counted, tiles, detections, remarks=verdict.remarks)


def conditions_at(
    pixels: Pixels, organs: list[Shape], scale: float, manifest: Manifest
) -> list[Condition]:
    """The condition of each organ, given in the photo's pixels. A plot's roots have one."""
    if manifest.scorer:
        return [heap_condition(pixels, organs, scale, manifest)]
    return _conditions(Search.of(pixels, organs, scale, manifest, Options()))


def _conditions(search: Search) -> list[Condition]:
    edges = search.whole_organs
    return conditions(
        search.pixels, search.shown, edges, search.tiles, search.scale, search.manifest
    )


def working_scale(organs: list[Shape], manifest: Manifest, options: Options) -> float:
    """One scale for the whole photo, since its organs share a camera."""
    target = manifest.working_scale
    if manifest.scorer:
        return 1 / affine.step(plot_frame(organs, manifest.tile_px))
    if options.mm_per_px and target.mm_per_px:
        return options.mm_per_px / target.mm_per_px
    if options.mm_per_px and options.outlines and manifest.segmenter is None:
        # Scaled to the size of its training photos, a drone's frame would show no marks at all.
        raise PhotoError(
            f"{manifest.name} does not know how large its marks are: train it with --mm-per-px"
        )
    return in_steps(target.organ_size_px / typical_size_px(organs))
