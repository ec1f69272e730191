"""How a pattern's members use it, and the odds that such a pattern is a leak.

One table holds the likelihood of every style: pace, share known and faithfulness. A leak, a faulty
clock and good teaching are three priors over that table.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from respcli.exam.conventions import FEWEST, MIN_RESPONSES, NOTABLE
from respcli.exam.hypotheses.leaks.propagation import Messages
from respcli.exam.hypotheses.likelihood import RECALL, Style
from respcli.exam.null.grid import totals
from respcli.exam.null.speed import CLIP, CLIPPED_VARIANCE

FACTORS = np.array([1, 0.85, 0.75, 0.66, 0.59, 0.53, 0.47, 0.4, 0.33, 0.25, 0.17, 0.11, 0.06])
KNOWS = np.array([0.25, 0.4, 0.55, 0.75, 0.95], np.float32)
FOLLOWS = np.array([0.97, 0.9, 0.8, 0.65, 0.5, 0.35, 0.15, 0], np.float32)
#: The mean and SD of faithfulness under each account.
FOLLOWING = {"leak": (RECALL, 0.12), "clock": (0.0, 0.15), "teaching": (0.4, 0.25)}
#: The SD of the log time that teaching saves. A leak or a clock may save any.
TAUGHT_HASTE = 0.18
#: A style is learnt from at most this many responses.
_MOST_RESPONSES = 2_000


@dataclass(frozen=True)
class Styles:
    """``log_likelihood`` runs over FACTORS, KNOWS and FOLLOWS.

    ``slowness`` is the members' log time on other items, against the cohort's. ``late`` and
    ``information`` give each item's mean log time among them: their quotient.
    """

    log_likelihood: np.ndarray
    slowness: float
    late: np.ndarray
    information: np.ndarray

    def best(self) -> Style:
        """Return the likeliest style."""
        fit = self.log_likelihood
        factor, knows, follows = np.unravel_index(fit.argmax(), fit.shape)
        return Style(float(FACTORS[factor]), float(KNOWS[knows]), float(FOLLOWS[follows]))

    def mean(self, allowed: np.ndarray) -> Style:
        """Return the mean of the allowed styles, weighted by their tempered likelihood.

        The likeliest alone would jump from one point of the grid to the next, and a search could
        come to rest on either.
        """
        weight = softmax(np.where(allowed, self.log_likelihood, -np.inf) / FEWEST)
        pace, knows, follows = (weight.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
        return Style(
            float(np.exp(pace @ np.log(FACTORS))), float(knows @ KNOWS), float(follows @ FOLLOWS)
        )

    def under(self, account: str) -> float:
        """Return the log likelihood, averaged over an account's prior.

        Haste counts only as far as members are quicker than the cohort too: otherwise a group that
        is slow on what it never learnt would seem quick on the rest.
        """
        mean, sd = FOLLOWING[account]
        by_following = -(((FOLLOWS - mean) / sd) ** 2) / 2
        scale = TAUGHT_HASTE if account == "teaching" else np.inf
        haste = -np.log(FACTORS)
        by_pace = -((np.maximum(haste - max(self.slowness, 0), 0) / scale) ** 2) / 2
        total = logsumexp(by_following) + logsumexp(-((haste / scale) ** 2) / 2)
        prior = by_pace[:, None, None] + by_following - total - np.log(len(KNOWS))
        return float(logsumexp(self.log_likelihood + prior))


def fit_styles(messages: Messages, leaked: np.ndarray) -> Styles | None:
    """Try every style on the responses likely to be in the pattern; None if there are none.

    Each member's ability, speed and SD come from the items outside it, so they do not depend on
    the style being tried.
    """
    seen, data = messages.seen, messages.seen.data
    both = messages.member * messages.leaked
    likely = np.flatnonzero(both > NOTABLE)
    if not len(likely):
        return None
    likely = likely[np.linspace(0, len(likely) - 1, min(len(likely), _MOST_RESPONSES)).astype(int)]

    outside = (1 - leaked).astype(np.float32)[data.item]
    ability = totals(data, seen.items.log_p, data.category, outside * seen.scored) + seen.log_prior
    surprise = seen.surprise(seen.success_at(ability.argmax(axis=1)))
    outside = outside * seen.times.use
    z, per_log_second = np.clip(seen.times.z, -CLIP, CLIP), seen.times.per_log_second
    count, weight = data.by_person(outside), data.by_person(outside * per_log_second**2)
    total = data.by_person(outside * z * per_log_second)
    slower = total / (weight + (weight + 1e-9) / (2 * count + 1e-9))
    squares = (data.by_person(outside * z * z) - slower * total) / CLIPPED_VARIANCE
    times, weight = seen.moved(slower, np.sqrt((squares + MIN_RESPONSES) / (count + MIN_RESPONSES)))
    shown = messages.member * times.per_log_second
    late, information = data.by_item(shown * times.z), data.by_item(shown * times.per_log_second)

    times, weight = times.take(likely, data.person[likely]), weight[likely]
    weight /= seen.stray[likely] + times.honest * weight + 1e-20
    known = np.array([times.known(factor) for factor in FACTORS]) * weight
    follows = FOLLOWS[:, None] * seen.scored[likely]
    matched = (messages.member * messages.matched * surprise)[likely]
    answers = both[likely] * (1 - follows) + matched * follows
    excess = known[:, None] * answers - both[likely] * times.honest * weight
    fit = np.log(1 + KNOWS[:, None, None, None] * excess).sum(axis=3).transpose(1, 0, 2)
    slowness = np.average((seen.slowness + slower)[data.person[likely]], weights=both[likely])
    return Styles(fit.astype(float), float(slowness), late, information)
