"""Damage over time, the report, and the way from a store's plots to both."""

import base64
import csv
import re
from datetime import date
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from browsing import PHONE, chromium, visit
from pockmark.errors import SheetError, UsageError
from simulated_trials import Plan, counted_trial
from stores import put, root_of
from support import json_lines, need, succeed

DAYS = [date(2026, 3, 1), date(2026, 3, 8), date(2026, 3, 22)]
NASTY = "<img src=x onerror=alert(1)> $x$"


@pytest.fixture(scope="module")
def statistics():
    need("scipy", "matplotlib", "jinja2")
    from pockmark.trial import statistics

    return statistics


def over_time(curves, trait="severity_pct", days=DAYS, **cells):
    """From each plot's genotype and its value on each day."""
    return [
        {"plot": plot, "genotype": genotype, "date": day, trait: value, **cells}
        for plot, (genotype, *values) in enumerate(curves, 1)
        for day, value in zip(days, values, strict=True)
    ]


def areas(table):
    return [plot.value for plot in table.plots]


def test_audpc_is_in_days_and_has_a_relative_form(statistics):
    curve = dict(zip(DAYS[::-1], [50, 10, 0], strict=True))
    assert statistics.audpc(curve) == 5 * 7 + 30 * 14
    assert statistics.relative_audpc(curve, "share") == pytest.approx(455 / 2100)
    assert statistics.relative_audpc(curve, "count") == pytest.approx(455 / 21)
    with pytest.raises(UsageError, match="two dates"):
        statistics.audpc({DAYS[0]: 3})


@pytest.mark.parametrize("lacking", range(3))
def test_a_plot_that_lacks_a_date_has_no_area_and_never_a_small_one(statistics, lacking):
    rows = over_time([("a", 0, 10, 50), ("b", 20, 20, 20), ("c", 30, 90, 30)])
    del rows[6 + lacking]
    table = statistics.audpc_table(statistics.read_table(rows, "severity_pct"))
    assert areas(table) == [455, 420, None]
    assert f"no audpc: 3 ({DAYS[lacking]})" in table.notes[0]


def test_a_date_that_few_plots_have_costs_the_others_nothing(statistics):
    rows = over_time([("a", 0, 10, 50), ("b", 20, 20, None), ("c", 30, 90, None)])
    table = statistics.audpc_table(statistics.read_table(rows, "severity_pct"))
    assert areas(table) == [35, 140, 420]
    assert "2026-03-22" in table.notes[0]


def test_each_location_has_its_own_dates(statistics):
    rows = over_time([("a", 10, 10, 10), ("b", 20, 20, 20)], location="A")
    later = [date(2026, 5, 1), date(2026, 5, 11)]
    rows += over_time([("a", 10, 10), ("b", 20, 20)], days=later, location="B")
    table = statistics.read_table(rows, "severity_pct")
    assert areas(statistics.audpc_table(table)) == [210, 420, 100, 200]
    assert "span 10 and 21 days" in statistics.audpc_table(table).notes[0]
    assert areas(statistics.audpc_table(table, relative=True)) == [0.1, 0.2, 0.1, 0.2]


def test_the_area_of_a_count_is_for_one_organ(statistics):
    rows = over_time([("a", 6, 12, 3)], "count")
    rows = [row | {"organs": organs} for row, organs in zip(rows, [2, 4, 1], strict=True)]
    assert areas(statistics.audpc_table(statistics.read_table(rows, "count"))) == [3 * 21]


def test_dates_are_never_taken_for_replicates(statistics):
    rows = over_time([("a", 0, 10, 50), ("b", 20, 20, 20), ("a", 0, 12, 60), ("b", 25, 25, 20)])
    table = statistics.read_table(rows, "severity_pct")
    with pytest.raises(UsageError, match="each date is ranked by itself"):
        statistics.rank(table)
    analysis = statistics.analyse(table)
    assert (analysis.ranking.trait, analysis.ranking.entries[0].plots) == ("audpc", 2)
    best = [ranking.entries[0].genotype for ranking in analysis.by_date.values()]
    assert best == ["a", "a", "b"]
    assert statistics.analyse(table, date=DAYS[2]).ranking == analysis.by_date[DAYS[2]]
    with pytest.raises(UsageError, match="no plot has a value on 2026-01-01"):
        statistics.analyse(table, date=date(2026, 1, 1))
    with pytest.raises(SheetError, match="add a column of plot ids"):
        statistics.analyse(statistics.read_table(rows, "severity_pct", columns={"plot": None}))


def test_locations_that_were_each_seen_once_are_ranked_together(statistics):
    rows = over_time([("a", 10), ("b", 20)], days=DAYS[:1], location="A")
    rows += over_time([("a", 14), ("b", 33)], days=DAYS[1:2], location="B")
    ranking = statistics.analyse(statistics.read_table(rows, "severity_pct")).ranking
    assert (ranking.trait, ranking.fixed) == ("severity_pct", ["location"])
    assert ranking.columns_not_used == {"date": "no plot has two dates"}


