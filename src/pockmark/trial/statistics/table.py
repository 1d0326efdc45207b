"""A table of plot values: reads its rows, and names each one that cannot be used."""

import datetime
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pockmark.errors import SheetError, UsageError
from pockmark.schema.names import name_key
from pockmark.trial.statistics import cells, kinds
from pockmark.trial.statistics.columns import find_columns
from pockmark.trial.statistics.kinds import Kind
from pockmark.trial.statistics.wording import listed, rows_named

SITE_ROLES = ("trial", "location", "year")
DESIGN_ROLES = (*SITE_ROLES, "replication", "block", "row", "column")


@dataclass(frozen=True)
class PlotValue:
    """One plot on one date. What the table does not say is empty."""

    line: int
    genotype: str
    value: float | None
    organs: float = 1  # that the value is a total over
    date: datetime.date | None = None
    plot: str = ""
    trial: str = ""
    location: str = ""
    year: str = ""
    replication: str = ""
    block: str = ""
    row: str = ""
    column: str = ""

    @property
    def site(self) -> tuple[str, ...]:
        """One field in one season."""
        return self.trial, self.location, self.year

    @property
    def site_name(self) -> str:
        return ", ".join(filter(None, self.site))

    @property
    def name(self) -> str:
        """Its id, or else its row, and its site, since ids may start again at each."""
        own = self.plot or f"row {self.line}"
        return f"{own} at {self.site_name}" if self.site_name else own

    @property
    def identity(self) -> tuple[str, ...]:
        """The same on each date. A plot's id may be used again in another block."""
        place = self.replication, self.block, self.row, self.column
        return *self.site, *place, name_key(self.plot), self.genotype

    @property
    def per_organ(self) -> float | None:
        return None if self.value is None else self.value / self.organs


@dataclass(frozen=True)
class PlotTable:
    trait: str
    kind: Kind
    plots: list[PlotValue]
    columns: dict[str, str] = field(default_factory=dict)  # the heading of each role
    unused: dict[str, str] = field(default_factory=dict)  # why each other column is not used
    checks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    limits: tuple[float, float] = (-math.inf, math.inf)  # of the trait's scale

    @property
    def dates(self) -> list[datetime.date]:
        """Those on which some plot has a value."""
        return sorted({p.date for p in self.plots if p.date and p.value is not None})

    def on(self, date: datetime.date) -> Self:
        if date not in self.dates:
            raise UsageError(f"no plot has a value on {date}: the dates are {listed(self.dates)}")
        return replace(self, plots=[plot for plot in self.plots if plot.date in (date, None)])


def read_table(
    rows: Iterable[Mapping[str, Any]],
    trait: str,
    *,
    kind: Kind | None = None,
    columns: Mapping[str, str | None] | None = None,
    checks: Iterable[str] = (),
    lines: Iterable[int] | None = None,
) -> PlotTable:
    """Reads a row for each plot and date, as `csv.DictReader` or a DataFrame's records give them.

    `columns` gives the heading of a role, or None to leave the role out. `lines` are the rows'
    numbers in their file, for messages; without them the first is row 2, below a header.
    """
    if kind is not None and kind not in kinds.FAMILIES:
        raise UsageError(f"{kind!r} is not a kind of trait: they are {', '.join(kinds.FAMILIES)}")
    texts = [{str(heading): cells.text_of(cell) for heading, cell in row.items()} for row in rows]
    if not texts:
        return PlotTable(trait, kind or kinds.guess_kind(trait, []), [])
    numbers = list(range(2, len(texts) + 2) if lines is None else lines)
    reader = _Reader(texts, numbers, trait, columns or {})
    trait, values = reader.columns["value"], reader.values()
    known = [value for value in values if value is not None]
    kind = kind or kinds.guess_kind(trait, known)
    for line, value in zip(numbers, values, strict=True):
        if value is not None and not kinds.allows(kind, value):
            raise SheetError(f"row {line}: {trait} is {value:g}, not {kinds.DESCRIPTIONS[kind]}")
    if not kinds.is_total(trait, kind):
        reader.set_aside("organs", "the trait is not a total over organs")
    genotypes, dates = reader.genotypes(), reader.dates(values)
    organs, design = reader.organs(values), reader.design(len(set(dates)))
    plots = [
        PlotValue(line, genotypes[at], values[at], organs[at], dates[at], plot, **design[at])
        for at, (line, plot) in enumerate(zip(numbers, reader.column("plot"), strict=True))
        if at not in reader.left_out
    ]
    _refuse_repeats(plots)
    named, limits = reader.checks(genotypes, checks), kinds.limits(trait, kind, known)
    return PlotTable(trait, kind, plots, reader.columns, reader.unused, named, reader.notes, limits)


