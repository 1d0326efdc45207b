"""Rankings from a table of plot values: the models, the design, and bad cells."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from pockmark.errors import SheetError, UsageError
from simulated_trials import Plan, counted_trial, coverage, measured_trial
from support import need


@pytest.fixture(autouse=True)
def libraries():
    need("scipy", "matplotlib", "jinja2")


def ranked(rows, trait="count", **options):
    from pockmark.trial.statistics import rank, read_table

    ranking = rank(read_table(rows, trait, **options))
    json.dumps(asdict(ranking), allow_nan=False)
    return ranking


def rows_of(table, trait="count"):
    """From a list for each genotype, of its value in each replication."""
    return [
        {"genotype": f"g{genotype}", "rep": rep, trait: value}
        for genotype, values in enumerate(table)
        for rep, value in enumerate(values, 1)
    ]


def means(ranking):
    return {entry.genotype: entry.mean for entry in ranking.entries}


def weights(**plan):
    return measured_trial(Plan(**plan), seed=1)[0]


def said(ranking):
    return " ".join(ranking.notes)


@pytest.mark.parametrize(
    ("trait", "damaged"),
    [
        ("count", [38, 43, 40]),
        ("count", [40, 40, 40]),
        ("severity_pct", [38, 43, 40]),
        ("incidence", [100, 100, 100]),
        ("count_per_cm2", [3.8, 4.3, 4]),
    ],
)
def test_clean_genotypes_count_in_the_test_and_the_heritability(trait, damaged):
    ranking = ranked(rows_of([[0, 0, 0]] * 5 + [damaged] * 5, trait), trait)
    assert ranking.heritability > 0.8
    assert ranking.p_value < 0.05
    assert "chance" not in said(ranking)
    assert [entry.mean for entry in ranking.entries] == pytest.approx(
        [0] * 5 + [np.mean(damaged)] * 5, rel=0.001
    )


def test_a_genotype_without_a_hole_is_first_with_a_finite_interval():
    best = ranked(rows_of([[9, 14, 11], [0, 0, 0], [30, 22, 41]])).entries[0]
    assert (best.genotype, best.mean, best.low) == ("g1", 0, 0)
    assert 0.8 < best.high < 5  # Poisson's own bound for three plots is 0.84
    assert 0 < best.blup < 1


def test_genotypes_that_are_alike_are_said_to_be():
    ranking = ranked(rows_of([[18, 20, 25], [17, 22, 23], [21, 20, 22]]))
    assert ranking.heritability == 0
    assert "may be chance" in ranking.notes[-1]


@pytest.mark.parametrize(
    ("trait", "table", "lowest", "highest"),
    [
        ("damaged_pct", [[0, 2, 1], [20, 70, 45], [97, 100, 99]], 0, 100),
        ("severity_pct", [[0, 0, 0], [20, 70, 45], [100, 100, 100]], 0, 100),
        ("score", [[1, 1, 2], [3, 7, 5], [9, 9, 8]], 1, 9),
        ("area_mm2", [[0, 2, 1], [20, 70, 45], [300, 100, 99]], 0, np.inf),
        ("score_probability", [[0.1, 0.1, 0.2], [0.3, 0.9, 0.5], [1, 0.9, 1]], 0, 1),
    ],
)
def test_no_interval_leaves_the_traits_scale(trait, table, lowest, highest):
    for entry in ranked(rows_of(table, trait), trait).entries:
        assert lowest <= entry.low <= entry.mean <= entry.high <= highest
        assert lowest <= entry.blup_low < entry.blup_high <= highest
        assert entry.low < entry.high


def test_a_genotype_that_missed_the_hungry_replication_gains_nothing():
    counts = ranked(rows_of([[10, 10, 40], [12, 12, None], [20, 20, 80]]))
    assert means(counts) == pytest.approx({"g0": 20, "g1": 24, "g2": 40}, rel=1e-4)
    scores = ranked(rows_of([[1, 3], [3, None], [5, 7], [4, 6]], "score"), "score")
    assert list(means(scores).values()) == pytest.approx([2, 4, 5, 6])


def test_a_genotype_that_met_no_insects_is_not_called_resistant():
    ranking = ranked(rows_of([[0, 9, 12], [0, 20, 31], [0, 5, 3], [0, None, None]]))
    assert list(means(ranking)) == ["g2", "g0", "g1"]
    assert "no damage to compare with: g3" in said(ranking)


def test_eleven_tubers_do_not_look_worse_than_six():
    rows = rows_of([[33, 33, 33], [24, 24, 24], [50, 10, 25]])
    for row, tubers in zip(rows, [11, 11, 11, 6, 6, 6, 10, 2, 5], strict=True):
        row["tubers"] = tubers
    fair = ranked(rows, columns={"organs": "tubers"})
    assert fair.per_organ
    assert list(means(fair).items()) == [
        (name, pytest.approx(mean, rel=1e-4)) for name, mean in (("g0", 3), ("g1", 4), ("g2", 5))
    ]
    many, few, _ = fair.entries
    assert many.high / many.mean < few.high / few.mean
    assert list(means(ranked(rows))) == ["g1", "g2", "g0"]


@pytest.mark.parametrize("trait", ["severity_pct", "count_per_organ", "score"])
def test_a_trait_that_is_no_total_is_not_divided_by_the_organs(trait):
    rows = [row | {"organs": 4} for row in rows_of([[2, 4], [6, 8]], trait)]
    ranking = ranked(rows, trait)
    assert means(ranking) == pytest.approx({"g0": 3, "g1": 7}, rel=0.001)
    assert "not a total" in ranking.columns_not_used["organs"]


def test_intervals_of_counts_with_many_zeros_cover_the_truth():
    """The `coverage` benchmark has more trials, of more kinds."""
    covered, zeros = coverage((counted_trial(Plan(100, 3), seed) for seed in range(20)), "count")
    assert zeros > 0.4
    assert 0.93 <= covered <= 0.97


def test_the_most_damaged_genotypes_of_an_amount_are_covered_too():
    """Their plots scatter far more than in proportion to the mean."""
    covered = []
    for seed in range(4):
        rows, truth = counted_trial(Plan(100, 3), seed, median=10)
        entries = ranked(rows, kind="amount").entries
        worst = sorted(entries, key=lambda entry: truth[entry.genotype])[-25:]
        covered += [entry.low <= truth[entry.genotype] <= entry.high for entry in worst]
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(
    ("trait", "values", "kind"),
    [
        ("holes", [1, 2, 3, 4], "count"),
        ("fecal", [0, 2, 30, 4], "count"),
        ("Damage score", [0, 2, 3, 5], "score"),
        ("weevil", [1, 9, 3, 4], "score"),
        ("Eaten %", [0, 2, 30, 4], "share"),
        ("height", [101, 98, 104, 99], "measure"),
        ("total yield", [1.5, 2, 3, 4], "measure"),
        ("lesion_area_mm2", [1.5, 2, 3, 4], "amount"),
    ],
)
def test_a_traits_kind_is_told_from_its_name_and_its_values(trait, values, kind):
    assert ranked(rows_of([values[:2], values[2:]], trait), trait).kind == kind


def test_each_genotype_is_set_against_the_checks():
    rows = rows_of([[0, 0, 0], [18, 22, 20], [40, 37, 43], [28, 33, 29]])
    marked = [row | {"is_a_control": int(row["genotype"] in ("g1", "g2"))} for row in rows]
    ranking = ranked(marked)
    assert ranking.entries == ranked(rows, checks=["G1", "g2"]).entries
    assert [entry.check for entry in ranking.entries] == [False, True, False, True]
    clean, _, alike, _ = ranking.entries
    assert (clean.vs_checks, alike.vs_checks) == pytest.approx((-30, 0), abs=0.01)
    assert clean.vs_checks_low < -30 < clean.vs_checks_high < 0
    assert alike.vs_checks_low < 0 < alike.vs_checks_high


def test_checks_carry_an_unreplicated_trial():
    rows = []
    for block, level in enumerate([0, 10, 20, 30], 1):
        own = {"A": 5 + block % 2 / 10, "B": 8, **{f"new{block}{n}": n for n in (1, 2, 3, 4)}}
        rows += [{"genotype": g, "block": block, "weight": level + v} for g, v in own.items()]
    ranking = ranked(rows, "weight", checks=["A", "B"])
    assert ranking.random == ["block"]
    best = ranking.entries[:4]
    assert {entry.genotype for entry in best} == {"new11", "new21", "new31", "new41"}
    assert [entry.mean for entry in best] == pytest.approx([16] * 4, abs=0.05)
    assert all(entry.vs_checks_high < 0 for entry in best)


def test_every_column_is_said_to_be_used_or_not():
    rows = weights(locations=2, block_size=5, columns=10)
    ranking = ranked([row | {"Year": 2026, "notes": "", "check": ""} for row in rows], "weight")
    assert ranking.columns_used == {
        **{name: name for name in ("plot", "genotype", "location", "block", "row")},
        **{"weight": "value", "rep": "replication", "col": "column"},
    }
    assert ranking.columns_not_used == {
        "Year": "it has one value",
        "check": "it is empty",
        "notes": "",
    }
    assert ranking.random == ["genotype by location", "block", "row", "column"]


def renamed(rows, **names):
    return [{names.get(key, key): value for key, value in row.items()} for row in rows]


def test_a_block_is_never_taken_for_the_replication_where_there_are_both():
    rows = weights(block_size=5)
    ranking = ranked(renamed(rows, rep="Repetition", block="Block"), "weight")
    assert (ranking.fixed, ranking.random) == (["replication"], ["block"])
    assert ranking.columns_used["Repetition"] == "replication"
    unknown = ranked(renamed(rows, rep="Wdh"), "weight")
    assert (unknown.fixed, unknown.random) == ([], ["block"])
    assert "Wdh" in unknown.columns_not_used
    chosen = ranked(renamed(rows, rep="Wdh"), "weight", columns={"replication": "wdh"})
    assert chosen.entries == ranking.entries


def test_complete_blocks_alone_are_the_replications_and_that_is_said():
    rows = weights(missing=0.4)
    ranking = ranked(renamed(rows, rep="block"), "weight")
    assert ranking.entries == ranked(rows, "weight").entries
    assert "taken as the replications" in said(ranking)


def test_rows_that_start_again_in_each_replication_are_other_rows():
    rows = weights(columns=10)
    again = [row | {"row": (row["row"] - 1) % 3, "col": f"C{row['col']}"} for row in rows]
    apart = [row | {"col": row["col"] + 100 * row["rep"]} for row in rows]
    assert means(ranked(again, "weight")) == pytest.approx(means(ranked(apart, "weight")), abs=1e-3)


def test_a_location_with_more_replications_weighs_no_more():
    rows = [row | {"loc": "A"} for row in rows_of([[10, 11, 9, 10], [20, 19, 21, 20]], "weight")]
    rows += [row | {"loc": "B"} for row in rows_of([[30.5, 29.5], [39.5, 40.5]], "weight")]
    assert means(ranked(rows, "weight")) == pytest.approx({"g0": 20, "g1": 30})


def test_one_location_may_have_no_blocks():
    rows = weights(locations=2, block_size=5)
    ranking = ranked([r | {"block": ""} if r["location"] == "L2" else r for r in rows], "weight")
    assert "block" in ranking.random
    assert ranking.notes == []


@pytest.mark.parametrize(
    ("plan", "change", "words"),
    [
        ({}, lambda row: {"block": row["rep"]}, "without block: it repeats the replications"),
        ({}, lambda row: {"row": row["plot"]}, "without row: each has one plot"),
        ({"block_size": 5}, lambda row: {"row": (row["plot"] - 1) // 5}, "without row: these"),
        ({"locations": 3, "replications": 1}, lambda row: {}, "without genotype by location"),
        ({}, lambda row: {"rep": row["genotype"] < "G015"}, "without replication: some repl"),
    ],
)
def test_a_design_that_cannot_be_fitted_gets_the_next_simpler_model(plan, change, words):
    ranking = ranked([row | change(row) for row in weights(**plan)], "weight")
    assert f"A simpler model is fitted, {words}" in said(ranking)
    assert ranking.heritability > 0.5


def test_a_model_that_does_not_converge_gives_way_to_the_next(monkeypatch):
    from pockmark.trial.statistics import ranking, reml

    def fail_with_blocks(model, *arguments):
        if "block" in model.random:
            raise reml.NotFitted
        return reml.fit_variances(model, *arguments)

    rows = weights(block_size=5)
    without_blocks = ranked(rows, "weight", columns={"block": None})
    monkeypatch.setattr(ranking, "fit_variances", fail_with_blocks)
    fallen_back = ranked(rows, "weight")
    assert fallen_back.entries == without_blocks.entries
    assert "without block: the values do not determine" in fallen_back.notes[0]
    assert "block" in fallen_back.columns_not_used


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ([[1], [5], [9]], "replicated"),
        ([[0, 0], [0, 0]], "same value"),
        ([[4, 6]], "two genotypes"),
        ([[1, None], [2, None], [None, 5]], "share no genotypes"),
    ],
)
def test_data_that_supports_no_model_gets_plain_means(table, words):
    ranking = ranked(rows_of(table))
    assert words in ranking.notes[0]
    assert ranking.heritability is ranking.entries[0].high is None
    assert ranking.entries[0].mean == np.mean([value for value in table[0] if value is not None])
    assert "rep" in ranking.columns_not_used


def test_a_table_without_values_says_so():
    assert ranked([]).notes == ranked(rows_of([[None, ""]])).notes == ["No plot has a value yet."]


@pytest.mark.parametrize(
    ("heading", "cell", "words"),
    [
        ("rep", "", "rep is empty in row 9"),
        ("rep", float("nan"), "rep is empty in row 9"),
        ("rep", "l", "rep is 'l' in row 9"),
        ("rep", 11, "rep is '11' in row 9"),
        ("block", "#REF!", "block is '#REF!' in row 9"),
        ("row", "2.5", "row is '2.5' in row 9"),
        ("col", "?", "col is '?' in row 9"),
        ("location", "L 11", "location is 'L 11' in row 9"),
        ("genotype", " ", "genotype is empty in row 9"),
        ("weight", "dead", "weight is 'dead' in row 9"),
    ],
)
def test_an_empty_or_odd_cell_is_named_by_its_row_and_shifts_no_mean(heading, cell, words):
    rows = weights(genotypes=12, replications=2, locations=2, block_size=4, columns=6)
    ranking = ranked([*rows[:7], rows[7] | {heading: cell}, *rows[8:]], "weight")
    assert words in said(ranking)
    assert ranking.entries == ranked(rows[:7] + rows[8:], "weight").entries


def test_other_doubtful_cells_are_named_by_their_lines_in_the_file():
    rows = [r | {"check": "", "organs": 2} for r in counted_trial(Plan(6, columns=6), 1, 9)[0]]
    rows[0] |= {"check": "maybe"}
    rows[1] |= {"organs": 0}
    rows[2] |= {"col": 4}
    words = said(ranked(rows, lines=range(100, 118)))
    assert "check is 'maybe' in row 100" in words
    assert "organs is '0' in row 101" in words
    assert "same row and column: (rows 102 and 103)" in words


def test_a_column_that_is_mostly_empty_costs_no_plots():
    rows = [row | {"block": ""} for row in weights()]
    rows[0]["block"] = 1
    ranking = ranked(rows, "weight")
    assert "empty or odd" in ranking.columns_not_used["block"]
    assert {entry.plots for entry in ranking.entries} == {3}


def test_spellings_of_one_level_are_one_level():
    rows = weights()
    typed = [row | {"weight": str(row["weight"]).replace(".", ",")} for row in rows]
    for row, rep in zip(typed[30:], ["Rep 02", "2.0", "R2"], strict=False):
        row |= {"rep": rep, "genotype": row["genotype"].lower()}
    assert ranked(typed, "Weight").entries == ranked(rows, "weight").entries


@pytest.mark.parametrize(
    ("change", "options", "error", "words"),
    [
        ({}, {"trait": "holes"}, SheetError, "no column 'holes': it has genotype, rep, count"),
        ({}, {"columns": {"genotype": None}}, SheetError, "no column of genotypes"),
        ({}, {"columns": {"field": "rep"}}, UsageError, "'field' is not a column's role"),
        ({}, {"columns": {"block": "rep", "row": "rep"}}, UsageError, "for two things"),
        ({}, {"checks": ["Kabode"]}, UsageError, "'Kabode' is not a genotype"),
        ({}, {"kind": "tally"}, UsageError, "not a kind of trait"),
        ({"count": -1}, {"kind": "count"}, SheetError, "row 2: count is -1, not a count"),
        ({"count": 120}, {"kind": "share"}, SheetError, "row 2: count is 120, not a share"),
        ({"date": "03/04/2026"}, {}, SheetError, "row 2: write the date '03/04/2026' as YYYY"),
        ({"plot": "7", "rep": 1}, {}, SheetError, "rows 2 and 3 are both plot '7'"),
    ],
)
def test_what_cannot_be_ranked_is_refused_with_its_cause(change, options, error, words):
    with pytest.raises(error, match=words):
        ranked([row | change for row in rows_of([[1, 2], [3, 4]])], **options)