@pytest.fixture(scope="module")
def analysis(statistics):
    plan = Plan(12, 2, locations=2, block_size=4, columns=6)
    rows = [
        row | {"date": day, "count": row["count"] * times, "notes": ""}
        for row in counted_trial(plan, 1, median=5, most_organs=4)[0]
        for times, day in enumerate(DAYS[:2], 1)
    ]
    rows = [row | {"genotype": row["genotype"].replace("G000", NASTY)} for row in rows]
    return statistics.analyse(statistics.read_table(rows, "count", checks=[NASTY]))


def test_the_report_is_one_page_that_keeps_names_as_text(statistics, analysis):
    html = statistics.html_report(analysis, NASTY, "Not reviewed.")
    with chromium() as browser, visit(browser, "http://localhost", PHONE) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url[:5]))
        page.set_content(html)
        assert set(requests) <= {"data:"}
        assert page.locator("h2").all_inner_texts() == [
            *("Ranking", "Progress", "The field", "Residuals", "The model", "Methods")
        ]
        assert page.locator("h1").inner_text() == f"{NASTY}: audpc per organ"
        names = page.locator("table").first.locator("tbody th").all_text_contents()
        assert [name.strip().removesuffix(" check") for name in names] == [
            entry.genotype for entry in analysis.ranking.entries
        ]
        # For each location, its curves and two maps; and two charts of residuals.
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
        assert drawn == [True] * 8
        assert "Not used: notes." in page.inner_text("body")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_methods_say_what_was_done_to_this_trial(statistics, analysis):
    paragraph = statistics.methods(analysis)
    for words in (
        "in 48 plots, over 2 locations",
        "between 2026-03-01 and 2026-03-08",
        "location and replication within location were fixed",
        "block, row and column were random",
        "average of the checks",
    ):
        assert words in paragraph
    assert "offset" not in paragraph
    one_date = statistics.methods(statistics.analyse(analysis.table.on(DAYS[0])))
    assert "negative binomial model with a log link and the log of the number of organs" in one_date
    assert "AUDPC" not in one_date


def test_a_page_can_hold_the_parts_and_link_the_genotypes(statistics):
    rows = [{"genotype": name, "count": count} for name, count in (("a&b", 1), ("c", 2))]
    analysis = statistics.analyse(statistics.read_table(rows, "count"))
    parts = statistics.ReportParts(analysis, link=lambda name: f"/photos?genotype={name}")
    assert '<a href="/photos?genotype=a&amp;b">a&amp;b</a>' in parts.ranking()
    assert parts.progress() == parts.residuals() == ""
    assert "plain means" in parts.methods()
    assert "Give the plots a row and a column" in parts.field()
    empty = statistics.analyse(statistics.read_table([], "count"))
    assert "No plot has a value yet" in statistics.html_report(empty)


def test_the_heat_map_has_each_plot_in_its_row_and_column(statistics):
    places = [(1, 10, 0), (2, 9, 50), (1, 9, 0), (2, 10, 0), (3, 10, 0)]
    rows = [{"genotype": f"g{r}{c}", "row": r, "col": c, "count": v} for r, c, v in places]
    html = statistics.ReportParts(statistics.analyse(statistics.read_table(rows, "count"))).field()
    svg = base64.b64decode(re.search(r'base64,([^"]+)', html)[1]).decode()
    png = base64.b64decode(re.search(r'base64,([^"]+)', svg)[1])
    pixels = np.array(Image.open(BytesIO(png)))
    assert pixels.shape[:2] == (3, 2)
    assert np.argwhere(pixels[..., 3] == 0).tolist() == [[2, 0]]
    assert np.argwhere((pixels[..., 0] < 150) & (pixels[..., 3] > 0)).tolist() == [[1, 0]]


def test_rank_reads_the_design_from_a_stores_sample_sheet(statistics, tmp_path):
    store, sheet = tmp_path / "store", ["uid,Name,Clone,Site,Block,Rep,Date"]
    for plot in range(12):
        site, rep, genotype = plot // 6, plot // 3 % 2 + 1, plot % 3
        sheet.append(f"u{plot},same,G{genotype},S{site},{rep},{rep},3/4/26")
        put(store, root_of(f"u{plot}", (1 + 4 * genotype) * (1 + site), rep, 0))
    (tmp_path / "sheet.csv").write_text("\n".join([*sheet, "u12,same,G0,S0,1,,"]))
    given = [store, "--samples", tmp_path / "sheet.csv", "--id-column", "uid"]
    [ranking] = json_lines(succeed("rank", *given, "--jsonl", "--out", tmp_path / "out").stdout)
    assert (ranking["kind"], ranking["fixed"]) == ("count", ["location", "replication"])
    assert ranking["random"] == ["genotype by location"]
    assert set(ranking["columns_not_used"]) == {"Block", "Name", "Date"}
    assert "Left out: Rep is empty in row 14." in ranking["notes"]
    table = list(csv.reader((tmp_path / "out/ranking.csv").read_text("utf-8-sig").splitlines()))
    assert table[0][:8] == ["rank", "genotype", "mean", "low", "high", "plots", "notice", "blup"]
    assert [(row[1], row[5]) for row in table[1:]] == [("G0", "4"), ("G1", "4"), ("G2", "4")]
    assert "Site as location" in succeed("rank", *given).stdout
