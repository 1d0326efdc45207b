"""Label Studio's JSON and JSON-MIN exports. Coordinates are percentages of the photo."""

import io
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from pockmark.labels.entries import (
    MALFORMED,
    Entry,
    Label,
    box,
    check_mask_size,
    describe,
    ellipse,
    parts_of,
    point,
    polygon,
    turned,
)
from pockmark.pipeline.interfaces import Array

_PHOTO = re.compile(r"[^?]*\.(?:jpe?g|png|tiff?|webp|bmp|heic)(?=$|\?)", re.IGNORECASE)
_SHAPE_KEYS = {"x", "points", "rle"}


def is_label_studio(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and bool(
        first.keys() & {"annotations", "annotation_id", "annotator"}
    )


def read_label_studio(file: Path, tasks: list[dict[str, Any]]) -> list[Entry]:
    entries = []
    for task in tasks:
        if (regions := _regions(task)) is None:
            continue  # nobody has labelled it yet, which its photo is reported for
        entry = Entry(file, _photo_of(task.get("data", task)))
        for region in regions:
            try:
                if region.get("image_rotation"):
                    raise ValueError("it was drawn on a turned view of the photo")
                entry.size_wh = int(region["original_width"]), int(region["original_height"])
                entry.labels += _labels(region, *entry.size_wh)
            except MALFORMED as error:
                entry.faults.append(f"a region: {describe(error)}")
        entries.append(entry)
    return entries


def _photo_of(data: dict[str, Any]) -> str:
    texts = (unquote(text).rpartition("?d=")[2] for text in data.values() if isinstance(text, str))
    for found in filter(None, map(_PHOTO.match, texts)):
        return found[0]
    raise ValueError("a task names no photo")


def _regions(task: dict[str, Any]) -> list[dict[str, Any]] | None:
    if "annotations" not in task:
        lists = [value for value in task.values() if isinstance(value, list)]
        flat = [item for items in lists for item in items if isinstance(item, dict)]
        done = flat or task.get("annotation_id")
        return [item for item in flat if item.keys() & _SHAPE_KEYS] if done else None
    done = [work for work in task["annotations"] if not work.get("was_cancelled")]
    if not done:
        return None
    # A region and its class may be two results that share an id.
    regions: dict[Any, dict[str, Any]] = {}
    chosen = max(reversed(done), key=lambda work: bool(work.get("ground_truth")))
    for index, result in enumerate(chosen["result"]):
        if result.get("value", {}).keys() & _SHAPE_KEYS:
            regions.setdefault(result.get("id") or index, {}).update(result | result["value"])
    return list(regions.values())


def _labels(region: dict[str, Any], width: int, height: int) -> list[Label]:
    names = [name for key, given in region.items() if key.endswith("labels") for name in given]
    name, to_px = str(names[0]) if names else "", np.array([width, height]) / 100
    if "rle" in region:
        return [
            Label(name, "outline", part) for part in parts_of(_brush(region["rle"], width, height))
        ]
    if "points" in region:
        return [polygon(name, np.array(region["points"], float) * to_px)]
    x, y = to_px * [float(region["x"]), float(region["y"])]
    degrees = float(region.get("rotation") or 0)
    if "radiusX" in region:
        return [ellipse(name, (x, y), to_px * [region["radiusX"], region["radiusY"]], degrees)]
    if "height" not in region:
        return [point(name, x, y)]
    across, down = to_px * [float(region["width"]), float(region["height"])]
    return [box(name, [x, y, x + across, y + down], turned(degrees, x, y))]


def _brush(packed: list[int], width: int, height: int) -> Array:
    """RGBA bytes, packed as a stream of bits into runs and literals."""
    check_mask_size(width, height)
    bits = io.StringIO("".join(f"{byte:08b}" for byte in packed))

    def read(count: int) -> int:
        return int(bits.read(count), 2)

    if read(32) != 4 * width * height:
        raise ValueError("its brush strokes are not of the photo's size")
    word, lengths = read(5) + 1, [read(4) + 1 for _ in range(4)]
    values, at = np.zeros(4 * width * height, np.uint8), 0
    while at < len(values):
        is_run, count = read(1), read(lengths[read(2)]) + 1
        values[at : at + count] = read(word) if is_run else [read(word) for _ in range(count)]
        at += count
    return values[3::4].reshape(height, width) > 127
