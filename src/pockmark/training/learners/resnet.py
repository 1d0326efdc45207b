"""ResNets that start from weights learned on ImageNet."""

import torchvision
from torch import nn

from pockmark.training.pretrained import FROM_SCRATCH, load_backbone


def make_resnet(depth: int, backbone: str | None) -> torchvision.models.ResNet:
    """Pretrained statistics stay as they are, since batches here are too small to improve them."""
    name = f"resnet{depth}"
    if backbone == FROM_SCRATCH:
        return torchvision.models.get_model(name, zero_init_residual=True)
    resnet = torchvision.models.get_model(name, norm_layer=_FixedStatistics)
    load_backbone(resnet.load_state_dict, f"timm/{name}.a1_in1k", backbone)
    return resnet


class _FixedStatistics(nn.BatchNorm2d):
    def train(self, mode: bool = True) -> "_FixedStatistics":
        return super().train(False)
