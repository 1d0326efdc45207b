"""A video of a technician at a bench: roots are laid down, turned and taken away."""

from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
import zxingcpp

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape
from pockmark.render.bench import Bench
from pockmark.render.root import grow_root
from pockmark.render.view import RootView, paint_root

_Point = tuple[float, float]

_FIELD_MM = 290
_HANDS = ((224, 172, 140), (170, 115, 80), (105, 68, 48), (70, 130, 200))  # the last is a glove


class BenchVideo:
    """Iterates RGB frames. `presented` gains a label, a true count and a time for each rest."""

    def __init__(self, presentations: int, *, seed: int, height: int = 1080, fps: int = 15) -> None:
        self.fps, self.size_wh = fps, (height * 16 // 9 // 2 * 2, height)
        self.presented: list[tuple[str, int, float]] = []
        self._wanted, self._rng = presentations, np.random.default_rng([seed, 9])
        self._px_per_mm = self.size_wh[0] / _FIELD_MM
        self._bench = Bench(self._rng.spawn(1)[0], self.size_wh)
        self._empty = np.clip(self._bench.rgb * 0.3 + 150, 0, 255).astype(np.uint8)
        self._light, self._count = 1.0, 0

    def __iter__(self) -> Iterator[Array]:
        grain = self._rng.integers(0, 5, (self.size_wh[1] + 64, self.size_wh[0], 3), np.uint8)
        for frame in self._story():
            flicker = self._light * (1 + 0.04 * np.sin(2.3 * self._count))
            offset = int(self._rng.integers(64))
            self._count += 1
            yield cv2.addWeighted(frame, flicker, grain[offset:][: len(frame)], 1, -2)

    def _story(self) -> Iterator[Array]:
        rng, scene, number = self._rng, self._empty, 0
        yield from self._hold(scene, 1)
        while len(self.presented) < self._wanted:
            root, number = grow_root(rng, lined=True), number + 1
            sections = min(len(root.lines), self._wanted - len(self.presented))
            place = affine.shift(*rng.uniform([0.5, 0.47], [0.58, 0.55]) * self.size_wh)
            place = place @ affine.turn(rng.uniform(-0.2, 0.2))
            for section, letter in enumerate("ABCD"[:sections]):
                view, label = RootView.of(root, section, rng), f"R{number} {letter}"
                laid = self._lay(view, place, label)
                yield from self._reach(scene, laid)
                self.presented.append(
                    (label, int(view.counted_holes().sum()), self._count / self.fps)
                )
                yield from self._hold(scene := laid, rng.uniform(1.1, 1.8))
                mishap = rng.random()
                if mishap < 0.15:  # the light changes
                    self._light = (
                        rng.uniform(0.65, 0.8) if self._light > 0.9 else rng.uniform(1, 1.1)
                    )
                elif mishap < 0.25:  # a hand comes and goes
                    yield from self._reach(scene, scene)
                elif mishap < 0.35:  # and nudges the root
                    nudge = affine.shift(*rng.normal(0, 3 * self._px_per_mm, 2)) @ affine.turn(
                        rng.normal(0, 0.04)
                    )
                    yield from self._reach(scene, scene := self._lay(view, place @ nudge, label))
                yield from self._hold(scene, 2.0 * (mishap < 0.4))
            if rng.random() < 0.7:  # otherwise the next root comes straight in
                yield from self._reach(scene, scene := self._empty)
                yield from self._hold(scene, rng.uniform(0.3, 1.5))
                if rng.random() < 0.3:
                    yield from self._reach(scene, scene)

    def _hold(self, frame: Array, seconds: float) -> Iterator[Array]:
        return iter([frame] * round(seconds * self.fps))

    def _reach(self, before: Array, after: Array) -> Iterator[Array]:
        """An arm comes in, at times rests there, and leaves the bench changed."""
        colour, lean = self._rng.choice(_HANDS), self._rng.uniform(-0.5, 0.5)
        depths = np.linspace(0.15, 1, max(2, round(0.35 * self.fps)))
        yield from (self._with_arm(before, depth, lean, colour) for depth in depths)
        held = self._with_arm(after, 1, lean, colour)
        yield from self._hold(held, self._rng.choice([0.1, 0.1, 1.5]))
        yield from (self._with_arm(after, depth, lean, colour) for depth in depths[::-1])

    def _with_arm(self, frame: Array, depth: float, lean: float, colour: Array) -> Array:
        width, height = self.size_wh
        to_frame = affine.shift(0.55 * width, height * (1.3 - 0.55 * depth)) @ affine.turn(lean)
        to_frame = to_frame @ affine.zoom(self._px_per_mm)
        limbs: list[tuple[_Point, _Point, float]]
        limbs = [((0, 20), (0, 300), 52), ((0, -5), (0, 15), 72), ((-25, 10), (-55, -25), 19)]
        limbs += [((x, -20), (1.4 * x, abs(x) - 78), 16) for x in (-24, -8, 8, 24)]
        drawn = frame.copy()
        for shade, share in ((0.8, 1.0), (1.0, 0.7)):
            for *ends, thickness_mm in limbs:
                start, end = affine.apply(to_frame, np.array(ends)).astype(int).tolist()
                thickness = round(thickness_mm * share * self._px_per_mm)
                cv2.line(drawn, start, end, (colour * shade).tolist(), thickness)
        return drawn

    def _lay(self, view: RootView, place: Array, label: str) -> Array:
        self._bench.rgb = self._empty.copy()
        skin, to_skin = paint_root(view, self._px_per_mm)
        to_frame = place @ affine.zoom(self._px_per_mm) @ np.linalg.inv(to_skin)
        self._bench.lay(skin, view.silhouette().mapped(to_skin), to_frame)
        code = qr_code(label, module_px=max(3, round(0.8 * self._px_per_mm)))
        sheet = Shape.of_box(np.array([0, 0, len(code), len(code)]))
        self._bench.lay(code, sheet, affine.shift(0.04 * self.size_wh[0], 0.06 * self.size_wh[1]))
        return self._bench.rgb

    def save(self, path: Path) -> None:
        with av.open(str(path), "w") as container:
            options = {"preset": "ultrafast", "crf": "21", "g": str(self.fps)}
            stream = container.add_stream("libx264", self.fps, options)
            stream.codec_context.width, stream.codec_context.height = self.size_wh
            for rgb in self:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
            container.mux(stream.encode())


def qr_code(text: str, module_px: int) -> Array:
    code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode).to_image(scale=module_px)
    return cv2.cvtColor(np.array(code), cv2.COLOR_GRAY2RGB) // 8 * 7 + 15
