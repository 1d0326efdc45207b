"""Trains one network, and puts it into a bundle's folder."""

import hashlib
import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from pockmark.inputs.bundle import Bundle, network_path
from pockmark.schema.manifest import NetworkSpec, Role
from pockmark.training.examples import Examples
from pockmark.training.export import export, exported_weights
from pockmark.training.fit import fit, training_device
from pockmark.training.learners import make_learner
from pockmark.training.learners.base import Learner
from pockmark.training.ranges import store_ranges

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    role: Role
    architecture: str
    class_count: int
    side_px: int
    crop_px: int
    minutes: float
    start: Bundle | None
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
    log.info(
        "Training the %s, %s, for %.1f minutes on %s", job.role, job.architecture, job.minutes, on
    )
    seen = fit(
        learner,
        examples,
        minutes=job.minutes,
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
    if job.role != "detector":
        return Trained(spec, seen_before + seen)
    tiles = np.concatenate([images[:7], np.zeros_like(images[:1])])
    weakest = network(tiles)["detections"][:, -1, 4].max()
    return Trained(spec, seen_before + seen, min(max(math.ceil(150 * weakest) / 100, 0.02), 0.95))


def new_learner(job: Job, images: torch.Tensor) -> tuple[Learner, int]:
    """It goes on from the bundle's network if that is of its kind, which has seen so many."""
    torch.manual_seed(0)
    learner = make_learner(job.architecture, job.class_count, job.side_px, job.backbone)
    known = job.start.manifest.networks.get(job.role) if job.start else None
    if not job.start or not known:
        return learner, 0
    name = job.start.manifest.name
    if known.architecture != job.architecture:
        log.info(
            "The %s of %s is a %s, so this one starts anew", job.role, name, known.architecture
        )
        return learner, 0
    log.info("Starting from the %s of %s", job.role, name)
    learner.restore(exported_weights(job.start.onnx(job.role)), images)
    return learner, job.start.manifest.training.examples.get(job.role, 0)
