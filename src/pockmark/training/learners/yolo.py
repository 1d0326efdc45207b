"""YOLO12, YOLO11 and YOLOv8, as variations on ultralytics' own definitions."""

import re
from typing import Any

import torch
from torch import nn
from ultralytics.nn.modules import Conv
from ultralytics.nn.tasks import DetectionModel, SegmentationModel, yaml_model_load

from pockmark.pipeline.interfaces import Array
from pockmark.training.learners.anchors import AnchorLearner
from pockmark.training.learners.base import as_input
from pockmark.training.ultralytics_outputs import strongest_rows

# One class of plain shapes needs a fraction of the mask head that 80 classes do.
_MASK_HEAD = ["nc", 16, 128]


class Yolo(AnchorLearner):
    def __init__(self, architecture: str, class_count: int, side_px: int) -> None:
        outlines = architecture.endswith("-seg")
        config = yaml_model_load(re.sub("-trimmed|-narrow", "", architecture) + ".yaml")
        # ReLU fuses into INT8 convolutions and SiLU does not.
        config.update(nc=class_count, activation="nn.ReLU()")
        if "-trimmed" in architecture:
            _trim(config, outlines)
        elif "-narrow" in architecture:
            _narrow(config)
        if outlines:
            config["head"][-1][3] = list(_MASK_HEAD)
        usual_activation = Conv.default_act
        network = (SegmentationModel if outlines else DetectionModel)(config, verbose=False)
        Conv.default_act = usual_activation
        super().__init__(network, network.model[-1], class_count, side_px, outlines=outlines)

    def by_its_library(self, images: torch.Tensor) -> dict[str, Array]:
        dense = self.network.eval()(as_input(images))[0]
        outputs = [dense] if isinstance(dense, torch.Tensor) else dense
        return strongest_rows([output.numpy() for output in outputs], self._class_count)

    def _served(self, network: Any) -> nn.Module:
        network.model[-1].training = True  # for its raw maps; its layers stay in eval mode
        return super()._served(network)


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


def _narrow(config: dict[str, Any]) -> None:
    """The trimmed form at about half the width, with no block at stride 4 and no attention."""
    config["reg_max"] = 8
    config["backbone"] = [
        *([-1, 1, "Conv", [width, 3, 2]] for width in (64, 128, 192)),
        [-1, 2, "C3k2", [256, False, 0.5]],
        [-1, 1, "Conv", [256, 3, 2]],
        [-1, 2, "A2C2f", [256, False, -1]],
    ]
    config["head"] = [
        [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
        [[-1, 3], 1, "Concat", [1]],
        [-1, 1, "Conv", [128, 1, 1]],
        [-1, 1, "Conv", [128, 3, 1]],
        [[9], 1, *config["head"][-1][2:]],
    ]
