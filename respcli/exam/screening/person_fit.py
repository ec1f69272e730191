"""The person statistics of the literature, with its conventions.

They assume the textbook model and maximum-likelihood persons. They are reported for
comparison with other programs; no decision rests on them.
"""

import numpy as np

from respcli.exam.models.person_estimates import (
    ItemValues,
    estimate_ability,
    estimate_speed,
    success_chance,
)
from respcli.exam.sittings import Sittings

#: A response shows no effort under this share of the item's median time, and under this many
#: seconds (the normative threshold of Wise and Ma, 2012).
EFFORTLESS_SHARE = 0.1
EFFORTLESS_SECONDS = 10.0


def lz_star(data: Sittings, items: ItemValues, start: np.ndarray) -> np.ndarray:
    """Return the standardised log likelihood of each score pattern (Snijders, 2001).

    The weights, the logits, are freed of their projection on the slopes, which accounts
    for ability having been estimated from the same scores. Negative values mean misfit.
    """
    ability, _ = estimate_ability(data, items, data.scored, start=start)
    slope = items.slope[data.item]
    logit = slope * data.spread(ability) + items.intercept[data.item]
    success = success_chance(data, items, ability)
    variance = success * (1 - success) * data.scored
    with np.errstate(divide="ignore", invalid="ignore"):
        projection = data.by_person(variance * slope * logit) / data.by_person(variance * slope**2)
        spread = data.by_person(variance * (logit - data.spread(projection) * slope) ** 2)
        surplus = data.by_person((data.correct - success) * logit * data.scored)
        return np.where(spread > 1e-12, surplus / np.sqrt(spread), np.nan)


def known_item_statistics(
    data: Sittings, items: ItemValues, known: np.ndarray, start: np.ndarray
) -> dict[str, np.ndarray]:
    """Test whether each person is abler, or faster, on the known items than on the rest.

    ``known_score`` and ``known_time`` are signed roots of likelihood ratios (Sinharay, 2017,
    2020); ``known_joint`` sums the squares of the positive ones (Sinharay and Johnson, 2020).
    """
    inside = known[data.item]

    def best_fit(use: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ability, _ = estimate_ability(data, items, use, start=start)
        logit = items.slope[data.item] * data.spread(ability) + items.intercept[data.item]
        fit = -data.by_person(use * np.logaddexp(0, np.where(data.correct, -logit, logit)))
        return np.where(data.by_person(use) > 0, ability, np.nan), fit

    ability_in, fit_in = best_fit(data.scored & inside)
    ability_out, fit_out = best_fit(data.scored & ~inside)
    gain = np.maximum(fit_in + fit_out - best_fit(data.scored)[1], 0)
    score = np.sign(ability_in - ability_out) * np.sqrt(2 * gain)

    speed_in, information_in = estimate_speed(data, items, data.timed & inside)
    speed_out, information_out = estimate_speed(data, items, data.timed & ~inside)
    with np.errstate(divide="ignore"):
        time = (speed_in - speed_out) / np.sqrt(1 / information_in + 1 / information_out)
    joint = np.maximum(score, 0) ** 2 + np.maximum(time, 0) ** 2
    return {"known_score": score, "known_time": time, "known_joint": joint}


def effortless(data: Sittings, items: ItemValues, mean_speed: float) -> np.ndarray:
    """Mark the responses too quick for the item to have been read.

    The share of the others is a person's response-time effort (Wise and Kong, 2005).
    """
    median = items.time_intensity - mean_speed
    threshold = np.minimum(median + np.log(EFFORTLESS_SHARE), np.log(EFFORTLESS_SECONDS))
    return data.timed & (data.log_time < threshold[data.item])
