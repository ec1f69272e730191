"""Pooling the draws of a few imputed copies.

Mixing the copies' draws gives the posterior only in the limit of many copies. With m of them,
their average is itself uncertain, and so is their spread (Rubin, 1987). The mixture is therefore
stretched about its mean, by a factor that is next to 1 when little was imputed.
"""

import numpy as np
from scipy.special import ndtri, stdtrit


def stretched(draws: np.ndarray) -> np.ndarray:
    """Mix (copies, draws, columns), and widen each column as Rubin's 95% interval is wider."""
    copies, mixed = len(draws), draws.reshape(-1, draws.shape[2])
    if copies == 1:
        return mixed
    means = draws.mean(axis=1)
    within, between = draws.var(axis=1).mean(axis=0), means.var(axis=0, ddof=1)
    added = (1 + 1 / copies) * between
    freedom = (copies - 1) * (1 + within / np.maximum(added, 1e-6 * within)) ** 2
    ratio = (within + added) / (within + (1 - 1 / copies) * between)
    factor = np.sqrt(ratio) * stdtrit(freedom, 0.975) / ndtri(0.975)
    return means.mean(axis=0) + factor.astype(draws.dtype) * (mixed - means.mean(axis=0))


def pooled(draws: np.ndarray, names: list[str], coefficients: int) -> np.ndarray:
    """As :func:`stretched`. After the coefficients, all are positive or are correlations."""
    later = np.arange(len(names)) >= coefficients
    correlation = later & [name.lstrip("`").startswith("cor(") for name in names]
    positive = later & ~correlation
    free = draws.copy()
    free[..., positive] = np.log(draws[..., positive])
    free[..., correlation] = np.arctanh(draws[..., correlation])
    result = stretched(free)
    result[:, positive] = np.exp(result[:, positive])
    result[:, correlation] = np.tanh(result[:, correlation])
    return result
