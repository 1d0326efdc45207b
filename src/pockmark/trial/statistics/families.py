"""How each kind of trait varies around its mean, and the intervals that suit it.

`linear` is a plot's mean on the scale where effects add up, and `dispersion` the one parameter of
the spread. A deviance is minus twice the log-likelihood, up to a constant.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from pockmark.pipeline.interfaces import Array

UPPER_TAIL = 0.975
NORMAL_REACH = float(stats.norm.ppf(UPPER_TAIL))

# An interval that spans this much on the log scale says nothing, and a wider one may overflow.
_WIDEST = 20.0


@dataclass(frozen=True)
class Evidence:
    """What is known of each genotype's mean."""

    mean: Array
    inward_mean: Array  # moved off the end of the scale, where the variance would be 0
    variance: Array  # of the mean, taken at `inward_mean`
    total: Array  # the sum of its plots' fitted values
    reach: Array  # Student's t for its degrees of freedom
    dispersion: float


class Family(ABC):
    name: str
    scale: str  # on which effects add up
    ends: tuple[float, ...] = ()  # values that lie at infinity on that scale
    most_dispersion = np.inf
    # Damage also scatters in proportion to its size, which some families' variance leaves out.
    needs_plot_effects = False

    @abstractmethod
    def link(self, mean: Array) -> Array: ...

    @abstractmethod
    def mean(self, linear: Array) -> Array: ...

    @abstractmethod
    def slope(self, linear: Array) -> Array:
        """The derivative of `mean`."""

    @abstractmethod
    def deviances(self, values: Array, linear: Array, dispersion: float) -> Array: ...

    @abstractmethod
    def interval(self, known: Evidence) -> tuple[Array, Array]: ...

    def scores(self, values: Array, linear: Array, dispersion: float) -> Array:
        """The first derivative of each plot's log-likelihood."""
        return (values - self.mean(linear)) / dispersion

    def weights(self, values: Array, linear: Array, dispersion: float) -> Array:
        """Minus its second derivative."""
        return self.slope(linear) / dispersion

    def expected_weights(self, linear: Array, dispersion: float) -> Array:
        return self.weights(self.mean(linear), linear, dispersion)

    def error_growth(self, linear: Array) -> Array:
        """How fast a plot's error variance on the linear scale grows with the dispersion."""
        return 1 / self.slope(linear)

    def spread_penalty(self, plots: int, dispersion: float) -> float:
        """The part of the deviance that depends on the dispersion alone."""
        return float(plots * np.log(dispersion))

    def typical_variance(self, values: Array) -> float:
        """The size of an effect's variance, for the search to start from."""
        return 1.0

    def typical_dispersion(self, values: Array) -> float:
        return float(values.var() / self.slope(self.link(values.mean())))

    def least_dispersion(self, values: Array, is_telling: Array) -> float:
        """A bound that keeps the search from taking a plot of 0 for a tiny, exact value.

        Where a plot can have no damage at all, damage comes in steps, and the dispersion is about
        the size of a step.
        """
        least = 1e-4 * self.typical_dispersion(values)
        if is_telling.any() and not np.isin(values[is_telling], self.ends).any():
            return least
        steps = np.abs(values[:, None] - self.ends)
        return max(least, float(steps[steps > 0].min()) / 2)

    def inward_shift(self, total: Array, plots: Array, dispersion: float) -> Array:
        """How far half an event more moves a genotype's effect away from the end of the scale."""
        return np.zeros_like(total)


class Normal(Family):
    name = "linear model"
    scale = "trait's own"

    def link(self, mean: Array) -> Array:
        return mean

    def mean(self, linear: Array) -> Array:
        return linear

    def slope(self, linear: Array) -> Array:
        return np.ones_like(linear)

    def deviances(self, values: Array, linear: Array, dispersion: float) -> Array:
        return (values - linear) ** 2 / dispersion

    def typical_variance(self, values: Array) -> float:
        return float(values.var())

    def least_dispersion(self, values: Array, is_telling: Array) -> float:
        return 1e-6 * float(values.var())

    def interval(self, known: Evidence) -> tuple[Array, Array]:
        half = known.reach * np.sqrt(known.variance)
        return known.mean - half, known.mean + half


