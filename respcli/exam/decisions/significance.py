"""From likelihood ratios to evidence, p-values and q-values."""

import numpy as np
from scipy.special import ndtr

from respcli.exam.conventions import SMALLEST_P


def with_signs(log_ratio: np.ndarray, log_signs: np.ndarray, ceiling: float) -> np.ndarray:
    """Let signs that cannot accuse order the ratios under a ceiling that is too low to flag."""
    slowly = np.logaddexp(0, log_signs - np.log(ceiling))
    ranked = np.log(ceiling * slowly / (1 + slowly) + SMALLEST_P)
    return np.where(log_ratio > np.log(ceiling), log_ratio, ranked)


def ratio_p_value(log_ratios: np.ndarray) -> np.ndarray:
    """Return how often a log likelihood ratio L is reached, whatever the record holds.

    Summed over responses, L is about normal under the null, with some variance v and mean -v / 2.
    The v that makes L likeliest is 2L, which gives the normal tail beyond sqrt(2L). So a ratio
    near 1 has a p-value near one half.
    """
    return np.maximum(ndtr(-np.sign(log_ratios) * np.sqrt(2 * np.abs(log_ratios))), SMALLEST_P)


def anytime_p_value(log_e: np.ndarray) -> np.ndarray:
    """Return 1 over an e-value, which is a p-value however often it is looked at."""
    return np.maximum(np.exp(-np.maximum(log_e, 0)), SMALLEST_P)


def q_values(p_values: np.ndarray, tests: int = 0) -> np.ndarray:
    """Return Benjamini-Hochberg q-values among at least this many tests; NaN is not a test."""
    from scipy.stats import false_discovery_control

    result, tested = p_values.astype(float), ~np.isnan(p_values)
    if tested.any():
        scale = max(tests / tested.sum(), 1)
        result[tested] = np.minimum(false_discovery_control(result[tested]) * scale, 1)
    return result


def harmonic_mean(p_values: list[np.ndarray], weights: list[float]) -> np.ndarray:
    """Combine p-values that may be dependent; a NaN gives up its weight.

    A small weighted harmonic mean is itself very nearly a p-value (Wilson, 2019).
    """
    stacked = np.maximum(p_values, SMALLEST_P)
    shares = np.array(weights)[:, None] * ~np.isnan(stacked)
    total = np.where(shares.any(axis=0), shares.sum(axis=0), np.nan)
    return total / np.nansum(shares / stacked, axis=0)
