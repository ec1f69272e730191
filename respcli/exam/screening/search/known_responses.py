"""How much likelier each response is if the person knew the item beforehand.

A known item takes a share of the usual time, and mostly gets the source's answer. The honest
model it is compared with includes stray fast responses at each item's own rate, and blind guesses
at the rate that the person's fast wrong answers show.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import logsumexp

from respcli.exam.audit.sittings import Sittings
from respcli.exam.screening.honest.ability import normalised, totals
from respcli.exam.screening.honest.items import Items
from respcli.exam.screening.honest.rapid_guessing import RECALL
from respcli.exam.screening.honest.response_times import Shape, by_outcome, outcome_cell
from respcli.exam.screening.honest.speed import CLIP
from respcli.exam.screening.honest.stored import USUAL_STRAY_RATE

#: Ways of answering a known item quickly, each a mixture of factors on time. Stray responses
#: and guesses take the time of any but the first.
HASTES = ((1 / 2,), (1 / 3.5,), (1 / 9, 1 / 27))
#: Rapid guessers skim, so they are right more often than a blind choice would be.
GUESSING_EDGE = 1.4
#: No baseline is large enough to show that stray fast responses are rarer than this.
LEAST_STRAY_RATE = 2e-4
#: No wrong answer counts as rarer than this, however able the person.
LEAST_CHANCE = 0.02
#: A break or a daydream says no more than a residual of this many SDs does.
SLOWEST = 3.5
_PRIOR_RESPONSES = 300.0
_ONE = np.ones(1, np.float32)


class Style(NamedTuple):
    """A person ``knows`` this share of a set of items, takes ``factor`` of the usual time over
    those, and ``follows`` the source's answer on this share of them."""

    factor: float
    knows: float
    follows: float = RECALL


class Ratios(NamedTuple):
    """If an item has leaked, its response's ratio is ``base``, plus ``bonus`` if it is the source's
    answer. ``persons`` is the log ratio that holds whichever items have leaked, and ``surprise``
    is 1 over the honest chance of each answer.
    """

    base: np.ndarray
    bonus: np.ndarray
    persons: np.ndarray
    surprise: np.ndarray


@dataclass(frozen=True)
class Times:
    """Residuals ``z`` under the honest model, and how many of their SDs make one log second.

    Both are 0 where a time is not used. ``scale`` is each person's SD over the usual one.
    """

    z: np.ndarray
    per_log_second: np.ndarray
    shape: Shape
    censored: np.ndarray
    scale: np.ndarray

    @cached_property
    def use(self) -> np.ndarray:
        return self.per_log_second > 0

    @cached_property
    def honest(self) -> np.ndarray:
        """The density of each time for someone working at the item."""
        return self.shape.density(self.z)

    @cached_property
    def hasty(self) -> np.ndarray:
        """Its density under each of the HASTES."""
        return np.array([sum(map(self.known, mix)) / len(mix) for mix in HASTES], np.float32)

    def known(self, factor: float) -> np.ndarray:
        """Return the density of each time on an item that takes ``factor`` of the usual."""
        if factor == 1:
            return self.honest
        # The quicker the answers, the less their times have to do with the item.
        width = 1 + 0.16 * max(-float(np.log(2 * factor)), 0)
        density = self.shape.density((self.z - float(np.log(factor)) * self.per_log_second) / width)
        density /= width
        density = np.where(self.use, density, self.honest)
        # A time that met its limit was drawn, not seen, and so is never a sign of haste.
        return np.minimum(density, self.honest, out=density, where=self.censored)

    def take(self, responses: np.ndarray, persons: np.ndarray) -> "Times":
        return Times(
            self.z[responses],
            self.per_log_second[responses],
            self.shape.take(responses),
            self.censored[responses],
            self.scale[persons],
        )


