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

    def rising(hit: np.ndarray, chance: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Return log ratios for the odds of a hit having risen, for each item and onset.

        An item's honest log odds are normal around the calibration's, and the periods before an
        onset narrow them down. Dividing by 1 + information * variance integrates them out.
        """
        hits = table(hit)
        surplus_before, surplus = _split(hits - table(chance))
        known, information = _split(table(chance * (1 - chance)))
        variance = 1 / (1 / (variance[:, None] + DRIFT**2) + known)
        level, variance = surplus_before * variance, variance + (DRIFT / 2) ** 2
        change = surplus / np.maximum(information, 1e-9) - level
        onsets = zip(change.T, information.T, variance.T, strict=True)
        variance += [excess_variance(*each) for each in onsets]
        ratios = [_split(k * hits - table(np.log1p(np.expm1(k) * chance)))[1] for k in RISES]
        beyond = ratios - np.multiply.outer(RISES, information * level)
        return mean_ratio(beyond / (1 + information * variance))

    success = sample.records.success * data.scored
    # A response without a score counts as quick, right or wrong, so it is unlike the baseline's.
    like = data.timed & (data.scored | ~items.calibrated_scores.any())
    overall = (baseline.quickness.sum() + 1) / (baseline.responses.sum() + 2)
    usual = ((baseline.quickness + 1) / (baseline.responses + 1 / overall))[data.item] * like
    graded = rising(quickness * like, usual, 1 / (baseline.quickness + 1))
    # The quickest of all are rare enough to show a leak that the grades would dilute.
    rate = baseline.stray[:, 1] + ndtr(-BULK)
    far = (quickness >= 1) & like
    quickest = rising(far, rate[data.item] * like, 1 / (rate * baseline.responses + 1))
    easier = rising(data.correct, success, items.intercept_sd**2)
    parts = (data.scored, data.correct, success, like, quickness * like, usual)
    names = ("scored", "right", "right_expected", "timed", "quick", "quick_expected")
    trend = {name: table(values) for name, values in zip(names, parts, strict=True)}
    untimed = own | ~items.calibrated_times | baseline.from_sample
    quick = _weighted(mean_ratio([graded, quickest]), trend["timed"], untimed)
    drift = _weighted(easier, trend["scored"], own | ~items.calibrated_scores)
    return Watch(quick, drift, trend, period, starts)


def _split(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each item's sums before each period, and from it on."""
    before = np.cumsum(values, axis=1) - values
    return before, np.cumsum(values[:, ::-1], axis=1)[:, ::-1]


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
