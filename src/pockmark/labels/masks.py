"""Mask images. Black is background, each colour is a class, and touching marks are one."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePath

import cv2
import numpy as np
from PIL import Image

from pockmark.errors import PhotoError
from pockmark.inputs.files import read_photo
from pockmark.inputs.sheet import decode_text
from pockmark.labels.classes import ORGAN, names_an_organ
from pockmark.labels.entries import Entry, Label, parts_of
from pockmark.pipeline.interfaces import Array
from pockmark.pipeline.shape import Shape, simplify
from pockmark.runtimes.decode import decode_mask
from pockmark.system.cores import usable_cores
from pockmark.system.parallel import ordered_map

LABEL_MAP = "labelmap.txt"
# Smaller specks are slips of the brush.
MIN_MARK_PX = 10

_LEAST_ORGAN_SHARE = 0.0005  # of the photo
_MAX_COLOURS = 16
_FOLDER = re.compile(
    r"(?:[a-z]+[ _-])?(?:masks?|labels?|annotations?|outlines?|gt|ground.?truth|segmentationclass)"
    r"(?:[ _-][a-z]+)?"
)
_SUFFIX = re.compile(r"[ _.-](?:mask|seg|gt|label)$", re.IGNORECASE)

Colour = tuple[int, int, int]


def is_mask(relative: PurePath) -> bool:
    """A JPEG in a `labels` folder may well be a photo, so it must be called a mask."""
    folders = [part.lower() for part in relative.parent.parts]
    if relative.suffix.lower() in (".jpg", ".jpeg"):
        folders = [folder for folder in folders if "mask" in folder]
    return any(map(_FOLDER.fullmatch, folders)) or bool(_SUFFIX.search(relative.stem))


@dataclass
class _Traced:
    entry: Entry
    parts: dict[Colour, list[Shape]]
    painted: list[Shape]  # all that is not background


def read_masks(
    root: Path, files: list[Path], label_map: Path | None, *, has_organs: bool
) -> tuple[list[Entry], list[str]]:
    """The entries, and notes on how the colours were taken."""
    traced = list(ordered_map(_trace, files, usable_cores()))
    of_organs = {file for file in files if _outlines_organs(file.relative_to(root))}
    areas = Counter[Colour]()
    for mask in (mask for mask in traced if mask.entry.file not in of_organs):
        areas.update({c: round(sum(p.area for p in parts)) for c, parts in mask.parts.items()})
    names = _names(areas, label_map, has_organs=has_organs and not of_organs)
    specks = 0
    for mask in traced:
        labels, only_organs = mask.entry.labels, mask.entry.file in of_organs
        if only_organs or ORGAN in names.values():
            least_px = _LEAST_ORGAN_SHARE * np.prod(mask.entry.size_wh or 0)
            organs = [simplify(part, 1) for part in mask.painted if part.area >= least_px]
            labels += [Label(ORGAN, "outline", organ) for organ in organs]
        for colour, parts in ({} if only_organs else mask.parts).items():
            if (name := names.get(colour, _hex(colour))) != ORGAN:
                marks = [part for part in parts if part.area >= MIN_MARK_PX]
                labels += [Label(name, "outline", mark, colour in names) for mark in marks]
                specks += len(parts) - len(marks)
    notes = [f"{_hex(c)} in the masks is taken as {name or 'a mark'}" for c, name in names.items()]
    notes += [f"{specks} specks of under {MIN_MARK_PX} px are not taken as marks"] * (specks > 0)
    return [mask.entry for mask in traced], notes


def _outlines_organs(relative: PurePath) -> bool:
    folders = [part.lower() for part in relative.parent.parts if _FOLDER.fullmatch(part.lower())]
    words = [word for folder in folders for word in re.split("[ _-]", folder)]
    return any(word.startswith("outline") or names_an_organ(word) for word in words)


def _names(
    areas: Counter[Colour], label_map: Path | None, *, has_organs: bool
) -> dict[Colour, str]:
    """Without a label map, the colour that covers most is the organ, unless it is the only one."""
    if label_map:
        listed = re.findall(r"(?m)^([^#:]+):(\d+),(\d+),(\d+)", decode_text(label_map.read_bytes()))
        named = {(int(r), int(g), int(b)): name.strip() for name, r, g, b in listed}
        named = {colour: name for colour, name in named.items() if colour in areas}
        return {c: ORGAN if has_organs and names_an_organ(n) else n for c, n in named.items()}
    colours = [colour for colour, _ in areas.most_common()]
    names = {colours.pop(0): ORGAN} if has_organs and len(colours) > 1 else {}
    return names | {colour: _hex(colour) * (len(colours) > 1) for colour in colours}


def _hex(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)


def _trace(file: Path) -> _Traced:
    entry = Entry(file, _SUFFIX.sub("", file.stem) + file.suffix)
    try:
        rgb = decode_mask(read_photo(file))
    except PhotoError as error:
        entry.faults.append(str(error))
        return _Traced(entry, {}, [])
    entry.size_wh = rgb.shape[1], rgb.shape[0]
    if (colours := _colours(rgb)) is None:  # smoothed edges, or a JPEG
        rgb = cv2.threshold(rgb, 100, 255, cv2.THRESH_BINARY)[1]
        colours = _colours(rgb) or []
    parts = {c: parts_of(cv2.inRange(rgb, np.array(c), np.array(c))) for c in colours if any(c)}
    black = np.zeros(3)
    return _Traced(entry, parts, parts_of(cv2.inRange(rgb, black, black) == 0))


def _colours(rgb: Array) -> list[Colour] | None:
    counted = Image.fromarray(rgb).getcolors(_MAX_COLOURS)
    return None if counted is None else [colour for _, colour in counted]  # type: ignore[misc]
