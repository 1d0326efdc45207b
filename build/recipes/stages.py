"""The steps that every recipe takes. Each is kept on disk, so a stopped recipe goes on."""

import functools
import logging
import os
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator

from pockmark.errors import UsageError

WORK = Path(os.environ.get("POCKMARK_RECIPES", "runs/recipes")).resolve()

log = logging.getLogger("pockmark.recipes")


def data(name: str) -> Path:
    if not os.environ.get("POCKMARK_DATA"):
        raise UsageError(f"POCKMARK_DATA is unset, so there is no {name}: see docs/design.md")
    return Path(os.environ["POCKMARK_DATA"], name)


def stage(make: Callable) -> Callable:
    """Runs `make(folder, *words)` once, and after that gives what it returned."""

    @functools.cache
    @functools.wraps(make)
    def once(*words):
        folder = WORK / "-".join([make.__name__, *map(str, words)])
        kept = folder / "result.pickle"
        if not kept.exists():
            log.info("Making %s", folder.name)
            folder.mkdir(parents=True, exist_ok=True)
            partial = kept.with_suffix(".partial")
            partial.write_bytes(pickle.dumps(make(folder, *words)))
            partial.replace(kept)
        return pickle.loads(kept.read_bytes())

    return once


def draws(name: str, count: int) -> Iterator[Generator]:
    """Independent random streams, the same on every run."""
    return (np.random.default_rng([index, *name.encode()]) for index in range(count))


def pick(rng: Generator, things: list):
    return things[rng.integers(len(things))]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
