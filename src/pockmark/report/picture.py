"""Draws a result, or labels, on a photo."""

import textwrap
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageDraw, ImageFont

from pockmark.assays import headline
from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array, Views
from pockmark.pipeline.shape import Shape
from pockmark.runtimes.decode import open_photo
from pockmark.runtimes.video_views import still_of
from pockmark.schema.result import Mark, Result, corners_of

Colour = tuple[int, int, int]

TROUBLE_COLOUR = (255, 40, 40)
ORGAN_COLOUR = (255, 214, 10)
CLASS_COLOURS = ((255, 45, 200), (0, 229, 255), (120, 255, 60), (255, 120, 0), (160, 120, 255))
WHITE = (255, 255, 255)

_MAX_SIDE_PX = 8192


def upright(photo: bytes, max_side_px: int) -> tuple[Array, int]:
    """The photo, halved until it fits, and by how much."""
    pixels, shrink = open_photo(still_of(photo), max_side_px / 2), 1
    while max(pixels.size_wh) > max_side_px * shrink:
        shrink *= 2
    if np.array_equal(pixels.to_stored, np.eye(3)):
        return pixels.level(shrink), shrink
    width, height = (max(1, side // shrink) for side in pixels.size_wh)
    return pixels.cut(Views(affine.zoom(shrink)[None], (width, height), shrink))[0], shrink


def shape_of(mark: Mark) -> Shape:
    return Shape(np.array(mark.ring), tuple(np.array(gap) for gap in mark.gaps or []))


class Drawing:
    def __init__(self, photo: bytes, classes: Sequence[str], max_side_px: int) -> None:
        self._rgb, self._shrink = upright(photo, max_side_px)
        self._colours = {
            name: CLASS_COLOURS[n % len(CLASS_COLOURS)] for n, name in enumerate(classes)
        }
        self._text_px = max(11, max(self._rgb.shape) // 64)

    def line(self, outline: Array, colour: Colour) -> None:
        ring = np.rint(outline / self._shrink - 0.5).astype(np.int32)
        weight = max(1, round(max(self._rgb.shape) / 1300))
        cv2.polylines(self._rgb, [ring], True, colour, weight, cv2.LINE_AA)

    def mark(self, outline: Array, name: str) -> None:
        self.line(outline, self._colours[name])

    def organ(self, outline: Array, words: str = "") -> None:
        self.line(outline, ORGAN_COLOUR)
        if words:
            x, y = np.rint(outline.min(axis=0) / self._shrink).astype(int).tolist()
            self._write([(words, ORGAN_COLOUR)], x, y - self._text_px, self._text_px * 3 // 4)

    def caption(
        self,
        counts: Mapping[str, int],
        words: Sequence[str | None],
        notes: Sequence[str | None] = (),
    ) -> None:
        heading = [(f"{name} {count}", self._colours[name]) for name, count in counts.items()]
        heading += [(text, WHITE) for text in words if text]
        length = max(int(1.9 * self._rgb.shape[1] / self._text_px), 10)
        wrapped = [[(line, WHITE)] for note in notes for line in textwrap.wrap(note or "", length)]
        for row, line in enumerate(reversed([heading, *wrapped]), 1):
            self._write(line, 0, len(self._rgb) - row * _line_height(self._text_px), self._text_px)

    def jpeg(self) -> bytes:
        return simplejpeg.encode_jpeg(self._rgb, 88, colorsubsampling="420")

    def _write(self, words: list[tuple[str, Colour]], x: int, y: int, text_px: int) -> None:
        """One line of text, on a darkened strip of the photo."""
        font = ImageFont.load_default(text_px)
        starts = np.cumsum([text_px / 2, *(font.getlength(text) + text_px for text, _ in words)])
        strip = self._rgb[max(y, 0) :, x:][
            : _line_height(text_px), : round(starts[-1] - text_px / 2)
        ]
        if strip.size:
            image = Image.fromarray(strip // 4)
            for (text, colour), start in zip(words, starts, strict=False):
                ImageDraw.Draw(image).text((start, 0.1 * text_px), text, colour, font)
            strip[:] = image


def _line_height(text_px: int) -> int:
    return round(1.4 * text_px)


def draw(photo: bytes, result: Result) -> bytes:
    """The upright photo as a JPEG, with outlines, marks and a caption."""
    model, counts = result.model, result.counts or {}
    drawing = Drawing(photo, model.classes, _MAX_SIDE_PX)
    for mark in result.marks:
        for ring in shape_of(mark).rings:
            drawing.mark(ring, mark.name)
    for index, organ in enumerate(result.organs):
        words = f"organ {index}: {sum(organ.counts.values())}"
        drawing.organ(np.array(organ.outline), words if result.organs[1:] and counts else "")
    for trouble in [*(result.trouble or []), *(result.left_out or [])]:
        drawing.line(np.array(corners_of(trouble.xyxy)), TROUBLE_COLOUR)
    verdict = headline(result) if result.status == "ok" else result.status
    drawing.caption(counts, [verdict, model.name], [result.error, result.caveat, model.notice])
    return drawing.jpeg()
