"""A whole trial: the ranking over time, each date's own, and what the report draws."""

import datetime
from dataclasses import dataclass, field, replace

from pockmark.trial.statistics.progress import audpc_table, has_progress
from pockmark.trial.statistics.ranking import FittedPlot, Ranking, rank, rank_with_residuals
from pockmark.trial.statistics.table import PlotTable


@dataclass(frozen=True)
class Analysis:
    table: PlotTable  # as it was given
    ranked: PlotTable  # the one value for each plot that `ranking` is of
    ranking: Ranking
    fitted: list[FittedPlot]
    by_date: dict[datetime.date, Ranking] = field(default_factory=dict)  # if there are several


def analyse(
    table: PlotTable, *, date: datetime.date | None = None, relative: bool = False
) -> Analysis:
    """Ranks a trial. With several dates it ranks each, and the whole by audpc or by `date`."""
    if len(table.dates) < 2:
        ranked = table.on(date) if date else table
        return Analysis(table, ranked, *rank_with_residuals(ranked))
    if date:
        ranked = table.on(date)
    elif has_progress(table):
        ranked = audpc_table(table, relative=relative)
    else:
        ranked = _without_dates(table)
        return Analysis(table, ranked, *rank_with_residuals(ranked))
    ranking, fitted = rank_with_residuals(ranked)
    by_date = {day: ranking if day == date else rank(table.on(day)) for day in table.dates}
    return Analysis(table, ranked, ranking, fitted, by_date)


def _without_dates(table: PlotTable) -> PlotTable:
    return replace(
        table,
        plots=[replace(plot, date=None) for plot in table.plots],
        columns={role: heading for role, heading in table.columns.items() if role != "date"},
        unused={table.columns["date"]: "no plot has two dates", **table.unused},
        notes=[*table.notes, "No plot has two dates, so all dates are ranked together."],
    )
