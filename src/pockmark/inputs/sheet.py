"""Reads a table that a person saved: CSV with any usual separator, or a workbook."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

from pockmark.errors import SheetError

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
SHEET_SUFFIXES = WORKBOOK_SUFFIXES | {".csv", ".tsv"}
MAX_SHEET_MEGABYTES = 100

_MAX_TITLE_ROWS = 50

# For each role, the headings that may name its column, the likeliest first.
Headings: TypeAlias = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]  # by heading, as written
    roles: dict[str, str]  # "" where the sheet has no such column

    def __getitem__(self, role: str) -> str:
        return self.roles[role]


@dataclass(frozen=True)
class Sheet:
    headings: list[str]
    columns: dict[str, str]  # the heading of each role that was found
    rows: list[Row]


class MissingColumns(SheetError):
    """The sheet is readable, but about something else."""


@lru_cache(maxsize=4096)
def heading_key(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def number(text: str) -> float:
    """With a decimal point or comma."""
    value = float(text.replace(",", "."))
    if not math.isfinite(value):
        raise ValueError(f"{text!r} is not a number")
    return value


def sheet_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_SHEET_MEGABYTES * 10**6 + 1)
    except OSError as error:
        raise SheetError(f"cannot read {path}: {error.strerror}") from error


def read_sheet(path: Path, required: Headings, optional: Headings | None = None) -> Sheet:
    return parse_sheet(sheet_bytes(path), path.name, required, optional)


def parse_sheet(
    data: bytes, name: str, required: Headings, optional: Headings | None = None
) -> Sheet:
    """The header is a row near the top with every required column. Empty rows are passed over."""
    if len(data) > MAX_SHEET_MEGABYTES * 10**6:
        raise SheetError(f"{name} is over the limit of {MAX_SHEET_MEGABYTES} MB for a sheet")
    roles, best = {**required, **(optional or {})}, None
    try:
        for table in _tables(data, name):
            top = list(islice(table, _MAX_TITLE_ROWS))
            for at, cells in enumerate(top):
                # A title may hold a heading's word too, so the row that holds most of them wins.
                fit = len(_columns(cells, roles)), len(cells)
                if len(_columns(cells, required)) == len(required) and (not best or fit > best[0]):
                    best = fit, cells, chain(top[at + 1 :], table), at + 1
        if best:
            return _sheet(name, *best[1:], roles)
    except (csv.Error, CalamineError) as error:
        raise SheetError(f"{name} cannot be read as a sheet: {error}") from error
    wanted = " and ".join(f"{role} ({', '.join(names[:4])})" for role, names in required.items())
    raise MissingColumns(f"{name} has no row that heads a column for {wanted}")


def _tables(data: bytes, name: str) -> Iterator[Iterator[list[str]]]:
    """Each page of a workbook, or a text as each separator would split it."""
    if Path(name).suffix.lower() in WORKBOOK_SUFFIXES:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for page in book.sheet_names:
            cells = book.get_sheet_by_name(page).to_python(skip_empty_area=False)
            yield ([_typed(cell) for cell in row] for row in cells)
        return
    text = decode_text(data)
    for separator in ",;\t|":
        lines = io.StringIO(text, newline="")
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=False)
        yield ([cell.strip() for cell in row] for row in rows)


def decode_text(data: bytes) -> str:
    """UTF-8, or what Excel and Notepad save on Windows."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    return str(from_bytes(data, cp_isolation=encodings, threshold=10.0).best() or "")


def _typed(cell: object) -> str:
    """A workbook keeps 7 as 7.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _columns(cells: list[str], headings: Headings) -> dict[str, int]:
    keys, found = [heading_key(cell) for cell in cells], dict[str, int]()
    for role, names in headings.items():
        places = (keys.index(key) for key in map(heading_key, names) if key in keys)
        if (place := next((p for p in places if p not in found.values()), None)) is not None:
            found[role] = place
    return found


def _sheet(
    name: str, header: list[str], below: Iterator[list[str]], header_line: int, roles: Headings
) -> Sheet:
    columns, keys = _columns(header, roles), [heading_key(cell) for cell in header]
    if twice := next((header[at] for at in columns.values() if keys.count(keys[at]) > 1), None):
        raise SheetError(f"{name} has two columns headed {twice!r}")
    rows = []
    for line, cells in enumerate(below, header_line + 1):
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise SheetError(f"{name}, line {line}: it has more cells than the header has")
        cells += [""] * (len(header) - len(cells))
        by_role = {role: cells[columns[role]] if role in columns else "" for role in roles}
        named = {heading: cell for heading, cell in zip(header, cells, strict=False) if heading}
        rows.append(Row(line, named, by_role))
    return Sheet(list(filter(None, header)), {r: header[at] for r, at in columns.items()}, rows)
