"""Hands a store's observations to the statistics, as a table of plot values."""

from collections.abc import Iterable, Sequence
from typing import Any

from pockmark.trial import statistics
from pockmark.trial.observation import Observation
from pockmark.trial.statistics import PlotTable, Ranking


def rank(observations: Iterable[Observation], trait: str) -> Ranking:
    return statistics.rank(plot_table(observations, trait))


def plot_table(observations: Iterable[Observation], trait: str) -> PlotTable:
    """Each plot's row of the sample sheet, with its value."""
    observations = list(observations)
    plots = [observation.plot for observation in observations]
    values = [observation.traits.get(trait) for observation in observations]
    rows: list[dict[str, Any]] = [
        {**(plot.cells or {"replication": plot.replication}), trait: value}
        for plot, value in zip(plots, values, strict=True)
    ]
    # A date in a sample sheet is that of planting or harvest, and its organs are those expected.
    columns: dict[str, str | None] = {"date": None, "organs": None}
    columns["plot"] = _column_of(rows, "plot", [plot.plot for plot in plots], [trait])
    genotypes = [plot.genotype for plot in plots]
    columns["genotype"] = _column_of(rows, "genotype", genotypes, [trait, columns["plot"]])
    # A class may have any name, such as `scale`.
    is_count = trait != "score" and all(isinstance(value, int | None) for value in values)
    return statistics.read_table(
        rows,
        trait,
        kind="count" if is_count else None,
        columns=columns,
        lines=[plot.line or place for place, plot in enumerate(plots, 1)],
    )


def _column_of(
    rows: list[dict[str, Any]], role: str, names: list[str], taken: Sequence[str | None]
) -> str:
    """The heading of the column that these names came from. If there is none, one is added."""
    headings = list(rows[0]) if rows else []
    for heading in headings:
        cells = [" ".join(str(row.get(heading)).split()) for row in rows]
        if heading not in taken and cells == [" ".join(name.split()) for name in names]:
            return heading
    added = f"{role} of the photos" if role in headings else role
    for row, name in zip(rows, names, strict=True):
        row[added] = name
    return added
