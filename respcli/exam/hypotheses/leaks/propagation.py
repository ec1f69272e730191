"""Belief propagation between the persons and the items of one leak.

Each item has leaked or not, and if so with one answer. Each person has the leak or not. What an
item tells a person leaves that person out, so nobody is tested on a key learnt from their own
responses.
"""

from dataclasses import dataclass

import numpy as np

from respcli.exam.conventions import NOTABLE
from respcli.exam.hypotheses.likelihood import Observed, Ratios
from respcli.exam.null.grid import logistic
from respcli.exam.null.options import RIGHT


@dataclass(frozen=True)
class Sizes:
    """The shares of persons and of items in a leak, and of its answers that are wrong."""

    persons: float
    items: float
    wrong: float


class Messages:
    """The state of the propagation among some persons.

    ``items`` has a log likelihood ratio for each item and answer, and ``persons`` one for each
    person. Per response, and without that response: ``member`` is the chance that its person has
    the leak, ``leaked`` that its item is in it, and ``matched`` that it is in it with this answer.
    """

    def __init__(self, seen: Observed, shares: np.ndarray, member: np.ndarray) -> None:
        """Start from each person's chance of being a ``member``; ``shares`` are of each option."""
        self.seen, self.shares = seen, shares
        data = seen.data
        self.cell = data.item * shares.shape[1] + np.maximum(seen.option, RIGHT)
        self.member = data.spread(member.astype(np.float32))
        self.items, self.persons = np.zeros(shares.shape), np.zeros(data.n_persons)
        self.leaked = self.matched = self.to_persons = np.zeros(len(data.item), np.float32)

    def item_ratios(self, sizes: Sizes) -> np.ndarray:
        """Return each item's log likelihood ratio for having leaked, with any answer."""
        return np.logaddexp.reduce(self.items + self._prior(sizes), axis=1)

    def beliefs(self, sizes: Sizes, fixed: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the chance that each item has not leaked, and that it has with each answer."""
        ratios = self.item_ratios(sizes)
        odds = ratios + prior_odds(sizes.items, ratios, fixed)
        answers = np.exp(self.items + self._prior(sizes) - ratios[:, None])
        return logistic(-odds), logistic(odds)[:, None] * answers

    def exchange(self, ratios: Ratios, sizes: Sizes, fixed: bool = False) -> None:
        """Pass one round of messages. With a ``fixed`` prevalence, the leak keeps its size."""
        data = self.seen.data
        # One person can raise an item's odds only so far: a leak takes several.
        self.items, other, same = self._to_items(ratios, 1 / NOTABLE)
        safe, answers = self.beliefs(sizes, fixed)
        rest = np.maximum(answers.sum(axis=1, keepdims=True) - answers, 0)
        matched = answers.astype(np.float32).ravel()[self.cell] / same
        leaked = rest.astype(np.float32).ravel()[self.cell] / other + matched
        total = safe.astype(np.float32)[data.item] + leaked
        self.leaked, self.matched = leaked / total, matched / total

        self.to_persons = np.log(1 + self._excess(ratios))
        self.persons = data.by_person(self.to_persons) + ratios.persons
        odds = self.persons + prior_odds(sizes.persons, self.persons, fixed)
        self.member = logistic(data.spread(odds.astype(np.float32)) - self.to_persons)

    def under(self, ratios: Ratios) -> np.ndarray:
        """Return each person's log ratio for using the same source in another style."""
        return self.seen.data.by_person(np.log(1 + self._excess(ratios))) + ratios.persons

    def log_likelihood(self, ratios: Ratios, sizes: Sizes) -> float:
        """Return Bethe's approximation to the log ratio of the whole sample, over all sets."""
        shared = np.log1p(self.member * self._excess(ratios)).sum(dtype=float)
        of_persons = explained(self.persons, sizes.persons)
        items = np.logaddexp.reduce(self._to_items(ratios, np.inf)[0] + self._prior(sizes), axis=1)
        return of_persons + explained(items, sizes.items) - float(shared)

    def _prior(self, sizes: Sizes) -> np.ndarray:
        """Return each answer's log chance of being the source's."""
        prior = self.shares * sizes.wrong
        prior[:, RIGHT] = 1 - prior[:, 1:].sum(axis=1)
        return np.log(prior + 1e-300)

    def _to_items(self, ratios: Ratios, most: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the items' log ratios, and each response's factor on other answers and its own."""
        other = 1 + self.member * (ratios.base - 1)
        same = np.minimum(other + self.member * ratios.bonus, most)
        np.minimum(other, most, out=other)
        extra = np.bincount(self.cell, np.log(same / other), self.items.size)
        items = self.seen.data.by_item(np.log(other))[:, None] + extra.reshape(self.items.shape)
        return items, other, same

    def _excess(self, ratios: Ratios) -> np.ndarray:
        return self.leaked * (ratios.base - 1) + self.matched * ratios.bonus


def prior_odds(share: float, log_ratios: np.ndarray, fixed: bool = False) -> float:
    """Return the log odds of ``share``; or, by bisection, those that make it the posterior's."""
    odds = float(np.log(share / (1 - share)))
    if not fixed:
        return odds
    low, high = odds - float(log_ratios.max()), odds - float(log_ratios.min())
    while high - low > NOTABLE:
        odds = (low + high) / 2
        low, high = (odds, high) if logistic(log_ratios + odds).mean() < share else (low, odds)
    return (low + high) / 2


def explained(log_ratios: np.ndarray, share: float) -> float:
    """Return the log likelihood ratio of a sample of which this share is in the leak."""
    return float(np.logaddexp(np.log1p(-share), np.log(share) + log_ratios.astype(float)).sum())
