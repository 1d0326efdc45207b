"""LabelMe's JSON."""

import base64
import math
from pathlib import Path
from typing import Any

from pockmark.errors import PhotoError
from pockmark.labels.entries import (
    MALFORMED,
    Entry,
    Label,
    box,
    describe,
    ellipse,
    painted,
    point,
    polygon,
    size_of,
)
from pockmark.pipeline.shape import Shape
from pockmark.runtimes.decode import decode_upright


def read_labelme(file: Path, labelled: dict[str, Any]) -> Entry:
    size_wh = size_of(labelled.get("imageWidth"), labelled.get("imageHeight"))
    entry = Entry(file, str(labelled.get("imagePath") or file.name), size_wh=size_wh)
    for index, shape in enumerate(labelled["shapes"], 1):
        try:
            entry.labels += _labels(str(shape["label"]), shape)
        except (*MALFORMED, PhotoError) as error:
            entry.faults.append(f"shape {index}: {describe(error)}")
    return entry


def _labels(name: str, shape: dict[str, Any]) -> list[Label]:
    points = shape["points"]
    match kind := shape.get("shape_type") or "polygon":
        case "polygon":
            return [polygon(name, points)]
        case "rectangle":  # two corners, or four from X-AnyLabeling
            return [box(name, points if len(points) == 2 else _bounds(polygon(name, points).shape))]
        case "point" | "points":
            return [point(name, x, y) for x, y in points]
        case "circle":
            return [ellipse(name, points[0], [math.dist(*points)] * 2)]
        case "mask":
            mask = decode_upright(base64.b64decode(shape["mask"]))
            return [painted(name, mask[..., 0], *points[0])]
    raise ValueError(f"a {kind} encloses nothing: use a rectangle, a polygon, a circle or a point")


def _bounds(shape: Shape) -> list[float]:
    return shape.xyxy.tolist()
