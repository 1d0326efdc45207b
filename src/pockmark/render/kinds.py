"""Writes a folder of each kind of thing that can be rendered."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pockmark.errors import UsageError
from pockmark.labels.coco import COCO_FILE
from pockmark.render.dataset import TRUTH_FILE, make_empty_folder, plan_shots, write_dataset
from pockmark.render.trial import plan_trial, write_sheet
from pockmark.system.parallel import Progress, silently

# OpenCV warps from no picture over 32,767 px wide.
_MAX_GENOTYPES_IN_A_FIELD = 20


@dataclass(frozen=True)
class Order:
    folder: Path
    kind: Any
    count: int = 3
    megapixels: float | None = None
    distance: float = 1
    seed: int = 1

    def write(self, progress: Progress = silently) -> str:
        """Fills the folder, and says what is in it."""
        if self.kind == "video":
            return self._video()
        return self._flight(progress) if self.kind == "flight" else self._photos(progress)

    def _photos(self, progress: Progress) -> str:
        megapixels = self.megapixels or (3 if self.kind in ("canopy", "plots", "trial") else 24)
        settings: dict[str, Any] = {"seed": self.seed, "megapixels": megapixels}
        if self.kind == "trial":
            shots, sheet = plan_trial(self.count, **settings)
        else:
            planned = plan_shots(self.kind, self.count, distance=self.distance, **settings)
            shots, sheet = list(planned), []
        write_dataset(self.folder, shots, progress("", len(shots)))
        if sheet:
            write_sheet(self.folder, sheet)
        truth = f"with their truth in {TRUTH_FILE} and {COCO_FILE}"
        return f"{len(shots)} photos in {self.folder}, {truth}"

    def _video(self) -> str:
        from pockmark.render.video import BenchVideo

        make_empty_folder(self.folder)
        video, path = BenchVideo(self.count, seed=self.seed), self.folder / "bench.mp4"
        video.save(path)
        with (self.folder / TRUTH_FILE).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("label", "total", "at_rest_s"), *video.presented])
        return f"{self.count} presentations in {path}, listed in {TRUTH_FILE}"

    def _flight(self, progress: Progress) -> str:
        from pockmark.render.field import Field, plan_flight, write_flight

        if self.count > _MAX_GENOTYPES_IN_A_FIELD:
            raise UsageError(f"a rendered field has at most {_MAX_GENOTYPES_IN_A_FIELD} genotypes")
        make_empty_folder(self.folder)
        field = Field(self.count, 3, seed=self.seed, mm_per_px=2 * self.distance)
        width = round(math.sqrt((self.megapixels or 3) * 1e6 * 4 / 3))
        size_wh = width, width * 3 // 4
        flight = plan_flight(field, size_wh, seed=self.seed)
        write_flight(self.folder, field, flight, size_wh, progress("", len(flight)))
        return f"{len(flight)} photos of {len(field.truth)} plots in {self.folder / 'card'}"
