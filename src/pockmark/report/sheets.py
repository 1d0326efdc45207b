"""Writes results as JSON Lines and as CSV: a row for each photo, each organ and each mark."""

import csv
import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from pockmark.result import ModelInfo, Organ, Result, damaged_pct

_BOX = ["left", "top", "right", "bottom"]


def as_cell(value: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


class Sheets(ExitStack):
    def __init__(self, folder: Path, model: ModelInfo) -> None:
        super().__init__()
        self._classes, self._files = model["classes"], list[TextIO]()
        self._assay, figures = model["assay"], [*self._classes, "total", "severity_pct", "level"]
        if self._assay == "canopy":
            figures[-2:] = ["damaged_pct"]
        elif self._assay == "plot-score":
            figures = ["views", "score", *(f"probability_{score}" for score in self._classes)]
        self._blanks = [None] * len(figures)
        headers = {
            "results": ["source", "status", "error", "organs", *figures],
            "organs": ["source", "organ", *figures, "area_px", "cut_off", *_BOX],
            "marks": ["source", "organ", "class", "confidence", "area_px", *_BOX],
        }
        self._jsonl = self._open(folder / "results.jsonl", "utf-8")
        # Excel reads a file as UTF-8 only if it starts with a byte-order mark.
        self._csv = {
            name: csv.writer(self._open(folder / f"{name}.csv", "utf-8-sig")) for name in headers
        }
        for name, header in headers.items():
            self._csv[name].writerow(map(as_cell, [*header, "model", "digest", "notice"]))

    def _open(self, path: Path, encoding: str) -> TextIO:
        file = path.open("w", encoding=encoding, errors="backslashreplace", newline="")
        self._files.append(self.enter_context(file))
        return file

    def add(self, result: Result) -> None:
        model, organs = result["model"], result["organs"]

        def write(sheet: str, *cells: Any) -> None:
            row = [result["source"], *cells, model["name"], model["digest"], model["notice"]]
            self._csv[sheet].writerow(map(as_cell, row))

        self._jsonl.write(json.dumps(result) + "\n")
        write(
            "results",
            result["status"],
            result["error"],
            len(organs) or None,
            *self._figures(result),
        )
        for index, organ in enumerate(organs):
            write(
                "organs",
                index,
                *self._figures(organ),
                organ["area_px"],
                organ["cut_off"],
                *organ["xyxy"],
            )
        for mark in result["marks"]:
            write(
                "marks",
                mark["organ"],
                mark["class"],
                mark["confidence"],
                mark.get("area_px"),
                *mark["xyxy"],
            )
        for file in self._files:
            file.flush()

    def _figures(self, of: Result | Organ) -> list[Any]:
        given: dict[str, Any] = dict(of)
        if given.get("probabilities"):
            return [given["views"], given["score"], *given["probabilities"].values()]
        if not of["counts"]:
            return self._blanks
        counts = [of["counts"][name] for name in self._classes]
        if self._assay == "canopy":
            return [*counts, sum(counts), damaged_pct(of["counts"])]
        return [*counts, sum(counts), of["severity_pct"], of["level"]]
