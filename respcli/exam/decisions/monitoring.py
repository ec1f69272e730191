"""Watching each item over time, with tests that stay valid however often they are repeated.

A likelihood ratio for "changed since period k", averaged over k with weights fixed in advance, is
an e-process: under the null it ever reaches 1 / a with a chance of at most a. The null allows for
the calibration's own error and for ordinary drift, neither of which shrinks as nights pass.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtr

from respcli.exam.conventions import BULK, DRIFT, RARE
from respcli.exam.hypotheses.accounts import mean_ratio
from respcli.exam.null.drift import excess_variance
from respcli.exam.null.sample import Sample

#: By how much an exposed item's log odds, of a right answer or of a quick one, might rise.
RISES = (0.4, 0.8, 1.6, 3.2)
#: "Changed before the window" has half the weight. Half of the rest goes to this many periods.
_EARLY_PERIODS = 8


@dataclass(frozen=True)
class Watch:
    """Weighted log ratios for each item and onset, NaN for an item not tested.

    ``trend`` holds, for each item and period, its scored responses, how many were right, and how
    many were expected to be; then its times, their summed quickness, and the sum expected.
    """

    quick: np.ndarray
    drift: np.ndarray
    trend: dict[str, np.ndarray]
    #: Each person's period, and when each period starts.
    period: np.ndarray
    periods: pl.Series


def watch_items(sample: Sample, period: np.ndarray, starts: pl.Series) -> Watch:
    """Test whether each item has become easier, or draws more quick right answers.

    An item whose usual values come from these very responses can only have changed among them.
    """
    data, items, baseline, own = sample.data, sample.records.items, sample.baseline, sample.own
    quickness, periods = sample.quickness * (data.correct | ~data.scored), len(starts)
    cell = data.item * periods + data.spread(period)

    def table(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, data.n_items * periods).reshape(-1, periods)

    success = sample.records.success * data.scored
    scored, right, expected = table(data.scored), table(data.correct), table(success)
    ratios = [logits * right - table(np.log1p(np.expm1(logits) * success)) for logits in RISES]
    drift = _easier(ratios, right - expected, table(success * (1 - success)), items.intercept_sd)

    # A response without a score counts as quick, right or wrong, so it is unlike the baseline's.
    like = data.timed & (data.scored | ~items.calibrated_scores.any())
    timed, quick = table(like), table(quickness * like)
    overall = (baseline.quickness.sum() + 1) / (baseline.responses.sum() + 2)
    usual = timed * ((baseline.quickness + 1) / (baseline.responses + 1 / overall))[:, None]
    # Grades are fractions, so they vary less than counts with the same mean.
    unit = max(float(quickness @ quickness) / max(float(quickness.sum()), 1e-9), 0.1)
    quicker = _quicker(quick / unit, usual / unit, (baseline.quickness + 1) / unit)
    # The quickest of all are rare enough to show a leak that the grades would dilute.
    rate = baseline.stray[:, 1] + ndtr(-BULK)
    quickest = _quicker(
        table((quickness >= 1) & like), timed * rate[:, None], rate * baseline.responses + 0.5
    )
    quicker = mean_ratio([quicker, quickest])
    return Watch(
        _weighted(quicker, timed, own | ~items.calibrated_times | baseline.from_sample),
        _weighted(drift, scored, own | ~items.calibrated_scores),
        {
            "scored": scored,
            "right": right,
            "right_expected": expected,
            "timed": timed,
            "quick": quick,
            "quick_expected": usual,
        },
        period,
        starts,
    )


def _split(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each item's sums before each period, and from it on."""
    before = np.cumsum(values, axis=1) - values
    return before, np.cumsum(values[:, ::-1], axis=1)[:, ::-1]


def _easier(
    ratios: list[np.ndarray], surplus: np.ndarray, information: np.ndarray, error: np.ndarray
) -> np.ndarray:
    """Return log ratios for having become easier, given each period's for each of RISES.

    An item's honest difficulty is normal around the calibration's, and the periods before an
    onset narrow it down. Dividing by 1 + information * variance integrates it out.
    """
    (surplus_before, surplus), (known, information) = _split(surplus), _split(information)
    variance = 1 / (1 / (error[:, None] ** 2 + DRIFT**2) + known)
    level = surplus_before * variance
    variance += (DRIFT / 2) ** 2
    variance += _excess(surplus / np.maximum(information, 1e-9) - level, information, variance)
    beyond = [
        _split(each)[1] - k * information * level for k, each in zip(RISES, ratios, strict=True)
    ]
    return mean_ratio(np.array(beyond) / (1 + information * variance))


def _quicker(count: np.ndarray, mean: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return negative binomial log ratios for a rate above one learnt from ``known`` counts."""
    # A cohort may be quicker on every item. A cap keeps a leak's items from passing for that.
    mean = mean * np.maximum(
        np.minimum(count, 2 * mean + 2).sum(axis=0) / (mean.sum(axis=0) + 1e-9), 1
    )
    (count_before, count), (mean_before, mean) = _split(count), _split(mean)
    shape = 1 / (1 / known[:, None] + DRIFT**2)
    mean *= (shape + count_before) / (shape + mean_before)
    variance = 1 / (shape + count_before) + (DRIFT / 2) ** 2
    shape = 1 / (
        variance + _excess(2 * (np.sqrt((count + 0.25) / (mean + 0.25)) - 1), mean, variance)
    )
    return mean_ratio(
        [
            (shape + count) * np.log((shape + mean) / (shape + k * mean)) + count * np.log(k)
            for k in np.exp(RISES)
        ]
    )


def _weighted(log_ratios: np.ndarray, takers: np.ndarray, learnt: np.ndarray) -> np.ndarray:
    """Weight the onsets. An item ``learnt`` from these responses has none before them."""
    later = _EARLY_PERIODS - 1 + np.arange(takers.shape[1])
    weights = _EARLY_PERIODS / 2 / (later * (later + 1))
    weights[0] = 1 / 2
    result = log_ratios + np.log(weights)
    result[learnt[:, None] & (_split(takers)[0] == 0)] = -np.inf
    result[~takers.any(axis=1) | np.isneginf(result).all(axis=1)] = np.nan
    return result


def onset_of_group(log_ratios: np.ndarray, members: float, period: np.ndarray) -> int:
    """Return the likeliest period from which persons with these log ratios had a leak."""
    fits = []
    for onset in range(int(period.max()) + 1):
        after = log_ratios[period >= onset]
        share = min(members / max(len(after), 1), 1 - RARE)
        fits.append(np.logaddexp(np.log1p(-share), np.log(share) + after).sum())
    return int(np.argmax(fits))


def _excess(change: np.ndarray, information: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return, for each onset, how much more the bulk of items has changed than is usual."""
    columns = zip(change.T, information.T, usual.T, strict=True)
    return np.array([excess_variance(*each) for each in columns])
