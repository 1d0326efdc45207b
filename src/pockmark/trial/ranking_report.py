"""What the command and the Trial page show of a ranking."""

from typing import Any

from pockmark.trial import statistics
from pockmark.trial.statistics import Ranking, ranking_svg

__all__ = ["HEADINGS", "ranking_rows", "ranking_svg", "ranking_table", "verdict"]

# Those that fit in a terminal.
HEADINGS = ["rank", "genotype", "mean", "low", "high", "plots", "blup"]


def ranking_rows(ranking: Ranking) -> list[list[Any]]:
    return statistics.ranking_rows(ranking, HEADINGS)


def ranking_table(ranking: Ranking, notice: str) -> list[list[Any]]:
    return [statistics.CSV_HEADINGS, *statistics.ranking_rows(ranking, notice=notice)]


def verdict(ranking: Ranking) -> str:
    return f"{statistics.verdict(ranking)} {statistics.columns_note(ranking)}".strip()
