"""A set of persons and items that belong together, and what may explain it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logsumexp, xlogy

from respcli.exam.audit.sittings import DEFAULT_CHANCE
from respcli.exam.hypotheses.accounts import CAUTION, mean_ratio
from respcli.exam.hypotheses.leaks.propagation import Sizes, explained, prior_odds
from respcli.exam.hypotheses.leaks.styles import FOLLOWING, FOLLOWS, Styles
from respcli.exam.null.options import RIGHT
from respcli.tables.kinds.flags import CLEAR_MEMBER

#: Each innocent account's prior odds against a leak. `other items` are a translation, or another
#: form's under the same ids, which move times both ways. `giving up` is a way of answering that
#: ignores the items. `chance` is large because real data hold faint patterns of every style.
PRIOR_ODDS = {
    "clock": 0.3,
    "slow when wrong": 0.03,
    "teaching": 2.0,
    "other items": 1e-3,
    "giving up": 0.01,
    "chance": 1e6,
}
#: A misconception draws part of a class, and a key most of those who hold it. So each wrong answer
#: that a share a of the members give divides teaching's odds by (a / the first) ** the second.
MISCONCEPTION, SHARPNESS = 0.55, 3
#: Retiring an item harms nobody. So where items are judged, teaching's odds fall tenfold for each
#: step (the second) by which members give the source's answer more often than the first.
WELL_TAUGHT, TENFOLD = 0.7, 0.08
#: Nobody uses a source that is right on less than this share of its items.
POOREST_SOURCE = 0.6


@dataclass(frozen=True, eq=False)
class Pattern:
    """Log likelihood ratios for ``persons`` and ``items``, and each item's chance of each answer.

    ``if_taught`` is each person's log ratio for having merely been taught alike, and ``if_clock``
    for the times alone. ``agreement`` is how often members give the source's wrong answers.
    ``expected`` is each response's ratio if its person is a member. ``gain`` is the log ratio for
    there being a pattern at all, and ``by_scores`` that for members' scores alone.
    """

    persons: np.ndarray
    items: np.ndarray
    answers: np.ndarray
    if_taught: np.ndarray
    if_clock: np.ndarray
    membership: np.ndarray
    agreement: float
    expected: np.ndarray
    sizes: Sizes
    styles: Styles
    gain: float
    by_scores: float

    @property
    def members(self) -> np.ndarray:
        return self.membership > CLEAR_MEMBER

    @property
    def leaked(self) -> np.ndarray:
        """Mark the items that more likely than not belong."""
        return self.answers.sum(axis=1) > 1 / 2

    @property
    def source(self) -> np.ndarray:
        """The source's likeliest option for each item."""
        return self.answers.argmax(axis=1)

    def blended(self, other: "Pattern") -> "Pattern":
        """Average in another find of the same group, as far as it explains the sample as well.

        Which of two such finds is the better is chance, and so is who belongs to only one.
        """
        weight = expit(other.gain - self.gain)
        names = ("persons", "items", "if_taught", "if_clock", "membership")
        mine, theirs = ([getattr(each, name) for name in names] for each in (self, other))
        means = (a + weight * (b - a) for a, b in zip(mine, theirs, strict=True))
        return replace(self, **dict(zip(names, means, strict=True)))

    @cached_property
    def wrong_answers(self) -> float:
        """The log odds by which the source's wrong answers favour a key over teaching."""
        wrong = np.sum(self.answers[:, RIGHT + 1 :].max(axis=1, initial=0) ** 2)
        return float(SHARPNESS * wrong * np.log(max(self.agreement / MISCONCEPTION, 1)))

    @cached_property
    def rivals(self) -> dict[str, float]:
        """The log posterior odds of each innocent account against a leak."""
        styles, leak = self.styles, self.styles.under("leak")
        shift, others = -np.log(styles.best().factor), ~self.leaked
        slower = (shift * styles.late - shift**2 * styles.information / 2)[others]
        right, size = np.sum(self.leaked & (self.source == RIGHT)), self.leaked.sum()
        accuracy = max(right / size, POOREST_SOURCE)
        by_chance, by_source = (
            xlogy(right, each) + xlogy(size - right, 1 - each)
            for each in (DEFAULT_CHANCE, accuracy)
        )
        ratios = {
            "clock": styles.under("clock") - leak,
            "slow when wrong": -self.by_scores - self.wrong_answers,
            "teaching": styles.under("teaching") - leak - self.wrong_answers,
            "other items": explained(slower, min(size / max(others.sum(), 1), 1 / 2))
            - self.wrong_answers,
            "giving up": by_chance - by_source,
            "chance": -self.gain,
        }
        return {name: float(ratio + np.log(PRIOR_ODDS[name])) for name, ratio in ratios.items()}

    @property
    def is_key(self) -> bool:
        """Whether it is the wrong answers, more than the haste, that teaching cannot explain."""
        return 2 * self.wrong_answers > -self.rivals["teaching"] and self.wrong_answers > 0

    def log_odds(self, teaching: float = 1.0) -> float:
        """Return the log odds of a leak against all innocent accounts, teaching so weighted."""
        weights = [teaching if name == "teaching" else 1 for name in self.rivals]
        return -float(logsumexp(list(self.rivals.values()), b=weights))

    @property
    def likely_leak(self) -> bool:
        """Whether a leak explains it better than innocence does, even with caution."""
        return self.log_odds() > np.log(CAUTION)

    @property
    def exposure(self) -> float:
        """The log odds that the items have leaked, whatever is thought of the persons."""
        style = self.styles.best()
        return self.log_odds(10 ** -max((style.knows * style.follows - WELL_TAUGHT) / TENFOLD, 0))

    @property
    def exposes_items(self) -> bool:
        return self.exposure > np.log(CAUTION)

    @property
    def shows_gain(self) -> float:
        """The chance that members really follow a source, from a leak or from teaching."""
        fit = logsumexp(self.styles.log_likelihood, axis=(0, 1))
        usual = FOLLOWING["clock"][1] >= FOLLOWS
        return float(
            expit(min(mean_ratio(fit[~usual]) - mean_ratio(fit[usual]), self.by_scores) - 1)
        )


def membership(log_ratios: np.ndarray, share: float) -> np.ndarray:
    """Return each person's chance of belonging to a pattern of this size."""
    return expit(log_ratios + prior_odds(share, log_ratios))
