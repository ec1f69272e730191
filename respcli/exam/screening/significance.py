"""From statistics to p-values and q-values."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import betainc, logsumexp, ndtr

SMALLEST_P = 1e-300
#: The tail model takes over from the baseline's own quantiles at this p-value.
TAIL_START = 0.02
_BODY_LEVELS = np.concatenate([np.linspace(1, 0.2, 17), [0.15, 0.1, 0.07, 0.05, 0.03, TAIL_START]])
#: A likelihood ratio's tail decays at rate 1 when the null is true; that counts as this many
#: baseline persons in the tail.
_PRIOR_EXCEEDANCES = 20


@dataclass(frozen=True)
class Null:
    """How a log likelihood ratio is distributed among honest persons.

    The body is the baseline's own quantiles. A baseline cannot show how rare a one in
    100,000 value is, so beyond the top 2% the excess is exponential. If the model were
    exactly true its mean would be 1; it is the baseline's mean excess where that is larger,
    and its sampling error is integrated over, which makes the far tail heavier still.
    """

    quantiles: list[float] = field(default_factory=lambda: [0.0] * len(_BODY_LEVELS))
    mean_excess: float = 1.0
    exceedances: float = float(_PRIOR_EXCEEDANCES)

    @classmethod
    def fit(cls, values: np.ndarray) -> "Null":
        """Fit to a baseline's values, less those that no honest sample could hold."""
        values = values[~np.isnan(values) & ~beyond_doubt(values)]
        if not len(values):
            return cls()
        quantiles = np.quantile(values, 1 - _BODY_LEVELS, method="weibull")
        excess = values[values > quantiles[-1]] - quantiles[-1]
        weight = len(excess) + _PRIOR_EXCEEDANCES
        mean_excess = (excess.sum() + _PRIOR_EXCEEDANCES) / weight
        return cls(quantiles.tolist(), max(float(mean_excess), 1.0), float(weight))

    def tail(self, values: np.ndarray) -> np.ndarray:
        """Return how often a record like the baseline's reaches each value."""
        excess = np.maximum(values - self.quantiles[-1], 0) / self.mean_excess
        tail = (1 + excess / self.exceedances) ** -self.exceedances
        # Negated so that a value tied with several quantiles takes the largest p-value.
        return tail * np.interp(-values, -np.array(self.quantiles[::-1]), _BODY_LEVELS[::-1])

    def p_value(self, values: np.ndarray) -> np.ndarray:
        """Return p-values that hold for a record with fewer items or kinds of data, too."""
        return np.maximum(self.tail(values), ratio_p_value(values))


def mean_ratio(log_ratios: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """Return the log likelihood ratio for one of several equally likely alternatives."""
    return logsumexp(log_ratios, axis=0) - np.log(len(log_ratios))


def ratio_p_value(log_ratios: np.ndarray) -> np.ndarray:
    """Return how often a true log likelihood ratio L is reached, whatever the record holds.

    Summed over responses, L is about normal under the null, with some variance v and mean -v / 2.
    The v that makes L likeliest is 2L, which gives the normal tail beyond sqrt(2L). So a ratio
    near 1 has a p-value near one half.
    """
    return np.maximum(ndtr(-np.sign(log_ratios) * np.sqrt(2 * np.abs(log_ratios))), SMALLEST_P)


def beyond_doubt(log_ratios: np.ndarray) -> np.ndarray:
    """Mark the ratios that the e-value form of Benjamini-Hochberg rejects at 5%.

    It needs no null distribution (Wang and Ramdas, 2022), so it can clean a baseline.
    """
    return q_values(np.exp(-np.maximum(log_ratios, 0))) <= 0.05


def q_values(p_values: np.ndarray, tests: int = 0) -> np.ndarray:
    """Return Benjamini-Hochberg q-values among at least this many tests; NaN is not a test."""
    tested = np.flatnonzero(~np.isnan(p_values))
    order = tested[np.argsort(p_values[tested], kind="stable")]
    scaled = p_values[order] * max(tests, len(order)) / np.arange(1, len(order) + 1)
    result = np.full(len(p_values), np.nan)
    result[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1)
    return result


def harmonic_mean(p_values: list[np.ndarray], weights: list[float]) -> np.ndarray:
    """Combine p-values that may be dependent; a NaN gives up its weight.

    A small weighted harmonic mean is itself very nearly a p-value (Wilson, 2019).
    """
    stacked = np.maximum(p_values, SMALLEST_P)
    shares = np.array(weights)[:, None] * ~np.isnan(stacked)
    total = np.where(shares.any(axis=0), shares.sum(axis=0), np.nan)
    return total / np.nansum(shares / stacked, axis=0)


def excess_count_p(
    count: np.ndarray, exposure: np.ndarray, baseline: np.ndarray, baseline_exposure: np.ndarray
) -> np.ndarray:
    """Return the one-sided mid-p that a count's rate is above the baseline's.

    Given the sum of the two counts, the first is binomial with its share of the exposure.
    Counts need not be whole, so overdispersed ones can be divided by their dispersion.
    """
    share = exposure / np.maximum(exposure + baseline_exposure, 1e-12)
    return np.maximum(betainc(count + 0.5, baseline + 0.5, share), SMALLEST_P)


def robust_spread(values: np.ndarray) -> float:
    """Return the median absolute deviation, scaled to estimate a normal SD."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def excess_over_bulk(z: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return one-sided p-values for z-scores, against their bulk if it is wider or higher."""
    if among.sum() < 5:
        return ndtr(-z)
    centre = max(float(np.median(z[among])), 0)
    return np.maximum(ndtr((centre - z) / max(robust_spread(z[among]), 1)), SMALLEST_P)
