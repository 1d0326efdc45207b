"""The statistics of a trial: how often the intervals hold the truth, and a very large trial."""

import csv
import resource
import sys

from common import RUNS, measured, row
from simulated_trials import (
    Plan,
    clusters,
    counted_trial,
    coverage,
    escapes,
    measured_trial,
    patchy,
    poisson,
)

_INTERVALS, _FIRST_SEED = 6000, 5000  # no test uses these seeds
_TRIALS = {
    "40 genotypes in 3 replications": (Plan(40, 3), {}),
    "the same, with very few holes": (Plan(40, 3), {"median": 0.4}),
    "40 in 2 replications": (Plan(40, 2), {}),
    "15 in 3 replications": (Plan(15, 3), {}),
    "an alpha lattice with 10% missing": (Plan(40, 3, block_size=5, missing=0.1), {}),
    "rows and columns": (Plan(40, 3, columns=10), {}),
    "3 locations of 2 replications": (Plan(40, 2, locations=3), {}),
    "1 to 8 organs a plot": (Plan(40, 3), {"median": 0.3, "most_organs": 8}),
    "Poisson counts": (Plan(40, 3), {"noise": poisson}),
    "holes in clusters": (Plan(40, 3), {"noise": clusters, "median": 2}),
    "30% of plots escape, and the rest vary": (Plan(40, 3), {"noise": patchy, "median": 3}),
    "30% of plots escape, and the rest are Poisson": (Plan(40, 3), {"noise": escapes, "median": 3}),
}
_RANK_AND_REPORT = """
import csv, sys
from pockmark.trial.statistics import analyse, html_report, read_table
html_report(analyse(read_table(csv.DictReader(open(sys.argv[1])), sys.argv[2])))
"""


def intervals() -> None:
    """How often a 95% interval holds the true mean count: 6,000 intervals a line"""
    for name, (plan, options) in _TRIALS.items():
        seeds = range(_FIRST_SEED, _FIRST_SEED + _INTERVALS // plan.genotypes)
        covered, zeros = coverage((counted_trial(plan, seed, **options) for seed in seeds), "count")
        row(name, f"{covered:.1%}, with {zeros:.0%} zeros")


def large_trial() -> None:
    """500 genotypes, 5 locations, 2 replications, blocks, rows and columns: a CSV to its report"""
    plan, path = Plan(500, 2, locations=5, block_size=10, columns=25), RUNS / "bench/plots.csv"
    counts = counted_trial(plan, _FIRST_SEED)[0]
    shares = [
        own | {"severity_pct": 100 * own["count"] / (own["count"] + 20)}
        for own in counted_trial(plan, _FIRST_SEED, median=5)[0]
    ]
    trials = {"weight": measured_trial(plan, _FIRST_SEED)[0], "count": counts}
    path.parent.mkdir(parents=True, exist_ok=True)
    for trait, rows in (trials | {"severity_pct": shares}).items():
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        before = _children_cpu_s()
        _, megabytes = measured([sys.executable, "-c", _RANK_AND_REPORT, path, trait])
        row(trait, f"{_children_cpu_s() - before:.1f} s of CPU, {megabytes:.0f} MB")


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
