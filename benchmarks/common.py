"""Photos, clocks and printing for the benchmarks."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from pockmark.render.dataset import plan_shots, write_dataset

WEEVIL, LEAF = "weevil-synthetic", "leaf-spot"
POCKMARK = Path(sys.executable).with_name("pockmark")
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


def measured(command: list) -> tuple[float, float]:
    """Seconds and peak megabytes of a command, which must succeed."""
    started, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet)
    peak_kb, status = 0, Path(f"/proc/{process.pid}/status")
    while process.poll() is None:  # the kernel's own figure would start from that of this process
        peak_kb = max([peak_kb, *map(int, status.read_text().partition("VmHWM:")[2].split()[:1])])
        time.sleep(0.02)
    assert process.returncode == 0, command
    return time.perf_counter() - started, peak_kb * 1024 / 1e6


def peer(mode: str, model: str | Path, photos: list[Path]) -> dict:
    python, script = RUNS.parent / ".venv-sahi/bin/python", Path(__file__).with_name("peers.py")
    return json.loads(
        subprocess.check_output([python, script, mode, model, *photos]).splitlines()[-1]
    )


def row(name: str, figure: str) -> None:
    print(f"  {name:<58} {figure}", flush=True)
