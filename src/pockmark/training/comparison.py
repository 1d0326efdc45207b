"""Accuracy against time, for bundles that were trained on one split."""

import csv
import time
from pathlib import Path

from pockmark.inputs.bundle import Bundle
from pockmark.inputs.files import read_photo
from pockmark.labels.labelset import LabelledPhoto
from pockmark.scanner.engine import cpu_engine
from pockmark.schema.options import Options
from pockmark.system.parallel import ordered_map
from pockmark.training.staging import COMPARISON_FILE

_TIMED_PHOTOS = 8


def write_comparison(folder: Path, bundles: list[Bundle], photos: list[LabelledPhoto]) -> None:
    encoded = [read_photo(photo.path) for photo in photos[:_TIMED_PHOTOS]]
    rows = []
    for bundle in bundles:
        manifest, role = bundle.manifest, bundle.manifest.main_role
        scores = {
            n: v for n, v in manifest.scores.items() if n.endswith(("50", "95", "r2", "rmse"))
        }
        rows.append(
            {"network": bundle.spec(role).architecture, **scores}
            | {"cpu_ms_a_photo": round(1000 * _seconds_a_photo(bundle, encoded))}
            | {"megabytes": round(len(bundle.onnx(role)) / 1e6, 1)}
            | {"examples": manifest.training.examples[role]}
        )
    with (folder / COMPARISON_FILE).open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        table.writeheader()
        table.writerows(rows)


def _seconds_a_photo(bundle: Bundle, photos: list[bytes]) -> float:
    engine = cpu_engine(bundle)
    engine(photos[0], Options())
    started = time.perf_counter()
    list(ordered_map(lambda photo: engine(photo, Options()), photos, engine.concurrency))
    return (time.perf_counter() - started) / len(photos)
