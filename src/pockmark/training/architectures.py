"""The names of the networks that can be trained."""

import re

from pockmark.assays import Assay
from pockmark.errors import UsageError
from pockmark.schema.manifest import draws_outlines

SEGMENTER = "mobilenet-seg"

_FAMILIES = {
    "yolo": r"(yolo12[nsmlx](-trimmed)?|yolo(11|v8)[nsmlx])(-seg)?|yolo12[nsmlx]-narrow",
    "mobilenet": r"mobilenet(-seg|-map)?",
    "rtdetr": r"rtdetr-[lx]",
    "torchvision": r"(faster-rcnn|retinanet|mask-rcnn)(-r101)?",
    "two-view": r"resnet50-two-view",
}
_CHOICES = (
    "yolo12n, yolo11n and yolov8n, or with s, m, l or x for n; yolo12n-trimmed; yolo12n-narrow; "
    "mobilenet; rtdetr-l, rtdetr-x; faster-rcnn, retinanet; for outlined marks, mobilenet-map, "
    "mobilenet-seg, a YOLO with -seg, or mask-rcnn"
)


def family_of(architecture: str) -> str | None:
    return next((name for name, of in _FAMILIES.items() if re.fullmatch(of, architecture)), None)


def shares_weights(one: str, other: str) -> bool:
    """Whether one can start from the other. The mobilenet forms share their body."""
    return one == other or family_of(one) == family_of(other) == "mobilenet"


def choose_architecture(wanted: str, assay: Assay) -> str:
    """A YOLO takes the form that the assay needs."""
    name = re.sub(r"^yolov(1[12])", r"yolo\1", wanted.strip().lower().replace("_", "-"))
    name = name.replace("rt-detr", "rtdetr").replace("r-cnn", "rcnn")
    if (family := family_of(name)) is None:
        raise UsageError(f"unknown network {wanted!r}: choose from {_CHOICES}")
    if family == "yolo" and assay.outlines_marks and "-narrow" not in name:
        name = name.removesuffix("-seg") + "-seg"
    if name == "mobilenet" and assay.outlines_marks:
        name += "-map"
    if (family == "two-view") == assay.has_marks:
        usual = assay.default_network
        raise UsageError(f"{name} does not suit {assay.name}, whose default is {usual}")
    if draws_outlines(name) != assay.outlines_marks:
        form = "outlined" if assay.outlines_marks else "boxes"
        raise UsageError(f"{name} does not suit {assay.name}, whose marks are {form}")
    return name
