"""Henderson's mixed-model equations, solved by the structure that a trial gives them.

An effect of one genotype never meets an effect of another in a plot. So the genotypes' part of the
matrix is a row of small blocks, and only the field's effects need a dense factorisation.
"""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import linalg, sparse

from pockmark.pipeline.interfaces import Array

Sparse: TypeAlias = Any

_ROWS_AT_ONCE = 512


class Equations:
    """The matrix `M'WM + diag(precisions)`, factorised.

    The first columns of `M` are the genotypes' effects, `block_size` for each in turn.
    """

    def __init__(
        self, matrix: Sparse, weights: Array, precisions: Array, genotypes: int, block_size: int
    ) -> None:
        self.matrix, self.weights = matrix, weights
        self._split = split = genotypes * block_size
        whole = (matrix.T @ sparse.diags(weights) @ matrix + sparse.diags(precisions)).tocsr()
        blocks = whole[:split, :split].tobsr((block_size, block_size))
        self._blocks_inverse = sparse.bsr_matrix(
            (np.linalg.inv(blocks.data), blocks.indices, blocks.indptr), blocks.shape
        ).tocsr()
        crossing = whole[:split, split:]
        self._absorbed = self._blocks_inverse @ crossing
        field = whole[split:, split:].toarray() - (crossing.T @ self._absorbed).toarray()
        self._factor = linalg.cholesky(field, lower=True, check_finite=False)
        self.log_determinant = float(
            np.linalg.slogdet(blocks.data)[1].sum() + 2 * np.log(self._factor.diagonal()).sum()
        )

    def solve(self, right: Array) -> Array:
        """The inverse times a vector, or times each column of a matrix."""
        own, field = right[: self._split], right[self._split :]
        field = field - self._absorbed.T @ own
        field = linalg.cho_solve((self._factor, True), field, check_finite=False)
        return np.concatenate([self._blocks_inverse @ own - self._absorbed @ field, field])

    def variances(self, combinations: Sparse) -> Array:
        """The error variance of each row's combination of effects."""
        own, field = combinations[:, : self._split], combinations[:, self._split :]
        variances = _row_sums(own.multiply(own @ self._blocks_inverse))
        field = (field - own @ self._absorbed).tocsr()
        for start in range(0, len(variances), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            variances[part] += _row_sums(field[part].multiply(field[part] @ self._field_inverse))
        return variances

    def effect_variances(self) -> Array:
        return self.variances(sparse.identity(self.matrix.shape[1], format="csr"))

    def leverages(self) -> Array:
        """How much of its own fitted value each plot decides."""
        return self.weights * self.variances(self.matrix)

    def unexplained(self, columns: Array) -> Array:
        """What the model leaves of each column of plot values, weighted: REML's `P` times it."""
        weights = self.weights[:, None]
        return weights * (columns - self.matrix @ self.solve(self.matrix.T @ (weights * columns)))

    @cached_property
    def _field_inverse(self) -> Array:
        lower, _ = linalg.lapack.dpotri(self._factor, lower=True)
        return np.ascontiguousarray(lower + np.tril(lower, -1).T)


def _row_sums(matrix: Sparse) -> Array:
    return np.asarray(matrix.sum(axis=1)).ravel()
