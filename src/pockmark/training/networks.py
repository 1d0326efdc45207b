"""Trains one network, and puts it into a bundle's folder."""

import hashlib
import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from pockmark.inputs.bundle import Bundle, network_path
from pockmark.schema.manifest import NetworkSpec, Role, draws_a_map
from pockmark.training.architectures import family_of, shares_weights
from pockmark.training.examples import Examples
from pockmark.training.export import export, exported_weights
from pockmark.training.fit import Budget, fit, training_device
from pockmark.training.learners import make_learner
from pockmark.training.learners.base import Learner
from pockmark.training.pretrained import FROM_SCRATCH
from pockmark.training.ranges import store_ranges

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    """A trained network to go on from."""

    name: str
    architecture: str
    onnx: bytes
    examples: int

    @classmethod
    def of(cls, bundle: Bundle | None, role: Role) -> "Start | None":
        if bundle is None or role not in bundle.roles:
            return None
        manifest = bundle.manifest
        seen = manifest.training.examples.get(role, 0)
        return cls(manifest.name, bundle.spec(role).architecture, bundle.onnx(role), seen)


@dataclass(frozen=True)
class Job:
    role: Role
    architecture: str
    class_count: int
    side_px: int
    crop_px: int
    budget: Budget
    start: Start | None
    backbone: str | None = None


@dataclass(frozen=True)
class Trained:
    spec: NetworkSpec
    examples: int
    least_confidence: float = 0.02


def train_network(job: Job, examples: Examples, work: Path, folder: Path) -> Trained:
    rng = np.random.default_rng(0)
    images = np.stack([examples(rng, job.side_px).rgb for _ in range(96)])
    learner, seen_before = new_learner(job, torch.from_numpy(images[:32]))
    on = "the GPU" if training_device().type == "cuda" else "the CPU"
    log.info("Training the %s, %s, for %s on %s", job.role, job.architecture, job.budget, on)
    seen = fit(
        learner,
        examples,
        budget=job.budget,
        crop_px=job.crop_px,
        side_px=job.side_px,
        checkpoint=work / f"{job.architecture} {job.role}.pt",
    )
    path = network_path(folder, job.role)
    network = export(learner, images[:3], path)
    if learner.folded:
        store_ranges(path, images)
    spec = NetworkSpec(
        architecture=job.architecture,
        side_px=job.side_px,
        class_count=job.class_count,
        batched=learner.batched,
        sha256=hashlib.sha256(path.read_bytes()).hexdigest(),
    )
    if job.role != "detector" or draws_a_map(job.architecture):
        return Trained(spec, seen_before + seen)
    tiles = np.concatenate([images[:7], np.zeros_like(images[:1])])
    weakest = network(tiles)["detections"][:, -1, 4].max()
    return Trained(spec, seen_before + seen, min(max(math.ceil(150 * weakest) / 100, 0.02), 0.95))


def new_learner(job: Job, images: torch.Tensor) -> tuple[Learner, int]:
    """The network to train, and how many examples it has seen before."""
    torch.manual_seed(0)
    start = job.start
    if start and not shares_weights(start.architecture, job.architecture):
        log.info("The %s of %s is of another kind, so this one starts anew", job.role, start.name)
        start = None
    # Such a start has every weight that a download would bring.
    fetches_nothing = start and family_of(job.architecture) == "mobilenet"
    backbone = FROM_SCRATCH if fetches_nothing else job.backbone
    learner = make_learner(job.architecture, job.class_count, job.side_px, backbone)
    if start is None:
        return learner, 0
    log.info("Starting from the %s of %s", job.role, start.name)
    learner.restore(exported_weights(start.onnx), images)
    return learner, start.examples
