"""Watching each item over time, with tests that stay valid however often they are repeated.

A likelihood ratio for "changed since period k", averaged over k with weights fixed in advance, is
an e-process: under the null it ever reaches 1 / a with a chance of at most a. The null allows for
the calibration's own error and for ordinary drift, neither of which shrinks as nights pass.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from respcli.exam.screening.honest.drift import excess_variance
from respcli.exam.screening.honest.items import Items
from respcli.exam.screening.honest.stored import Baseline
from respcli.exam.screening.significance import mean_ratio
from respcli.exam.sittings import Sittings

#: How many logits easier an exposed item might be, and by how many items drift without comment.
EASIER, USUAL_DRIFT = (0.4, 0.8, 1.6), 0.1
#: How many times as many quick right answers it might get, and their usual relative change.
QUICKER, USUAL_CHANGE = (2.0, 4.0, 10.0), 0.15
#: The weight of "changed before the window began". Half of the rest goes to this many periods.
_FROM_THE_START, _EARLY_PERIODS = 0.5, 15


@dataclass(frozen=True)
class Watch:
    """Weighted log ratios for each item and onset, NaN for an item not tested.

    ``trend`` holds, for each item and period, its scored responses, how many were right, and how
    many were expected to be; then its times, their summed quickness, and the sum expected.
    """

    quick: np.ndarray
    drift: np.ndarray
    trend: dict[str, np.ndarray]


def log_e_value(by_onset: np.ndarray) -> np.ndarray:
    """Return each item's log e-value so far."""
    return logsumexp(by_onset, axis=1)


def watch_items(
    data: Sittings,
    items: Items,
    success: np.ndarray,
    quickness: np.ndarray,
    baseline: Baseline,
    period: np.ndarray,
    own: bool,
) -> Watch:
    """Test whether each item has become easier, or draws more quick right answers.

    An item whose usual values come from these very responses can only have changed among them.
    """
    periods = int(period.max()) + 1
    cell = data.item * periods + data.spread(period)

    def table(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, data.n_items * periods).reshape(-1, periods)

    def since(values: np.ndarray) -> np.ndarray:
        return np.cumsum(values[:, ::-1], axis=1)[:, ::-1]

    later = _EARLY_PERIODS - 1 + np.arange(periods)
    weights = np.log((1 - _FROM_THE_START) * _EARLY_PERIODS / (later * (later + 1)))
    weights[0] = np.log(_FROM_THE_START)

    def weighted(log_ratios: np.ndarray, takers: np.ndarray, learnt: np.ndarray) -> np.ndarray:
        result = log_ratios + weights
        before = takers.sum(axis=1, keepdims=True) - since(takers)
        result[learnt[:, None] & (before == 0)] = -np.inf
        result[~takers.any(axis=1) | np.isneginf(result).all(axis=1)] = np.nan
        return result

    success = success * data.scored
    scored, right, expected = table(data.scored), table(data.correct), table(success)
    information = since(table(success * (1 - success)))
    change = since(right - expected) / np.maximum(information, 1e-9)
    usual = items.intercept_sd**2 + USUAL_DRIFT**2
    variance = usual[:, None] + _excess(change, information, usual)
    ratios = [
        since(logits * right - table(np.log1p(np.expm1(logits) * success))) for logits in EASIER
    ]
    # Dividing so gives the ratio with a normal error in the item's usual difficulty integrated out.
    drift = mean_ratio(np.array(ratios) / (1 + information * variance))

    # A response without a score counts as quick, right or wrong, so it is unlike the baseline's.
    like = data.timed & (data.scored | ~items.calibrated_scores.any())
    timed, quick = table(like), table(quickness * like)
    overall = (baseline.quickness.sum() + 1) / (baseline.responses.sum() + 2)
    rate = (baseline.quickness + 1) / (baseline.responses + 1 / overall)
    # Grades are fractions, so they vary less than counts with the same mean.
    dispersion = max(float(quickness @ quickness) / max(float(quickness.sum()), 1e-9), 0.1)
    count, mean = since(quick) / dispersion, since(timed) * rate[:, None] / dispersion
    # A cohort may be quicker on every item. A cap keeps a leak's items from passing for that.
    mean *= np.maximum(np.minimum(count, 2 * mean + 2).sum(axis=0) / (mean.sum(axis=0) + 1e-9), 1)
    usual = dispersion / (baseline.quickness + 1) + USUAL_CHANGE**2
    root_change = 2 * (np.sqrt((count + 0.25) / (mean + 0.25)) - 1)
    shape = 1 / (usual[:, None] + _excess(root_change, mean, usual))
    # Negative binomial ratios: the usual rate has a gamma distribution.
    quicker = mean_ratio(
        [
            (shape + count) * np.log((shape + mean) / (shape + k * mean)) + count * np.log(k)
            for k in QUICKER
        ]
    )
    return Watch(
        weighted(quicker, timed, own | ~items.calibrated_times | baseline.from_sample),
        weighted(drift, scored, own | ~items.calibrated_scores),
        {
            "scored": scored,
            "right": right,
            "right_expected": expected,
            "timed": timed,
            "quick": quick,
            "quick_expected": timed * rate[:, None],
        },
    )


def onset_of_group(log_ratios: np.ndarray, members: float, period: np.ndarray) -> int:
    """Return the likeliest period from which persons with these log ratios had a leak."""
    fits = []
    for onset in range(int(period.max()) + 1):
        after = log_ratios[period >= onset]
        share = min(members / max(len(after), 1), 0.99)
        fits.append(np.logaddexp(np.log1p(-share), np.log(share) + after).sum())
    return int(np.argmax(fits))


def _excess(change: np.ndarray, information: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return, for each onset, how much more the bulk of items has changed than is usual."""
    return np.array(
        [excess_variance(*each, usual) for each in zip(change.T, information.T, strict=True)]
    )
