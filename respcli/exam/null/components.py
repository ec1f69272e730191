"""Patterns that many persons' residuals share: probabilistic principal components."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import MANY, NOTABLE, SEVERAL
from respcli.settings import DEFAULT_SEED

MOST_COMPONENTS = 8

Matrix: TypeAlias = np.ndarray | sparse.csr_array


def fit_components(data: Sittings, z: np.ndarray, use: np.ndarray) -> np.ndarray:
    """Return loadings, a column for each component that stands above random signs' own.

    ``z`` has variance near 1. The fit is that of Tipping and Bishop (1999), by EM, so that
    items a person never saw simply drop out.
    """
    z = z * use
    persons = int(np.count_nonzero(data.by_person(use)))
    # Each component needs several items and many persons.
    most = min(MOST_COMPONENTS, data.n_items // SEVERAL, persons // MANY)
    if most < 1 or not z.any():
        return np.zeros((data.n_items, 0))
    evened = z / np.sqrt(data.by_item(use) + MANY)[data.item]
    rng = np.random.default_rng(DEFAULT_SEED)
    strengths, directions = _leading(_matrix(data, evened), most, rng)
    signs = 2 * rng.integers(2, size=len(z), dtype=np.int8) - 1
    noise = _leading(_matrix(data, evened * signs), 1, rng)[0][0]
    # Taking out a person's level makes residuals a little negatively correlated, lifting the rest.
    real = strengths > noise * (1 + NOTABLE + persons / use.sum())
    variance = float(z @ z) / use.sum()
    loadings = directions[:, real] * np.sqrt(np.maximum(strengths[real] - variance, 1e-6))
    size = loadings.shape[1]
    seen, values = _matrix(data, use), _matrix(data, z)
    for _ in range(4 if size else 0):
        scores, covariance = _scores(seen, values, loadings, variance)
        moments = seen.T @ (outer(scores) + covariance.reshape(-1, size * size))
        moments = moments.reshape(-1, size, size) + MANY * np.eye(size)
        products = values.T @ scores
        loadings = np.linalg.solve(moments, products[:, :, None])[:, :, 0]
        variance = max((z @ z - np.sum(loadings * products)) / use.sum(), 0.1)
    return loadings


def component_scores(
    data: Sittings, z: np.ndarray, use: np.ndarray, loadings: np.ndarray
) -> np.ndarray:
    """Return where each person stands on each component."""
    return _scores(_matrix(data, use), _matrix(data, z * use), loadings, 1.0)[0]


def outer(rows: np.ndarray) -> np.ndarray:
    """Return each row's outer product with itself, flattened."""
    return (rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)


def _scores(
    seen: Matrix, values: Matrix, loadings: np.ndarray, variance: float
) -> tuple[np.ndarray, np.ndarray]:
    size = loadings.shape[1]
    precision = (seen @ outer(loadings)).reshape(-1, size, size) / variance + np.eye(size)
    covariance = np.linalg.inv(precision)
    return np.einsum("pij,pj->pi", covariance, values @ loadings / variance), covariance


def _matrix(data: Sittings, values: np.ndarray) -> Matrix:
    """A fixed form's matrix is full, and is multiplied several times faster if held so."""
    matrix = data.matrix(values)
    return matrix.toarray() if 2 * len(values) > data.n_persons * data.n_items else matrix


def _leading(matrix: Matrix, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalues of M'M with their vectors, by subspace iteration."""
    basis = rng.normal(size=(matrix.shape[1], min(MOST_COMPONENTS + 4, matrix.shape[1])))
    for _ in range(8):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
    projected = matrix @ basis
    values, rotation = np.linalg.eigh(projected.T @ projected)
    return values[::-1][:count], (basis @ rotation)[:, ::-1][:, :count]
