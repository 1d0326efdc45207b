"""Networks of convolutions whose normalisation folds away, so that they can run in INT8."""

import copy
from typing import Any

import torch
from torch import nn
from ultralytics.nn.modules import Conv
from ultralytics.utils.torch_utils import fuse_conv_and_bn

from pockmark.training.learners.base import Learner, as_input


class Foldable(Learner):
    learning_rate = 0.004
    learns_from_crops = True
    folded = True

    def paces(self) -> list[tuple[list[nn.Parameter], float]]:
        """Groups of weights, each with its learning rate."""
        return [(list(self.parameters()), self.learning_rate)]

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """Muon for the hidden convolutions, which learn much sooner with it; AdamW for the rest."""
        optimisers: list[torch.optim.Optimizer] = []
        for weights, rate in self.paces():
            trained = [weight for weight in weights if weight.requires_grad]
            hidden = [w for w in trained if w.ndim == 4 and min(w.shape[:2]) >= 8]
            rest = [w for w in trained if not any(w is other for other in hidden)]
            optimisers.append(_ConvolutionMuon(hidden, rate))
            optimisers.append(torch.optim.AdamW(rest, rate, weight_decay=0, fused=True))
        return optimisers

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


def fold(network: nn.Module) -> nn.Module:
    """A copy with each batch normalisation folded into its convolution."""
    folded = copy.deepcopy(network).eval()
    for layer in list(folded.modules()):
        if isinstance(layer, Conv):
            layer.conv = fuse_conv_and_bn(layer.conv, layer.bn)
            del layer.bn
            layer.forward = layer.forward_fuse
    return folded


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
