"""The training loop: a time budget, and checkpoints from which a killed run goes on."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from pockmark.system.cores import usable_cores
from pockmark.training.examples import Examples, TileExamples
from pockmark.training.learners.base import Batch, Learner

log = logging.getLogger(__name__)

_CHECKPOINT_S = 60
# Small crops give more steps a minute. The last part of a run is at the size that is served.
_FULL_SIZE_FROM = 0.85
_CROPS_A_BATCH = 16
_MINING_FROM = 0.15  # before that, most places are hard


@dataclass(frozen=True)
class Budget:
    """How long a network trains: so many minutes, or so many examples however long they take."""

    minutes: float = math.inf
    examples: float = math.inf

    def share(self, seconds: float, examples: int) -> float:
        return max(seconds / 60 / self.minutes, examples / self.examples)

    def __str__(self) -> str:
        by_time = math.isinf(self.examples)
        return f"{self.minutes:.1f} minutes" if by_time else f"{self.examples:,.0f} examples"


class _Batches(IterableDataset[Batch]):
    def __init__(self, examples: Examples, side_px: int, size: int, seed: int) -> None:
        self._examples, self._side_px, self._size, self._seed = examples, side_px, size, seed

    def __iter__(self) -> Iterator[Batch]:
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
                "patch": np.array([example.patch for example in batch]),
                "to_patch": np.stack([example.to_patch for example in batch]),
            }
            yield {name: torch.from_numpy(array) for name, array in arrays.items()}


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit(
    learner: Learner,
    examples: Examples,
    *,
    budget: Budget,
    crop_px: int,
    side_px: int,
    checkpoint: Path,
) -> int:
    """Trains in place, on a GPU if there is one, and returns how many examples were seen."""
    device = training_device()
    on_gpu = device.type == "cuda"
    torch.set_num_threads(usable_cores())
    learner.to(device).to(memory_format=torch.channels_last).train()
    optimisers = learner.optimisers()
    rates = [[group["lr"] for group in optimiser.param_groups] for optimiser in optimisers]
    state = _resume(checkpoint, learner, optimisers, device)
    # Without hardware for it, bfloat16 is slower than float.
    reduced = torch.cuda.is_bf16_supported() if on_gpu else torch.cpu._is_avx512_bf16_supported()
    stages = [(1.0, side_px, learner.batch_size)]
    if learner.learns_from_crops:
        whole_tiles = max(learner.batch_size, _CROPS_A_BATCH * crop_px**2 // side_px**2)
        stages = [(_FULL_SIZE_FROM, crop_px, _CROPS_A_BATCH), (1.0, side_px, whole_tiles)]
    losses: list[float] = []
    checkpoint_s = min(_CHECKPOINT_S, 12 * budget.minutes)
    for until, side, size in stages:
        source = _Batches(examples, side, size * (4 if on_gpu else 1), seed=state["seen"])
        batches = iter(DataLoader(source, batch_size=None, num_workers=usable_cores() * on_gpu))
        saved_at = last = time.monotonic()
        while state["progress"] < until:
            batch = {name: tensor.to(device) for name, tensor in next(batches).items()}
            with torch.autocast(device.type, torch.bfloat16, enabled=reduced):
                loss = learner.loss(batch)
            loss.backward()
            if state["progress"] > _MINING_FROM:
                _note_false_alarms(learner, examples, batch)
            if torch.nn.utils.clip_grad_norm_(learner.parameters(), 100.0, foreach=True).isfinite():
                _step(optimisers, rates, state["progress"])
            learner.zero_grad()
            losses.append(loss.item())
            now = time.monotonic()
            state["progress"] += budget.share(now - last, len(batch["rgb"]))
            state["seen"] += len(batch["rgb"])
            last = now
            if now - saved_at > checkpoint_s or state["progress"] >= until:
                _save(checkpoint, state, learner, optimisers)
                _report(checkpoint.stem, state, budget, float(np.mean(losses)))
                saved_at, losses = now, []
    learner.cpu().to(memory_format=torch.contiguous_format).eval()
    return int(state["seen"])


def _note_false_alarms(learner: Learner, examples: Examples, batch: Batch) -> None:
    if isinstance(examples, TileExamples) and learner.false_alarms is not None:
        tensors = batch["patch"], batch["to_patch"], learner.false_alarms
        examples.hard_places.add(*(tensor.cpu().numpy() for tensor in tensors))


def _step(
    optimisers: list[torch.optim.Optimizer], rates: list[list[float]], progress: float
) -> None:
    warm_up, cool_down = 0.05 + progress / 0.02, 0.01 + (1 - progress) / 0.7
    for optimiser, own_rates in zip(optimisers, rates, strict=True):
        for group, rate in zip(optimiser.param_groups, own_rates, strict=True):
            group["lr"] = rate * min(warm_up, 1, cool_down)
        optimiser.step()


def _report(name: str, state: dict[str, Any], budget: Budget, loss: float) -> None:
    done, seen = f"{min(state['progress'], 1):4.0%}", f"{state['seen']:,}"
    log.info("%s: %s of %s; %s examples, loss %.3f", name, done, budget, seen, loss)


def _resume(
    path: Path, learner: Learner, optimisers: list[torch.optim.Optimizer], device: torch.device
) -> dict[str, Any]:
    if not path.exists():
        return {"progress": 0.0, "seen": 0}
    state = torch.load(path, map_location=device, weights_only=True)
    log.info("Going on from the checkpoint of the %s", path.stem)
    learner.load_state_dict(state["weights"])
    for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    return dict(state)


def _save(
    path: Path, state: dict[str, Any], learner: Learner, optimisers: list[torch.optim.Optimizer]
) -> None:
    state.update(weights=learner.state_dict(), optimisers=[o.state_dict() for o in optimisers])
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)
