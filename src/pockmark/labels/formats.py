"""Recognises each file in a set's folder, and hands it to its reader."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import yaml

from pockmark.assays import Assay
from pockmark.errors import SheetError, UsageError
from pockmark.inputs.files import PHOTO_SUFFIXES, VIDEO_SUFFIXES, find_photos
from pockmark.inputs.sheet import SHEET_SUFFIXES, decode_text
from pockmark.labels import masks, yolo
from pockmark.labels.coco import read_coco
from pockmark.labels.cvat import read_cvat
from pockmark.labels.entries import MALFORMED, Entry, describe
from pockmark.labels.inventory import stem_key
from pockmark.labels.label_studio import is_label_studio, read_label_studio
from pockmark.labels.labelme import read_labelme
from pockmark.labels.labelset import Problem
from pockmark.labels.points import read_points
from pockmark.labels.voc import read_voc

# The one that can say most comes first.
FORMATS = ("coco", "cvat", "label-studio", "labelme", "masks", "voc", "yolo", "points")
MAX_LABEL_MEGABYTES = 500

_TEXT_SUFFIXES = frozenset({".json", ".xml", ".txt", ".yaml", ".yml", ".names"})
_UNREADABLE = (*MALFORMED, OSError, RecursionError, LookupError, SheetError)


@dataclass
class Contents:
    """What a folder holds."""

    root: Path
    photos: list[Path] = field(default_factory=list)
    entries: dict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    sheets: list[Path] = field(default_factory=list)  # those that hold no marks
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_folder(data: Path, assay: Assay) -> Contents:
    """`data` is a folder, or one file of labels in or just below the photos' folder."""
    if not data.exists():
        raise UsageError(f"no such file or folder: {data}")
    shots = PHOTO_SUFFIXES | (VIDEO_SUFFIXES if assay.views else set())
    root = data if data.is_dir() else data.parent
    if data.is_file() and not find_photos([root], shots):
        root = root.parent
    files = [found.path for found in find_photos([root], shots | _TEXT_SUFFIXES | SHEET_SUFFIXES)]
    images = {
        file: masks.is_mask(file.relative_to(root))
        for file in files
        if file.suffix.lower() in shots
    }
    if all(images.values()):  # photos, in a folder that is named like one of masks
        images = dict.fromkeys(images, False)
    contents = Contents(root, photos=[file for file, is_mask in images.items() if not is_mask])
    others = [file for file in files if file not in images and not file.name.startswith("~$")]
    if data.is_file():
        of_yolo = yolo.names_classes(data)
        texts = [f for f in others if f.suffix.lower() == ".txt" and not yolo.names_classes(f)]
        others = [data, *(texts if of_yolo else []), *_sheets(others, data)]
    elif mask_files := [file for file, is_mask in images.items() if is_mask]:
        label_map = next((file for file in others if file.name.lower() == masks.LABEL_MAP), None)
        contents.entries["masks"], contents.notes = masks.read_masks(
            root, mask_files, label_map, has_organs=bool(assay.organ_noun)
        )
    if not assay.has_marks:  # a plot's `x` and `y` are its place in the field
        contents.sheets = [file for file in others if file.suffix.lower() in SHEET_SUFFIXES]
    _Reader(contents, [file for file in others if file not in contents.sheets]).read_all()
    return contents


def _sheets(files: list[Path], chosen: Path) -> list[Path]:
    """Sheets beside a chosen file of labels may still describe its photos."""
    is_sheet = chosen.suffix.lower() in SHEET_SUFFIXES
    return [] if is_sheet else [file for file in files if file.suffix.lower() in SHEET_SUFFIXES]


class _Reader:
    def __init__(self, contents: Contents, files: list[Path]) -> None:
        self._contents, self._files = contents, files
        self._stems = {stem_key(photo.name) for photo in contents.photos}
        self._names: dict[Path, dict[int, str]] = {}

    def read_all(self) -> None:
        for file in sorted(self._files, key=lambda file: not yolo.names_classes(file)):
            try:
                if file.stat().st_size > MAX_LABEL_MEGABYTES * 10**6:
                    raise ValueError(f"it is over the limit of {MAX_LABEL_MEGABYTES} MB")
                self._read(file)
            except (*_UNREADABLE, ElementTree.ParseError, yaml.YAMLError) as error:
                name = file.relative_to(self._contents.root).as_posix()
                cause = " ".join(describe(error).split())
                self._contents.problems.append(Problem(name, f"cannot be read: {cause}", True))

    def _read(self, file: Path) -> None:
        entries, suffix = self._contents.entries, file.suffix.lower()
        if yolo.names_classes(file):
            if names := yolo.class_names(file):
                self._names.setdefault(file.parent, names)
        elif suffix in SHEET_SUFFIXES:
            if (points := read_points(file)) is None:
                self._contents.sheets.append(file)
            else:
                entries["points"] += points
        elif suffix == ".txt":
            text = decode_text(file.read_bytes())
            in_labels = "labels" in file.relative_to(self._contents.root).parts
            if (
                stem_key(file.name) in self._stems
                or yolo.has_rows(text)
                or (in_labels and not text)
            ):
                entries["yolo"].append(yolo.read_yolo(file, text, self._names_for(file)))
        elif suffix == ".xml":
            top = ElementTree.parse(file).getroot()
            if top.tag == "annotation":
                entries["voc"].append(read_voc(file, top))
            elif top.tag == "annotations":
                entries["cvat"] += read_cvat(file, top)
        elif suffix == ".json":
            content = json.loads(decode_text(file.read_bytes()))
            keys = content.keys() if isinstance(content, dict) else set()
            if {"images", "annotations"} <= keys:
                entries["coco"] += read_coco(file, content)
            elif "shapes" in keys:
                entries["labelme"].append(read_labelme(file, content))
            elif is_label_studio(content):
                entries["label-studio"] += read_label_studio(file, content)

    def _names_for(self, file: Path) -> dict[int, str]:
        """The nearest list of classes above a file, or else any."""
        nearest = (self._names[folder] for folder in file.parents if folder in self._names)
        return next(nearest, None) or next(iter(self._names.values()), {})
