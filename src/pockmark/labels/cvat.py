"""The XML that CVAT calls "CVAT for images"."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from pockmark.labels.entries import (
    MALFORMED,
    Entry,
    Label,
    box,
    check_mask_size,
    describe,
    ellipse,
    painted,
    point,
    polygon,
    size_of,
    turned,
)


def read_cvat(file: Path, annotations: Element) -> list[Entry]:
    if annotations.find("track") is not None:
        raise ValueError('it has the tracks of a video: export "CVAT for images" instead')
    entries = []
    for image in annotations.findall("image"):
        size_wh = size_of(image.get("width"), image.get("height"))
        entry = Entry(file, image.attrib["name"], size_wh=size_wh)
        entry.columns["split"] = image.get("subset", "")
        for shape in image:
            try:
                entry.labels += _labels(shape.tag, shape.attrib)
            except MALFORMED as error:
                entry.faults.append(f"a {shape.tag}: {describe(error)}")
        entries.append(entry)
    return entries


def _labels(kind: str, given: dict[str, str]) -> list[Label]:
    name, degrees = given.get("label", ""), float(given.get("rotation", 0))
    points = [pair.split(",") for pair in given.get("points", "").split(";")]
    match kind:
        case "box":
            x0, y0, x1, y1 = corners = [float(given[key]) for key in ("xtl", "ytl", "xbr", "ybr")]
            return [box(name, corners, turned(degrees, (x0 + x1) / 2, (y0 + y1) / 2))]
        case "polygon":
            return [polygon(name, points)]
        case "points":
            return [point(name, x, y) for x, y in points]
        case "ellipse":
            return [ellipse(name, (given["cx"], given["cy"]), (given["rx"], given["ry"]), degrees)]
        case "mask":
            left, top, width, height = (int(given[k]) for k in ("left", "top", "width", "height"))
            check_mask_size(width, height)
            runs = np.array(given["rle"].split(","), int)
            if runs.sum() != width * height:
                raise ValueError("its runs do not fill it")
            mask = np.repeat(np.arange(len(runs)) % 2 > 0, runs).reshape(height, width)
            return [painted(name, mask, left, top)]
        case "tag":
            return []
    raise ValueError("it encloses nothing: use a box, a polygon, points, an ellipse or a mask")
