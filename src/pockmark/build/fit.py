"""The training loop: a time budget, and checkpoints from which a killed run goes on."""

import logging
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import DataLoader, IterableDataset, get_worker_info
from ultralytics.nn.tasks import DetectionModel

from pockmark.build.examples import Example
from pockmark.cores import usable_cores

Examples: TypeAlias = Callable[[Generator, int], Example]

log = logging.getLogger(__name__)

_LEARNING_RATE = 0.004
_WEIGHT_DECAY = 0.05
_CHECKPOINT_S = 60
# Small crops give more steps a minute. The last part of a run is at the size that is served.
_FULL_SIZE_FROM = 0.85


class _Batches(IterableDataset[dict[str, torch.Tensor]]):
    def __init__(self, examples: Examples, side_px: int, size: int, seed: int) -> None:
        self._examples, self._side_px, self._size, self._seed = examples, side_px, size, seed

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        worker = get_worker_info()
        rng = np.random.default_rng([self._seed, worker.id if worker else 0])
        while True:
            batch = [self._examples(rng, self._side_px) for _ in range(self._size)]
            xyxy = np.concatenate([example.xyxy for example in batch]) / self._side_px
            arrays = {
                "rgb": np.stack([example.rgb for example in batch]),
                "bboxes": np.hstack([(xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2]]),
                "cls": np.concatenate([example.classes for example in batch]),
                "masks": np.concatenate([example.masks for example in batch]),
                "batch_idx": np.repeat(np.arange(self._size), [len(e.xyxy) for e in batch]),
            }
            yield {name: torch.from_numpy(array) for name, array in arrays.items()}


class _Optimiser:
    """Muon for the hidden convolutions, which learn much sooner with it, and AdamW for the rest."""

    def __init__(self, network: DetectionModel) -> None:
        self._network = network
        trained = [weight for weight in network.parameters() if weight.requires_grad]
        self._hidden = [w for w in trained if w.ndim == 4 and min(w.shape[:2]) >= 8]
        # Muon takes matrices only. These share memory with the channels-last weights.
        self._matrices = [_as_matrix(weight.data) for weight in self._hidden]
        rest = [w for w in trained if not any(w is hidden for hidden in self._hidden)]
        self.parts = [
            torch.optim.Muon(
                self._matrices, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(rest, weight_decay=0, fused=True),
        ]

    def step(self, progress: float) -> None:
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 100.0, foreach=True)
        for matrix, weight in zip(self._matrices, self._hidden, strict=True):
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        for part in self.parts:
            warm_up, cool_down = 0.05 + progress / 0.02, 0.01 + (1 - progress) / 0.7
            part.param_groups[0]["lr"] = _LEARNING_RATE * min(warm_up, 1, cool_down)
            part.step()
        self._network.zero_grad()


def _as_matrix(weight: torch.Tensor) -> torch.Tensor:
    return weight.permute(0, 2, 3, 1).reshape(len(weight), -1)


def as_input(rgb: torch.Tensor) -> torch.Tensor:
    return rgb.float().permute(0, 3, 1, 2) / 255


def fit(
    network: DetectionModel,
    examples: Examples,
    *,
    minutes: float,
    crop_px: int,
    side_px: int,
    checkpoint: Path,
) -> int:
    """Trains in place, on a GPU if there is one, and returns how many examples were seen."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    on_gpu = device.type == "cuda"
    torch.set_num_threads(usable_cores())
    network.to(device).to(memory_format=torch.channels_last).train()
    optimiser, loss_of = _Optimiser(network), network.init_criterion()
    state: dict[str, Any] = {"progress": 0.0, "seen": 0}
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        log.info("Going on from the %s's checkpoint", checkpoint.stem)
        network.load_state_dict(state["network"])
        for part, saved in zip(optimiser.parts, state["optimiser"], strict=True):
            part.load_state_dict(saved)
    # Without hardware for it, bfloat16 is slower than float.
    reduced = torch.cuda.is_bf16_supported() if on_gpu else torch.cpu._is_avx512_bf16_supported()
    losses: list[float] = []
    for until, side in ((_FULL_SIZE_FROM, crop_px), (1.0, side_px)):
        size = max(4, 16 * crop_px**2 // side**2) * (4 if on_gpu else 1)
        source = _Batches(examples, side, size, seed=state["seen"])
        batches = iter(DataLoader(source, batch_size=None, num_workers=usable_cores() * on_gpu))
        saved_at = last = time.monotonic()
        while state["progress"] < until:
            batch = {name: tensor.to(device) for name, tensor in next(batches).items()}
            with torch.autocast(device.type, torch.bfloat16, enabled=reduced):
                outputs = network(as_input(batch["rgb"]))
            outputs = {k: v if k == "feats" else v.float() for k, v in outputs.items()}
            outputs["feats"] = [feature.detach().float() for feature in outputs["feats"]]
            loss = loss_of(outputs, batch)[0].sum()
            loss.backward()
            optimiser.step(state["progress"])
            losses.append(loss.item() / size)
            now = time.monotonic()
            state["progress"] += (now - last) / (60 * minutes)
            state["seen"] += size
            last = now
            if now - saved_at > _CHECKPOINT_S or state["progress"] >= until:
                _save(checkpoint, state, network, optimiser)
                done = f"{min(state['progress'], 1):4.0%}, {state['seen']:,} examples"
                log.info("%s: %s, loss %.3f", checkpoint.stem, done, np.mean(losses))
                saved_at, losses = now, []
    network.cpu().to(memory_format=torch.contiguous_format).eval()
    return int(state["seen"])


def _save(path: Path, state: dict[str, Any], network: DetectionModel, by: _Optimiser) -> None:
    state.update(network=network.state_dict(), optimiser=[part.state_dict() for part in by.parts])
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)
