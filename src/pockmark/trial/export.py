"""Writes each format of export, for the command and for the web page."""

import codecs
import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import xlsxwriter

from pockmark.errors import UsageError
from pockmark.report.sheets import as_cell
from pockmark.store.results import list_results
from pockmark.store.store import Store
from pockmark.trial import databases
from pockmark.trial.conflicts import conflicting_ids
from pockmark.trial.setup import Setup
from pockmark.trial.tables import Selection, photo_rows, plot_rows

DATABASE_FORMATS = ("fieldbook", "breedbase", "brapi")

_ONTOLOGY = {"score": "weevil damage score|CO_331:0000207"}
_MAX_WORKBOOK_ROWS = 2**20


@dataclass(frozen=True)
class Request:
    format: str
    model: str | None = None
    trial: str | None = None
    per: str | None = None  # plot or photo
    trait: str | None = None
    variable: str | None = None
    variable_id: str | None = None
    allow_rendered: bool = False
    as_workbook: bool = False


class Export:
    """Whatever can be refused is refused as it is made, before anything is written."""

    def __init__(self, store: Store, setup: Setup, request: Request) -> None:
        self._request, self._no_model = request, setup.no_model(store)
        self.results = setup.results(store, request.model)
        usual = "photo" if request.format == "jsonl" else "plot"
        self.per_plot = request.format in DATABASE_FORMATS or (request.per or usual) == "plot"
        if not self.per_plot:
            if request.format != "jsonl":
                next(photo_rows(self.results, self._no_model))
            return
        self.selection = Selection.of(self.results, request.trial, self._no_model)
        trait = self.selection.trait(request.trait)
        ontology = _ONTOLOGY.get(trait) if request.format == "breedbase" else None
        self.variable = databases.Variable(
            trait, request.variable or ontology or trait, request.variable_id
        )
        if request.format in DATABASE_FORMATS:
            databases.check_for_database(
                self.selection, trait, allow_rendered=request.allow_rendered
            )

    def write(self, file: IO[bytes], *, for_excel: bool) -> None:
        format = self._request.format
        if format == "brapi":
            observations = databases.brapi_observations(self.selection, self.variable)
            file.write(b"[")
            for index, observation in enumerate(observations):
                file.write(b"," * (index > 0) + b"\n" + json.dumps(observation).encode())
            file.write(b"\n]\n")
        elif format == "jsonl":
            file.writelines(json.dumps(record).encode() + b"\n" for record in self._records())
        elif format == "xlsx" or self._request.as_workbook:
            write_workbook(file, self._rows())
        else:
            write_csv(file, self._rows(), for_excel=for_excel and format == "csv")

    def remarks(self) -> Iterator[str]:
        """Says what the user should know of what was written."""
        if self.per_plot:
            yield from self.selection.remarks()
        else:
            if len(self.results.versions) > 1:
                yield "These results are from several models. --model chooses one."
            if conflicting_ids(self.results.store):
                yield "Some photos are in conflict. `pockmark photos --conflicts` lists them."
        if self._request.format == "breedbase" and "|" not in self.variable.name:
            yield "Breedbase needs the trait's own heading, as --variable 'name|CO_331:...'."
        if self._request.format == "brapi" and not self._request.variable_id:
            yield "A BrAPI server needs its own id for the trait: give it with --variable-id."

    def _records(self) -> Iterable[dict[str, Any]]:
        if not self.per_plot:
            chosen = (
                [version.key for version in self.results.versions] if self._request.model else None
            )
            no_model = None if chosen else self._no_model
            listed = list_results(self.results.store, chosen, no_model=no_model)
            return (own.as_dict() for own in listed)
        rows = plot_rows(self.selection)
        headings = next(rows)
        return (dict(zip(headings, row, strict=True)) for row in rows)

    def _rows(self) -> Iterable[list[Any]]:
        if self._request.format == "fieldbook":
            return databases.fieldbook_rows(self.selection, self.variable)
        if self._request.format == "breedbase":
            return databases.breedbase_rows(self.selection, self.variable)
        return (
            plot_rows(self.selection) if self.per_plot else photo_rows(self.results, self._no_model)
        )


def write_csv(file: IO[bytes], rows: Iterable[list[Any]], *, for_excel: bool) -> None:
    """Excel reads a file as UTF-8 only if it starts with a byte-order mark."""
    text = codecs.getwriter("utf-8-sig" if for_excel else "utf-8")(file, "backslashreplace")
    csv.writer(text).writerows(map(as_cell, row) for row in rows)


def write_workbook(file: IO[bytes], rows: Iterable[list[Any]]) -> None:
    """Zips it in memory, since xlsxwriter cannot stop cleanly when the disk is full."""
    zipped = io.BytesIO()
    try:
        _fill_workbook(zipped, rows)
    except xlsxwriter.exceptions.FileCreateError as error:  # one of its temporary files
        raise error.args[0] from None
    file.write(zipped.getbuffer())


def _fill_workbook(file: IO[bytes], rows: Iterable[list[Any]]) -> None:
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet, bold = book.add_worksheet("pockmark"), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, 30, 14)
        for line, row in enumerate(rows):
            if line >= _MAX_WORKBOOK_ROWS:
                raise UsageError("there are more rows than a workbook holds: use csv")
            for column, value in enumerate(row):
                if isinstance(value, str) and value:  # `write` would take some text for formulas
                    sheet.write_string(line, column, value, None if line else bold)
                elif isinstance(value, int | float):
                    sheet.write(line, column, value)
