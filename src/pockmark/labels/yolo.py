"""YOLO's text files: boxes or outlines, as shares of the photo's size."""

import json
import re
from dataclasses import replace
from pathlib import Path

import yaml

from pockmark.inputs.sheet import decode_text, number
from pockmark.labels.entries import MALFORMED, Entry, Label, box, describe, point, polygon

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "labels.txt", "notes.json")
_ROW = re.compile(r"\s*\w+([\s,;]+[-+.\deE]+){4}")


def names_classes(file: Path) -> bool:
    return file.name.lower() in _NAME_LISTS or file.suffix.lower() in (".yaml", ".yml")


def class_names(file: Path) -> dict[int, str]:
    """From a `data.yaml` or a list. Empty if the file is about something else."""
    text = decode_text(file.read_bytes())
    if file.suffix.lower() == ".json":
        return {int(kind["id"]): str(kind["name"]) for kind in json.loads(text)["categories"]}
    if file.name.lower() in _NAME_LISTS:
        return dict(enumerate(line.strip() for line in text.splitlines() if line.strip()))
    # Every value stays text, so that a class called `no` or `007` keeps its name.
    settings = yaml.load(text, yaml.BaseLoader)
    names = settings.get("names", []) if isinstance(settings, dict) else []
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {int(class_id): name.strip() for class_id, name in pairs}


def has_rows(text: str) -> bool:
    return bool(_ROW.match(text))


def read_yolo(file: Path, text: str, names: dict[int, str]) -> Entry:
    entry = Entry(file, file.name, relative=True)
    for line, row in enumerate(text.splitlines(), 1):
        if row.strip() and not row.lstrip().startswith("#"):
            try:
                entry.labels.append(_label(row, names))
            except MALFORMED as error:
                entry.faults.append(f"line {line}: {describe(error)}")
    return entry


def _label(row: str, names: dict[int, str]) -> Label:
    # A comma is a decimal sign only where something else parts the values.
    cells = re.split(r"[,;]?\s+|;", row.strip())
    first, *rest = cells if len(cells) > 1 else row.split(",")
    values, class_id = [number(cell) for cell in rest if cell], number(first)
    if not class_id.is_integer():
        raise ValueError(f"the class {first} is not a whole number")
    name = names.get(int(class_id), str(int(class_id)))
    if len(values) in (4, 5):  # a fifth is a prediction's confidence
        x, y, width, height = values[:4]
        label = box(name, [x - width / 2, y - height / 2, x + width / 2, y + height / 2])
    elif len(values) == 2:
        label = point(name, *values)
    elif len(values) >= 6:
        label = polygon(name, values[: len(values) // 2 * 2])
    else:
        raise ValueError(f"it has {len(values)} coordinates, and a box has 4")
    return replace(label, declared=int(class_id) in names if names else class_id >= 0)
