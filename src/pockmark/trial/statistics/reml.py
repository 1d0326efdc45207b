"""Estimates a model's variances by restricted maximum likelihood.

All effects are integrated out by Laplace's method, which for a linear model is exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

from pockmark.pipeline.interfaces import Array
from pockmark.trial.statistics.equations import Equations
from pockmark.trial.statistics.families import Family
from pockmark.trial.statistics.model import RESIDUAL, Model

# These are shares of a typical variance.
LEAST_VARIANCE, _MOST_VARIANCE, _FIRST_VARIANCE = 1e-7, 1e3, 0.1

_MOST_NEWTON_STEPS, _LONGEST_STEP, _SETTLED_STEP = 100, 5.0, 1e-5
# A gradient is roughly the distance from the optimum, in standard errors.
_SETTLED_GRADIENT, _TOLERABLE_GRADIENT = 2e-4, 0.1


class NotFitted(Exception):
    """The values do not determine this model."""


@dataclass(frozen=True)
class Response:
    family: Family
    values: Array
    organs: Array  # 1, unless the value is a total on a log scale
    is_telling: Array  # which plots can show the dispersion: a clean genotype's cannot

    @cached_property
    def base(self) -> float:
        """The linear predictor of an average organ. Effects are departures from it."""
        return float(self.family.link(self.values.sum() / self.organs.sum()))

    @cached_property
    def offsets(self) -> Array:
        return self.base + np.log(self.organs)

    @cached_property
    def typical_variance(self) -> float:
        return self.family.typical_variance(self.values)


@dataclass(frozen=True)
class Fit:
    model: Model
    response: Response
    variances: dict[str, float]  # of each random term, and the dispersion as RESIDUAL
    effects: Array
    equations: Equations

    @property
    def dispersion(self) -> float:
        return self.variances[RESIDUAL]

    @property
    def linear(self) -> Array:
        return self.response.offsets + self.model.matrix @ self.effects

    @property
    def precisions(self) -> Array:
        return self.model.precisions(self.variances, self.response.typical_variance)

    @property
    def scores(self) -> Array:
        return self.response.family.scores(self.response.values, self.linear, self.dispersion)

    def on_plots(self, name: str) -> Array:
        """Each plot's effect of one term."""
        return self.model.incidence(name) @ self.effects[self.model.columns[name]]

    def is_zero(self, name: str) -> bool:
        """Whether a term's variance ended at its lower bound."""
        return self.variances[name] < 2 * LEAST_VARIANCE * self.response.typical_variance

    def expected_equations(self, linear: Array) -> Equations:
        """The equations that plots with these predictors would give on average."""
        weights = self.response.family.expected_weights(linear, self.dispersion)
        return self.model.equations(weights, self.precisions)


def fit_variances(model: Model, response: Response, start: dict[str, float] | None = None) -> Fit:
    """Finds the variances that make the values likeliest, and the effects that go with them."""
    search = _Search(model, response)
    position = search.first_position(start or {})
    # The optimiser's first step is the whole gradient, which from afar would overshoot.
    damping = max(1, np.abs(search.objective(position, 1)[1] / search.stretch).max())
    found = optimize.minimize(
        search.objective,
        position,
        args=(damping,),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(*search.bounds),
        options={"gtol": _SETTLED_GRADIENT / damping, "ftol": 1e-13, "maxfun": 150},
    )
    still_to_go = np.clip(found.x - found.jac * damping, *search.bounds) - found.x
    if not np.abs(still_to_go).max() < _TOLERABLE_GRADIENT:
        raise NotFitted
    return search.fit_at(found.x)