class QuasiPoisson(Family):
    """The variance is in proportion to the mean."""

    name = "quasi-Poisson model"
    scale = "log"
    ends = (0.0,)
    event_size_is_estimated = needs_plot_effects = True

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def mean(self, linear: Array) -> Array:
        return np.exp(linear)

    def slope(self, linear: Array) -> Array:
        return np.exp(linear)

    def deviances(self, values: Array, linear: Array, dispersion: float) -> Array:
        return 2 * special.kl_div(values, np.exp(linear)) / dispersion

    def event_size(self, dispersion: float) -> float:
        """The unit in which a total varies as a Poisson count does."""
        return dispersion

    def inward_shift(self, total: Array, plots: Array, dispersion: float) -> Array:
        return np.log1p(self.event_size(dispersion) / 2 / total)

    def interval(self, known: Evidence) -> tuple[Array, Array]:
        """Jeffreys' interval for a negative binomial total, which is a scaled F distribution.

        Its numerator holds the chance in the counting, and its denominator all other variance.
        What rests on an estimated variance is widened as Student's t is.
        """
        events = known.total / self.event_size(known.dispersion)
        per_event = known.inward_mean / (events + 0.5)
        other = np.clip(known.variance / known.inward_mean**2 - 1 / (events + 0.5), 1e-6, _WIDEST)
        widening = (known.reach / NORMAL_REACH) ** 2 if self.event_size_is_estimated else 1
        shape = events / widening + 0.5
        centre = per_event * widening * shape
        margin = np.exp(np.minimum((known.reach - NORMAL_REACH) * np.sqrt(other), _WIDEST))
        low, high = stats.f.ppf([[1 - UPPER_TAIL], [UPPER_TAIL]], 2 * shape, 2 / other)
        return centre * low / margin, centre * np.minimum(high * margin, np.exp(_WIDEST))


class NegativeBinomial(QuasiPoisson):
    """The variance is `mean + dispersion * mean**2`, so it is never under Poisson's."""

    name = "negative binomial model"
    event_size_is_estimated = needs_plot_effects = False

    def deviances(self, values: Array, linear: Array, dispersion: float) -> Array:
        size, odds = 1 / dispersion, linear + np.log(dispersion)
        ways = special.gammaln(values + size) - special.gammaln(size) - special.gammaln(values + 1)
        return -2 * (ways + values * odds - (values + size) * np.logaddexp(0, odds))

    def scores(self, values: Array, linear: Array, dispersion: float) -> Array:
        mean = np.exp(linear)
        return (values - mean) / (1 + dispersion * mean)

    def weights(self, values: Array, linear: Array, dispersion: float) -> Array:
        mean = np.exp(linear)
        return mean * (1 + dispersion * values) / (1 + dispersion * mean) ** 2

    def error_growth(self, linear: Array) -> Array:
        return np.ones_like(linear)

    def spread_penalty(self, plots: int, dispersion: float) -> float:
        return 0.0

    def typical_dispersion(self, values: Array) -> float:
        return 1.0

    def least_dispersion(self, values: Array, is_telling: Array) -> float:
        """Below this, rounding spoils the difference of the gamma functions."""
        return 1e-4

    def event_size(self, dispersion: float) -> float:
        return 1.0


class QuasiBinomial(Family):
    """For percentages, whose variance shrinks towards 0 and towards 100."""

    name = "quasi-binomial model"
    scale = "logit"
    ends = (0.0, 100.0)
    most_dispersion = 100.0  # each plot is either clean or destroyed
    needs_plot_effects = True

    def link(self, mean: Array) -> Array:
        return special.logit(mean / 100)

    def mean(self, linear: Array) -> Array:
        return 100 * special.expit(linear)

    def slope(self, linear: Array) -> Array:
        return 100 * special.expit(linear) * special.expit(-linear)

    def deviances(self, values: Array, linear: Array, dispersion: float) -> Array:
        damaged = special.kl_div(values, self.mean(linear))
        return 2 * (damaged + special.kl_div(100 - values, self.mean(-linear))) / dispersion

    def inward_shift(self, total: Array, plots: Array, dispersion: float) -> Array:
        return self.link((total + dispersion / 2) / (plots + dispersion / 100)) - self.link(
            total / plots
        )

    def interval(self, known: Evidence) -> tuple[Array, Array]:
        """Jeffreys' interval for the number of trials that would give the same variance."""
        trials = known.inward_mean * (100 - known.inward_mean) / known.variance
        trials *= (NORMAL_REACH / known.reach) ** 2
        damaged = trials * known.mean / 100
        low, high = stats.beta.ppf(
            [[1 - UPPER_TAIL], [UPPER_TAIL]], damaged + 0.5, trials - damaged + 0.5
        )
        return 100 * low, 100 * high
