"""Learning which items leaked and which persons know them, together.

Each item has leaked or not, and each person has the leak or not; someone who has it
knows a share of the leaked items. Belief propagation passes odds between persons and
items. The odds that an item sends to a person leave that person out, so nobody is tested
on a set of items learnt from their own responses.
"""

from dataclasses import dataclass

import numpy as np

from respcli.exam.models.person_estimates import logistic
from respcli.exam.sittings import Sittings

#: One person can raise an item's odds by this factor at most: a leak takes several.
MOST_FROM_ONE_PERSON = 20.0
#: The first rounds insist that there is a leak of the starting size and style, or a faint one
#: would be written off before it had been found.
_SEARCH_ROUNDS = 8
_MAX_ROUNDS = 25
#: A leak counts as found when its items explain the sample about 1,000 times better than chance.
MIN_GAIN = 7.0
MOST_LEAKS = 3


@dataclass(frozen=True)
class Pattern:
    """Each item's chance of being in a set, the share of persons who know it, and how.

    ``styles`` holds the chance that such a person knows one of the items in each style.
    """

    items: np.ndarray
    share: float
    styles: list[float]


@dataclass(frozen=True)
class Leak:
    """Log likelihood ratios for persons and items, and each response's chance of being known.

    ``gain`` is how much better, in log likelihood, the same persons being fast on the
    same items explains the sample than unconnected odd persons, or odd items, or neither.
    """

    persons: np.ndarray
    items: np.ndarray
    known: np.ndarray
    pattern: Pattern
    gain: float

    @property
    def members(self) -> np.ndarray:
        """Who more likely than not has the leak."""
        return self.persons + _logit(self.pattern.share) > 0

    @property
    def strength(self) -> float:
        """The log likelihood ratio of the median member."""
        return float(np.median(self.persons[self.members])) if self.members.any() else 0.0


def find_leaks(data: Sittings, ratios: np.ndarray) -> list[Leak]:
    """Find separate leaks one after another, each among those whom the last did not explain."""
    leaks: list[Leak] = []
    while len(leaks) < MOST_LEAKS and (leak := _fit_leak(data, ratios)).gain > MIN_GAIN:
        leaks.append(leak)
        explained = data.spread(leak.members) | (leak.items > np.log(100))[data.item]
        ratios = np.where(explained, 1, ratios)
    return leaks


def allow_for(
    data: Sittings, ratios: np.ndarray, patterns: list[Pattern]
) -> tuple[np.ndarray, np.ndarray]:
    """Set the ratios against an honest model in which groups with these patterns exist.

    Each ratio is divided by how well a pattern, and the person's other responses, predict it.
    The second result is each person's chance of being in such a group; NaN if there is none.
    """
    closest = np.full(data.n_persons, np.nan)
    for pattern in patterns:
        styles = np.array(pattern.styles, np.float32)
        excess = pattern.items.astype(np.float32)[data.item] * (styles @ ratios - styles.sum())
        own = np.log1p(excess)
        odds = data.by_person(own) + _logit(pattern.share)
        member = logistic(data.spread(odds) - own)
        ratios = ratios / np.maximum(1 + member * excess, 1)
        closest = np.fmax(closest, logistic(odds))
    return ratios, closest


def _fit_leak(data: Sittings, ratios: np.ndarray) -> Leak:
    """Fit one leak to the responses' likelihood ratios, learning its sizes and style by EM."""
    of_persons, of_items = 0.03, 0.08
    styles = np.array([0.4, 0.1, 0.1], np.float32)
    to_items = np.zeros(ratios.shape[1], np.float32)
    items = beliefs = np.zeros(data.n_items)
    for round_number in range(_MAX_ROUNDS):
        searching = round_number < _SEARCH_ROUNDS
        prior_odds = _odds_that_give if searching else lambda share, _: _logit(share)
        knowing = styles @ ratios
        excess = knowing - styles.sum()
        item_odds = items + prior_odds(of_items, items)
        leaked = logistic(item_odds.astype(np.float32)[data.item] - to_items)
        to_persons = np.log1p(leaked * excess)
        persons = data.by_person(to_persons)
        person_odds = persons + prior_odds(of_persons, persons)
        has_leak = logistic(data.spread(person_odds) - to_persons)
        to_items = np.log1p(np.minimum(has_leak * excess, MOST_FROM_ONE_PERSON - 1))
        items = data.by_item(to_items)
        if searching:
            continue

        before, beliefs = beliefs, logistic(items + _logit(of_items))
        if round_number > _SEARCH_ROUNDS + 2 and np.abs(beliefs - before).max() < 0.005:
            break
        both = leaked * has_leak
        both /= 1 + both * excess
        # Each estimate leans on a prior worth a few persons, items or responses.
        by_style = styles * (ratios @ both) + 3 / len(styles)
        styles = by_style / (both @ (1 + excess) + 5)
        styles *= min(1, 0.98 / styles.sum())
        of_persons = min((float(logistic(person_odds).sum()) + 1) / (data.n_persons + 30), 0.5)
        of_items = min((float(beliefs.sum()) + 1) / (data.n_items + 15), 0.5)

    # Bethe's approximation to the likelihood of the whole sample, with the sets integrated out.
    likelihood = (
        _explained(persons, of_persons)
        + _explained(data.by_item(np.log1p(has_leak * excess)), of_items)
        - float(np.log1p(leaked * has_leak * excess).sum(dtype=float))
    )
    odd_persons = _explained(data.by_person(np.log1p(of_items * excess)), of_persons)
    odd_items = _explained(data.by_item(np.log1p(of_persons * excess)), of_items)
    gain = likelihood - max(odd_persons, odd_items, 0)
    known = leaked * knowing / (1 + leaked * excess)
    pattern = Pattern(beliefs, of_persons, styles.tolist())
    return Leak(persons.astype(float), items, known, pattern, gain)


def _logit(share: float) -> float:
    return float(np.log(share / (1 - share)))


def _odds_that_give(share: float, log_ratios: np.ndarray) -> float:
    """Return, by bisection, the prior log odds under which the posterior share is ``share``."""
    low, high = _logit(share) - float(log_ratios.max()), _logit(share) - float(log_ratios.min())
    while high - low > 0.01:
        middle = (low + high) / 2
        low, high = (
            (middle, high) if logistic(log_ratios + middle).mean() < share else (low, middle)
        )
    return low


def _explained(log_ratios: np.ndarray, share: float) -> float:
    """Return the log likelihood ratio of a sample of which this share is in the leak."""
    return float(np.logaddexp(np.log1p(-share), np.log(share) + log_ratios.astype(float)).sum())
