"""Small networks on a MobileNetV4 that has seen ImageNet, and so needs few photos of a new kind."""

import math
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from ultralytics.nn.modules import Conv

from pockmark.pipeline.interfaces import MAP_STRIDE, MASK_STRIDE, Array
from pockmark.training.learners.anchors import AnchorLearner
from pockmark.training.learners.base import Batch, as_input
from pockmark.training.learners.foldable import Foldable, fold
from pockmark.training.pretrained import FROM_SCRATCH, MEAN, SPREAD, load_backbone

SOURCE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

_BOX_BINS, _PROTOTYPES = 16, 16
_BODY_PACE = 0.3  # what it learned before should outlast the first steps


def _conv(
    before: int, after: int, kernel: int = 1, stride: int = 1, *, groups: int = 1, relu: bool = True
) -> Conv:
    return Conv(before, after, kernel, stride, g=groups, act=nn.ReLU(True) if relu else False)


class _Bottleneck(nn.Sequential):
    """MobileNetV4's block. Its layers have the names of the published weights."""

    def __init__(self, before: int, wide: int, after: int, kernels: tuple[int, int]) -> None:
        super().__init__()
        first, middle = kernels
        self._keeps_size = before == after
        if first:
            self.dw_start = _conv(before, before, first, groups=before, relu=False)
        self.pw_exp = _conv(before, wide)
        if middle:
            self.dw_mid = _conv(wide, wide, middle, 1 if self._keeps_size else 2, groups=wide)
        self.pw_proj = _conv(wide, after, relu=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        changed = super().forward(features)
        return features + changed if self._keeps_size else changed


class _Body(nn.Module):
    """MobileNetV4-Conv-Small without its last three blocks, which hold a third of its weights."""

    def __init__(self, backbone: str | None) -> None:
        super().__init__()
        self.stem = _conv(3, 32, 3, 2)
        stages = [
            [_conv(32, 32, 3, 2), _conv(32, 32)],
            [_conv(32, 96, 3, 2), _conv(96, 64)],
            [
                _Bottleneck(64, 192, 96, (5, 5)),
                *(_Bottleneck(96, 192, 96, (0, 3)) for _ in range(4)),
                _Bottleneck(96, 384, 96, (3, 0)),
            ],
            [
                _Bottleneck(96, 576, 128, (3, 3)),
                _Bottleneck(128, 512, 128, (5, 5)),
                _Bottleneck(128, 512, 128, (0, 5)),
            ],
        ]
        self.blocks = nn.ModuleList(nn.Sequential(*stage) for stage in stages)
        if backbone != FROM_SCRATCH:
            load_backbone(self._take, SOURCE, backbone)

    def _take(self, published: dict[str, torch.Tensor]) -> None:
        weights = {
            name.replace(".bn1.", ".bn.").replace("bn1.", "stem.bn."): weight
            for name, weight in published.items()
        }
        # The first layer takes over the scaling of colours, so that its input is never negative.
        stem = published["conv_stem.weight"] / torch.tensor(SPREAD)[:, None, None]
        weights["stem.conv.weight"] = stem
        weights["stem.bn.running_mean"] += stem.sum(dim=(2, 3)) @ torch.tensor(MEAN)
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        levels = [self.stem(images)]
        for stage in self.blocks:
            levels.append(stage(levels[-1]))
        return levels[1:]


class _Join(nn.Module):
    """Brings a coarse level's meaning to a fine level's detail."""

    def __init__(self, coarse: int, fine: int, width: int) -> None:
        super().__init__()
        self.coarse, self.fine = _conv(coarse, width, relu=False), _conv(fine, width, relu=False)
        self.mix = _conv(width, width, 3)

    def forward(self, coarse: torch.Tensor, fine: torch.Tensor) -> torch.Tensor:
        enlarged = functional.interpolate(self.coarse(coarse), scale_factor=2.0)
        return self.mix(functional.relu(enlarged + self.fine(fine)))


class _Pyramid(nn.Module):
    """Features at strides 16 and 8, and with `fine` also 4."""

    def __init__(self, backbone: str | None, *, fine: bool) -> None:
        super().__init__()
        self.body = _Body(backbone)
        widths = [(128, 96, 64), (64, 64, 48), (48, 32, 32)]
        self.joins = nn.ModuleList(_Join(*width) for width in widths[: 3 if fine else 2])

    def levels(self, images: torch.Tensor) -> list[torch.Tensor]:
        *finer, joined = self.body(images)
        levels = []
        for join, fine in zip(self.joins, reversed(finer), strict=False):
            joined = join(joined, fine)
            levels.append(joined)
        return levels

    def paces(self, rate: float) -> list[tuple[list[nn.Parameter], float]]:
        new = [weight for name, weight in self.named_parameters() if not name.startswith("body.")]
        return [(list(self.body.parameters()), _BODY_PACE * rate), (new, rate)]


def _rare(width: int, outputs: int) -> nn.Conv2d:
    """A last layer that starts by saying that nearly nothing is there."""
    layer = nn.Conv2d(width, outputs, 1)
    nn.init.constant_(layer.get_parameter("bias"), math.log(0.005))
    return layer


class _Head(nn.Module):
    def __init__(self, width: int, class_count: int, *, outlines: bool) -> None:
        super().__init__()
        self.shared = _conv(width, width, 3)
        layers = {"boxes": nn.Conv2d(width, 4 * _BOX_BINS, 1), "scores": _rare(width, class_count)}
        if outlines:
            layers["mask_coefficient"] = nn.Conv2d(width, _PROTOTYPES, 1)
        self.layers = nn.ModuleDict(layers)

    def forward(self, features: torch.Tensor) -> dict[str, torch.Tensor]:
        shared = self.shared(features)
        # In plain numbers, or the exported graph would work out its shapes at every run.
        cells = int(shared.shape[2]) * int(shared.shape[3])
        maps = {name: layer(shared) for name, layer in self.layers.items()}
        return {name: of.reshape(-1, int(of.shape[1]), cells) for name, of in maps.items()}


class _Detector(_Pyramid):
    def __init__(self, class_count: int, backbone: str | None, *, outlines: bool) -> None:
        super().__init__(backbone, fine=outlines)
        self.heads = nn.ModuleList(_Head(w, class_count, outlines=outlines) for w in (48, 64))
        self.prototypes = nn.Conv2d(32, _PROTOTYPES, 1) if outlines else None

    def forward(self, images: torch.Tensor) -> dict[str, Any]:
        at_16, at_8, *at_4 = self.levels(images)
        maps = [head(level) for head, level in zip(self.heads, (at_8, at_16), strict=True)]
        raw: dict[str, Any] = {name: torch.cat([of[name] for of in maps], 2) for name in maps[0]}
        raw["feats"] = [at_8, at_16]
        if self.prototypes:
            raw["proto"] = self.prototypes(at_4[0])
        return raw


class MobileDetector(AnchorLearner):
    """Boxes, and with `outlines` a mask for each."""

    network: _Detector

    def __init__(
        self, class_count: int, side_px: int, backbone: str | None, *, outlines: bool
    ) -> None:
        network = _Detector(class_count, backbone, outlines=outlines)
        head = SimpleNamespace(stride=torch.tensor([8.0, 16.0]), reg_max=_BOX_BINS)
        super().__init__(network, head, class_count, side_px, outlines=outlines)

    def paces(self) -> list[tuple[list[nn.Parameter], float]]:
        return self.network.paces(self.learning_rate)

    def by_its_library(self, images: torch.Tensor) -> dict[str, Array]:
        outputs = self._served(self.network.eval())(images)
        return {name: output.numpy() for name, output in outputs.items()}


class _Mapper(_Pyramid):
    def __init__(self, class_count: int, backbone: str | None) -> None:
        super().__init__(backbone, fine=True)
        self.logits = _rare(32, class_count * (MASK_STRIDE // MAP_STRIDE) ** 2)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        logits = self.logits(self.levels(images)[-1])
        return functional.pixel_shuffle(logits, MASK_STRIDE // MAP_STRIDE)


class MobileMapper(Foldable):
    """Each pixel's chance of being marked. Marks of any size and shape are the same to it."""

    network: _Mapper

    def __init__(self, class_count: int, backbone: str | None) -> None:
        super().__init__()
        self.network = _Mapper(class_count, backbone)

    def paces(self) -> list[tuple[list[nn.Parameter], float]]:
        return self.network.paces(self.learning_rate)

    def loss(self, batch: Batch) -> torch.Tensor:
        logits = self.network(as_input(batch["rgb"])).float()
        true, chances = batch["masks"].view_as(logits), logits.sigmoid()
        # By its overlap, a tile with one speck weighs as much as a tile that is half dead.
        shared, both = (chances * true).sum(dim=(1, 2, 3)), (chances + true).sum(dim=(1, 2, 3))
        overlap = (2 * shared + 20) / (both + 20)
        by_pixel = functional.binary_cross_entropy_with_logits(logits, true)
        return len(logits) * (5 * by_pixel + 1 - overlap.mean())

    def by_its_library(self, images: torch.Tensor) -> dict[str, Array]:
        return {"chances": _ServedMap(self.network.eval())(images)["chances"].numpy()}

    def for_export(self) -> nn.Module:
        return _ServedMap(fold(self.network))


class _ServedMap(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"chances": self.network(as_input(images)).sigmoid()}
