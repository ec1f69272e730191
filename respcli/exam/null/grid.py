"""Ability on a grid, which serves every item model alike."""

import numpy as np
from scipy import sparse

from respcli.exam.audit.sittings import Sittings

#: Where ability is evaluated, in population SDs from the population's mean.
GRID = np.linspace(-6.0, 6.0, 49)
#: Row k gives the coefficient of x**k in the quartic through five values at x = -2 to 2.
_QUARTIC = np.linalg.inv(np.vander(np.arange(-2.0, 3.0), increasing=True))


def logistic(logit: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + exp(-logit)); NumPy's tanh is vectorised and SciPy's expit is not."""
    return 0.5 + 0.5 * np.tanh(0.5 * logit)


def totals(data: Sittings, table: np.ndarray, column: np.ndarray, use: np.ndarray) -> np.ndarray:
    """Sum ``table[item, column]``, a row of values, over each person's responses in ``use``."""
    rows = table.reshape(-1, table.shape[2])
    parts = (use.astype(table.dtype), data.item * table.shape[1] + column, data.bounds)
    return sparse.csr_array(parts, shape=(data.n_persons, len(rows))) @ rows


def normalised(log_density: np.ndarray) -> np.ndarray:
    """Scale each row of log densities so that the densities sum to 1."""
    shifted = log_density - log_density.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def peak(
    log_density: np.ndarray, grid: np.ndarray, limit: float = np.inf
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return where each row is highest within ±``limit``, minus its curvature, and its height.

    Between grid points a row is taken to be the quartic through the five nearest.
    """
    step = grid[1] - grid[0]
    inside = np.abs(grid) <= max(limit, np.abs(grid).min())
    centre = np.clip(np.where(inside, log_density, -np.inf).argmax(axis=1), 2, len(grid) - 3)
    near = np.take_along_axis(log_density, centre[:, None] + np.arange(-2, 3), axis=1)
    a, b, c, d, e = _QUARTIC @ near.T
    low, high = (np.clip((edge - grid[centre]) / step, -2, 2) for edge in (-limit, limit))
    x = np.zeros(len(centre))
    for _ in range(5):
        bend = np.maximum(-(2 * c + x * (6 * d + x * 12 * e)), 1e-9)
        x = np.clip(x + (b + x * (2 * c + x * (3 * d + x * 4 * e))) / bend, low, high)
    return grid[centre] + step * x, bend / step**2, a + x * (b + x * (c + x * (d + x * e)))
