"""Flights: how true their counts are, and what they cost."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from common import POCKMARK, RUNS, measured, real, row
from flights import CANOPY, flight_in, misses_m, true_counts
from pockmark.render.field import Field, plan_flight, write_flight


def flown(columns: int, rows: int, size_wh: tuple[int, int], mm_per_px: float, seed: int) -> Path:
    """At 80% overlap, with 2 m of GPS error and a few degrees of pose error."""
    folder = RUNS / "bench" / f"flight-{columns}x{rows}-{size_wh[0]}-{mm_per_px}-{seed}"
    if not folder.exists():
        ground = Field(columns, rows, seed=seed, mm_per_px=mm_per_px)
        write_flight(folder, ground, plan_flight(ground, size_wh, seed=seed), size_wh)
    return folder


def map_command(store: Path | str, card: Path, *options: object) -> list:
    return [POCKMARK, "map", store, "--add", card, "--model", CANOPY, *options]


def field() -> None:
    """rendered fields of 24 plots, 1.5 m wide, against their truth"""
    for seed in (5001, 5002, 5003):
        folder = flown(8, 3, (2000, 1500), 2.5, seed)
        given = (
            "--plots",
            folder / "plots.geojson",
            "--control-points",
            folder / "control-points.csv",
        )
        with tempfile.TemporaryDirectory() as store:
            command = map_command(store, folder / "card", *given, "--jsonl")
            lines = subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()
            flight = flight_in(Path(store))
        plots, truth = list(map(json.loads, lines)), np.array(list(true_counts(folder).values()))
        found = np.array([[plot["count"], plot["damaged_pct"]] for plot in plots])
        true = np.transpose([truth.sum(axis=1), 100 - 100 * truth[:, 0] / truth.sum(axis=1)])
        ranks = " and ".join(
            f"{spearmanr(*pair)[0]:.3f}" for pair in zip(found.T, true.T, strict=True)
        )
        row(
            f"{len(flight.frames)} frames, {truth.sum():,} leaves",
            f"total {sum(flight.survey.counts.values()) / truth.sum() - 1:+.2%}; "
            f"rank correlation of count and damaged share {ranks}",
        )


def overlap() -> None:
    """seconds for a card, as whole commands: `map`, and `scan --store` of every frame whole"""
    for size_wh, mm_per_px, plots in (((4000, 3000), 1.55, (10, 6)), ((2000, 1500), 2.5, (8, 3))):
        card = flown(*plots, size_wh, mm_per_px, 5001) / "card"
        with tempfile.TemporaryDirectory() as mapped, tempfile.TemporaryDirectory() as scanned:
            once_s, _ = measured(map_command(mapped, card))
            whole = "--model", CANOPY, "--mm-per-px", str(mm_per_px), "--store", scanned
            whole_s, _ = measured([POCKMARK, "scan", card, *whole])
        name = f"{len(list(card.iterdir()))} frames of {np.prod(size_wh) / 1e6:.0f} MP"
        row(
            f"{name} at {mm_per_px} mm a pixel",
            f"{once_s:.1f} and {whole_s:.1f}: {whole_s / once_s:.1f} times",
        )


def park() -> None:
    """metres between two views of one feature in the real `drone-photos`, unseen by the fit"""
    with tempfile.TemporaryDirectory() as store:
        subprocess.run(map_command(store, real("drone-photos")), capture_output=True)
        misses = misses_m(Path(store))
    across = [own for (a, b), own in misses.items() if a < 4 <= b]
    for name, pairs in (("all", list(misses.values())), ("across the two lines", across)):
        median, worst = np.percentile(every := np.concatenate(pairs), [50, 90])
        row(f"{name}: {len(every):,} matches", f"median {median:.3f}, 90th percentile {worst:.2f}")


def growth() -> None:
    """seconds and peak MB of `map`, for a flight and one ten times its size"""
    for plots in ((4, 3), (15, 10)):
        card = flown(*plots, (960, 720), 3, 5001) / "card"
        with tempfile.TemporaryDirectory() as store:
            took_s, peak_mb = measured(map_command(store, card))
        row(f"{len(list(card.iterdir())):,} frames", f"{took_s:.1f} s, {peak_mb:.0f} MB")
