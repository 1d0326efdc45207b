"""Ranks the genotypes of a table of plot values, by the fullest model that can be fitted."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from pockmark.errors import UsageError
from pockmark.pipeline.interfaces import Array
from pockmark.trial.statistics import estimates, kinds
from pockmark.trial.statistics.design import (
    Design,
    Unsupported,
    add_plot_effects,
    design_of,
    make_estimable,
)
from pockmark.trial.statistics.estimates import Estimates, Means
from pockmark.trial.statistics.families import Family
from pockmark.trial.statistics.kinds import Kind
from pockmark.trial.statistics.model import GENOTYPE, RESIDUAL, Model
from pockmark.trial.statistics.reml import Fit, NotFitted, Response, fit_variances
from pockmark.trial.statistics.table import DESIGN_ROLES, PlotTable, PlotValue
from pockmark.trial.statistics.wording import counted, listed

PLAIN_MEANS = "plain means"

_LEAST_SURE_DF = 10


@dataclass
class Entry:
    """One genotype. Each `low` and `high` bounds a 95% interval."""

    genotype: str
    plots: int
    mean: float
    low: float | None = None
    high: float | None = None
    blup: float | None = None
    blup_low: float | None = None
    blup_high: float | None = None
    check: bool = False
    vs_checks: float | None = None  # its mean less the average of the checks' means
    vs_checks_low: float | None = None
    vs_checks_high: float | None = None


@dataclass
class Ranking:
    """`dataclasses.asdict` of it is fit for `json.dumps`."""

    trait: str
    kind: Kind
    entries: list[Entry] = field(default_factory=list)  # the least damaged first
    date: str | None = None
    per_organ: bool = False
    method: str = PLAIN_MEANS
    fixed: list[str] = field(default_factory=list)  # the terms beside genotype, outermost first
    random: list[str] = field(default_factory=list)
    heritability: float | None = None
    p_value: float | None = None  # that genotypes differ by chance alone
    dispersion: float | None = None  # the residual's parameter, with genotype fixed
    variances: dict[str, float] = field(default_factory=dict)  # with genotype random
    columns_used: dict[str, str] = field(default_factory=dict)  # the role of each heading
    columns_not_used: dict[str, str] = field(default_factory=dict)  # why, if it has a role
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FittedPlot:
    plot: PlotValue
    fitted: float
    residual: float  # standardised


def rank(table: PlotTable) -> Ranking:
    """Ranks a table of one date, or of none."""
    return rank_with_residuals(table)[0]


def rank_with_residuals(table: PlotTable) -> tuple[Ranking, list[FittedPlot]]:
    if len(table.dates) > 1:
        raise UsageError(f"each date is ranked by itself: choose from {listed(table.dates)}")
    ranking = Ranking(table.trait, table.kind, per_organ="organs" in table.columns)
    if table.dates:
        table, ranking.date = table.on(table.dates[0]), table.dates[0].isoformat()
    if all(plot.value is None for plot in table.plots):
        ranking.notes = ["No plot has a value yet.", *table.notes]
        _name_columns(ranking, table, set(), {})
        return ranking, []
    design, fitted = design_of(table.plots), []
    ranking.entries = _plain_means(design, table.checks)
    try:
        fitted = _fit(ranking, design, table.limits)
        ranking.notes = design.notes + ranking.notes
        _name_columns(ranking, table, design.used_roles, design.reasons | design.given_up)
    except Unsupported as cause:
        causes = "; ".join(dict.fromkeys([*design.given_up.values(), str(cause)]))
        ranking.notes = [f"These are plain means, with no intervals or heritability: {causes}."]
        _name_columns(ranking, table, set(), dict.fromkeys(DESIGN_ROLES, "no model is fitted"))
    _set_against_checks(ranking.entries)
    ranking.notes += table.notes + _what_is_missing(table, design.genotypes)
    ranking.entries.sort(key=lambda entry: (round(entry.mean, 9), entry.high or 0, entry.genotype))
    return ranking, fitted


def _plain_means(design: Design, checks: list[str]) -> list[Entry]:
    genotype = design.terms.genotype
    totals = np.bincount(genotype, np.array([plot.value for plot in design.plots], float))
    means = totals / np.bincount(genotype, [plot.organs for plot in design.plots])
    return [
        Entry(name, int(plots), float(mean), check=name in checks)
        for name, plots, mean in zip(design.genotypes, np.bincount(genotype), means, strict=True)
    ]


def _fit(ranking: Ranking, design: Design, limits: tuple[float, float]) -> list[FittedPlot]:
    """Fills the ranking in, from the first model that fits."""
    values, organs = np.array([(plot.value, plot.organs) for plot in design.plots], float).T
    if np.ptp(values / organs) == 0:
        raise Unsupported("every plot has the same value")
    if len(design.genotypes) < 2:
        raise Unsupported("a model needs at least two genotypes")
    make_estimable(design)
    family = kinds.FAMILIES[ranking.kind]
    telling = _telling_plots(design, family, values)
    if family.needs_plot_effects:
        add_plot_effects(design, telling)
    while design.terms.random and not telling.any():
        design.simplify("every genotype is either clean or wholly damaged")
    while True:
        response = Response(family, values, organs, _telling_plots(design, family, values))
        try:
            return _fit_both_models(ranking, design, response, limits)
        except (NotFitted, np.linalg.LinAlgError):
            design.simplify("the values do not determine the model")


def _telling_plots(design: Design, family: Family, values: Array) -> Array:
    """Those outside a genotype or a replication that is wholly at an end of the scale."""
    telling = np.ones(len(values), bool)
    for end in family.ends:
        for levels in (design.terms.genotype, design.terms.replication):
            telling &= np.bincount(levels, values != end)[levels] > 0
    return telling


def _fit_both_models(
    ranking: Ranking, design: Design, response: Response, limits: tuple[float, float]
) -> list[FittedPlot]:
    """Genotype is fixed for the means, and random for the BLUPs and the heritability."""
    terms = design.terms
    fixed = fit_variances(Model(terms, genotype_is_random=False), response)
    checks = np.flatnonzero([entry.check for entry in ranking.entries])
    means = estimates.adjusted_means(fixed, checks)
    if means.is_determined.mean() <= 0.5 or not means.is_determined[checks].all():
        raise NotFitted
    random = fit_variances(Model(terms, genotype_is_random=True), response, fixed.variances)
    df = float(np.median(means.df))
    ranking.p_value = estimates.chance_of_no_difference(fixed, df)
    ranking.heritability = estimates.cullis_heritability(random)
    ranking.method = f"{'a' if not terms.random else 'a mixed'} {response.family.name}"
    ranking.fixed, ranking.random = design.fixed_roles, terms.random
    ranking.dispersion = fixed.dispersion
    ranking.variances = {
        name: 0.0 if random.is_zero(name) else random.variances[name]
        for name in (GENOTYPE, *terms.random)
    } | {RESIDUAL: random.dispersion}
    _fill_entries(ranking, means, estimates.blups(random, means.df), checks, limits)
    if terms.residual_df < _LEAST_SURE_DF:
        degrees = counted(terms.residual_df, "degree")
        ranking.notes.append(f"The error has {degrees} of freedom, so heritability is rough.")
    if ranking.p_value > 0.05:
        ranking.notes.append("The genotypes do not differ clearly: this order may be chance.")
    return _fitted_plots(design, fixed)


def _fill_entries(
    ranking: Ranking, means: Means, blups: Estimates, checks: Array, limits: tuple[float, float]
) -> None:
    own, predicted = means.estimates.rows(*limits), blups.rows(*limits)
    for at, entry in enumerate(ranking.entries):
        entry.mean, entry.low, entry.high = own[at]
        entry.blup, entry.blup_low, entry.blup_high = predicted[at]
    if len(checks):
        differences = estimates.against_checks(means, checks).rows()
        for entry, (_, low, high) in zip(ranking.entries, differences, strict=True):
            entry.vs_checks_low, entry.vs_checks_high = low, high
    if not means.is_determined.all():
        lost = [ranking.entries[at].genotype for at in np.flatnonzero(~means.is_determined)]
        ranking.entries = [entry for entry in ranking.entries if entry.genotype not in lost]
        ranking.notes.append(
            f"Not ranked, as their replications have no damage to compare with: {listed(lost)}."
        )


def _set_against_checks(entries: list[Entry]) -> None:
    if of_checks := [entry.mean for entry in entries if entry.check]:
        for entry in entries:
            entry.vs_checks = entry.mean - sum(of_checks) / len(of_checks)


def _fitted_plots(design: Design, fit: Fit) -> list[FittedPlot]:
    fitted, residuals = estimates.fitted_values(fit), estimates.residuals(fit)
    return [
        FittedPlot(plot, float(mean), float(residual))
        for plot, mean, residual in zip(design.plots, fitted, residuals, strict=True)
        if np.isfinite(residual)
    ]


def _name_columns(
    ranking: Ranking, table: PlotTable, used_roles: set[str], reasons: dict[str, str]
) -> None:
    for role, heading in table.columns.items():
        if role in DESIGN_ROLES and role not in used_roles:
            ranking.columns_not_used[heading] = reasons.get(role, "")
        else:
            ranking.columns_used[heading] = role
    ranking.columns_not_used |= table.unused


def _what_is_missing(table: PlotTable, genotypes: list[str]) -> list[str]:
    unvalued = Counter(plot.genotype for plot in table.plots if plot.value is None)
    notes = []
    if unvalued:
        notes.append(f"Left out for lack of a value: {counted(unvalued.total(), 'plot')}.")
    if unranked := sorted(unvalued.keys() - set(genotypes)):
        notes.append(f"Not ranked, for lack of a plot with a value: {listed(unranked)}.")
    return notes
