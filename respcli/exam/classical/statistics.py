"""The statistics of the literature for persons and pairs, with its conventions.

They assume the textbook model and maximum-likelihood persons. They are reported for
comparison with other programs; no decision rests on them.
"""

import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.null.grid import logistic, peak
from respcli.exam.null.items import Items
from respcli.exam.null.records import Records
from respcli.exam.null.speed import estimate_speed

#: Maximum-likelihood abilities are kept within this far of 0.
ABILITY_LIMIT = 4.0


def likeliest_ability(
    data: Sittings, items: Items, use: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's maximum-likelihood ability, and the log likelihood there."""
    ability, _, height = peak(items.log_likelihood(data, use), items.grid, ABILITY_LIMIT)
    return ability, height


def person_statistics(
    records: Records, ability: np.ndarray, listed: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Return the fit of scores and of times, and with ``listed`` items the tests for those."""
    data, recorded = records.data, records.recorded
    chi2 = data.by_person(records.lognormal[2] ** 2)
    columns = {
        "lz_star": lz_star(recorded, records.items, ability),
        "time_chi2": np.where(data.by_person(data.timed) > 0, chi2, np.nan),
    }
    if listed is not None:
        columns |= known_item_statistics(recorded, records.items, listed)
    return columns


def lz_star(data: Sittings, items: Items, ability: np.ndarray) -> np.ndarray:
    """Return the standardised log likelihood of each score pattern (Snijders, 2001).

    The weights, the logits, are freed of their projection on the slopes, which accounts
    for ability having been estimated from the same scores. Negative values mean misfit.
    """
    logit, slope = items.curve(data, ability)
    success = logistic(logit)
    variance = success * (1 - success) * data.scored
    with np.errstate(divide="ignore", invalid="ignore"):
        projection = data.by_person(variance * slope * logit) / data.by_person(variance * slope**2)
        spread = data.by_person(variance * (logit - data.spread(projection) * slope) ** 2)
        surplus = data.by_person((data.correct - success) * logit * data.scored)
        return np.where(spread > 1e-12, surplus / np.sqrt(spread), np.nan)


def known_item_statistics(data: Sittings, items: Items, known: np.ndarray) -> dict[str, np.ndarray]:
    """Test whether each person is abler, or faster, on the known items than on the rest.

    ``known_score`` and ``known_time`` are signed roots of likelihood ratios (Sinharay, 2017,
    2020); ``known_joint`` sums the squares of the positive ones (Sinharay and Johnson, 2020).
    """
    sides = (known[data.item], ~known[data.item])
    (ability_in, fit_in), (ability_out, fit_out) = (
        likeliest_ability(data, items, data.scored & side) for side in sides
    )
    gain = np.maximum(fit_in + fit_out - likeliest_ability(data, items, data.scored)[1], 0)
    both = np.all([data.by_person(data.scored & side) > 0 for side in sides], axis=0)
    score = np.where(both, np.sign(ability_in - ability_out) * np.sqrt(2 * gain), np.nan)

    timed = data.timed & items.has_times[data.item]
    (speed_in, information_in), (speed_out, information_out) = (
        estimate_speed(data, items, timed & side) for side in sides
    )
    with np.errstate(divide="ignore"):
        time = (speed_in - speed_out) / np.sqrt(1 / information_in + 1 / information_out)
    joint = np.maximum(score, 0) ** 2 + np.maximum(time, 0) ** 2
    return {"known_score": score, "known_time": time, "known_joint": joint}


class Matches:
    """Pairs' matching scores, right or wrong, with each item's ``chance`` of a match."""

    def __init__(
        self, data: Sittings, success: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> None:
        mine, theirs, self.pair = data.in_common(data.scored, first, second)
        self.size = len(first)
        self.chance = success[mine] * success[theirs] + (1 - success[mine]) * (1 - success[theirs])
        self.count = np.bincount(self.pair, data.correct[mine] == data.correct[theirs], self.size)

    def omega(self) -> np.ndarray:
        """Return the standardised count: the unconditional omega of Romero et al. (2015)."""
        mean = np.bincount(self.pair, self.chance, self.size)
        variance = np.bincount(self.pair, self.chance * (1 - self.chance), self.size)
        return (self.count - mean) / np.sqrt(np.where(variance > 0, variance, np.nan))

    def gbt_p(self) -> np.ndarray:
        """Return the count's exact upper tail (van der Linden and Sotaridona, 2006).

        The distribution of mismatches is built up item by item, as far as any pair needs it.
        """
        lengths = np.bincount(self.pair, minlength=self.size)
        chances = np.ones((lengths.max(initial=0), self.size))
        place = np.arange(len(self.pair)) - (np.cumsum(lengths) - lengths)[self.pair]
        chances[place, self.pair] = self.chance
        misses = (lengths - self.count).astype(int)
        exactly = np.zeros((misses.max(initial=0) + 1, self.size))
        exactly[0] = 1
        for chance in chances:
            exactly[1:] = exactly[1:] * chance + exactly[:-1] * (1 - chance)
            exactly[0] *= chance
        return np.cumsum(exactly, axis=0)[misses, np.arange(self.size)]