@dataclass(frozen=True)
class Observed:
    """Responses set against the honest model; ``data`` marks as scored only the scores in use.

    Per response: ``stray`` is the chance that it was a stray or a guess, and ``weight`` turns a
    density of time into a ratio to the whole honest model. ``option`` and ``share`` are as in
    `Choices`. Per person: ability's ``log_posterior``, ``slowness`` against the cohort, and the
    log ratio of any ``rival`` honest account of the record, which other ratios must beat.
    """

    data: Sittings
    items: Items
    times: Times
    stray: np.ndarray
    weight: np.ndarray
    success: np.ndarray
    chance: np.ndarray
    option: np.ndarray
    share: np.ndarray
    log_posterior: np.ndarray
    log_prior: np.ndarray
    slowness: np.ndarray
    rival: np.ndarray

    def take(self, persons: np.ndarray) -> "Observed":
        """Return these persons' part."""
        data = self.data
        index, whose = responses_of(data, persons)
        flat = ("item", "log_time", "timed", "category", "scored")
        parts = {name: getattr(data, name)[index] for name in flat}
        own = ("stray", "weight", "success", "chance", "option", "share")
        return replace(
            self,
            data=replace(data, rows=pl.DataFrame(), person=whose, **parts),
            times=self.times.take(index, persons),
            log_posterior=self.log_posterior[persons],
            slowness=self.slowness[persons],
            rival=self.rival[persons],
            **{name: getattr(self, name)[index] for name in own},
        )

    @cached_property
    def scored(self) -> np.ndarray:
        return self.data.scored.astype(np.float32)

    def surprise(self, success: np.ndarray) -> np.ndarray:
        """Return 1 over the chance of each answer; 0 for one that is no listed option."""
        right = np.maximum(success, self.chance)
        wrong = np.maximum((1 - success) * self.share, LEAST_CHANCE)
        return (self.option >= 0) / np.where(self.data.correct, right, wrong)

    def plain(self, style: Style) -> Ratios:
        """Return the ratios for someone who knows too few items to seem abler or faster."""
        return self._ratios(style, self.times, _ONE, self.success, np.zeros(1))

    def under(self, style: Style, leaked: np.ndarray, wrong: np.ndarray | float = 0.0) -> Ratios:
        """Return the ratios with the person's ability, speed and SD integrated out.

        ``leaked`` is each item's chance of having leaked, and ``wrong`` that of having leaked
        with a wrong answer. Estimating the person first would let a large leak pass as talent.
        """
        times, narrower = self.times, _ONE
        if style.factor < 1:
            times, narrower = self._own_pace(style, leaked)
        success, persons = self._own_ability(style.knows * style.follows, leaked, wrong)
        return self._ratios(style, times, narrower, success, persons)

    def moved(self, slower: np.ndarray, scale: np.ndarray) -> tuple[Times, np.ndarray]:
        """Return the times at another slowness and SD for each person, and densities' factor."""
        data, times = self.data, self.times
        narrower = np.where(times.use, data.spread(1 / scale.astype(np.float32)), 1)
        z = times.z - data.spread(slower.astype(np.float32)) * times.per_log_second
        return replace(
            times, z=z * narrower, per_log_second=times.per_log_second * narrower
        ), narrower

    def _own_pace(self, style: Style, leaked: np.ndarray) -> tuple[Times, np.ndarray]:
        """Undo what knowing these items would have done to the person's estimated speed and SD."""
        data, times = self.data, self.times
        precision = times.per_log_second**2
        total = data.by_person(precision) + 1e-9
        share = (
            style.knows * data.by_person(precision * leaked.astype(np.float32)[data.item]) / total
        )
        unit = np.sqrt((data.by_person(times.use) + 1e-9) / total)
        shift = np.minimum(-np.log(style.factor) / unit, CLIP)
        variance = np.maximum(1 - share * (1 - share) * shift**2, np.minimum(times.scale**-2, 1))
        return self.moved(share * shift * unit, np.sqrt(variance))

    def by_scores(
        self, given: float, leaked: np.ndarray, wrong: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Return each person's log ratio, by scores alone, for being ``given`` so many answers."""
        either = (self._ability_if(each, leaked, wrong) for each in (given, 0.0))
        return np.subtract(*(logsumexp(each, axis=1) for each in either))

    def _ability_if(
        self, given: float, leaked: np.ndarray, wrong: np.ndarray | float
    ) -> np.ndarray:
        """Return the log of likelihood times prior along the grid."""
        data, items = self.data, self.items
        chances = np.exp(items.log_p) * (1 - given * leaked)[:, None, None]
        chances[:, 0] += np.reshape(given * wrong, (-1, 1))
        chances[np.arange(data.n_items), items.top] += (given * (leaked - wrong))[:, None]
        table = np.log(np.maximum(chances, 1e-30), dtype=np.float32)
        return totals(data, table, data.category, data.scored) + self.log_prior

    def _own_ability(
        self, given: float, leaked: np.ndarray, wrong: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return chances of success at the ability that is likeliest if these items leaked.

        The ratio of the two posteriors there turns a likelihood ratio at that one ability into
        the ratio with ability integrated out (Chib, 1995).
        """
        data, items = self.data, self.items
        posterior = normalised(self._ability_if(given, leaked, wrong))
        best = (np.arange(data.n_persons), posterior.argmax(axis=1))
        success = items.success.ravel()[data.item * len(items.grid) + data.spread(best[1])]
        return success, self.log_posterior[best] - posterior[best]

    def _ratios(
        self, style: Style, times: Times, narrower: np.ndarray, success: np.ndarray, own: np.ndarray
    ) -> Ratios:
        weight = self.weight * narrower
        working, known = times.honest * weight, times.known(style.factor) * weight
        if times is not self.times:
            unleaked = self.stray + working + 1e-20
            working, known = working / unleaked, known / unleaked
            own = own + self.data.by_person(np.log(unleaked))
        known *= style.knows
        surprise = self.surprise(success)
        base = 1 - style.knows * working + known * (1 - style.follows * self.scored)
        return Ratios(base, known * style.follows * surprise, own - self.rival, surprise)


def stray_rates(data: Sittings, times: Times, use: np.ndarray) -> np.ndarray:
    """Estimate how often each item's wrong and right answers are far too fast, by EM."""
    ratio = times.hasty[1:].mean(axis=0) / times.honest
    count, cell = by_outcome(data, use), outcome_cell(data)
    rates = np.full((data.n_items, 2), USUAL_STRAY_RATE)
    for _ in range(8):
        found = by_outcome(data, posterior(_per_response(rates, cell), ratio) * use)
        shared = found.sum(axis=0) / np.maximum(count.sum(axis=0), 1)
        rates = (found + _PRIOR_RESPONSES * shared) / (count + _PRIOR_RESPONSES)
    return np.maximum(rates, LEAST_STRAY_RATE)


def strays_and_guesses(
    data: Sittings, times: Times, success: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``stray`` and ``weight`` of `Observed`."""
    hasty = times.hasty[1:].mean(axis=0)
    lucky = np.minimum(GUESSING_EDGE * data.chance, 0.7)
    success = np.clip(success, data.chance, 0.99)
    by_luck = np.where(data.correct, lucky / success, (1 - lucky) / (1 - success))
    guessed = hasty * np.where(data.scored, by_luck, 1)

    scored = times.use & data.scored
    wrong, ratio = scored & ~data.correct, guessed / times.honest
    chances = np.maximum(data.by_person((1 - lucky) * scored), 1)
    guessing = np.full(data.n_persons, 0.01, np.float32)
    for _ in range(4):
        found = data.by_person(posterior(data.spread(guessing), ratio) * wrong)
        guessing = np.minimum(found / chances, 0.9)

    own = data.spread(guessing) * times.use
    rate = _per_response(rates, outcome_cell(data)) * times.use
    stray, working = (1 - own) * rate * hasty + own * guessed, (1 - own) * (1 - rate)
    whole = stray + working * times.honest
    return stray / whole, working / whole


def responses_of(data: Sittings, persons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of these persons' responses, and whose in the list each is."""
    lengths = data.lengths[persons]
    whose = np.repeat(np.arange(len(persons)), lengths)
    skipped = data.bounds[persons] - (np.cumsum(lengths) - lengths)
    return np.arange(len(whose)) + skipped[whose], whose


def posterior(prior: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """Return a probability after evidence with this likelihood ratio."""
    weighted = prior * ratio
    return weighted / (1 - prior + weighted)


def _per_response(rates: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Give each response its item's rate for its outcome; the higher one if that is unknown."""
    return np.column_stack([rates, rates.max(axis=1)]).astype(np.float32).ravel()[cell]
