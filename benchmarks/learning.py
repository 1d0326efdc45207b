"""What `pockmark train` learns in a given time. Bundles are kept in `runs/`, and trained once."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from common import RUNS, real, rendered, row
from pockmark.inputs.bundle import load_bundle
from pockmark.render.dataset import plan_shots, write_dataset
from support import ROOT, succeed


def trained(name: str, data: Path, assay: str, minutes: float) -> Path:
    if not (out := RUNS / f"{name}-model").exists():
        started = time.monotonic()
        succeed("train", data, "--assay", assay, "--out", out, "--minutes", minutes)
        row("minutes from labels to bundle", f"{(time.monotonic() - started) / 60:.1f}")
    return out


def to_learn_from(kind: str, count: int, seed: int) -> Path:
    if not (folder := RUNS / kind).exists():
        write_dataset(folder, plan_shots(kind, count, seed=seed, megapixels=0.6))
    return folder


def _evaluate(bundle: Path, data: Path) -> None:
    done = succeed("evaluate", data, "--model", bundle, "--out", f"{bundle}-evaluation", "--jsonl")
    found = json.loads(done.stdout)
    for name in load_bundle(bundle).manifest.scores:
        row(name, f"{found[name]:.3f}")
    for name, figures in found["classes"].items():
        row(f"mAP50 of {name}", f"{figures['map50']:.3f}")


def few_leaves() -> None:
    """from nothing and 50 real leaves, in 10 minutes; on the 50 held-out ones"""
    leaves, few, held_out = real("coffee-leaves"), RUNS / "few-leaves", RUNS / "held-out-leaves"
    for part in ("images", "masks"):
        files = sorted(
            (leaves / part / "train").iterdir(), key=lambda f: f.stem.removesuffix("_mask")
        )
        (few / part).mkdir(parents=True, exist_ok=True)
        for file in files[::8]:
            shutil.copyfile(file, few / part / file.name)
        shutil.copytree(
            leaves / part / "val",
            held_out / part,
            copy_function=shutil.copyfile,
            dirs_exist_ok=True,
        )
    _evaluate(trained("few-leaves", few, "lesions", 10), held_out)


def canopy() -> None:
    """100 rendered canopies, 10 minutes; on 40 others"""
    bundle = trained("canopy", to_learn_from("canopy", 100, 202), "canopy", 10)
    _evaluate(bundle, rendered("canopy", 40, 1))


def plots() -> None:
    """300 rendered plots, 20 minutes; on 100 others"""
    bundle = trained("plot", to_learn_from("plots", 300, 201), "plot-score", 20)
    _evaluate(bundle, rendered("plots", 100, 1))


def families() -> None:
    """each family trains briefly, exports, and gives through Triton what its library gives"""
    subprocess.run([sys.executable, "-m", "pytest", "-m", "slow", "-v"], cwd=ROOT, check=True)
