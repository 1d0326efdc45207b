"""What every family provides."""

from typing import TypeAlias

import torch
from torch import nn

from pockmark.pipeline.interfaces import Array

# uint8 `rgb`; and for each label its `bboxes` (xywh, 0 to 1), `cls`, `masks` and `batch_idx`.
Batch: TypeAlias = dict[str, torch.Tensor]

TOP_K = 512


def as_input(rgb: torch.Tensor) -> torch.Tensor:
    return rgb.float().permute(0, 3, 1, 2) / 255


class Learner(nn.Module):
    """Calling it is what gets exported: see `pipeline.interfaces.Network`."""

    network: nn.Module
    batch_size = 4  # of whole tiles, on a CPU
    learning_rate = 2e-4
    learns_from_crops = False
    batched = True
    # Its graph is folded, and can then be quantised. Other graphs keep their weights' names.
    folded = False
    # After `loss`, for each image: x, y and the confidence of its strongest mark that is none.
    false_alarms: torch.Tensor | None = None

    def loss(self, batch: Batch) -> torch.Tensor:
        raise NotImplementedError

    def by_its_library(self, images: torch.Tensor) -> dict[str, Array]:
        """The library's own inference, which the export must agree with."""
        raise NotImplementedError

    def for_export(self) -> nn.Module:
        return self.eval()

    def optimisers(self) -> list[torch.optim.Optimizer]:
        trained = [weight for weight in self.parameters() if weight.requires_grad]
        return [torch.optim.AdamW(trained, self.learning_rate, weight_decay=1e-4, fused=True)]

    def restore(self, saved: dict[str, torch.Tensor], images: torch.Tensor) -> None:
        """Takes each exported weight that fits. With other classes, the last layers start anew."""
        own = self.state_dict()
        fitting = {n: w for n, w in saved.items() if n in own and own[n].shape == w.shape}
        self.load_state_dict(fitting, strict=False)
