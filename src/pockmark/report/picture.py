"""Draws a result on its photo."""

import textwrap

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageDraw, ImageFont

from pockmark.pipeline import affine
from pockmark.pipeline.interfaces import Array, Views
from pockmark.result import Result
from pockmark.runtimes.decode import open_photo

_MAX_SIDE_PX = 8192
_ORGAN = (255, 214, 10)
_CLASSES = ((255, 45, 200), (0, 229, 255), (120, 255, 60), (255, 120, 0), (160, 120, 255))
_WHITE = (255, 255, 255)
_Words = list[tuple[str, tuple[int, int, int]]]


def draw(photo: bytes, result: Result) -> bytes:
    """The upright photo as a JPEG, with outlines, marks and a caption."""
    rgb, shrink = _upright(photo)
    weight = max(1, round(max(rgb.shape) / 1300))
    colours = {
        name: _CLASSES[index % len(_CLASSES)]
        for index, name in enumerate(result["model"]["classes"])
    }

    def outline(points: Array | list[list[float]], colour: tuple[int, int, int]) -> None:
        ring = np.rint(np.array(points) / shrink - 0.5).astype(np.int32)
        cv2.polylines(rgb, [ring], True, colour, weight, cv2.LINE_AA)

    for organ in result["organs"]:
        outline(organ["outline"], _ORGAN)
    for mark in result["marks"]:
        outline(
            mark.get("outline") or affine.corners(np.array(mark["xyxy"])), colours[mark["class"]]
        )
    text_px = max(11, max(rgb.shape) // 64)
    for index, organ in enumerate(result["organs"] if len(result["organs"]) > 1 else []):
        x, y = (round(value / shrink) for value in organ["xyxy"][:2])
        words = f"organ {index}: {sum(organ['counts'].values())}"
        _write(rgb, [(words, _ORGAN)], x, y - text_px, text_px * 3 // 4)
    lines = _caption(result, colours, line_length=int(1.9 * rgb.shape[1] / text_px))
    for row, line in enumerate(reversed(lines), 1):
        _write(rgb, line, 0, len(rgb) - row * _line_height(text_px), text_px)
    return simplejpeg.encode_jpeg(rgb, 88, colorsubsampling="420")


def _upright(photo: bytes) -> tuple[Array, int]:
    pixels, shrink = open_photo(photo, _MAX_SIDE_PX / 2), 1
    while max(pixels.size_wh) > _MAX_SIDE_PX * shrink:
        shrink *= 2
    if np.array_equal(pixels.to_stored, np.eye(3)):
        return pixels.level(shrink), shrink
    width, height = (max(1, side // shrink) for side in pixels.size_wh)
    return pixels.cut(Views(affine.zoom(shrink)[None], (width, height), shrink))[0], shrink


def _caption(
    result: Result, colours: dict[str, tuple[int, int, int]], line_length: int
) -> list[_Words]:
    figures = [
        (f"{name} {count}", colours[name]) for name, count in (result["counts"] or {}).items()
    ]
    if result["severity_pct"] is not None:
        figures.append((f"severity {result['severity_pct']:.2f}%, level {result['level']}", _WHITE))
    heading = [*(figures or [(result["status"], _ORGAN)]), (result["model"]["name"], _WHITE)]
    notes = filter(None, [result["error"], result["model"]["notice"]])
    wrapped = [line for note in notes for line in textwrap.wrap(note, max(line_length, 10))]
    return [heading, *([(line, _WHITE)] for line in wrapped)]


def _line_height(text_px: int) -> int:
    return round(1.4 * text_px)


def _write(rgb: Array, words: _Words, x: int, y: int, text_px: int) -> None:
    """One line of text, on a darkened strip of the photo."""
    font = ImageFont.load_default(text_px)
    starts = np.cumsum([text_px / 2, *(font.getlength(text) + text_px for text, _ in words)])
    strip = rgb[max(y, 0) :, x:][: _line_height(text_px), : round(starts[-1] - text_px / 2)]
    if strip.size:
        image = Image.fromarray(strip // 4)
        for (text, colour), start in zip(words, starts, strict=False):
            ImageDraw.Draw(image).text((start, 0.1 * text_px), text, colour, font)
        strip[:] = image
