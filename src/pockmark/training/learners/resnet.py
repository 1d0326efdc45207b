"""ResNets that start from weights learned on ImageNet."""

import logging
from pathlib import Path

import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

from pockmark.errors import UsageError

log = logging.getLogger(__name__)

MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FROM_SCRATCH = "none"


def make_resnet(depth: int, backbone: str | None) -> torchvision.models.ResNet:
    """Pretrained statistics stay as they are, since batches here are too small to improve them."""
    name = f"resnet{depth}"
    if backbone == FROM_SCRATCH:
        return torchvision.models.get_model(name, zero_init_residual=True)
    resnet = torchvision.models.get_model(name, norm_layer=_FixedStatistics)
    path = Path(backbone) if backbone else fetch(name)
    try:
        is_safe = path.suffix == ".safetensors"
        resnet.load_state_dict(load_file(path) if is_safe else torch.load(path, weights_only=True))
    except Exception as error:  # each loader has its own
        cause = " ".join(str(error).split())[:200]
        raise UsageError(f"{path} does not hold the weights of a {name}: {cause}") from error
    return resnet


def fetch(name: str) -> Path:
    source = f"timm/{name}.a1_in1k"
    try:
        return Path(hf_hub_download(source, "model.safetensors", local_files_only=True))
    except OSError:
        log.info("Downloading the pretrained %s from huggingface.co, once", source)
    try:
        return Path(hf_hub_download(source, "model.safetensors"))
    except Exception as error:  # of whichever HTTP library it uses
        raise UsageError(
            f"cannot download {source} from huggingface.co ({type(error).__name__}): "
            "give its model.safetensors with --backbone FILE, or `--backbone none`"
        ) from error


class _FixedStatistics(nn.BatchNorm2d):
    def train(self, mode: bool = True) -> "_FixedStatistics":
        return super().train(False)
