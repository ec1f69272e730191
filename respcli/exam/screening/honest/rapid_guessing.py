"""Responses that show haste and not knowledge: hurried endings and rapid guesses."""

from dataclasses import dataclass

import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.screening.honest.ability import logistic
from respcli.exam.screening.honest.items import Items

#: The two-sample t that the best cut must reach; about 1 in 2,000 steady persons do.
MIN_T = 4.5
MIN_LENGTH = 3
#: Speed that haste could explain counts only if the scores favour knowledge by these odds.
KNOWING_ODDS = 20.0
#: How often knowing an item turns a wrong answer into a right one.
RECALL = 0.9
#: A response shows no effort under this share of the item's median time, and under this many
#: seconds (the normative threshold of Wise and Ma, 2012).
EFFORTLESS_SHARE = 0.1
EFFORTLESS_SECONDS = 10.0
#: Rapid guessing is a finding from this share of responses, if the scores agree by these odds.
GUESSING_SHARE = 0.05
GUESSING_ODDS = 3.0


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
    # Haste lasts to the end. A quick stretch in the middle is followed by ordinary times.
    per_response = data.from_here_on(centred) / np.maximum(after, 1)
    lasting = per_response[(cut + data.bounds[1:] - 1) // 2] < per_response[cut] / 3
    quickens = (contrast[cut] > MIN_T * np.sqrt(variance)) & lasting
    # How many of the others who quicken know their items gives the odds before one's own scores.
    chance = np.zeros(data.n_persons)
    for _ in range(5):
        others = (chance.sum() - chance + 1) / (np.sum(quickens - chance) - (quickens - chance) + 1)
        chance = logistic(knowing + np.log(others)) * quickens
    rushes = quickens & (chance < KNOWING_ODDS / (1 + KNOWING_ODDS))
    hurried = data.spread(rushes) & (np.arange(len(residual)) >= data.spread(cut))
    return Rushing(hurried, np.where(rushes, cut - data.bounds[:-1] + 1, np.nan))


def guessing_ratios(data: Sittings, success: np.ndarray) -> np.ndarray:
    """Return each score's log likelihood ratio for a blind guess, against a ``success`` rate."""
    success = np.clip(success, data.chance, 0.99)
    ratio = np.where(data.correct, data.chance / success, (1 - data.chance) / (1 - success))
    return np.log(ratio) * data.scored


def score_ratio(data: Sittings, success: np.ndarray) -> np.ndarray:
    """Return how much likelier each score is on a known item."""
    if_right = 1 - RECALL + RECALL / np.maximum(success, data.chance)
    return np.where(data.scored, np.where(data.correct, if_right, 1 - RECALL), 1)


def effortless(data: Sittings, items: Items) -> np.ndarray:
    """Mark the responses too quick for the item to have been read.

    The share of the others is a person's response-time effort (Wise and Kong, 2005).
    """
    median = items.time_intensity - items.population.speed_mean
    threshold = np.minimum(median + np.log(EFFORTLESS_SHARE), np.log(EFFORTLESS_SECONDS))
    return data.timed & (data.log_time < threshold[data.item])


def find_guessers(
    data: Sittings, rapid: np.ndarray, hurried: np.ndarray, success: np.ndarray
) -> np.ndarray:
    """Mark those with many rapid or hurried responses that are about as right as blind guesses.

    Without scores nothing tells a rapid guess from a remembered answer, so it counts as a guess.
    """
    enough = np.maximum(GUESSING_SHARE * data.by_person(data.timed), 2)
    ratios = guessing_ratios(data, success)
    guessing = data.by_person(rapid & ~data.scored) >= enough
    for among in (rapid, hurried):
        at_chance = data.by_person(ratios * among) > np.log(GUESSING_ODDS)
        guessing |= at_chance & (data.by_person(among) >= enough)
    return guessing
