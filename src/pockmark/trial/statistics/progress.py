"""Damage over time: each genotype's progress curve, and the area under each plot's."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import TypeAlias

from pockmark.errors import SheetError, UsageError
from pockmark.trial.statistics.kinds import Kind
from pockmark.trial.statistics.table import PlotTable, PlotValue
from pockmark.trial.statistics.wording import counted, listed

Curve: TypeAlias = dict[datetime.date, float]

AUDPC, RELATIVE_AUDPC = "audpc", "relative_audpc"


def audpc(curve: Mapping[datetime.date, float]) -> float:
    """The area under a progress curve by trapezoids, in the trait's unit times days."""
    if len(curve) < 2:
        raise UsageError("audpc needs values on at least two dates")
    steps = pairwise(sorted(curve))
    return sum((curve[start] + curve[end]) / 2 * (end - start).days for start, end in steps)


def relative_audpc(curve: Mapping[datetime.date, float], kind: Kind) -> float:
    """For a share, the part of the largest possible area. For other traits, the area a day."""
    return audpc(curve) / (max(curve) - min(curve)).days / (100 if kind == "share" else 1)


def audpc_table(table: PlotTable, *, relative: bool = False) -> PlotTable:
    """A row for each plot, with its area as the value.

    A replication's dates are those on which at least half of its plots have a value. A plot that
    lacks one of them has no area, because a shorter curve would pass for resistance.
    """
    if len(table.dates) < 2:
        raise UsageError(f"audpc needs {table.trait} on at least two dates")
    curves = _plot_curves(table)
    schedules, notes = _schedules(curves)
    plots, lacking = [], []
    for plot, curve in curves.items():
        dates, area = schedules[_replication_of(plot)], None
        if gaps := [date for date in dates if date not in curve]:
            lacking += [f"{plot.name} ({listed(gaps)})"] if curve else []
        elif len(dates) > 1:
            kept = {date: curve[date] for date in dates}
            area = relative_audpc(kept, table.kind) if relative else audpc(kept)
        plots.append(replace(plot, value=area, date=None, organs=1))
    if lacking:
        notes.append(f"These plots lack a date, and so have no audpc: {listed(lacking)}.")
    spans = sorted({(own[-1] - own[0]).days for own in schedules.values() if len(own) > 1})
    if len(spans) > 1 and not relative:
        notes.append(f"The curves span {listed(spans)} days: compare plots by {RELATIVE_AUDPC}.")
    least, most = table.limits
    if not relative:
        least, most = least * min(spans, default=1), most * max(spans, default=1)
    elif table.kind == "share":
        most = 1
    return replace(
        table,
        limits=(least, most),
        trait=RELATIVE_AUDPC if relative else AUDPC,
        kind="measure" if table.kind in ("score", "measure") else "amount",
        plots=plots,
        notes=[*table.notes, *notes],
    )


def has_progress(table: PlotTable) -> bool:
    """Whether any plot has two dates. Each site may have been seen once, on its own day."""
    return any(len(curve) > 1 for curve in _plot_curves(table).values())


def progress_curves(table: PlotTable) -> dict[str, dict[str, Curve]]:
    """For each site, each genotype's plain mean on each date."""
    values: dict[tuple[str, str, datetime.date], list[float]] = defaultdict(list)
    for plot in table.plots:
        if plot.date and plot.per_organ is not None:
            values[plot.site_name, plot.genotype, plot.date].append(plot.per_organ)
    curves: dict[str, dict[str, Curve]] = {}
    for (site, genotype, date), own in sorted(values.items()):
        curves.setdefault(site, {}).setdefault(genotype, {})[date] = fmean(own)
    return curves


def _plot_curves(table: PlotTable) -> dict[PlotValue, Curve]:
    """Each plot's first row, and its value for one organ on each date."""
    first_rows: dict[tuple[str, ...], PlotValue] = {}
    curves: dict[PlotValue, Curve] = {}
    for plot in table.plots:
        curve = curves.setdefault(first_rows.setdefault(plot.identity, plot), {})
        if plot.date and plot.per_organ is not None:
            if plot.date in curve:
                raise SheetError(
                    f"row {plot.line} cannot be told from another plot of {plot.genotype!r}: "
                    "add a column of plot ids, so that each plot's dates can be joined"
                )
            curve[plot.date] = plot.per_organ
    return curves


def _replication_of(plot: PlotValue) -> tuple[str, str]:
    return plot.site_name, plot.replication


def _schedules(
    curves: dict[PlotValue, Curve],
) -> tuple[dict[tuple[str, str], list[datetime.date]], list[str]]:
    """Each replication's dates, and notes on those that are left out."""
    measured = Counter(_replication_of(plot) for plot, curve in curves.items() if curve)
    on_date = Counter((_replication_of(p), date) for p, curve in curves.items() for date in curve)
    schedules: dict[tuple[str, str], list[datetime.date]] = defaultdict(list)
    sparse_dates = set()
    for (replication, date), plots in sorted(on_date.items()):
        if 2 * plots >= measured[replication]:
            schedules[replication].append(date)
        else:
            sparse_dates.add(date)
    notes = []
    if sparse_dates:
        notes.append(
            "Left out of audpc where under half of a replication's plots have a value: "
            f"{listed(sorted(sparse_dates))}."
        )
    if short := sum(plots for own, plots in measured.items() if len(schedules[own]) < 2):
        notes.append(f"No audpc, as the replication lacks a second date: {counted(short, 'plot')}.")
    return schedules, notes
