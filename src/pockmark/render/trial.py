"""A whole trial: genotypes that differ in how much weevils feed on them, in replications."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from pockmark.render.dataset import Shot
from pockmark.render.root import grow_root
from pockmark.render.scene import photograph_root

SHEET_FILE = "samples.csv"
REPLICATIONS = 3


def plan_trial(
    genotypes: int, *, seed: int, megapixels: float
) -> tuple[list[Shot], list[list[object]]]:
    """The photos, and the rows of the sample sheet with each genotype's true mean."""
    shots, rows = list[Shot](), list[list[object]]()
    for plot, genotype, replication, mean, holes in _plots(genotypes, seed):
        root = grow_root(np.random.default_rng([seed, len(rows)]), lined=True, holes=holes)
        rows.append([plot, genotype, replication, round(mean, 1), len(root.holes.along)])
        for section, letter in enumerate("ABCD"[: len(root.lines)]):
            label = f"{genotype} {letter}"
            take = partial(photograph_root, root, section, megapixels=megapixels, label=label)
            shots.append(Shot(plot, letter, take, folder=f"rep{replication}/"))
    return shots, rows


def _plots(genotypes: int, seed: int) -> Iterator[tuple[str, str, int, float, int]]:
    rng = np.random.default_rng(seed)
    means = np.minimum(np.exp(rng.normal(3.7, 0.8, genotypes)), 220)
    for replication in range(1, REPLICATIONS + 1):
        appetite = np.exp(rng.normal(0, 0.15))
        for place, index in enumerate(rng.permutation(genotypes), 1):
            holes = rng.poisson(means[index] * appetite * rng.gamma(50, 1 / 50))
            yield f"P{replication}{place:02}", f"G{index + 1:02}", replication, means[index], holes


def write_sheet(folder: Path, rows: list[list[object]]) -> None:
    with (folder / SHEET_FILE).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [["plot", "genotype", "replication", "true_mean", "true_count"], *rows]
        )