class _Search:
    """The variances as the optimiser sees them.

    A position is log(variance + cushion), which unlike the plain log can arrive at zero. A term
    with more levels is known better, and is stretched so that all are about as steep.
    """

    def __init__(self, model: Model, response: Response) -> None:
        self._model, self._response = model, response
        self._names = [RESIDUAL, *model.random]
        self._typical = np.full(len(self._names), response.typical_variance)
        self._typical[0] = response.family.typical_dispersion(response.values)
        self._least = self._typical * LEAST_VARIANCE
        self._least[0] = response.family.least_dispersion(response.values, response.is_telling)
        self._cushion = self._typical * 0.02
        levels = [model.terms.residual_df, *(len(model.columns[name]) for name in model.random)]
        self.stretch = np.sqrt(levels) / 2
        most = np.maximum(self._typical, self._least) * _MOST_VARIANCE
        most[0] = min(most[0], response.family.most_dispersion)
        self.bounds = self._position_of(self._least), self._position_of(most)
        self._last: Fit | None = None

    def first_position(self, known: dict[str, float]) -> Array:
        guesses = dict(zip(self._names, self._typical * _FIRST_VARIANCE, strict=True)) | known
        position = self._position_of(np.array([guesses[name] for name in self._names]))
        return position.clip(*self.bounds)

    def fit_at(self, position: Array) -> Fit:
        variances = np.maximum(np.exp(position / self.stretch) - self._cushion, self._least)
        named = dict(zip(self._names, variances.tolist(), strict=True))
        self._last = fit_effects(self._model, self._response, named, self._last)
        return self._last

    def objective(self, position: Array, damping: float) -> tuple[float, Array]:
        fit = self.fit_at(position)
        slopes = np.exp(position / self.stretch) / self.stretch
        return _criterion(fit) / damping, _gradient(fit) * slopes / damping

    def _position_of(self, variances: Array) -> Array:
        return self.stretch * np.log(variances + self._cushion)


def fit_effects(
    model: Model, response: Response, variances: dict[str, float], near: Fit | None = None
) -> Fit:
    """Finds the likeliest effects for given variances, by Newton's method."""
    family, values, dispersion = response.family, response.values, variances[RESIDUAL]
    precisions = model.precisions(variances, response.typical_variance)
    effects = near.effects if near else np.zeros(len(precisions))
    unit = np.sqrt(response.typical_variance)

    def misfit(effects: Array) -> float:
        linear = response.offsets + model.matrix @ effects
        return float(family.deviances(values, linear, dispersion).sum() + precisions @ effects**2)

    equations = None
    for _ in range(_MOST_NEWTON_STEPS):
        linear = response.offsets + model.matrix @ effects
        weights = family.weights(values, linear, dispersion)
        if equations is None or not np.array_equal(weights, equations.weights):
            equations = model.equations(weights, precisions)
        uphill = model.matrix.T @ family.scores(values, linear, dispersion) - precisions * effects
        step = equations.solve(uphill)
        length = np.abs(step).max() / unit
        if length < _SETTLED_STEP:
            return Fit(model, response, variances, effects + step, equations)
        if family.ends:
            step *= min(1, _LONGEST_STEP / length)
        # Near the end, rounding hides whether a step helps, and there it always does.
        before = misfit(effects)
        while np.abs(step).max() > 0.01 * unit and not misfit(effects + step) <= before:
            step /= 2
        effects = effects + step
    raise NotFitted


def _criterion(fit: Fit) -> float:
    """Minus twice the restricted log-likelihood, up to a constant."""
    response, precisions = fit.response, fit.precisions
    return float(
        response.family.deviances(response.values, fit.linear, fit.dispersion).sum()
        + response.family.spread_penalty(response.is_telling.sum(), fit.dispersion)
        + precisions @ fit.effects**2
        - np.log(precisions).sum()
        + fit.equations.log_determinant
    )


def _gradient(fit: Fit) -> Array:
    """The criterion's derivative by the dispersion, and then by each random term's variance."""
    model, family, values = fit.model, fit.response.family, fit.response.values
    linear, dispersion = fit.linear, fit.dispersion
    plot_variances = fit.equations.variances(model.matrix)
    effect_variances = fit.equations.effect_variances()
    # A variance moves the effects, they move the weights, and those move the determinant.
    weight_slopes = _slope(lambda by: family.weights(values, linear + by, dispersion))
    feedback = fit.equations.solve(model.matrix.T @ (plot_variances * weight_slopes))
    feedback_on_plots = model.matrix @ feedback

    def with_dispersion(log_factor: float) -> Array:
        moved = dispersion * np.exp(log_factor)
        return (
            family.deviances(values, linear, moved).sum()
            + family.spread_penalty(fit.response.is_telling.sum(), moved)
            + plot_variances @ family.weights(values, linear, moved)
            + feedback_on_plots @ family.scores(values, linear, moved)
        )

    gradient = [float(_slope(with_dispersion)) / dispersion]
    for name in model.random:
        own, variance = model.columns[name], fit.variances[name]
        seen = effect_variances[own] + fit.effects[own] * (fit.effects[own] - feedback[own])
        gradient.append((variance - seen).sum() / variance**2)
    return np.array(gradient)


def _slope(function: Callable[[float], Array], step: float = 1e-3) -> Array:
    """A function's derivative at 0, by central differences."""
    return (function(step) - function(-step)) / (2 * step)
