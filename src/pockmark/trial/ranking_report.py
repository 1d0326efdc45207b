"""A ranking as a table and as a plot."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pockmark.report.charts import GREEN, GREY, chart
from pockmark.report.table import printable

if TYPE_CHECKING:
    from pockmark.trial.ranking import Ranking

HEADINGS = ["rank", "genotype", "mean", "low", "high", "plots"]

_MOST_DRAWN = 120


def ranking_rows(ranking: "Ranking") -> list[list[Any]]:
    return [
        [
            place,
            e.genotype,
            *(None if v is None else round(v, 3) for v in (e.mean, e.low, e.high)),
            e.plots,
        ]
        for place, e in enumerate(ranking.entries, 1)
    ]


def ranking_table(ranking: "Ranking", notice: str) -> list[list[Any]]:
    return [[*HEADINGS, "notice"], *([*row, notice] for row in ranking_rows(ranking))]


def verdict(ranking: "Ranking") -> str:
    if ranking.heritability is None or ranking.p_value is None:
        return ""
    chance = "p < 0.001" if ranking.p_value < 0.001 else f"p = {ranking.p_value:.3f}"
    return (
        f"Heritability {ranking.heritability:.2f}; genotypes differ at {chance}. Means are "
        f"adjusted for replication by {ranking.method}, with 95% intervals."
    )


def ranking_svg(ranking: "Ranking", caption: str = "") -> bytes:
    entries = ranking.entries[:_MOST_DRAWN]
    cut = f", the best {_MOST_DRAWN}" * (len(ranking.entries) > _MOST_DRAWN)
    label = f"{ranking.trait}, the least damaged at the top{cut}\n{caption}".strip()
    with chart(label, size_in=(6, 1.2 + 0.2 * len(entries))) as drawn:
        places = np.arange(len(entries))
        mean, low, high = (
            np.array([(e.mean, e.low, e.high) for e in entries], float).reshape(-1, 3).T
        )
        drawn.axes.hlines(places, low, high, GREY, linewidth=1.5)
        drawn.axes.plot(mean, places, "o", color=GREEN)
        drawn.axes.set_yticks(places, [printable(entry.genotype)[:28] for entry in entries])
        drawn.axes.set(ylim=(len(entries) - 0.3, -0.7), xlim=(0, None))
        drawn.axes.grid(axis="x", color="#e3e8e2")
    return drawn.svg
