"""`make demo`: renders roots, starts Triton, scans them through it and compares with the truth."""

import csv
import shutil
import sys
from collections import Counter
from pathlib import Path

from pockmark.cli import main as pockmark
from pockmark.inputs.bundle import load_bundle
from pockmark.server.launch import serving

MODEL = "weevil-synthetic"


def totals(sheet: Path) -> dict[str, int]:
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return {row["source"]: int(row["total"]) for row in csv.DictReader(file)}


def main(folder: Path) -> int:
    photos, out = folder / "photos", folder / "results"
    for earlier in (photos, out):
        shutil.rmtree(earlier, ignore_errors=True)
    pockmark(["render", str(photos), "--count", "2"])
    with serving([load_bundle(MODEL)], port=0) as server:
        print(f"Triton is ready at {server.address}\n")
        scan = ["scan", str(photos), "--model", MODEL, "--server", server.address]
        if status := pockmark([*scan, "--out", str(out)]):
            return status
    true, counted = Counter[str](), Counter[str]()
    for of, sheet in ((true, photos / "truth.csv"), (counted, out / "results.csv")):
        for source, total in totals(sheet).items():
            of[source.split()[0]] += total
    for root in true:
        print(f"{root}: counted {counted[root]} holes over its sections, of {true[root]} drawn")
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
