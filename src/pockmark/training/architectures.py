"""The names of the networks that can be trained."""

import re

from pockmark.errors import UsageError
from pockmark.schema.manifest import Assay, draws_outlines

SEGMENTER = "yolo11n-seg"
DEFAULTS: dict[Assay, str] = {
    "holes": "yolo12n-trimmed",
    "lesions": "yolo12n-trimmed-seg",
    "canopy": "yolo12n",
    "plot-score": "resnet50-two-view",
}

_FAMILIES = {
    "yolo": r"(yolo12[nsmlx](-trimmed)?|yolo(11|v8)[nsmlx])(-seg)?|yolo12[nsmlx]-narrow",
    "rtdetr": r"rtdetr-[lx]",
    "torchvision": r"(faster-rcnn|retinanet|mask-rcnn)(-r101)?",
    "two-view": r"resnet50-two-view",
}
_CHOICES = (
    "yolo12n, yolo11n and yolov8n, or with s, m, l or x for n; yolo12n-trimmed; yolo12n-narrow; "
    "rtdetr-l, rtdetr-x; faster-rcnn, retinanet; for lesions, a YOLO with -seg, or mask-rcnn"
)


def family_of(architecture: str) -> str | None:
    return next((name for name, of in _FAMILIES.items() if re.fullmatch(of, architecture)), None)


def choose_architecture(wanted: str, assay: Assay) -> str:
    """A YOLO takes the form that the assay needs."""
    name = re.sub(r"^yolov(1[12])", r"yolo\1", wanted.strip().lower().replace("_", "-"))
    name = name.replace("rt-detr", "rtdetr").replace("r-cnn", "rcnn")
    if (family := family_of(name)) is None:
        raise UsageError(f"unknown network {wanted!r}: choose from {_CHOICES}")
    if family == "yolo" and assay == "lesions" and "-narrow" not in name:
        name = name.removesuffix("-seg") + "-seg"
    if (family == "two-view") != (assay == "plot-score"):
        raise UsageError(f"{name} does not suit {assay}, whose default is {DEFAULTS[assay]}")
    if draws_outlines(name) != (assay == "lesions"):
        raise UsageError(f"{name} does not suit {assay}: lesions, and no other marks, are outlined")
    return name
