"""Rapid guesses: responses too quick for the item to have been read, and right only by chance."""

from dataclasses import dataclass

import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import FEWEST, NOTABLE
from respcli.exam.null.items import Items

#: The two-sample t that a change of pace must reach; about 1 in 2,000 steady persons do.
CHANGE_T = 4.5
#: A response shows no effort under this share of the item's median time, and under this many
#: seconds (the normative threshold of Wise and Ma, 2012).
EFFORTLESS_SHARE, EFFORTLESS_SECONDS = 0.1, 10.0


@dataclass(frozen=True)
class Guessing:
    """``guessed`` marks responses. Per person, ``effort`` is the share of responses that took
    some (Wise and Kong, 2005), and ``change_point`` where they began to hurry; NaN if nowhere."""

    guessed: np.ndarray
    effort: np.ndarray
    change_point: np.ndarray

    @classmethod
    def of(
        cls, data: Sittings, items: Items, residual: np.ndarray, success: np.ndarray
    ) -> "Guessing":
        """Find the effortless responses, and the hurried endings, that are right by chance.

        They must be a notable share of the record, with scores that clearly favour guessing.
        """
        median = items.time_intensity - items.population.speed_mean
        threshold = np.minimum(median + np.log(EFFORTLESS_SHARE), np.log(EFFORTLESS_SECONDS))
        effortless = data.timed & (data.log_time < threshold[data.item])
        change_point = _change_points(data, residual)
        place = np.arange(len(residual)) - data.spread(data.bounds[:-1]) + 1

        enough = np.maximum(NOTABLE * data.by_person(data.timed), 2)
        ratios, guessed = guessing_ratios(data, success), np.zeros(len(residual), bool)
        for among in (effortless, place >= data.spread(change_point)):
            at_chance = data.by_person(ratios * among) > -np.log(NOTABLE)
            guessed |= among & data.spread(at_chance & (data.by_person(among) >= enough))
        return cls(guessed, 1 - data.mean(1.0 * effortless, data.timed), change_point)


def guessing_ratios(data: Sittings, success: np.ndarray) -> np.ndarray:
    """Return each score's log likelihood ratio for a blind guess, against a ``success`` rate."""
    success = np.maximum(success, data.chance)
    ratio = np.where(data.correct, data.chance / success, (1 - data.chance) / (1 - success))
    return np.log(ratio) * data.scored


def _change_points(data: Sittings, residual: np.ndarray) -> np.ndarray:
    """Find, for each person, the cut after which residuals are lowest, if there is a clear one."""
    if not data.ordered:
        return np.full(data.n_persons, np.nan)
    count = data.spread(data.by_person(data.timed))
    centred = (residual - data.spread(data.by_person(residual)) / np.maximum(count, 1)) * data.timed
    after, total = data.from_here_on(data.timed), data.from_here_on(centred)
    balance = np.maximum(after * (count - after), 1) / np.maximum(count, 1)
    contrast = np.where(np.minimum(after, count - after) >= FEWEST, -total / np.sqrt(balance), 0)

    cut = data.largest(contrast)
    variance = (data.by_person(centred**2) - contrast[cut] ** 2) / np.maximum(count[cut] - 2, 1)
    # Haste lasts to the end. A quick stretch in the middle is followed by ordinary times.
    mean = total / np.maximum(after, 1)
    lasting = mean[(cut + data.bounds[1:] - 1) // 2] < mean[cut] / 2
    hurries = (contrast[cut] > CHANGE_T * np.sqrt(np.maximum(variance, 1))) & lasting
    return np.where(hurries, cut - data.bounds[:-1] + 1, np.nan)
