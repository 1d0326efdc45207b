"""What fitted models say of the genotypes: means, BLUPs, intervals, heritability and the test."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from pockmark.pipeline.interfaces import Array
from pockmark.trial.statistics.equations import Equations
from pockmark.trial.statistics.families import UPPER_TAIL, Evidence
from pockmark.trial.statistics.model import GENOTYPE, PLOT, Model
from pockmark.trial.statistics.reml import LEAST_VARIANCE, Fit, fit_effects

_GENOTYPES_AT_ONCE = 256
# An effect whose variance is this many times the typical one is held only by its wide prior.
_UNDETERMINED = 1e3

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


@dataclass(frozen=True)
class Estimates:
    """A value for each genotype, with its 95% interval."""

    value: Array
    low: Array
    high: Array

    def rows(self, lowest: float = -np.inf, highest: float = np.inf) -> list[list[float]]:
        """Each genotype's value, low and high. An interval stops at the end of the scale."""
        low = np.minimum(self.low.clip(lowest), self.value)
        high = np.maximum(self.high.clip(max=highest), self.value)
        return np.column_stack([self.value, low, high]).tolist()


@dataclass(frozen=True)
class Means:
    estimates: Estimates
    df: Array
    is_determined: Array
    check_correlations: Array  # of each genotype's error with each check's


class _Averaging:
    """Takes a genotype's effect to its mean over all replications, on the trait's own scale."""

    def __init__(self, fit: Fit) -> None:
        self._model, self._family = fit.model, fit.response.family
        self._replications = fit.response.base + fit.effects[fit.model.columns["replication"]]
        # On a curved scale, effects that average 0 still raise the mean.
        scatter = np.zeros(len(fit.linear))
        for name in fit.model.terms.random:
            scatter += fit.on_plots(name)
        self._scatter = scatter.std() * _NODES
        node_shares = _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
        self._shares = np.outer(fit.model.terms.replication_shares, node_shares)

    def means(self, effects: Array) -> Array:
        return (self._family.mean(self._linear(effects)) * self._shares).sum(axis=(1, 2))

    def combinations(self, effects: Array, genotypes: Array) -> tuple[Array, Array]:
        """The effects that each genotype's mean rests on, a column each, and the means' slopes."""
        slopes = (self._family.slope(self._linear(effects[genotypes])) * self._shares).sum(axis=2)
        columns = np.zeros((self._model.matrix.shape[1], len(genotypes)))
        columns[self._model.columns[GENOTYPE][genotypes], np.arange(len(genotypes))] = 1
        columns[self._model.columns["replication"]] = slopes.T / slopes.sum(axis=1)
        return columns, slopes.sum(axis=1)

    def _linear(self, effects: Array) -> Array:
        return effects[:, None, None] + self._replications[:, None] + self._scatter


class _Errors:
    """Error variances of combinations of effects, with Satterthwaite's degrees of freedom."""

    def __init__(self, fit: Fit, equations: Equations, linear: Array) -> None:
        self._model, self._equations = fit.model, equations
        self._growth = fit.response.family.error_growth(linear)
        self._names = [name for name in fit.model.random if not fit.is_zero(name)]
        information = fit.model.information(equations, fit.scores, self._growth, self._names)
        # That is taken from the residuals. Plots that agree too well leave none, yet they tell
        # no less of the dispersion than their number promises.
        promised = (self._growth * equations.weights) @ (1 - equations.leverages())
        information[0, 0] = max(information[0, 0], promised**2 / fit.model.terms.residual_df / 2)
        self._covariance = np.linalg.pinv(information, hermitian=True)

    def of(self, combinations: Array) -> tuple[Array, Array]:
        solved = self._equations.solve(combinations)
        variances = (combinations * solved).sum(axis=0)
        on_plots = self._equations.weights[:, None] * (self._model.matrix @ solved)
        slopes = [self._growth @ on_plots**2]
        for name in self._names:
            by_level = self._model.incidence(name).T @ on_plots
            slopes.append((by_level**2).sum(axis=0))
        doubt = (slopes * (self._covariance @ slopes)).sum(axis=0)
        with np.errstate(divide="ignore"):
            df = 2 * variances**2 / np.abs(doubt)
        return variances, np.clip(df, 1, self._model.terms.residual_df)


