"""The training loop: a time budget, and checkpoints from which a killed run goes on."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from pockmark.system.cores import usable_cores
from pockmark.training.examples import Examples
from pockmark.training.learners.base import Batch, Learner

log = logging.getLogger(__name__)

_CHECKPOINT_S = 60
# Small crops give more steps a minute. The last part of a run is at the size that is served.
_FULL_SIZE_FROM = 0.85
_CROPS_A_BATCH = 16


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
            }
            yield {name: torch.from_numpy(array) for name, array in arrays.items()}


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit(
    learner: Learner,
    examples: Examples,
    *,
    minutes: float,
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
    for until, side, size in stages:
        source = _Batches(examples, side, size * (4 if on_gpu else 1), seed=state["seen"])
        batches = iter(DataLoader(source, batch_size=None, num_workers=usable_cores() * on_gpu))
        saved_at = last = time.monotonic()
        while state["progress"] < until:
            batch = {name: tensor.to(device) for name, tensor in next(batches).items()}
            with torch.autocast(device.type, torch.bfloat16, enabled=reduced):
                loss = learner.loss(batch)
            loss.backward()
            if torch.nn.utils.clip_grad_norm_(learner.parameters(), 100.0, foreach=True).isfinite():
                _step(optimisers, rates, state["progress"])
            learner.zero_grad()
            losses.append(loss.item())
            now = time.monotonic()
            state["progress"] += (now - last) / (60 * minutes)
            state["seen"] += len(batch["rgb"])
            last = now
            if now - saved_at > min(_CHECKPOINT_S, 12 * minutes) or state["progress"] >= until:
                _save(checkpoint, state, learner, optimisers)
                _report(checkpoint.stem, state, minutes, float(np.mean(losses)))
                saved_at, losses = now, []
    learner.cpu().to(memory_format=torch.contiguous_format).eval()
    return int(state["seen"])


def _step(
    optimisers: list[torch.optim.Optimizer], rates: list[list[float]], progress: float
) -> None:
    warm_up, cool_down = 0.05 + progress / 0.02, 0.01 + (1 - progress) / 0.7
    for optimiser, own_rates in zip(optimisers, rates, strict=True):
        for group, rate in zip(optimiser.param_groups, own_rates, strict=True):
            group["lr"] = rate * min(warm_up, 1, cool_down)
        optimiser.step()


def _report(name: str, state: dict[str, Any], minutes: float, loss: float) -> None:
    done = min(state["progress"], 1)
    left = f"{(1 - done) * minutes:.1f} minutes left"
    log.info(
        "%s: %s, %s, %s examples, loss %.3f", name, f"{done:4.0%}", left, f"{state['seen']:,}", loss
    )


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
