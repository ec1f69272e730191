"""A change point after which a person hurries: out of time, or no longer trying."""

from dataclasses import dataclass

import numpy as np

from respcli.exam.screening.sources.preknowledge import score_ratio
from respcli.exam.sittings import Sittings

#: The two-sample t that the best cut must reach; about 1 in 2,000 steady persons do.
MIN_T = 4.5
MIN_LENGTH = 3
#: Speed that haste could explain counts only if the scores favour knowledge by these odds.
KNOWING_ODDS = 20.0


@dataclass(frozen=True)
class Rushing:
    """``hurried`` marks responses; ``start`` counts from 1, and is NaN for steady persons."""

    hurried: np.ndarray
    start: np.ndarray


def find_rushing(data: Sittings, residual: np.ndarray, success: np.ndarray) -> Rushing:
    """Find, for each person, the cut after which residuals are lowest, if there is a clear one."""
    if not data.ordered:
        return Rushing(np.zeros(len(residual), bool), np.full(data.n_persons, np.nan))
    count = data.spread(data.by_person(data.timed))
    centred = (residual - data.spread(data.by_person(residual)) / np.maximum(count, 1)) * data.timed
    after = data.from_here_on(data.timed)
    long_enough = np.minimum(after, count - after) >= MIN_LENGTH
    balance = np.maximum(after * (count - after), 1) / np.maximum(count, 1)
    contrast = np.where(long_enough, -data.from_here_on(centred) / np.sqrt(balance), 0)

    cut = data.largest(contrast)
    # A few degrees of freedom at the model's variance steady the estimate on short tests.
    variance = (data.by_person(centred**2) - contrast[cut] ** 2 + 5) / (count[cut] + 3)
    knowing = data.from_here_on(np.log(score_ratio(data, success)))[cut]
    rushes = (contrast[cut] > MIN_T * np.sqrt(variance)) & (knowing < np.log(KNOWING_ODDS))
    hurried = data.spread(rushes) & (np.arange(len(residual)) >= data.spread(cut))
    return Rushing(hurried, np.where(rushes, cut - data.bounds[:-1] + 1, np.nan))


def guessing_ratios(data: Sittings, success: np.ndarray) -> np.ndarray:
    """Return each score's log likelihood ratio for a blind guess, against a ``success`` rate."""
    success = np.clip(success, data.chance, 0.99)
    ratio = np.where(data.correct, data.chance / success, (1 - data.chance) / (1 - success))
    return np.log(ratio) * data.scored
