"""Genotype means, adjusted for replication, with their intervals and heritability."""

import math
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse, stats
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from pockmark.pipeline.interfaces import Array
from pockmark.schema.names import name_key
from pockmark.trial.observation import Observation

MAX_GENOTYPES = 1000

# These are bounded above, and do not spread more as they grow.
_LINEAR_TRAITS = ("score", "damaged_pct", "area_mm2", "score_probability")
_LEAST_SURE_DF = 10


@dataclass(frozen=True)
class Entry:
    genotype: str
    plots: int
    mean: float
    low: float | None = None  # of its 95% interval
    high: float | None = None


@dataclass
class Ranking:
    trait: str
    entries: list[Entry]  # the least damaged first
    method: str = "plain means"
    heritability: float | None = None
    p_value: float | None = None  # that genotypes differ by chance alone
    dispersion: float | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Data:
    values: Array
    genotype: Array
    replication: Array

    def only(self, kept: Array) -> "_Data":
        factors = (
            np.unique(f[kept], return_inverse=True)[1] for f in (self.genotype, self.replication)
        )
        return _Data(self.values[kept], *factors)

    def design(self) -> Array:
        """A column a genotype, then contrasts of the replications that sum to zero."""
        count = self.replication.max() + 1
        contrasts = np.vstack([np.eye(count - 1), -np.ones(count - 1)])
        return np.hstack(
            [np.eye(self.genotype.max() + 1)[self.genotype], contrasts[self.replication]]
        )

    def is_connected(self) -> bool:
        links = sparse.coo_matrix((np.ones(len(self.values)), (self.genotype, self.replication)))
        return bool(sparse.csgraph.connected_components(links.T @ links)[0] == 1)


def rank(samples: Iterable[Observation], trait: str) -> Ranking:
    spelling: dict[str, str] = {}
    rows, unvalued = [], Counter[str]()
    for sample in samples:
        genotype = spelling.setdefault(name_key(sample.plot.genotype), sample.plot.genotype)
        if trait in sample.traits and genotype:
            rows.append((sample.traits[trait], genotype, name_key(sample.plot.replication)))
        else:
            unvalued[genotype] += 1
    ranking = rank_values(rows, trait)
    if unvalued:
        ranking.notes.append(
            f"{unvalued.total()} plots have no value or no genotype, and are left out."
        )
    if unranked := sorted(set(unvalued) - {row[1] for row in rows} - {""}):
        shown = ", ".join(unranked[:20]) + ", …" * (len(unranked) > 20)
        ranking.notes.append(f"Not ranked, for lack of a complete plot: {shown}.")
    return ranking


def rank_values(rows: list[tuple[float, str, str]], trait: str) -> Ranking:
    """Each row is a plot's value, genotype and replication."""
    if not rows:
        return Ranking(trait, [], notes=["No plot is complete yet."])
    values, genotypes, replications = zip(*rows, strict=True)
    names, genotype = np.unique(genotypes, return_inverse=True)
    data = _Data(np.array(values, float), genotype, np.unique(replications, return_inverse=True)[1])
    plots, totals = np.bincount(genotype), np.bincount(genotype, data.values)
    ranking = Ranking(
        trait, [Entry(str(n), int(c), t / c) for n, c, t in zip(names, plots, totals, strict=True)]
    )
    if cause := _unsupported(data, trait):
        ranking.notes.append(f"These are plain means, with no intervals or heritability: {cause}.")
    else:
        _fit(ranking, data)
    ranking.entries.sort(key=lambda entry: (entry.mean, entry.high or 0, entry.genotype))
    return ranking


def _fitted_part(data: _Data, trait: str) -> Array:
    """On a log scale a genotype or a replication with no damage at all lies at minus infinity."""
    if trait in _LINEAR_TRAITS:
        return np.ones(len(data.values), bool)
    damaged = [np.bincount(f, data.values)[f] > 0 for f in (data.genotype, data.replication)]
    return damaged[0] & damaged[1]


def _unsupported(data: _Data, trait: str) -> str | None:
    if data.genotype.max() >= MAX_GENOTYPES:
        return f"the model takes up to {MAX_GENOTYPES} genotypes"
    if np.ptp(data.values) == 0:
        return "every plot has the same value"
    part = data.only(_fitted_part(data, trait))
    if part.genotype.max() == 0:
        return "a model needs at least two genotypes with damage"
    if not part.is_connected():
        return "the replications share no genotypes, so they cannot be compared"
    if len(part.values) <= part.genotype.max() + part.replication.max() + 1:
        return "too few genotypes are replicated to measure the error"
    return None


def _fit(ranking: Ranking, data: _Data) -> None:
    is_linear, kept = ranking.trait in _LINEAR_TRAITS, _fitted_part(data, ranking.trait)
    part, family = data.only(kept), families.Gaussian() if is_linear else families.Poisson()
    design, count = part.design(), part.genotype.max() + 1
    without_genotypes = np.hstack([np.ones((len(design), 1)), design[:, count:]])
    with warnings.catch_warnings(action="ignore"):  # of a perfect fit, which is handled below
        full, reduced = (
            GLM(part.values, x, family).fit(scale=1.0) for x in (design, without_genotypes)
        )
    if not full.converged:
        ranking.notes.append(
            "These are plain means, with no intervals or heritability: the model did not converge."
        )
        return
    # Counts cannot be more regular than Poisson's, whatever a small trial suggests.
    is_count = not is_linear and not ranking.trait.endswith(("_pct", "2"))
    dispersion = max(full.pearson_chi2 / full.df_resid, 1 if is_count else 1e-9)
    f_ratio = (reduced.deviance - full.deviance) / (count - 1) / dispersion
    ranking.method = "a linear model" if is_linear else "a quasi-Poisson model"
    ranking.dispersion, ranking.heritability = dispersion, max(0.0, 1 - 1 / max(f_ratio, 1e-9))
    ranking.p_value = float(stats.f.sf(f_ratio, count - 1, full.df_resid))
    reach = stats.t.ppf(0.975, full.df_resid) * full.bse[:count] * math.sqrt(dispersion)
    fitted = _on_the_traits_scale(full, count, reach, is_linear, data.replication.max() + 1)
    places = dict(zip(np.unique(data.genotype[kept]).tolist(), fitted.tolist(), strict=True))
    for index, entry in enumerate(ranking.entries):
        # With nothing seen, the bound is the mean that would give nothing once in 40 trials.
        bounds = places.get(index, (0, 0, -math.log(0.025) * dispersion / entry.plots))
        ranking.entries[index] = Entry(entry.genotype, entry.plots, *bounds)
    if full.df_resid < _LEAST_SURE_DF:
        ranking.notes.append(
            f"The error has {full.df_resid:g} degrees of freedom, so heritability is rough."
        )
    if ranking.p_value > 0.05:
        ranking.notes.append("The genotypes do not differ clearly: this order may be chance.")


def _on_the_traits_scale(
    full: Any, count: int, reach: Array, is_linear: bool, replications: int
) -> Array:
    """Each genotype's mean over all replications, and its bounds."""
    bounds = full.params[:count, None] + reach[:, None] * [0, -1, 1]
    if is_linear:
        return bounds
    effects = full.params[count:]
    return np.exp(bounds) * np.exp([*effects, -effects.sum()]).sum() / replications
