"""RT-DETR, as ultralytics defines it."""

import torch
from torch import nn
from ultralytics.nn.tasks import RTDETRDetectionModel

from pockmark.pipeline.interfaces import Array
from pockmark.training.learners.base import Batch, Learner, as_input
from pockmark.training.ultralytics_outputs import from_shares, in_order


class RtDetr(Learner):
    network: RTDETRDetectionModel

    def __init__(self, architecture: str, class_count: int, side_px: int) -> None:
        super().__init__()
        self.network = RTDETRDetectionModel(f"{architecture}.yaml", nc=class_count, verbose=False)
        self.network.nc, self._side_px = class_count, side_px

    def loss(self, batch: Batch) -> torch.Tensor:
        # Its matching and its sampling do not bear bfloat16.
        with torch.autocast(batch["rgb"].device.type, enabled=False):
            labels = batch | {"img": as_input(batch["rgb"]), "bboxes": batch["bboxes"].float()}
            return self.network.loss(labels)[0]

    def by_its_library(self, images: torch.Tensor) -> dict[str, Array]:
        rows = self.network.eval()(as_input(images))[0].numpy()
        return in_order(from_shares(rows, self._side_px), [])

    def for_export(self) -> nn.Module:
        # The head keeps the anchors of its last call, and an export must not trace their making.
        self.eval()(torch.zeros(1, self._side_px, self._side_px, 3, dtype=torch.uint8))
        return self

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        xy, wh, rest = self.network(as_input(images))[0].split([2, 2, 2], dim=2)
        corners = torch.cat([xy - wh / 2, xy + wh / 2], dim=2) * self._side_px
        return {"detections": torch.cat([corners, rest], dim=2)}
