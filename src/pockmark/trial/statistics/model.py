"""A mixed model's terms, as the matrix that takes effects to plots."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from pockmark.pipeline.interfaces import Array
from pockmark.trial.statistics.equations import Equations, Sparse

GENOTYPE, PLOT, RESIDUAL = "genotype", "plot", "residual"

# A fixed effect is given so wide a prior that it only keeps a clean genotype short of infinity.
_FIXED_PRECISION = 1e-6


@dataclass(frozen=True)
class Terms:
    """Each plot's level of each term, numbered from 0."""

    genotype: Array
    replication: Array  # fixed
    replication_shares: Array  # each replication's weight in a mean
    interactions: dict[str, Array] = field(default_factory=dict)  # what genotype is crossed with
    field_effects: dict[str, Array] = field(default_factory=dict)  # blocks, rows and columns

    @property
    def random(self) -> list[str]:
        return [*self.interactions, *self.field_effects]

    @property
    def residual_df(self) -> int:
        """What the fixed effects leave."""
        return len(self.genotype) - count_of(self.genotype) - count_of(self.replication) + 1

    def without(self, *names: str) -> Self:
        return replace(
            self,
            interactions={n: v for n, v in self.interactions.items() if n not in names},
            field_effects={n: v for n, v in self.field_effects.items() if n not in names},
        )


def count_of(levels: Array) -> int:
    return int(levels.max()) + 1


class Model:
    def __init__(self, terms: Terms, *, genotype_is_random: bool) -> None:
        self.terms, self.genotypes = terms, count_of(terms.genotype)
        self.random = [GENOTYPE, *terms.random] if genotype_is_random else terms.random
        self._block_size = 1 + sum(map(count_of, terms.interactions.values()))
        starts = np.arange(self.genotypes) * self._block_size
        self.columns = {GENOTYPE: starts}  # of each term's effects
        used, at = [starts[terms.genotype]], 1
        for name, levels in terms.interactions.items():
            self.columns[name] = (starts[:, None] + at + np.arange(count_of(levels))).ravel()
            used.append(starts[terms.genotype] + at + levels)
            at += count_of(levels)
        at = self.genotypes * self._block_size
        for name, levels in {"replication": terms.replication, **terms.field_effects}.items():
            self.columns[name] = at + np.arange(count_of(levels))
            used.append(at + levels)
            at += count_of(levels)
        plots = np.tile(np.arange(len(terms.genotype)), len(used))
        self.matrix = sparse.csr_matrix(
            (np.ones(len(plots)), (plots, np.concatenate(used))), (len(terms.genotype), at)
        )
        # Fixed genotypes carry the overall level, so one replication's effect is held at 0.
        self._held = self.columns["replication"][: 0 if genotype_is_random else 1]

    def precisions(self, variances: dict[str, float], typical_variance: float) -> Array:
        """The inverse of each effect's prior variance."""
        precisions = np.full(self.matrix.shape[1], _FIXED_PRECISION / typical_variance)
        precisions[self._held] = 1e20 / typical_variance
        for name in self.random:
            precisions[self.columns[name]] = 1 / variances[name]
        return precisions

    def equations(self, weights: Array, precisions: Array) -> Equations:
        return Equations(self.matrix, weights, precisions, self.genotypes, self._block_size)

    def incidence(self, name: str) -> Sparse:
        """Which plots have each level of a term."""
        return self.matrix[:, self.columns[name]]

    def information(
        self, equations: Equations, scores: Array, error_growth: Array, names: list[str]
    ) -> Array:
        """REML's average information on the dispersion, and then on the named terms' variances."""
        shared = [self.incidence(name) @ (self.incidence(name).T @ scores) for name in names]
        directions = np.column_stack([error_growth * scores, *shared])
        return directions.T @ equations.unexplained(directions) / 2
