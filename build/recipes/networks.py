"""Trains a recipe's networks, one at a time."""

from dataclasses import dataclass
from pathlib import Path

from pockmark.inputs.bundle import network_path
from pockmark.training.examples import Examples
from pockmark.training.fit import Budget
from pockmark.training.networks import Job, Start, Trained, train_network
from pockmark.training.plan import TILE_PX

SEGMENTER_PX = 256


@dataclass(frozen=True)
class Network:
    path: Path
    trained: Trained

    def as_start(self) -> Start:
        architecture, seen = self.trained.spec.architecture, self.trained.examples
        return Start(self.path.parent.name, architecture, self.path.read_bytes(), seen)


def train_segmenter(
    folder: Path, examples: Examples, count: int, start: Network | None = None
) -> Network:
    side_px, budget = SEGMENTER_PX, Budget(examples=count)
    job = Job("segmenter", "mobilenet-seg", 1, side_px, side_px, budget, start and start.as_start())
    return _train(job, examples, folder)


def train_detector(
    folder: Path,
    examples: Examples,
    count: int,
    architecture: str,
    *,
    class_count: int = 1,
    crop_px: int = 192,
    start: Network | None = None,
) -> Network:
    budget, known = Budget(examples=count), start and start.as_start()
    job = Job("detector", architecture, class_count, TILE_PX, crop_px, budget, known)
    return _train(job, examples, folder)


def _train(job: Job, examples: Examples, folder: Path) -> Network:
    return Network(network_path(folder, job.role), train_network(job, examples, folder, folder))