class _Reader:
    """Reads one column at a time, and keeps what there is to say of them."""

    def __init__(
        self,
        rows: list[dict[str, str]],
        lines: list[int],
        trait: str,
        chosen: Mapping[str, str | None],
    ) -> None:
        headings = list(dict.fromkeys(heading for row in rows for heading in row))
        self._rows, self._lines = rows, lines
        self.columns = find_columns(headings, trait, chosen)
        self.unused = {heading: "" for heading in headings if heading not in self.columns.values()}
        self.notes: list[str] = []
        self.left_out: set[int] = set()
        for role in self.columns.keys() - {"value", "genotype"}:
            if all(map(cells.is_nothing, self.column(role))):
                self.set_aside(role, "it is empty")

    def column(self, role: str) -> list[str]:
        if role not in self.columns:
            return [""] * len(self._rows)
        return [row.get(self.columns[role], "") for row in self._rows]

    def set_aside(self, role: str, reason: str) -> None:
        if role in self.columns:
            self.unused[self.columns.pop(role)] = reason

    def values(self) -> list[float | None]:
        texts = self.column("value")
        values = list(map(cells.number_in, texts))
        odd = [at for at, t in enumerate(texts) if values[at] is None and not cells.is_nothing(t)]
        self._say("value", odd, "Taken as having no value")
        return values

    def genotypes(self) -> list[str]:
        spelling: dict[str, str] = {}
        names = [spelling.setdefault(name_key(name), name) for name in self.column("genotype")]
        self._leave_out("genotype", [at for at, name in enumerate(names) if not name])
        return names

    def dates(self, values: Sequence[float | None]) -> list[datetime.date | None]:
        dates = [
            None if cells.is_nothing(text) else cells.date_in(text, line)
            for text, line in zip(self.column("date"), self._lines, strict=True)
        ]
        if "date" in self.columns:
            undated = [at for at, day in enumerate(dates) if not day and values[at] is not None]
            self._leave_out("date", undated)
        return dates

    def organs(self, values: Sequence[float | None]) -> list[float]:
        organs = [cells.number_in(text) or 0 for text in self.column("organs")]
        if "organs" in self.columns:
            lacking = [at for at, n in enumerate(organs) if n <= 0 and values[at] is not None]
            self._leave_out("organs", lacking)
        return [count if count > 0 else 1 for count in organs]

    def design(self, dates: int) -> list[dict[str, str]]:
        """Each row's level of each design column, in one spelling."""
        design: list[dict[str, str]] = [{} for _ in self._rows]
        for role in (role for role in DESIGN_ROLES if role in self.columns):
            texts = self.column(role)
            levels = [cells.level_of(role, text) for text in texts]
            odd = cells.odd_levels(role, levels, dates) | {""}
            # One site of several may have no blocks, or no map of its rows.
            sites = [
                () if role in SITE_ROLES else tuple(map(own.get, SITE_ROLES)) for own in design
            ]
            filled = {site for site, level in zip(sites, levels, strict=True) if level}
            bad = [at for at, level in enumerate(levels) if level in odd and sites[at] in filled]
            if len(bad) > len(levels) / 2:
                self._say(role, bad, "The column is not used")
                self.set_aside(role, "most of its cells are empty or odd")
                continue
            self._leave_out(role, bad)
            spelling: dict[str, str] = {"": ""}
            for own, level, text in zip(design, levels, texts, strict=True):
                own[role] = spelling.setdefault(level, text if role in SITE_ROLES else level)
        return design

    def checks(self, genotypes: list[str], given: Iterable[str]) -> list[str]:
        marks = list(map(cells.marks_a_check, self.column("check")))
        self._say("check", [at for at, mark in enumerate(marks) if mark is None], "Not a check")
        checks = {name for name, mark in zip(genotypes, marks, strict=True) if mark and name}
        unmarked = [at for at, name in enumerate(genotypes) if name in checks and not marks[at]]
        self._say("check", unmarked, "Taken as a check, like the genotype's other plots")
        known = {name_key(name): name for name in genotypes if name}
        for name in given:
            if name_key(name) not in known:
                raise UsageError(f"the check {name!r} is not a genotype of this trial")
            checks.add(known[name_key(name)])
        return sorted(checks)

    def _leave_out(self, role: str, places: list[int]) -> None:
        self.left_out.update(places)
        self._say(role, places, "Left out")

    def _say(self, role: str, places: list[int], outcome: str) -> None:
        texts, lines = self.column(role), defaultdict(list)
        for at in places:
            lines[texts[at]].append(self._lines[at])
        if lines:
            faults = (
                f"{repr(text) if text else 'empty'} in {rows_named(own)}"
                for text, own in lines.items()
            )
            self.notes.append(f"{outcome}: {self.columns[role]} is {listed(faults)}.")


def _refuse_repeats(plots: list[PlotValue]) -> None:
    """Leaves of one plot, taken for plots, would make every interval too narrow."""
    first_lines: dict[object, int] = {}
    for plot in plots:
        if plot.value is not None and plot.plot:
            if (key := (plot.identity, plot.date)) in first_lines:
                raise SheetError(
                    f"rows {first_lines[key]} and {plot.line} are both plot {plot.plot!r}: "
                    "give one row for each plot and date"
                )
            first_lines[key] = plot.line
