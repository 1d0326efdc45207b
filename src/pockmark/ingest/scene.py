"""What lies at rest under a camera: its organs, whether an arm is there, and whether it is new."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pockmark.errors import PhotoError, UsageError
from pockmark.ingest.stillness import detail_of
from pockmark.inputs.bundle import Bundle
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array, Networks, Views
from pockmark.pipeline.observe import conditions_at, organs_of, working_scale
from pockmark.pipeline.qr import read_qr_codes
from pockmark.pipeline.shape import Shape
from pockmark.runtimes.cpu_pixels import ArrayPixels
from pockmark.runtimes.openvino_runtime import load_network
from pockmark.schema.options import Options

_MAP_WIDTH = 240
_FACE_SIZE_PX = 110  # an organ's skin is compared with the root of its area at this size
_SAME_FACE = 0.6  # the correlation of its detail; another face of one root gives about 0
_UNLIKE_LEVELS = 28
_LEAST_ARM_WIDTH = 0.06  # of the frame's shorter side, where it comes in


class Inspector:
    """Looks with the bundle's own segmenter, on this machine, so that it works without a server."""

    def __init__(self, bundle: Bundle) -> None:
        if bundle.manifest.segmenter is None:
            raise UsageError(
                f"the settle trigger needs a segmenter, and {bundle.manifest.name} has none: "
                "use `trigger: interval`"
            )
        self.manifest = bundle.manifest
        self._networks = Networks({"segmenter": load_network(bundle, "segmenter")})

    def __call__(self, rgb: Array) -> "Scene":
        pixels, manifest = ArrayPixels(rgb), self.manifest
        try:
            organs = organs_of(pixels, self._networks, manifest)
        except PhotoError:  # too many to count, which its result will say
            organs = [Shape.of_box(np.array([0.1, 0.1, 0.9, 0.9]) * np.tile(pixels.size_wh, 2))]
        scale = working_scale(organs, manifest, Options()) if organs else 1
        judged = conditions_at(pixels, organs, scale, manifest) if organs else []
        is_blurred = any(organ.measures["blurred"] > manifest.max_blur_px for organ in judged)
        return Scene(pixels, organs, is_blurred)


