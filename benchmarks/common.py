"""Photos, clocks and printing for the benchmarks."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from pockmark.render.dataset import plan_shots, write_dataset

WEEVIL, LEAF = "weevil-synthetic", "leaf-spot"
RUNS = Path(__file__).parents[1] / "runs"


class NotRun(Exception):
    """Something that a benchmark needs is absent."""


def real(name: str) -> Path:
    if not os.environ.get("POCKMARK_DATA"):
        raise NotRun(f"POCKMARK_DATA is unset, so there is no {name}")
    return Path(os.environ["POCKMARK_DATA"], name)


def rendered(kind: str, count: int, megapixels: float, distance: float = 1) -> Path:
    """Of a seed that no recipe trains or tunes on."""
    folder = RUNS / "bench" / f"{kind}-{count}-{megapixels}-{distance}"
    if not folder.exists():
        shots = plan_shots(kind, count, seed=5000, megapixels=megapixels, distance=distance)
        write_dataset(folder, shots)
    return folder


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def row(name: str, figure: str) -> None:
    print(f"  {name:<58} {figure}", flush=True)
