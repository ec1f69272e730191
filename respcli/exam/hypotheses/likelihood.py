"""How much likelier each response is if the person knew the item beforehand.

A known item takes a share of the usual time, and mostly gets the source's answer. The honest
model that it is compared with includes stray fast responses, at each item's own rate.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import logsumexp

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import BULK, LEAST_CHANCE
from respcli.exam.null.grid import normalised, totals
from respcli.exam.null.items import Items
from respcli.exam.null.options import RIGHT, UNKNOWN
from respcli.exam.null.sample import Sample
from respcli.exam.null.speed import CLIP
from respcli.exam.null.times import Shape, outcome_cell

#: How often someone who knows an item gives the source's answer.
RECALL = 0.9
#: A known item takes one of these shares of the usual time, and a stray response any but the first.
HASTES = (1 / 2, 1 / 3.5, 1 / 9, 1 / 27)
#: The quicker the answers, the less their times have to do with the item: the SD grows by this
#: much for each log unit below half the time.
WIDENING = 0.16


class Style(NamedTuple):
    """A person ``knows`` this share of a set of items, takes ``factor`` of the usual time over
    those, and ``follows`` the source's answer on this share of them."""

    factor: float
    knows: float
    follows: float = RECALL


class Ratios(NamedTuple):
    """If an item has leaked, its response's ratio is ``base``, plus ``bonus`` if it is the source's
    answer. ``persons`` is the log ratio that holds whichever items have leaked."""

    base: np.ndarray
    bonus: np.ndarray
    persons: np.ndarray

    def total(self, data: Sittings, leaked: np.ndarray) -> np.ndarray:
        """Return each person's log ratio, given each item's chance of having leaked rightly."""
        excess = self.base - 1 + self.bonus * data.correct
        return (
            data.by_person(np.log1p(leaked.astype(np.float32)[data.item] * excess)) + self.persons
        )


class Timing(NamedTuple):
    """Each time's ratio if it was ``working`` or ``known``, and what ``persons`` have besides."""

    working: np.ndarray
    known: np.ndarray
    persons: np.ndarray | float = 0.0


@dataclass(frozen=True)
class Times:
    """Residuals ``z`` under the honest model, and how many of their SDs make one log second.

    Both are 0 where a time is not used. ``scale`` is each person's SD over the usual one, whose
    prior is worth ``scale_weight`` responses.
    """

    z: np.ndarray
    per_log_second: np.ndarray
    shape: Shape
    censored: np.ndarray
    scale: np.ndarray
    scale_weight: float

    @cached_property
    def use(self) -> np.ndarray:
        return self.per_log_second > 0

    @cached_property
    def honest(self) -> np.ndarray:
        """The density of each time for someone working at the item."""
        return self.shape.density(self.z)

    def known(self, factor: float) -> np.ndarray:
        """Return the density of each time on an item that takes ``factor`` of the usual."""
        if factor == 1:
            return self.honest
        width = 1 + WIDENING * max(-float(np.log(2 * factor)), 0)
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
            self.scale_weight,
        )


