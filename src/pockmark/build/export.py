"""A trained network as portable ONNX, and back."""

import copy
import logging
import warnings
from pathlib import Path

import onnx
import onnxslim
import torch
from onnx import numpy_helper
from torch import nn
from ultralytics.nn.modules import Conv
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.tal import make_anchors

from pockmark.build.fit import as_input

TOP_K = 512

_OPSET = 17  # the newest that onnx2torch reads
_PREFIX = "network."


class Served(nn.Module):
    """uint8 tiles in, the top K boxes out, with no threshold. See `pipeline.interfaces.Network`."""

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


def export(network: DetectionModel, side_px: int, path: Path) -> None:
    served = Served(network, side_px)
    example = torch.zeros(2, side_px, side_px, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        names = list(served(example))
        torch.onnx.export(
            served,
            (example,),
            path,
            input_names=["images"],
            output_names=names,
            dynamic_axes={name: {0: "batch"} for name in ["images", *names]},
            opset_version=_OPSET,
            training=torch.onnx.TrainingMode.PRESERVE,
            dynamo=False,
        )
    onnx.save(onnxslim.slim(onnx.load(path), skip_fusion_patterns=["FusionGemm"]), path)


def load_weights(network: DetectionModel, path: Path, images: torch.Tensor) -> None:
    """Sets a new network to an exported one, so that training can go on from a bundle.

    Export folds batch normalisation into the convolutions. It is unfolded again here, as
    the identity, around the statistics of `images`.
    """
    saved = {
        tensor.name.removeprefix(_PREFIX): torch.tensor(numpy_helper.to_array(tensor))
        for tensor in onnx.load(path).graph.initializer
    }
    network.load_state_dict(saved, strict=False)
    hooks = []
    for name, layer in network.named_modules():
        if isinstance(layer, Conv):

            def unfold(
                norm: nn.BatchNorm2d,
                inputs: tuple[torch.Tensor],
                bias: torch.Tensor = saved[f"{name}.conv.bias"],
            ) -> None:
                variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
                norm.running_mean, norm.running_var = mean, variance
                norm.weight.copy_((variance + norm.eps).sqrt())
                norm.bias.copy_(mean + bias)

            hooks.append(layer.bn.register_forward_pre_hook(unfold))
    with torch.no_grad():
        network.eval()(as_input(images))
    for hook in hooks:
        hook.remove()
