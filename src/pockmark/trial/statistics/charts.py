"""The report's charts, each as SVG."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from scipy import stats

from pockmark.pipeline.interfaces import Array
from pockmark.report.charts import GREEN, GREY, ORANGE, chart
from pockmark.system.text import printable
from pockmark.trial.statistics.design import positions_start_again
from pockmark.trial.statistics.progress import Curve
from pockmark.trial.statistics.ranking import FittedPlot, Ranking
from pockmark.trial.statistics.summary import title_of
from pockmark.trial.statistics.table import PlotValue

_MOST_DRAWN, _MOST_TICKS, _MOST_NAMED_CURVES, _MOST_CELLS_A_SIDE = 120, 15, 8, 1000
_FAINT = "#d5dad4"
_CURVE_COLOURS = [GREEN, ORANGE, "#3b6fb6", "#8d55b5", "#b59a1f", "#1f9ea8", "#c2477f", "#333b35"]


def ranking_svg(ranking: Ranking, caption: str = "") -> bytes:
    """Each genotype's mean and interval."""
    entries = ranking.entries[:_MOST_DRAWN]
    cut = f", the best {_MOST_DRAWN}" * (len(ranking.entries) > _MOST_DRAWN)
    label = f"{printable(title_of(ranking))}, the least damaged at the top{cut}\n{caption}".strip()
    with chart(label, size_in=(6, 1.2 + 0.2 * len(entries))) as drawn:
        places = np.arange(len(entries))
        mean, low, high = (
            np.array([(e.mean, e.low, e.high) for e in entries], float).reshape(-1, 3).T
        )
        drawn.axes.hlines(places, low, high, GREY, linewidth=1.5)
        drawn.axes.scatter(
            mean, places, c=[ORANGE if e.check else GREEN for e in entries], zorder=2
        )
        drawn.axes.set_yticks(places, [_short(e.genotype) + " (check)" * e.check for e in entries])
        left = None if (low < 0).any() or (mean < 0).any() else 0
        drawn.axes.set(ylim=(len(entries) - 0.3, -0.7), xlim=(left, None))
        drawn.axes.grid(axis="x", color="#e3e8e2")
    return drawn.svg


def has_positions(plots: Sequence[PlotValue]) -> bool:
    return all(plot.row and plot.column for plot in plots)


def fields_of(plots: Sequence[PlotValue]) -> dict[str, list[PlotValue]]:
    """The plots of each map: a site, or a replication that numbers its own rows and columns."""
    by_site, fields = defaultdict(list), defaultdict(list)
    for plot in plots:
        by_site[plot.site_name].append(plot)
    for site, own in by_site.items():
        is_split = has_positions(own) and positions_start_again(own)
        for plot in own:
            part = _group_of(plot) if is_split else ""
            fields[", ".join(filter(None, [site, part]))].append(plot)
    return fields


def heat_map_svg(
    plots: Sequence[PlotValue],
    values: Sequence[float | None],
    label: str,
    limits: tuple[float, float],
    colours: str,
    power: float = 1,
) -> bytes:
    """Plots in their rows and columns, or else each replication's in the table's order.

    A `power` under 1 spreads the colours over the small values.
    """
    if has_positions(plots):
        x_label, y_label = "column", "row"
        across, down = [plot.column for plot in plots], [plot.row for plot in plots]
        row_names = _in_order(down)
    else:
        x_label, y_label = "plots, in the table's order", ""
        down, seen = list(map(_group_of, plots)), defaultdict[str, int](int)
        across, row_names = [], list(dict.fromkeys(down))
        for group in down:
            seen[group] += 1
            across.append(str(seen[group]))
    column_names = _in_order(across)
    grid = np.full((len(row_names), len(column_names)), np.nan)
    grid[_places(down, row_names), _places(across, column_names)] = np.array(values, float)
    height = np.clip(1.1 + 3.6 * len(row_names) / len(column_names), 2.2, 5)
    with chart(x_label, y_label, (5.2, height)) as drawn:
        image = drawn.axes.imshow(
            grid, colours, PowerNorm(power, *limits), aspect="auto", interpolation="none"
        )
        drawn.axes.set_facecolor(GREY)
        drawn.axes.set_xticks(*_ticks(column_names))
        drawn.axes.set_yticks(*_ticks(row_names))
        drawn.axes.figure.colorbar(image, label=printable(label))
    return drawn.svg


