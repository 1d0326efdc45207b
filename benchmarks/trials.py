"""A whole trial, and the pages and exports of a very large store."""

import csv
import json
import shutil
import subprocess
import time
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from scipy.stats import spearmanr

from browsing import chromium, visit, web
from common import RUNS, WEEVIL, rendered, row, seconds
from pockmark.schema.names import Name
from pockmark.schema.options import Options
from pockmark.store import tables
from pockmark.store.rows import name_columns
from pockmark.store.scans import figures_json, options_key, version_key
from pockmark.store.store import Store
from stores import made_up, put
from support import POCKMARK, succeed

TRIALS, GENOTYPES, REPLICATIONS = 278, 40, 3  # with three sections, 100,080 photos


def whole_trial() -> None:
    """40 rendered genotypes in 3 replications, 3 MP, from photos to the ranking"""
    photos, store = RUNS / "bench/trial", RUNS / "bench/trial-store"
    if not photos.exists():
        succeed("render", photos, "--kind", "trial", "--count", GENOTYPES, "--seed", 5000)
    shutil.rmtree(store, ignore_errors=True)
    succeed("scan", photos, "--model", WEEVIL, "--store", store, "--jsonl")
    given = [store, "--samples", photos / "samples.csv"]
    truth = list(csv.DictReader((photos / "samples.csv").read_text().splitlines()))
    plots = list(csv.DictReader(succeed("export", *given, "--format", "csv").stdout.splitlines()))
    pairs = [
        (float(t["true_count"]), float(p["count"]))
        for t, p in zip(truth, plots, strict=True)
        if p["count"]
    ]
    row(
        "complete plots; rank correlation of their counts",
        f"{len(pairs)}; {spearmanr(pairs)[0]:.3f}",
    )
    ranking = json.loads(succeed("rank", *given, "--jsonl").stdout)
    true_means = {plot["genotype"]: float(plot["true_mean"]) for plot in truth}
    entries = ranking["entries"]
    correlation = spearmanr([(true_means[entry["genotype"]], entry["mean"]) for entry in entries])[
        0
    ]
    row("rank correlation with the genotypes' true means", f"{correlation:.3f}")
    row("heritability", f"{ranking['heritability']:.2f}")


def fill(folder: Path, photo: bytes, trials: int = TRIALS) -> None:
    """Straight into the tables, with 50 marks a photo. Every row points at one 24 MP file."""
    results = [made_up(count, size_wh=(6000, 4000)) for count in range(30, 71)]
    texts = [(result.as_json(), figures_json(result)) for result in results]
    model, rng, began = results[0].model, np.random.default_rng(0), datetime(2026, 1, 1)
    put(folder, {"first.jpg": results[0]}, photo=photo)
    [file] = [path.relative_to(folder).as_posix() for path in folder.glob("photos/*/*")]
    sheet = ["trial,plot,genotype,replication"]
    with Store(folder) as store, store.database.writing() as connection:
        for trial in range(trials):
            rows = []
            for plot in range(GENOTYPES * REPLICATIONS):
                name = {
                    "trial": f"T{trial}",
                    "replication": str(plot // GENOTYPES + 1),
                    "sample": f"T{trial}-{plot}",
                }
                sheet.append(f"T{trial},{name['sample']},G{plot % GENOTYPES},{name['replication']}")
                for section in "ABC":
                    result, figures = texts[min(plot % GENOTYPES + rng.integers(5), 40)]
                    capture_id, path = rng.bytes(16).hex(), f"{name['sample']} {section}.jpg"
                    at = began + timedelta(seconds=3 * len(sheet) + "ABC".index(section))
                    rows.append(
                        name_columns(Name(**name, section=section))
                        | {
                            "id": capture_id,
                            "capture_id": capture_id,
                            "scan_id": capture_id,
                            "sha256": rng.bytes(32).hex(),
                        }
                        | {"source": "rig", "location": path, "path": path, "file": file}
                        | dict.fromkeys(("taken_at", "received_at", "scanned_at"), at)
                        | {
                            "doubt": rng.random() / 2,
                            "result": result,
                            "figures": figures,
                        }
                        | {"options": "{}", "joined": "", "turn": 1, "retired": False}
                        | {"version": version_key(model)}
                    )
            connection.execute(tables.captures.insert(), rows)
            used = {"options": options_key(Options(), model)}
            connection.execute(tables.scans.insert(), [own | used for own in rows])
            connection.execute(tables.scan_results.insert(), rows)
    (folder / "samples.csv").write_text("\n".join(sheet))


def _export(*arguments: object) -> str:
    command = ["/usr/bin/time", "--format=%e s, %M kB", *POCKMARK, "export", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()[
        -1
    ]


def large_store() -> None:
    """100,080 photos and 5 million marks, in 278 trials"""
    store, photo = (
        RUNS / "bench/large-store",
        next(rendered("sections", 4, 24).glob("*.jpg")).read_bytes(),
    )
    if not (store / "samples.csv").exists():
        shutil.rmtree(store, ignore_errors=True)
        fill(store, photo)
    given = [store, "--samples", store / "samples.csv"]
    for format in ("csv", "xlsx", "breedbase"):
        row(
            f"export of 33,360 plots, {format}",
            _export(*given, "--format", format, "--out", RUNS / "plots.out"),
        )
    row(
        "export of one trial, csv",
        _export(*given, "--format", "csv", "--trial", "T9", "--out", RUNS / "plots.out"),
    )
    paths = ["/", "/photos", "/photos?q=T9-7", "/review", "/trial?trial=T200", "/labels"]
    paths += [
        f"/photos?show={name}" for name in ("unnamed", "conflicts", "failed", "not+in+the+sheet")
    ]
    paths += ["/photos?trial=T200&genotype=G7"]
    with web(*given) as address, chromium() as browser, visit(browser, address) as page:
        for path in paths:
            times = []
            for _ in range(3):
                times.append(seconds(partial(page.goto, path, wait_until="domcontentloaded")))
                page.wait_for_load_state("networkidle" if path != "/" else "load")
            row(f"Chromium shows {path}, median seconds", f"{median(times):.2f}")
        page.goto("/")
        delays = []
        for number in range(5):
            put(
                store,
                {f"new {time.time_ns()} A.jpg": made_up(100 + number)},
                photo=photo + bytes([number]),
            )
            delays.append(seconds(page.locator("#count", has_text=str(100 + number)).wait_for))
        row("seconds from a commit to its count on Bench, worst", f"{max(delays):.2f}")
