"""Writes results as JSON Lines and as CSV: a row for each photo, each organ and each mark."""

import csv
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from pockmark.assays import assay_named, unmeasured
from pockmark.schema.result import ModelInfo, Organ, Result

_FORMULA = re.compile(r"\s*(?:[=+@]|-(?![\d.]*$))")
_BOX = ["left", "top", "right", "bottom"]
REMARKS = ["overruled", "left_out"]


def as_cell(value: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def figure_headings(model: ModelInfo) -> list[str]:
    blank = unmeasured(model, "ok", None)
    return [heading for heading, _ in assay_named(model.assay).cells(model.classes, blank)]


def figure_cells(model: ModelInfo, of: Result | Organ) -> list[Any]:
    return [value for _, value in assay_named(model.assay).cells(model.classes, of)]


def remark_cells(result: Result) -> list[Any]:
    return [result.overruled, len(result.left_out or []) or None]


class Sheets(ExitStack):
    def __init__(self, folder: Path, model: ModelInfo) -> None:
        super().__init__()
        self._files, figures = list[TextIO](), figure_headings(model)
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
            self._csv[name].writerow(map(as_cell, [*header, "model", "digest", "notice", *REMARKS]))

    def _open(self, path: Path, encoding: str) -> TextIO:
        file = path.open("w", encoding=encoding, errors="backslashreplace", newline="")
        self._files.append(self.enter_context(file))
        return file

    def add(self, result: Result) -> None:
        model, organs = result.model, result.organs

        def write(sheet: str, *cells: Any) -> None:
            row = [
                result.source,
                *cells,
                model.name,
                model.digest,
                model.notice,
                *remark_cells(result),
            ]
            self._csv[sheet].writerow(map(as_cell, row))

        self._jsonl.write(result.as_json() + "\n")
        write(
            "results",
            result.status,
            result.error,
            len(organs) or None,
            *figure_cells(model, result),
        )
        for index, organ in enumerate(organs):
            write(
                "organs",
                index,
                *figure_cells(model, organ),
                organ.area_px,
                organ.cut_off,
                *organ.xyxy,
            )
        for mark in result.marks:
            write(
                "marks",
                mark.organ,
                mark.name,
                mark.confidence,
                mark.area_px,
                *mark.xyxy,
            )
        for file in self._files:
            file.flush()
