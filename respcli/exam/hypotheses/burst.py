"""One person who is quick on some items, whichever they are: from knowing them, or by the clock."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from respcli.exam.conventions import NOTABLE, RARE, SEVERAL
from respcli.exam.hypotheses.accounts import Account, innocent, mean_ratio
from respcli.exam.hypotheses.likelihood import HASTES, RECALL, Observed, Style
from respcli.exam.models.item_model import IMPOSSIBLE
from respcli.settings import in_parallel

#: A person knows one of these shares of the test, or so much that their times fall in two.
SHARES = (0.02, 0.06, 0.18)
#: Good teaching makes a person a little quicker, and right more often, on part of a test.
TAUGHT = Style(0.75, 0.3, 0.75)
#: Before a sample is seen, this many of its records are presumed to have each fault of a clock.
FAULTY_RECORDS = 1.5
#: A flag puts a response in doubt if its time gives it this chance of being a known one.
IN_DOUBT = 0.2


class Split(NamedTuple):
    """Each response's chance of being at the ``quicker`` of two paces, by its time alone, and each
    person's log ratio for having two."""

    quicker: np.ndarray
    log_ratio: np.ndarray


def burst_accounts(seen: Observed, twins: list[np.ndarray]) -> list[Account]:
    """Return knowing some items, then its ``twins`` from :func:`clocks`, and other rivals."""
    data, everything = seen.data, np.ones(seen.data.n_items)

    def small(factor: float) -> np.ndarray:
        ratios = seen.plain(Style(factor, 1.0))
        return _some(seen, ratios.base + ratios.bonus * data.correct)

    large, when_right = np.full((2, data.n_persons), IMPOSSIBLE)
    if len(split := np.flatnonzero(twins[-1] > 0)):
        theirs = seen.take(split)
        quicker = two_paces(theirs).quicker
        large[split] = twins[-1][split] + _gain(theirs, quicker)
        when_right[split] = twins[-1][split] + _quick_when_right(theirs, quicker)
    if np.sum(when_right > large) < SEVERAL:
        # Only software would time answers by their scores, and it would do so for several.
        when_right[:] = IMPOSSIBLE
    return [
        Account("burst", mean_ratio([*in_parallel(small, HASTES), large]), guilt=1),
        *(innocent(clock, FAULTY_RECORDS) for clock in twins),
        innocent(seen.under(TAUGHT, everything).total(data, everything)),
        innocent(_slow_when_wrong(seen)),
        innocent(when_right),
    ]


def clocks(seen: Observed) -> list[np.ndarray]:
    """Return each person's log ratios by times alone: for a few items at each haste, or two paces.

    Knowing much of a test misleads the estimates of pace and ability, and widens the times.
    """
    data, times, large = seen.data, seen.times, np.full(seen.data.n_persons, IMPOSSIBLE)
    if len(wide := np.flatnonzero(data.mean(times.z**2, times.use) * times.scale**2 > 3 / 2)):
        large[wide] = two_paces(seen.take(wide)).log_ratio
    return [*(_some(seen, seen.stray + times.known(each) * seen.weight) for each in HASTES), large]


def two_paces(seen: Observed) -> Split:
    """Split each person's times into their own pace and one at least twice as quick, by EM."""
    data, times, use = seen.data, seen.times, seen.times.use
    precision = (times.per_log_second * data.spread(times.scale)) ** 2
    late = times.z / np.where(use, times.per_log_second, 1)
    count = np.maximum(data.by_person(use), 1)

    def fit(quicker: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each time's log density at both paces, and the log prior of the SD."""
        own, other = (data.mean(late, each * precision + 1e-9) for each in (1 - quicker, quicker))
        paces = (own, np.minimum(other, own + np.log(HASTES[0])))
        squares = np.array([precision * (late - data.spread(each)) ** 2 for each in paces])
        within = data.by_person((1 - quicker) * squares[0] + quicker * squares[1])
        variance = (within + times.scale_weight) / (count + times.scale_weight)
        densities = -(squares / data.spread(variance) + use * data.spread(np.log(variance))) / 2
        return densities, -times.scale_weight / 2 * (np.log(variance) + 1 / variance)

    quicker = 1.0 * (times.z < -1 / 2)
    for _ in range(15):
        share = np.clip(data.by_person(quicker * use) / count, NOTABLE / 2, 1 - IN_DOUBT)
        densities, prior = fit(quicker)
        densities += np.log([data.spread(1 - share), data.spread(share)])
        either = np.logaddexp(*densities)
        quicker = np.exp(densities[1] - either) * use
    single, single_prior = fit(0 * quicker)
    # The second pace and its share cost the log of the number of times (Schwarz, 1978).
    return Split(quicker, data.by_person(either - single[0]) + prior - single_prior - np.log(count))


def _gain(seen: Observed, known: np.ndarray) -> np.ndarray:
    """Return the log ratio of the scores, if each response has this chance of being known."""
    data, ratios = seen.data, []
    given = (RECALL * known * data.scored).astype(np.float32)
    for place in range(len(seen.items.grid)):
        success = np.maximum(seen.items.success[data.item, place], seen.chance)
        ratios.append(data.by_person(np.log1p(given * (data.correct / success - 1))))
    return logsumexp(seen.log_posterior + np.transpose(ratios), axis=1)


def _quick_when_right(seen: Observed, quicker: np.ndarray) -> np.ndarray:
    """Return the log ratio for only right answers being at the quicker pace, with no gain."""
    data, use = seen.data, seen.times.use & seen.data.scored
    share, right = (data.spread(data.mean(1.0 * each, use)) for each in (quicker, data.correct))
    chance = np.clip(data.correct * share / (right + RARE), RARE, 1 - RARE)
    ratios = quicker * chance / (share + RARE) + (1 - quicker) * (1 - chance) / (1 - share)
    return data.by_person(np.log(np.where(use, ratios, 1)))


def _slow_when_wrong(seen: Observed) -> np.ndarray:
    """Some people labour over what they do not know, which leaves their right answers quick.

    Returns the log ratio for a person's own gap between the times of wrong and right answers.
    """
    data, times = seen.data, seen.times
    use, z = times.use & data.scored, times.z * data.spread(times.scale)
    count = np.maximum(data.by_person(use), 1)
    wrong = (~data.correct - data.spread(data.by_person(use & ~data.correct) / count)) * use
    explained = np.maximum(data.by_person(wrong * z), 0) ** 2 / (data.by_person(wrong**2) + 1e-9)
    squares = data.by_person(use * z**2) + times.scale_weight
    return -((count + times.scale_weight) * np.log1p(-explained / squares) + np.log(count)) / 2


def _some(seen: Observed, ratios: np.ndarray) -> np.ndarray:
    """Return the log ratio for one of the SHARES of a person's timed responses having these."""
    excess = (ratios - 1) * seen.times.use
    return mean_ratio([seen.data.by_person(np.log1p(share * excess)) for share in SHARES])
