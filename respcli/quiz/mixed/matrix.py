"""A design matrix in two parts, as sparse products are slow on columns that are full."""

from typing import NamedTuple

import numpy as np
from scipy import sparse


class Matrix(NamedTuple):
    """A sparse matrix, to whose first columns the lines of ``dense`` are added."""

    dense: np.ndarray
    rest: sparse.csr_array

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """Return each row's predictor, for coefficients along the last axis."""
        return coefficients[..., : len(self.dense)] @ self.dense + (self.rest @ coefficients.T).T

    def sums(self, weight: np.ndarray) -> np.ndarray:
        """Return the weighted sum of each column."""
        sums = weight @ self.rest
        sums[: len(self.dense)] += self.dense @ weight
        return sums

    def gram(self, weight: np.ndarray | None = None) -> sparse.csr_array:
        """Return the weighted cross-products of the columns."""
        dense, rest = self
        if weight is not None:
            dense, rest = dense * weight, sparse.diags_array(weight) @ rest
        # Half of the dense columns' own products go here, and the transpose adds the other half.
        side = self.rest.T @ dense.T
        side[: len(dense)] += dense @ self.dense.T / 2
        side = sparse.csr_array(side)
        side.resize(rest.shape[1], rest.shape[1])
        return (self.rest.T @ rest + side + side.T).tocsr()
