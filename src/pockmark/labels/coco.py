"""COCO's JSON."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pockmark.labels.entries import (
    MALFORMED,
    Entry,
    Label,
    box,
    check_mask_size,
    describe,
    painted,
    point,
    polygon,
    size_of,
)
from pockmark.pipeline.interfaces import Array
from pockmark.system.extras import require

COCO_FILE = "labels.json"

_STANDARD = {"id", "file_name", "width", "height", "license", "coco_url", "flickr_url"}


def read_coco(file: Path, coco: dict[str, Any]) -> list[Entry]:
    names = {str(category["id"]): str(category["name"]) for category in coco.get("categories", [])}
    rendered = isinstance(coco.get("info"), dict) and coco["info"].get("rendered") is True
    entries: dict[str, Entry] = {}
    for image in coco["images"]:
        if str(image["id"]) in entries:
            raise ValueError(f"two images have the id {image['id']}")
        own = {key: value for key, value in image.items() if isinstance(value, str | int | float)}
        entries[str(image["id"])] = Entry(
            file,
            str(image["file_name"]),
            size_wh=size_of(image.get("width"), image.get("height")),
            columns={key: str(value) for key, value in own.items() if key not in _STANDARD},
            rendered=rendered,
        )
    for annotation in coco["annotations"]:
        image_id, class_id = str(annotation["image_id"]), str(annotation.get("category_id"))
        entry = entries.setdefault(image_id, Entry(file, f"image id {image_id}"))
        try:
            label = _label(names.get(class_id, class_id), annotation)
            entry.labels.append(Label(label.name, label.kind, label.shape, class_id in names))
        except MALFORMED as error:
            entry.faults.append(f"annotation {annotation.get('id', '')}: {describe(error)}")
    return list(entries.values())


def _label(name: str, annotation: dict[str, Any]) -> Label:
    outline = annotation.get("segmentation")
    if isinstance(outline, dict):
        return painted(name, _decode(outline))
    if outline and not isinstance(outline[0], list):
        outline = [outline]
    if rings := [ring for ring in outline or [] if len(ring) >= 6]:
        return polygon(name, *rings)
    x, y, width, height = map(float, annotation.get("bbox") or [*annotation["keypoints"][:2], 0, 0])
    return box(name, [x, y, x + width, y + height]) if width or height else point(name, x, y)


def _decode(runs: dict[str, Any]) -> Array:
    require("train", "reading COCO's run-length masks", "pycocotools")
    from pycocotools import mask

    height, width = runs["size"]
    check_mask_size(width, height)
    return mask.decode(
        mask.frPyObjects(runs, height, width) if isinstance(runs["counts"], list) else runs
    )


def as_coco(
    photos: Iterable[tuple[dict[str, Any], list[Label]]], classes: list[str], info: dict[str, Any]
) -> dict[str, Any]:
    """Each photo is the fields of its `image`, and its labels."""
    images, annotations = list[dict[str, Any]](), list[dict[str, Any]]()
    for image, labels in photos:
        images.append({"id": len(images) + 1, **image})
        for label in labels:
            x0, y0, x1, y1 = label.shape.xyxy
            outline = [label.shape.outline.round(1).ravel().tolist()] * (label.kind == "outline")
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": len(images),
                    "category_id": classes.index(label.name) + 1,
                    "bbox": np.round([x0, y0, x1 - x0, y1 - y0], 1).tolist(),
                    "area": round(label.shape.area, 1),
                    "segmentation": outline,
                    "iscrowd": 0,
                }
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    return {"info": info, "images": images, "categories": categories, "annotations": annotations}
