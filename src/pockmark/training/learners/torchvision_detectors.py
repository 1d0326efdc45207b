"""Faster R-CNN, Mask R-CNN and RetinaNet, as torchvision defines them, on ResNet with FPN."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import box_convert
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

from pockmark.pipeline.interfaces import Array
from pockmark.training.learners.base import TOP_K, Batch, Learner, as_input
from pockmark.training.learners.resnet import make_resnet
from pockmark.training.pretrained import FROM_SCRATCH

# Half of the usual sizes, as marks are small.
_ANCHORS_PX = (16, 32, 64, 128, 256)
_ASPECTS = ((0.5, 1.0, 2.0),) * 5
# Each of these costs a pass through the box head, and through the mask head too.
_RCNN_TOP_K = 100


class _Detector(Learner):
    network: Any
    batch_size = 2
    first_class = 0

    def __init__(self, side_px: int) -> None:
        super().__init__()
        self._side_px = side_px

    def loss(self, batch: Batch) -> torch.Tensor:
        images, targets = as_input(batch["rgb"]), []
        for index in range(len(images)):
            own = batch["batch_idx"] == index
            xyxy = box_convert(batch["bboxes"][own].float() * self._side_px, "cxcywh", "xyxy")
            targets.append({"boxes": xyxy, "labels": batch["cls"][own].long() + self.first_class})
            if isinstance(self.network, detection.MaskRCNN):
                shares = batch["masks"][own][:, None]
                shares = functional.interpolate(shares, self._side_px, mode="bilinear")
                targets[-1]["masks"] = (shares[:, 0] >= 0.5).byte()
        return torch.stack(list(self.network(list(images), targets).values())).sum()

    def by_its_library(self, images: torch.Tensor) -> dict[str, Array]:
        rows = np.zeros((len(images), TOP_K, 6), np.float32)
        for own, found in zip(rows, self.network.eval()(list(as_input(images))), strict=True):
            own[: len(found["boxes"])] = self._rows(found).numpy()
        return {"detections": rows}

    def _rows(self, found: dict[str, torch.Tensor]) -> torch.Tensor:
        class_id = (found["labels"] - self.first_class).float()
        return torch.cat([found["boxes"], found["scores"][:, None], class_id[:, None]], dim=1)

    def _normalised(self, images: torch.Tensor) -> ImageList:
        transform = self.network.transform
        mean, spread = (
            torch.tensor(v)[:, None, None] for v in (transform.image_mean, transform.image_std)
        )
        return ImageList((as_input(images) - mean) / spread, [(self._side_px, self._side_px)])


def _pyramid(architecture: str, backbone: str | None, levels: list[int], **more: Any) -> nn.Module:
    resnet = make_resnet(101 if architecture.endswith("-r101") else 50, backbone)
    for early in (resnet.conv1, resnet.bn1, resnet.layer1):
        early.requires_grad_(backbone == FROM_SCRATCH)
    layers = {f"layer{level}": str(place) for place, level in enumerate(levels)}
    return BackboneWithFPN(resnet, layers, [128 * 2**level for level in levels], 256, **more)


class Rcnn(_Detector):
    """Its proposals vary in number from image to image, so its graph takes one at a time."""

    batched = False
    first_class = 1  # 0 is the background

    def __init__(
        self, architecture: str, class_count: int, side_px: int, backbone: str | None
    ) -> None:
        super().__init__(side_px)
        kind = detection.MaskRCNN if architecture.startswith("mask") else detection.FasterRCNN
        self.network = kind(
            _pyramid(architecture, backbone, [1, 2, 3, 4]),
            class_count + 1,
            min_size=side_px,
            max_size=side_px,
            rpn_anchor_generator=AnchorGenerator(tuple((px,) for px in _ANCHORS_PX), _ASPECTS),
            rpn_post_nms_top_n_test=300,
            box_batch_size_per_image=128,
            box_score_thresh=0.01,
            box_detections_per_img=_RCNN_TOP_K,
        )

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        image = self._normalised(images)
        features = self.network.backbone(image.tensors)
        proposals, _ = self.network.rpn(image, features)
        [found], _ = self.network.roi_heads(features, proposals, image.image_sizes)
        rows, width = self._rows(found), 6
        if "masks" in found:
            rows, width = torch.cat([rows, found["masks"].flatten(1)], dim=1), 6 + 28**2
        padded = torch.cat([rows, torch.zeros(_RCNN_TOP_K, width)])[:_RCNN_TOP_K]
        return {"detections": padded.reshape(1, _RCNN_TOP_K, width)}


class Retina(_Detector):
    def __init__(
        self, architecture: str, class_count: int, side_px: int, backbone: str | None
    ) -> None:
        super().__init__(side_px)
        sizes = tuple(tuple(round(px * 2 ** (n / 3)) for n in range(3)) for px in _ANCHORS_PX)
        self.network = detection.RetinaNet(
            _pyramid(architecture, backbone, [2, 3, 4], extra_blocks=LastLevelP6P7(256, 256)),
            class_count,
            min_size=side_px,
            max_size=side_px,
            anchor_generator=AnchorGenerator(sizes, _ASPECTS),
            score_thresh=0.0,
        )

    def for_export(self) -> nn.Module:
        image = self._normalised(torch.zeros(1, self._side_px, self._side_px, 3))
        features = list(self.eval().network.backbone(image.tensors).values())
        anchors = box_convert(self.network.anchor_generator(image, features)[0], "xyxy", "cxcywh")
        self.anchors = nn.Buffer(anchors, persistent=False)
        return self

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        features = self.network.backbone(self._normalised(images).tensors)
        raw = self.network.head(list(features.values()))
        best, class_id = raw["cls_logits"].max(dim=2)
        best, chosen = best.topk(TOP_K, dim=1)
        shift, growth = (
            raw["bbox_regression"].gather(1, chosen[..., None].expand(-1, -1, 4)).split(2, 2)
        )
        centre, size = self.anchors[chosen].split(2, 2)
        centre = centre + shift * size
        reach = growth.clamp(max=self.network.box_coder.bbox_xform_clip).exp() * size / 2
        xyxy = torch.cat([centre - reach, centre + reach], dim=2).clamp(0, self._side_px)
        rest = torch.stack([best.sigmoid(), class_id.gather(1, chosen).float()], dim=2)
        return {"detections": torch.cat([xyxy, rest], dim=2)}
