"""The networks that can be trained, as variations on ultralytics' own definitions."""

from types import SimpleNamespace
from typing import Any

from ultralytics.nn.tasks import DetectionModel, SegmentationModel, yaml_model_load

from pockmark.errors import UsageError

ARCHITECTURES = (
    "yolo12n-trimmed",
    "yolo12n-trimmed-seg",
    "yolo12n",
    "yolo12n-seg",
    "yolo11n-seg",
)

# One class of plain shapes needs a fraction of the mask head that 80 classes do.
_MASK_HEAD = ["nc", 16, 128]


def make_network(architecture: str, class_count: int) -> DetectionModel:
    if architecture not in ARCHITECTURES:
        raise UsageError(
            f"unknown network {architecture!r}: choose from {', '.join(ARCHITECTURES)}"
        )
    outlines = architecture.endswith("-seg")
    config = yaml_model_load(architecture.replace("-trimmed", "") + ".yaml")
    # ReLU fuses into INT8 convolutions and SiLU does not.
    config.update(nc=class_count, activation="nn.ReLU()")
    if "-trimmed" in architecture:
        _trim(config, outlines)
    if outlines:
        config["head"][-1][3] = list(_MASK_HEAD)
    network = (SegmentationModel if outlines else DetectionModel)(config, verbose=False)
    network.args = SimpleNamespace(box=7.5, cls=1.0, dfl=1.5, overlap_mask=False)
    return network


def _trim(config: dict[str, Any], outlines: bool) -> None:
    """Small marks need no stride 32: end after P4, with a head at stride 8."""
    config["backbone"] = config["backbone"][:7]
    config["head"] = [
        [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
        [[-1, 4], 1, "Concat", [1]],
        [-1, 2, "A2C2f", [256, False, -1]],
        [[9], 1, *config["head"][-1][2:]],
    ]
    if outlines:
        # A lesion may cover a third of its leaf, so P4 gets a head too.
        config["head"][-1][0] = [9, 6]
    else:
        # Holes are a few cells wide: boxes reach 56 px each way, and one attention block will do.
        config["reg_max"] = 8
        config["backbone"][6][1] = 2
