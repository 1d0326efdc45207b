"""The plot scorer of Chelangat et al.: a ResNet-50 for each view, joined by a small head."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from pockmark.pipeline.interfaces import Array
from pockmark.training.learners.base import Batch, Learner, as_input
from pockmark.training.learners.resnet import make_resnet
from pockmark.training.pretrained import FROM_SCRATCH, MEAN, SPREAD


class TwoView(Learner):
    batch_size = 8

    def __init__(self, class_count: int, backbone: str | None) -> None:
        super().__init__()
        self.views = nn.ModuleList(make_resnet(50, backbone) for _ in range(2))
        for resnet in self.views:
            resnet.fc = nn.Identity()
            # Edges and textures are the same everywhere, and cost the most to train.
            for early in (resnet.conv1, resnet.bn1, resnet.layer1, resnet.layer2):
                early.requires_grad_(backbone == FROM_SCRATCH)
        self.head = nn.Sequential(
            nn.Linear(4096, 512), nn.ReLU(), nn.Dropout(0.5), nn.Linear(512, class_count)
        )
        self.mean, self.spread = (nn.Buffer(torch.tensor(v)[:, None, None]) for v in (MEAN, SPREAD))

    def optimisers(self) -> list[torch.optim.Optimizer]:
        backbones = [weight for weight in self.views.parameters() if weight.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": backbones},
            {"params": self.head.parameters(), "lr": 1e-3},
        ]
        return [torch.optim.AdamW(groups, 4e-4, weight_decay=1e-2, fused=True)]

    def _features(self, view: int, rgb: torch.Tensor) -> torch.Tensor:
        return self.views[view]((as_input(rgb) - self.mean) / self.spread)

    def loss(self, batch: Batch) -> torch.Tensor:
        first, second = batch["rgb"].chunk(2, dim=1)
        # Every dropped view is the same black image, which is run once.
        shown = second.flatten(1).any(dim=1).bool()
        distinct = torch.cat([second[~shown][:1], second[shown]])
        place = (shown.cumsum(0) - int(shown.all())) * shown
        features = torch.cat([self._features(0, first), self._features(1, distinct)[place]], dim=1)
        return functional.cross_entropy(self.head(features).float(), batch["cls"].long())

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        side_px = int(images.shape[2])
        both = images.float()  # TensorRT slices no uint8
        halves = both[:, :side_px], both[:, side_px:]
        features = torch.cat([self._features(view, rgb) for view, rgb in enumerate(halves)], dim=1)
        return {"probabilities": self.head(features).softmax(dim=1)}

    def by_its_library(self, images: torch.Tensor) -> dict[str, Array]:
        return {name: output.numpy() for name, output in self.eval()(images).items()}