@dataclass(frozen=True, eq=False)
class Scene:
    pixels: ArrayPixels
    organs: list[Shape]
    blurred: bool

    @cached_property
    def _map(self) -> Array:
        """A small copy of the frame."""
        width, height = self.pixels.size_wh
        rgb = self.pixels.level(affine.shrink_for(width / _MAP_WIDTH / 1.2))
        size_wh = (_MAP_WIDTH, max(1, round(_MAP_WIDTH * height / width)))
        return cv2.resize(rgb, size_wh, interpolation=cv2.INTER_AREA).astype(np.float32)

    @cached_property
    def _bench_colour(self) -> Array:
        rim = [self._map[:8], self._map[-8:], self._map[:, :8], self._map[:, -8:]]
        return np.median(np.vstack([side.reshape(-1, 3) for side in rim]), axis=0)

    @cached_property
    def _things(self) -> Array:
        """Whatever stands out from the bench, which is fitted as a smooth, unevenly lit surface."""
        y, x = np.mgrid[-1 : 1 : len(self._map) * 1j, -1 : 1 : _MAP_WIDTH * 1j]
        terms = np.stack([x**i * y**j for i in range(5) for j in range(5 - i)], axis=2)
        bench = self._bench_colour
        for tolerance in (1.5, 1, 0.7):
            bare = (
                abs(self._map - bench).max(axis=2) < tolerance * _UNLIKE_LEVELS
            ) & ~self._organ_map
            known = terms[::3, ::3][bare[::3, ::3]], self._map[::3, ::3][bare[::3, ::3]]
            bench = terms @ np.linalg.lstsq(*known, rcond=None)[0]
        light = self._map / np.maximum(bench, 1)
        shadow = (np.ptp(light, axis=2) < 0.1) & (light[..., 1] > 0.45)
        return (abs(self._map - bench).max(axis=2) > _UNLIKE_LEVELS) & ~shadow

    @cached_property
    def _organ_map(self) -> Array:
        to_map = affine.zoom(_MAP_WIDTH / self.pixels.size_wh[0])
        size_wh = _MAP_WIDTH, len(self._map)
        painted = [organ.mapped(to_map).paint(size_wh, margin_px=2) for organ in self.organs]
        return np.any([np.zeros(size_wh[::-1]), *painted], axis=0)

    @cached_property
    def _qr_codes(self) -> list[str]:
        return list(read_qr_codes(self.pixels))

    def _unlike(self, other: "Scene") -> Array:
        if other._map.shape != self._map.shape:
            return np.ones(self._map.shape[:2], bool)
        relit = other._map * (self._bench_colour + 8) / (other._bench_colour + 8)
        return abs(self._map - relit).max(axis=2) > _UNLIKE_LEVELS

    def shows_an_arm(self, benches: list["Scene"]) -> bool:
        """Whether something new reaches in from the edge, to an organ or in the colour of skin."""
        new = self._things
        # What was at the edge before belongs to the rig. Further in, an arm may cover anything.
        at_edge = np.ones_like(new)
        at_edge[1:-1, 1:-1] = False
        red, green, blue = np.moveaxis(self._map, 2, 0)
        skin = (red > 1.1 * green) & (red < 2 * green) & (green > blue) & (blue > 0.45 * green)
        at_edge &= skin | ~self._organ_map  # a leaf may reach the edge, and a hand pass for a root
        for bench in benches:
            at_edge &= self._unlike(bench)
        _, blobs = cv2.connectedComponents(new.astype(np.uint8))
        widths = np.bincount(blobs[at_edge & new], minlength=1)
        for blob in np.flatnonzero(widths > _LEAST_ARM_WIDTH * min(new.shape)):
            within = blobs == blob
            if self._organ_map[within].any() or skin[within].mean() > 0.5:
                return True
        return False

    def lacks_what_was_in(self, taken: "Scene") -> bool:
        """Whether its organs are really gone, and not merely in the dark or in a glare."""
        ratio = (self._bench_colour.mean() + 8) / (taken._bench_colour.mean() + 8)
        if self._map.shape != taken._map.shape or not taken.organs:
            return True
        return bool(0.5 < ratio < 2 and self._unlike(taken)[taken._organ_map].mean() > 0.3)

    def is_news_after(self, taken: "Scene") -> bool:
        """Other skin is up, or the same is now in focus or has another label beside it."""
        if not all(
            any(self._shows_again(o, old, taken) for old in _nearest(o, taken)) for o in self.organs
        ):
            return True
        if taken.blurred and not self.blurred:
            return True
        return not set(self._qr_codes) <= set(taken._qr_codes)

    def _shows_again(self, organ: Shape, old: Shape, taken: "Scene") -> bool:
        """Whether the skin is the same, where it lay or after a nudge."""
        step = max(1.0, old.area**0.5 / _FACE_SIZE_PX)
        x0, y0, x1, y1 = old.xyxy
        size_wh = (int((x1 - x0) / step) + 1, int((y1 - y0) / step) + 1)
        to_photo = affine.shift(x0, y0) @ affine.zoom(step)
        # Outlines and marker lines look alike on every face, so only the skin inside is compared.
        inner = old.mapped(np.linalg.inv(to_photo)).paint(size_wh)
        inner = cv2.erode(inner, np.ones((19, 19), np.uint8), borderValue=(0,))
        if not inner.any():
            return bool(self._unlike(taken)[self._organ_map].mean() < 0.3)

        def face(scene: Scene, moved: Array) -> Array:
            views = Views((moved @ to_photo)[None], size_wh, affine.shrink_for(step))
            return detail_of(cv2.cvtColor(scene.pixels.cut(views)[0], cv2.COLOR_RGB2GRAY))

        before = face(taken, np.eye(3))
        return any(
            _likeness(before, face(self, moved), inner) > _SAME_FACE for moved in _moves(old, organ)
        )


def _nearest(organ: Shape, taken: Scene) -> list[Shape]:
    return sorted(taken.organs, key=lambda old: abs(old.xyxy - organ.xyxy).sum())[:1]


def _moves(old: Shape, new: Shape) -> list[Array]:
    """How an organ may have got from one outline to the other."""
    (old_centre, old_angle), (new_centre, new_angle) = _pose(old), _pose(new)
    turned = (new_angle - old_angle + np.pi / 2) % np.pi - np.pi / 2
    there, back = affine.shift(*new_centre), affine.shift(*-old_centre)
    return [np.eye(3), there @ back, there @ affine.turn(turned) @ back]


def _pose(organ: Shape) -> tuple[Array, float]:
    moments = cv2.moments(organ.outline.astype(np.float32))
    angle = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"], float(angle)


def _likeness(before: Array, after: Array, where: Array) -> float:
    """The best correlation within a few pixels, which is how far outlines err."""
    padded = cv2.copyMakeBorder(after, 4, 4, 4, 4, cv2.BORDER_REPLICATE)
    scores = cv2.matchTemplate(padded, before, cv2.TM_CCORR_NORMED, mask=where)
    return float(np.nan_to_num(scores, posinf=0).max())
