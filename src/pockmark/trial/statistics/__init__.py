"""The statistics of a trial, from a plain table of plot values. Nothing here knows of a store.

table = read_table(rows, "count")
ranking = rank(table)  # of one date: see `table.on(date)` and `audpc_table(table)`
page = html_report(analyse(table))
"""

from pockmark.trial.statistics.analysis import Analysis, analyse
from pockmark.trial.statistics.charts import ranking_svg
from pockmark.trial.statistics.progress import audpc, audpc_table, relative_audpc
from pockmark.trial.statistics.ranking import Entry, Ranking, rank
from pockmark.trial.statistics.report import ReportParts, html_report
from pockmark.trial.statistics.summary import (
    CSV_HEADINGS,
    columns_note,
    methods,
    ranking_rows,
    verdict,
)
from pockmark.trial.statistics.table import PlotTable, read_table

__all__ = [
    "CSV_HEADINGS",
    "Analysis",
    "Entry",
    "PlotTable",
    "Ranking",
    "ReportParts",
    "analyse",
    "audpc",
    "audpc_table",
    "columns_note",
    "html_report",
    "methods",
    "rank",
    "ranking_rows",
    "ranking_svg",
    "read_table",
    "relative_audpc",
    "verdict",
]