def residuals_svg(fitted: Sequence[FittedPlot], *, is_skewed: bool) -> bytes:
    with chart("fitted value", "standardised residual") as drawn:
        drawn.axes.axhline(0, color=GREY, linewidth=1)
        if is_skewed:
            drawn.axes.set_xscale("asinh", linear_width=np.median([p.fitted for p in fitted]) / 10)
            drawn.axes.xaxis.set_major_formatter("{x:g}")
        _scatter(drawn.axes, np.array([(plot.fitted, plot.residual) for plot in fitted]).T)
    return drawn.svg


def quantiles_svg(fitted: Sequence[FittedPlot]) -> bytes:
    with chart("normal quantile", "standardised residual") as drawn:
        drawn.axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
        _scatter(drawn.axes, np.array(stats.probplot([p.residual for p in fitted], fit=False)))
    return drawn.svg


def named_curves(ranking: Ranking) -> list[str]:
    """The genotypes whose curves get a colour: some checks, the worst, and the best."""
    names = [entry.genotype for entry in ranking.entries]
    checks = [entry.genotype for entry in ranking.entries if entry.check]
    chosen = list(dict.fromkeys([*checks[:4], *names[-1:], *names]))[:_MOST_NAMED_CURVES]
    return [name for name in names if name in chosen]


def progress_svg(curves: Mapping[str, Curve], named: list[str], label: str, top: float) -> bytes:
    """One site's curves. Those not named are grey."""
    with chart("", printable(label), (6, 3.6)) as drawn:
        lines = {}
        for genotype, curve in curves.items():
            points = dates.date2num(list(curve)), list(curve.values())
            if genotype in named:
                colour = _CURVE_COLOURS[named.index(genotype)]
                [lines[genotype]] = drawn.axes.plot(*points, "o-", color=colour, markersize=4)
            else:
                drawn.axes.plot(*points, color=_FAINT, linewidth=1, zorder=1)
        days = sorted({day for curve in curves.values() for day in curve})
        shown = days[:: -(-len(days) // 8)]
        drawn.axes.set_xticks(dates.date2num(shown), list(map(str, shown)), rotation=30, ha="right")
        drawn.axes.update_datalim([(dates.date2num(days[0]), top)])
        drawn.axes.autoscale_view()
        if present := [name for name in named if name in lines]:
            handles, labels = [lines[name] for name in present], list(map(_short, present))
            drawn.axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))
    return drawn.svg


def _scatter(axes: Axes, points: Array) -> None:
    # Thousands of marks make a heavy page, unless they are one picture.
    x, y = points
    axes.scatter(x, y, s=16, alpha=0.55, linewidths=0, rasterized=len(x) > 1000)


def _short(name: str) -> str:
    return printable(name)[:28]


def _group_of(plot: PlotValue) -> str:
    if plot.replication:
        return f"rep {plot.replication}"
    return f"block {plot.block}" if plot.block else ""


def _in_order(names: Sequence[str]) -> list[str]:
    """Numbers with their gaps filled, so that an alley shows; other names as A to Z, then AA."""
    try:
        numbers = [int(name) for name in names]
    except ValueError:
        return sorted(set(names), key=lambda name: (len(name), name))
    filled = range(min(numbers), max(numbers) + 1)
    if len(filled) > min(2 * len(set(numbers)), _MOST_CELLS_A_SIDE):
        return sorted(set(names), key=int)
    return sorted({*names, *map(str, filled)}, key=int)


def _places(names: Sequence[str], order: list[str]) -> list[int]:
    place_of = {name: place for place, name in enumerate(order)}
    return [place_of[name] for name in names]


def _ticks(names: list[str]) -> tuple[range, list[str]]:
    places = range(0, len(names), -(-len(names) // _MOST_TICKS))
    return places, [_short(names[place]) for place in places]
