"""YOLO12, YOLO11 and YOLOv8, as variations on ultralytics' own definitions."""

import copy
import re
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn
from ultralytics.nn.modules import Conv
from ultralytics.nn.tasks import DetectionModel, SegmentationModel, yaml_model_load
from ultralytics.utils.tal import make_anchors

from pockmark.pipeline.interfaces import Array
from pockmark.training.dense import strongest_rows
from pockmark.training.learners.base import TOP_K, Batch, Learner, as_input

# One class of plain shapes needs a fraction of the mask head that 80 classes do.
_MASK_HEAD = ["nc", 16, 128]


class Yolo(Learner):
    network: DetectionModel
    learning_rate = 0.004
    learns_from_crops = True
    folded = True

    def __init__(self, architecture: str, class_count: int, side_px: int) -> None:
        super().__init__()
        outlines, self._side_px = architecture.endswith("-seg"), side_px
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
        self.network = (SegmentationModel if outlines else DetectionModel)(config, verbose=False)
        Conv.default_act = usual_activation
        # A count needs each mark found and named, more than it needs a tight box.
        gains = {"box": 7.5, "cls": 1.0 if outlines else 2.5, "dfl": 1.5}
        self.network.args = SimpleNamespace(**gains, overlap_mask=False)
        self._criterion: Any = None

    def loss(self, batch: Batch) -> torch.Tensor:
        self._criterion = self._criterion or self.network.init_criterion()
        raw = self.network(as_input(batch["rgb"]))
        with torch.autocast(batch["rgb"].device.type, enabled=False):
            outputs = {name: value.float() for name, value in raw.items() if name != "feats"}
            outputs["feats"] = [feature.detach().float() for feature in raw["feats"]]
            return self._criterion(outputs, batch)[0].sum()

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """Muon for the hidden convolutions, which learn much sooner with it; AdamW for the rest."""
        trained = [weight for weight in self.parameters() if weight.requires_grad]
        hidden = [w for w in trained if w.ndim == 4 and min(w.shape[:2]) >= 8]
        rest = [w for w in trained if not any(w is other for other in hidden)]
        adam = torch.optim.AdamW(rest, self.learning_rate, weight_decay=0, fused=True)
        return [_ConvolutionMuon(hidden, self.learning_rate), adam]

    def by_its_library(self, images: torch.Tensor) -> dict[str, Array]:
        dense = self.network.eval()(as_input(images))[0]
        outputs = [dense] if isinstance(dense, torch.Tensor) else dense
        return strongest_rows([output.numpy() for output in outputs], self.network.model[-1].nc)

    def for_export(self) -> nn.Module:
        return _Served(self.network, self._side_px)

    def restore(self, saved: dict[str, torch.Tensor], images: torch.Tensor) -> None:
        """Export folded batch normalisation into the convolutions. It is unfolded again here, as
        the identity, around the statistics of `images`.
        """
        super().restore(saved, images)
        hooks = []
        for name, layer in self.named_modules():
            bias = saved.get(f"{name}.conv.bias")
            if isinstance(layer, Conv) and bias is not None and len(bias) == layer.bn.num_features:

                def unfold(
                    norm: nn.BatchNorm2d, inputs: tuple[torch.Tensor], bias: torch.Tensor = bias
                ) -> None:
                    variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
                    norm.running_mean, norm.running_var = mean, variance
                    norm.weight.copy_((variance + norm.eps).sqrt())
                    norm.bias.copy_(mean + bias)

                hooks.append(layer.bn.register_forward_pre_hook(unfold))
        with torch.no_grad():
            self.network.eval()(as_input(images))
        for hook in hooks:
            hook.remove()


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


class _ConvolutionMuon(torch.optim.Muon):
    """Muon takes matrices only. These share their memory with the channels-last weights."""

    def __init__(self, weights: list[nn.Parameter], rate: float) -> None:
        self._pairs = [(_as_matrix(weight.data), weight) for weight in weights]
        matrices = [matrix for matrix, _ in self._pairs]
        super().__init__(matrices, rate, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")

    def step(self, closure: Any = None) -> Any:
        for matrix, weight in self._pairs:
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        return super().step(closure)


def _as_matrix(weight: torch.Tensor) -> torch.Tensor:
    return weight.permute(0, 2, 3, 1).reshape(len(weight), -1)


class _Served(nn.Module):
    def __init__(self, network: DetectionModel, side_px: int) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).eval().fuse(verbose=False)
        head = self.network.model[-1]
        head.training = True  # makes the head return its raw maps; its layers stay in eval mode
        self._bins = head.reg_max
        maps = self.network(torch.zeros(1, 3, side_px, side_px))["feats"]
        centres, strides = make_anchors(maps, head.stride, 0.5)
        self.anchors = nn.Buffer(torch.cat([centres * strides, strides], dim=1))

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        raw = self.network(as_input(images))
        best, class_id = raw["scores"].max(dim=1)
        best, chosen = best.topk(TOP_K, dim=1)

        def pick(maps: torch.Tensor) -> torch.Tensor:
            return maps.gather(2, chosen[:, None].expand(-1, maps.shape[1], -1))

        # Boxes are decoded after top-K, which spares most of the work.
        bins = pick(raw["boxes"]).unflatten(1, (4, self._bins)).softmax(dim=2)
        reach = (bins * torch.arange(self._bins, dtype=bins.dtype)[:, None]).sum(dim=2)
        centre, stride = self.anchors[chosen].transpose(1, 2).split([2, 1], dim=1)
        columns = [centre - reach[:, :2] * stride, centre + reach[:, 2:] * stride]
        columns += [best.sigmoid()[:, None], pick(class_id.float()[:, None])]
        if "proto" not in raw:
            return {"detections": torch.cat(columns, dim=1).transpose(1, 2)}
        columns.append(pick(raw["mask_coefficient"]))
        return {"detections": torch.cat(columns, dim=1).transpose(1, 2), "prototypes": raw["proto"]}
