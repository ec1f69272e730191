"""Several persons who know the same items: a circulating leak, learnt from the sample itself."""

import numpy as np
from scipy.special import softmax

from respcli.exam.screening.sample import Sample
from respcli.exam.screening.search.leaks import Leak
from respcli.exam.screening.significance import Null, mean_ratio
from respcli.exam.screening.sources.source import (
    PREKNOWLEDGE,
    SHARED_ANSWERS,
    Evidence,
    Source,
    unless_too_few,
)

#: The share of candidates presumed to cheat in any one way, before looking at the data.
PRESUMED_SHARE = 0.01


class SharedLeak(Source):
    name, title, sign, weight = "leak", "a part in a leak", "items", 2.0
    common_items = True
    sentence = "On one set of items the responses follow a pattern that recurs among the candidates"

    def usable(self, sample: Sample) -> np.ndarray:
        return sample.data.timed | sample.data.scored

    def weigh(self, sample: Sample) -> Evidence:
        data, leaks = sample.data, sample.leaks
        if not leaks:
            return Evidence()
        null = sample.baseline.learnt("burst", Null)
        ranking = np.logaddexp.reduce([_for_ranking(leak) for leak in leaks]) / null.mean_excess
        accusing = [leak for leak in leaks if leak.kind != "strength"]
        if not accusing:
            return Evidence(ranking)
        ratios = np.array([_beyond_teaching(leak) for leak in accusing])
        closest = ratios.argmax(axis=0)
        # Someone who has several leaks is in doubt on the items of all.
        has = (np.arange(len(accusing))[:, None] == closest) | [each.members for each in accusing]
        leaked = np.array([leak.leaked for leak in accusing])
        suspect = (has[:, data.person] & leaked[:, data.item]).any(axis=0)
        expected = np.choose(data.spread(closest), [leak.expected for leak in accusing])
        by_key = np.array([leak.kind == "key" for leak in accusing])[closest]
        return Evidence(
            ranking,
            unless_too_few(null.p_value(mean_ratio(ratios)), data.by_person(expected > 1.05)),
            suspect,
            np.where(by_key, SHARED_ANSWERS, PREKNOWLEDGE),
        )


def _beyond_teaching(leak: Leak) -> np.ndarray:
    """Set each ratio against honest persons of whom some were well taught on the leak's items.

    How many is learnt by EM, leaning on one imagined person of each kind.
    """
    ratios = np.array([0 * leak.persons, leak.if_taught, leak.persons])
    shares = np.array([1 - 2 * leak.sizes.persons / 3, *[leak.sizes.persons / 3] * 2])
    for _ in range(30):
        counts = softmax(ratios + np.log(shares)[:, None], axis=0).sum(axis=1) + 1
        shares = counts / counts.sum()
    return leak.persons - np.logaddexp(0, np.log(shares[1] / shares[0]) + leak.if_taught)


def _for_ranking(leak: Leak) -> np.ndarray:
    """Weight a leak by how widespread it is. A mild strength is common, so it counts little."""
    if leak.exposes_items:
        return leak.persons + np.log(max(leak.sizes.persons / PRESUMED_SHARE, 1))
    return np.minimum(leak.persons, np.log1p(np.abs(leak.persons)))