def adjusted_means(fit: Fit, checks: Array) -> Means:
    """From a fit with genotype fixed."""
    family, genotype = fit.response.family, fit.model.terms.genotype
    averaging, effects = _Averaging(fit), fit.effects[fit.model.columns[GENOTYPE]]
    totals = np.bincount(genotype, family.mean(fit.linear))
    shifts = family.inward_shift(totals, np.bincount(genotype), fit.dispersion)
    inward, inward_linear = effects + shifts, fit.linear + shifts[genotype]
    equations = fit.expected_equations(inward_linear)
    errors = _Errors(fit, equations, inward_linear)
    solved_checks = equations.solve(averaging.combinations(inward, checks)[0])
    parts = []
    for part in _in_parts(len(effects)):
        combinations, slopes = averaging.combinations(inward, part)
        parts.append((*errors.of(combinations), slopes, combinations.T @ solved_checks))
    variances, df, slopes, covariances = map(np.concatenate, zip(*parts, strict=True))
    known = Evidence(
        mean=averaging.means(effects),
        inward_mean=averaging.means(inward),
        variance=variances * slopes**2,
        total=totals,
        reach=stats.t.ppf(UPPER_TAIL, df),
        dispersion=fit.dispersion,
    )
    low, high = family.interval(known)
    mean = known.mean.copy()
    for end in family.ends:
        mean[np.bincount(genotype, fit.response.values != end) == 0] = end
    return Means(
        Estimates(mean, np.minimum(low, mean), np.maximum(high, mean)),
        df,
        variances < _UNDETERMINED * fit.response.typical_variance,
        covariances / np.sqrt(np.outer(variances, variances[checks])),
    )


def against_checks(means: Means, checks: Array) -> Estimates:
    """Each genotype's mean less the checks' average.

    The interval is recovered from those of the means (Zou and Donner's MOVER), so that it keeps
    their skew, and holds for a genotype with no damage.
    """
    own = means.estimates
    below, above = own.value - own.low, own.high - own.value

    def margin(own_side: Array, other_side: Array) -> Array:
        of_checks = np.tile(other_side[checks] / len(checks), (len(own_side), 1))
        # A check is part of the average that it is set against.
        own_side = own_side.copy()
        own_side[checks] *= 1 - 1 / len(checks)
        of_checks[checks, np.arange(len(checks))] = 0
        among_checks = (of_checks @ means.check_correlations[checks] * of_checks).sum(axis=1)
        shared = own_side * (means.check_correlations * of_checks).sum(axis=1)
        return np.sqrt(np.maximum(own_side**2 + among_checks - 2 * shared, 0))

    difference = own.value - own.value[checks].mean()
    return Estimates(
        difference, difference - margin(below, above), difference + margin(above, below)
    )


def blups(fit: Fit, df: Array) -> Estimates:
    """From a fit with genotype random, on the scale of the means."""
    averaging, effects = _Averaging(fit), fit.effects[fit.model.columns[GENOTYPE]]
    variances = np.empty(len(effects))
    for part in _in_parts(len(effects)):
        combinations, _ = averaging.combinations(effects, part)
        variances[part] = (combinations * fit.equations.solve(combinations)).sum(axis=0)
    half = stats.t.ppf(UPPER_TAIL, df) * np.sqrt(variances)
    return Estimates(*(averaging.means(effects + side * half) for side in (0, -1, 1)))


def cullis_heritability(fit: Fit) -> float:
    """One less the mean error variance of a difference of two BLUPs, over twice the genetic one."""
    if fit.is_zero(GENOTYPE):
        return 0.0
    own, count = fit.model.columns[GENOTYPE], fit.model.genotypes
    each = fit.equations.effect_variances()[own].sum()
    together = np.zeros(len(fit.effects))
    together[own] = 1
    of_differences = 2 * (each - together @ fit.equations.solve(together) / count) / (count - 1)
    return float(np.clip(1 - of_differences / (2 * fit.variances[GENOTYPE]), 0, 1))


def chance_of_no_difference(fit: Fit, df: float) -> float:
    """The p-value of a score test that all genotypes are alike, which is ANOVA's F if linear.

    It is taken where genotypes have no effect, so a clean one counts like any other.
    """
    model, response = fit.model, fit.response
    none = {GENOTYPE: LEAST_VARIANCE**2 * response.typical_variance}
    alike = fit_effects(Model(model.terms, genotype_is_random=True), response, fit.variances | none)
    pull = np.zeros(len(fit.effects))
    pull[model.columns[GENOTYPE]] = np.bincount(model.terms.genotype, alike.scores)
    statistic = pull @ fit.expected_equations(alike.linear).solve(pull)
    return float(stats.f.sf(statistic / (model.genotypes - 1), model.genotypes - 1, df))


def residuals(fit: Fit) -> Array:
    """Standardised deviance residuals. A plot that alone decides its fitted value has NaN."""
    family, values = fit.response.family, fit.response.values
    exact = values
    for end in family.ends:
        exact = np.where(values == end, abs(end - 1e-9), exact)
    misfit = family.deviances(values, fit.linear, fit.dispersion)
    misfit -= family.deviances(values, family.link(exact), fit.dispersion)
    freedom = 1 - fit.equations.leverages()
    is_free = fit.equations.weights * freedom * fit.response.typical_variance > 1 / _UNDETERMINED
    return np.sign(fit.scores) * np.sqrt(np.maximum(misfit, 0) / np.where(is_free, freedom, np.nan))


def fitted_values(fit: Fit) -> Array:
    """What each plot's genotype and place lead one to expect."""
    own = fit.on_plots(PLOT) if PLOT in fit.model.random else 0
    return fit.response.family.mean(fit.linear - own)


def _in_parts(count: int) -> list[Array]:
    return np.array_split(np.arange(count), -(-count // _GENOTYPES_AT_ONCE))
