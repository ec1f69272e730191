"""Learning which items leaked and which persons know them, together.

Each item has leaked or not, and each person has the leak or not; someone who has it
knows a share of the leaked items. Belief propagation passes odds between persons and
items. The odds that an item sends to a person leave that person out, so nobody is tested
on a set of items learnt from their own responses.
"""

from dataclasses import dataclass

import numpy as np

from respcli.exam.estimates import logistic
from respcli.exam.sittings import Sittings

#: One person can raise an item's odds by this factor at most: a leak takes several.
MOST_FROM_ONE_PERSON = 20.0
#: Sizes and style stay at their starting values at first, or a faint leak would be
#: written off before it had been found.
_SEARCH_ROUNDS = 8
_MAX_ROUNDS = 25
#: A leak counts as found when its items explain the sample about 1,000 times better than chance.
MIN_GAIN = 7.0
MOST_LEAKS = 3


@dataclass(frozen=True)
class Leak:
    """Log likelihood ratios for persons and items, and each response's chance of being known.

    ``gain`` is how much better, in log likelihood, the learnt items explain the persons
    than the same number of items chosen blindly.
    """

    persons: np.ndarray
    items: np.ndarray
    known: np.ndarray
    share_of_persons: float
    gain: float

    @property
    def members(self) -> np.ndarray:
        """Who more likely than not has the leak."""
        return self.persons + _logit(self.share_of_persons) > 0


def find_leaks(data: Sittings, ratios: np.ndarray) -> list[Leak]:
    """Find separate leaks one after another, each among those whom the last did not explain."""
    leaks: list[Leak] = []
    while len(leaks) < MOST_LEAKS and (leak := _fit_leak(data, ratios)).gain > MIN_GAIN:
        leaks.append(leak)
        explained = data.spread(leak.members) | (leak.items > np.log(100))[data.item]
        ratios = np.where(explained, 1, ratios)
    return leaks


def _fit_leak(data: Sittings, ratios: np.ndarray) -> Leak:
    """Fit one leak to the responses' likelihood ratios, learning its sizes and style by EM."""
    of_persons, of_items = 0.03, 0.08
    styles = np.array([0.4, 0.1, 0.1], np.float32)
    to_items = np.zeros(ratios.shape[1], np.float32)
    items = np.zeros(data.n_items)
    for round_number in range(_MAX_ROUNDS):
        knowing = styles @ ratios
        excess = knowing - styles.sum()
        leaked = logistic((items + _logit(of_items)).astype(np.float32)[data.item] - to_items)
        to_persons = np.log1p(leaked * excess)
        persons = data.by_person(to_persons)
        has_leak = logistic(data.spread(persons + _logit(of_persons)) - to_persons)
        to_items = np.log1p(np.minimum(has_leak * excess, MOST_FROM_ONE_PERSON - 1))
        before, items = logistic(items + _logit(of_items)), data.by_item(to_items)

        beliefs = logistic(items + _logit(of_items))
        if round_number < _SEARCH_ROUNDS:
            continue
        if round_number > _SEARCH_ROUNDS + 3 and np.abs(beliefs - before).max() < 0.005:
            break
        both = leaked * has_leak
        both /= 1 + both * excess
        # Each estimate leans on a prior worth a few persons, items or responses.
        by_style = styles * (ratios @ both) + 3 / len(styles)
        styles = by_style / (both @ (1 + excess) + 5)
        styles *= min(1, 0.98 / styles.sum())
        members = float(logistic(persons + _logit(of_persons)).sum())
        of_persons = min((members + 1) / (data.n_persons + 30), 0.5)
        of_items = min((float(beliefs.sum()) + 1) / (data.n_items + 15), 0.5)

    blind = data.by_person(np.log1p(of_items * excess))
    gain = _explained(persons, of_persons) - max(_explained(blind, of_persons), 0)
    known = leaked * knowing / (1 + leaked * excess)
    return Leak(persons.astype(float), items, known, of_persons, gain)


def _logit(share: float) -> float:
    return float(np.log(share / (1 - share)))


def _explained(log_ratios: np.ndarray, share: float) -> float:
    """Return the log likelihood ratio of a sample in which this share have the leak."""
    return float(np.logaddexp(np.log1p(-share), np.log(share) + log_ratios.astype(float)).sum())
