"""Jobs other than scanning, beside their floors; and how time and memory grow with a job."""

import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

from common import LEAF, POCKMARK, RUNS, WEEVIL, measured, real, rendered, row, seconds
from drone import flown
from flights import CANOPY
from floors import Recorder
from pockmark import Scanner
from pockmark.inputs.files import find_photos
from pockmark.schema.options import Options
from pockmark.store.store import Store
from support import succeed
from table import riddled_tray
from trials import fill


def _beside_floor(name: str, took_s: float, floor_s: float) -> None:
    row(name, f"{took_s:.1f} s, floor {floor_s:.1f}: {took_s / floor_s:.2f} times")


def _store_of(trials: int) -> list:
    store = RUNS / "bench" / f"store-{trials}"
    if not (store / "samples.csv").exists():
        shutil.rmtree(store, ignore_errors=True)
        fill(store, b"a photo", trials)
    return [store, "--samples", store / "samples.csv"]


def against_floors() -> None:
    """training, evaluation, export and the map, in this process"""
    with tempfile.TemporaryDirectory() as name:
        _training(Path(name))
        leaves, recorder = rendered("whole", 60, 1.5), Recorder(WEEVIL)
        for file in find_photos([leaves]):
            recorder.engine(file.path.read_bytes(), Options())
        took_s = seconds(
            lambda: succeed("evaluate", leaves, "--model", WEEVIL, "--out", f"{name}/report")
        )
        _beside_floor("evaluating 60 roots, with its report", took_s, recorder.floor_s())

        given = _store_of(100)
        took_s = seconds(lambda: succeed("export", *given, "--format", "csv"))
        with Store(given[0]) as store, store.database.reading() as connection:
            query = "SELECT * FROM captures JOIN scans ON capture_id = captures.id"
            floor_s = seconds(lambda: connection.exec_driver_sql(query).all())
        _beside_floor("exporting 12,000 plots; the floor only reads their rows", took_s, floor_s)

        card, recorder = flown(10, 6, (4000, 3000), 1.55, 5001) / "card", Recorder(CANOPY)
        with patch("pockmark.scanner.engine.open_engine", lambda *_: recorder.engine):
            took_s = seconds(
                lambda: succeed("map", f"{name}/store", "--add", card, "--model", CANOPY)
            )
        reduced = [(file.read_bytes(), 4) for file in card.iterdir()]
        _beside_floor(
            f"mapping {len(reduced)} frames of 12 MP", took_s, recorder.floor_s(also=reduced)
        )


def _training(scratch: Path) -> None:
    """Its floor is the same loop, less the time that it spends making examples."""
    from pockmark.training import fit

    spent, batches = [], fit._Batches.__iter__

    def timed(self):
        source = batches(self)
        while True:
            made = []
            spent.append(seconds(lambda: made.append(next(source))))  # noqa: B023
            yield made[0]

    data = rendered("whole", 60, 1.5)
    options = "--from", WEEVIL, "--segmenter-minutes", 0, "--minutes", 0.5, "--out", scratch / "m"
    loops, train = [], fit.fit

    def timed_fit(*arguments, **settings):
        seen = []
        loops.append(seconds(lambda: seen.append(train(*arguments, **settings))))
        return seen[0]

    with (
        patch.object(fit._Batches, "__iter__", timed),
        patch("pockmark.training.networks.fit", timed_fit),
    ):
        succeed("train", data, "--assay", "holes", *options)
    _beside_floor(
        "training; the floor leaves out making examples", sum(loops), sum(loops) - sum(spent)
    )


def tenfold() -> None:
    """seconds and peak MB of whole commands, for a job and ten times it; frames are in `flights`"""

    def compare(name: str, small: list, large: list) -> None:
        (small_s, small_mb), (large_s, large_mb) = measured(small), measured(large)
        row(
            name,
            f"{small_s:.1f} and {large_s:.1f} s: {large_s / small_s:.1f} times; "
            f"{small_mb:.0f} and {large_mb:.0f} MB",
        )

    leaves = find_photos([real("coffee-leaves/images")])
    with tempfile.TemporaryDirectory() as name:
        for count in (100, 1000):
            Path(name, str(count)).mkdir()
            for number in range(count):
                Path(name, str(count), f"p{number}.jpg").write_bytes(
                    leaves[number % 100].path.read_bytes() + b"%d" % number
                )
        compare(
            "100 and 1,000 photos, into a store",
            *(
                [POCKMARK, "scan", f"{name}/{n}", "--model", LEAF, "--store", f"{name}/s{n}"]
                for n in (100, 1000)
            ),
        )
    compare(
        "1,200 and 12,000 plots exported",
        *([POCKMARK, "export", *_store_of(n), "--format", "csv"] for n in (10, 100)),
    )
    scanner, figures = Scanner(WEEVIL), []
    for photo in (riddled_tray(500), riddled_tray(5000)):
        marks = len(scanner.scan(photo)["marks"])
        figures.append(
            f"{marks:,} in {min(seconds(lambda p=photo: scanner.scan(p)) for _ in range(3)):.2f} s"
        )
    row("marks on one tray", " and ".join(figures))
