"""The loss and the decoding of a YOLO head: a box and class scores at each cell of a grid."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn
from ultralytics.utils.loss import v8DetectionLoss, v8SegmentationLoss
from ultralytics.utils.tal import make_anchors

from pockmark.training.learners.base import TOP_K, Batch, as_input
from pockmark.training.learners.foldable import Foldable, fold


class AnchorLearner(Foldable):
    """Its network gives the raw maps of an ultralytics head."""

    def __init__(
        self, network: nn.Module, head: Any, class_count: int, side_px: int, *, outlines: bool
    ) -> None:
        """`head` has the head's `stride` and `reg_max`."""
        super().__init__()
        self.network, self._side_px = network, side_px
        self._strides, self._bins = head.stride.tolist(), head.reg_max
        self._class_count, self._outlines = class_count, outlines
        self._criterion: Any = None

    def loss(self, batch: Batch) -> torch.Tensor:
        self._criterion = self._criterion or self._make_criterion()
        raw = self.network(as_input(batch["rgb"]))
        with torch.autocast(batch["rgb"].device.type, enabled=False):
            outputs = {name: value.float() for name, value in raw.items() if name != "feats"}
            outputs["feats"] = [feature.detach()[:, :1].float() for feature in raw["feats"]]
            self.false_alarms = self._strongest_false_alarms(outputs, batch)
            return self._criterion(outputs, batch)[0].sum()

    def for_export(self) -> nn.Module:
        return self._served(fold(self.network))

    def _served(self, network: nn.Module) -> nn.Module:
        return _Served(network, self._strides, self._bins, self._side_px)

    def _make_criterion(self) -> Any:
        # A count needs each mark found and named, more than it needs a tight box.
        gains = {"box": 7.5, "cls": 1.0 if self._outlines else 2.5, "dfl": 1.5}
        head = SimpleNamespace(
            stride=torch.tensor(self._strides), nc=self._class_count, reg_max=self._bins
        )
        described = SimpleNamespace(
            model=[head],
            args=SimpleNamespace(**gains, overlap_mask=False),
            parameters=self.parameters,
        )
        return (v8SegmentationLoss if self._outlines else v8DetectionLoss)(described)

    def _strongest_false_alarms(self, outputs: dict[str, Any], batch: Batch) -> torch.Tensor:
        centres, strides = make_anchors(outputs["feats"], self._strides, 0.5)
        places = centres * strides / batch["rgb"].shape[1]
        middle, size = batch["bboxes"][:, None].split(2, dim=2)
        on_a_mark = ((places - middle).abs() < 0.75 * size).all(dim=2).float()
        chances = outputs["scores"].detach().amax(dim=1).sigmoid()
        marked = torch.zeros_like(chances).index_add(0, batch["batch_idx"], on_a_mark)
        chance, cell = (chances * (marked == 0)).max(dim=1)
        return torch.column_stack([places[cell] * batch["rgb"].shape[1], chance])


class _Served(nn.Module):
    def __init__(
        self, network: nn.Module, strides: Sequence[float], bins: int, side_px: int
    ) -> None:
        super().__init__()
        self.network, self._bins = network, bins
        maps = self.network(torch.zeros(1, 3, side_px, side_px))["feats"]
        centres, steps = make_anchors(maps, strides, 0.5)
        self.anchors = nn.Buffer(torch.cat([centres * steps, steps], dim=1))

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        raw = self.network(as_input(images))
        best, class_id = raw["scores"].max(dim=1)
        best, chosen = best.topk(TOP_K, dim=1)

        def pick(maps: torch.Tensor) -> torch.Tensor:
            return maps.gather(2, chosen[:, None].expand(-1, maps.shape[1], -1))

        # Boxes are decoded after top-K, which spares most of the work.
        bins = pick(raw["boxes"]).reshape(-1, 4, self._bins, TOP_K).softmax(dim=2)
        reach = (bins * torch.arange(self._bins, dtype=bins.dtype)[:, None]).sum(dim=2)
        centre, stride = self.anchors[chosen].transpose(1, 2).split([2, 1], dim=1)
        columns = [centre - reach[:, :2] * stride, centre + reach[:, 2:] * stride]
        columns += [best.sigmoid()[:, None], pick(class_id.float()[:, None])]
        if "proto" not in raw:
            return {"detections": torch.cat(columns, dim=1).transpose(1, 2)}
        columns.append(pick(raw["mask_coefficient"]))
        return {"detections": torch.cat(columns, dim=1).transpose(1, 2), "prototypes": raw["proto"]}