@dataclass(frozen=True)
class Observed:
    """Responses set against the honest model.

    Per response: ``stray`` is the chance that its time was one, and ``weight`` turns a density of
    time into a ratio to the whole honest model. ``option`` and ``share`` are as in `Choices`.
    Per person: ability's ``log_posterior``, and ``slowness`` against the cohort.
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

    @classmethod
    def of(cls, sample: Sample, by_option: bool = True) -> "Observed":
        """Without ``by_option``, all wrong answers are alike, and no source has one."""
        data, found, records = sample.data, sample.residuals, sample.records
        # A break or a daydream says no more than a residual at the clip does.
        z = np.minimum(sample.z, BULK).astype(np.float32)
        shape, per_log_second = Shape.of(data, sample.baseline.times), data.timed / found.unit
        times = Times(
            z,
            per_log_second.astype(np.float32),
            shape,
            records.censored,
            found.scale,
            sample.baseline.times.scale_weight,
        )
        rates = np.column_stack([sample.baseline.stray, sample.baseline.stray.max(axis=1)])
        rate = rates.astype(np.float32).ravel()[outcome_cell(data)] * times.use
        stray = rate * sum(map(times.known, HASTES[1:])) / len(HASTES[1:])
        whole = stray + (1 - rate) * times.honest

        option = np.where(data.correct & data.scored, RIGHT, UNKNOWN).astype(np.int8)
        share = np.ones(len(z), np.float32)
        if by_option:
            # A source's wrong answers are followed in the commonest coding.
            choices, share = sample.choices, sample.choices.share(data)
            followed = data.spread(choices.coding == 0) & records.audit.comparable
            option = np.where(followed, choices.option, option)
        return cls(
            data=data,
            items=sample.items,
            times=times,
            stray=stray / whole,
            weight=(1 - rate) / whole,
            success=sample.abilities.success.astype(np.float32),
            chance=data.chance,
            option=option,
            share=share,
            log_posterior=sample.abilities.log_posterior,
            log_prior=sample.items.log_prior(records.ability_shift).astype(np.float32),
            slowness=-np.nan_to_num(sample.pace[0]),
        )

    def take(self, persons: np.ndarray) -> "Observed":
        """Return these persons' part."""
        index, whose = self.data.responses_of(persons)
        own = ("stray", "weight", "success", "chance", "option", "share")
        return replace(
            self,
            data=self.data.take(index, whose, pl.DataFrame()),
            times=self.times.take(index, persons),
            log_posterior=self.log_posterior[persons],
            slowness=self.slowness[persons],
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
        return self.joined(style, self.plain_timing(style), (self._plain_surprise, np.zeros(1)))

    def under(self, style: Style, leaked: np.ndarray, wrong: np.ndarray | float = 0.0) -> Ratios:
        """Return the ratios with the person's ability, speed and SD integrated out.

        ``leaked`` is each item's chance of having leaked, and ``wrong`` that of having leaked
        with a wrong answer. Estimating the person first would let a large leak pass as talent.
        """
        scoring = self.scoring(style.knows * style.follows, leaked, wrong)
        return self.joined(style, self.timing(style, leaked), scoring)

    def joined(self, style: Style, timing: Timing, scoring: tuple[np.ndarray, ...]) -> Ratios:
        """Return the ratios, given what :meth:`timing` and :meth:`scoring` return."""
        known = style.knows * timing.known
        base = 1 - style.knows * timing.working + known * (1 - style.follows * self.scored)
        return Ratios(base, known * style.follows * scoring[0], timing.persons + scoring[1])

    def twin(self, style: Style, timing: Timing) -> Ratios:
        """Return the ratios for the same times with the person's usual accuracy."""
        base = 1 + style.knows * (timing.known - timing.working)
        return Ratios(base, np.zeros(1, np.float32), timing.persons + np.zeros(1))

    def timing(self, style: Style, leaked: np.ndarray) -> Timing:
        """Undo what knowing these items would have done to the person's estimated speed and SD."""
        data, times = self.data, self.times
        if style.factor == 1 or not times.use.any():
            return self.plain_timing(style)
        precision = times.per_log_second**2
        total = data.by_person(precision) + 1e-9
        share = data.by_person(precision * leaked.astype(np.float32)[data.item]) / total
        share *= style.knows
        unit = np.sqrt((data.by_person(times.use) + 1e-9) / total)
        shift = np.minimum(-np.log(style.factor) / unit, CLIP)
        variance = np.maximum(1 - share * (1 - share) * shift**2, np.minimum(times.scale**-2, 1))
        plausible = (
            times.scale_weight / 2 * ((1 - 1 / variance) / times.scale**2 - np.log(variance))
        )
        times, weight = self.moved(share * shift * unit, np.sqrt(variance))
        working = times.honest * weight
        unleaked = self.stray + working + 1e-20
        known = times.known(style.factor) * weight / unleaked
        return Timing(working / unleaked, known, data.by_person(np.log(unleaked)) + plausible)

    def moved(self, slower: np.ndarray, scale: np.ndarray) -> tuple[Times, np.ndarray]:
        """Return the times at another slowness and SD for each person, and their ``weight``."""
        data, times = self.data, self.times
        narrower = np.where(times.use, data.spread(1 / scale.astype(np.float32)), 1)
        z = (times.z - data.spread(slower.astype(np.float32)) * times.per_log_second) * narrower
        moved = replace(times, z=z, per_log_second=times.per_log_second * narrower)
        return moved, self.weight * narrower

    def scoring(
        self, given: float, leaked: np.ndarray, wrong: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return surprises at the ability that is likeliest if so many answers were ``given``.

        The ratio of the two posteriors there, which is returned too, turns a likelihood ratio at
        that one ability into the ratio with ability integrated out (Chib, 1995).
        """
        posterior = normalised(self._ability_if(given, leaked, wrong))
        best = (np.arange(self.data.n_persons), posterior.argmax(axis=1))
        return self.surprise(self.success_at(best[1])), self.log_posterior[best] - posterior[best]

    def success_at(self, place: np.ndarray) -> np.ndarray:
        """Return each response's chance of success, with each person at a place on the grid."""
        data, items = self.data, self.items
        return items.success.ravel()[data.item * len(items.grid) + data.spread(place)]

    def by_scores(
        self, given: float, leaked: np.ndarray, wrong: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Return each person's log ratio, by scores alone, for being ``given`` so many answers."""
        return logsumexp(self._ability_if(given, leaked, wrong), axis=1) - self._honest_scores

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

    @cached_property
    def _honest_scores(self) -> np.ndarray:
        return logsumexp(self._ability_if(0, np.zeros(self.data.n_items), 0), axis=1)

    @cached_property
    def _plain_surprise(self) -> np.ndarray:
        return self.surprise(self.success)

    def plain_timing(self, style: Style) -> Timing:
        return Timing(self.times.honest * self.weight, self.times.known(style.factor) * self.weight)
