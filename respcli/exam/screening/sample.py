"""A sample set against the honest model: all that the sources of evidence draw on.

Each part is worked out when it is first asked for, and once.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from respcli.exam.audit.sittings import Sittings
from respcli.exam.screening.honest.answer_options import RIGHT, UNKNOWN, Choices, model_choices
from respcli.exam.screening.honest.drift import (
    believed,
    easier_by,
    like_the_baseline,
    more_than_a_ring,
)
from respcli.exam.screening.honest.giving_up import attempted
from respcli.exam.screening.honest.items import Items
from respcli.exam.screening.honest.pace import Pace
from respcli.exam.screening.honest.persons import MIN_RESPONSES, Abilities, Estimates
from respcli.exam.screening.honest.response_times import Residuals, Shape, residuals
from respcli.exam.screening.honest.stored import Baseline
from respcli.exam.screening.honest.topics import LARGEST_RING, success_given_topics
from respcli.exam.screening.monitoring import Watch, watch_items
from respcli.exam.screening.records import Records, only
from respcli.exam.screening.search import pairs, starts
from respcli.exam.screening.search.known_responses import (
    SLOWEST,
    Observed,
    Times,
    stray_rates,
    strays_and_guesses,
)
from respcli.exam.screening.search.leaks import Leak, find_leaks

#: How far, in residual SDs, an item's times may move between cohorts without comment.
USUAL_DRIFT = 0.05
#: The slope of the mean of a normal variable clipped at 1 SD.
_CLIPPED_SLOPE = 0.6827


@dataclass(frozen=True)
class Sample:
    """``listed`` marks the items known to have leaked, and ``period`` numbers each sitting's.

    ``own`` says that the items were calibrated on these very responses.
    """

    records: Records
    estimates: Estimates
    baseline: Baseline
    period: np.ndarray
    listed: np.ndarray | None = None
    own: bool = True

    @cached_property
    def data(self) -> Sittings:
        """The responses, without the times of hurried endings or anything of guesses."""
        return only(self.records.data, ~self.estimates.aside, ~self.estimates.guessed)

    @cached_property
    def residuals(self) -> Residuals:
        return residuals(self.data, self.records.items, self.baseline.times, self.data.timed)

    @cached_property
    def reference(self) -> np.ndarray:
        """Mark the persons who show how items have changed for the honest."""
        data, success = self.data, self.estimates.success
        of_scores = (data.correct - success) / np.sqrt(success * (1 - success) + 0.02)
        of_times = np.clip(self.residuals.z, -3, 3)
        return like_the_baseline(data, [(of_times, data.timed), (of_scores, data.scored)])

    @cached_property
    def items(self) -> Items:
        """The items, as hard as this cohort finds them."""
        data, items = self.data, self.records.items
        use = data.scored & data.spread(self.reference)
        change, information = easier_by(data, self.estimates.success, use)
        return items.made_easier(
            believed(change, information, items.intercept_sd**2, data.by_item(use))
        )

    @cached_property
    def abilities(self) -> Abilities:
        return Abilities.of(self.data, self.items, self.data.scored, self.estimates.ability_shift)

    @cached_property
    def times(self) -> Times:
        """Time residuals, less each item's drift in this cohort."""
        data, found = self.data, self.residuals
        use = data.timed & data.spread(self.reference)
        count = data.by_item(use)
        drift = data.by_item(np.clip(found.z, -1, 1) * use) / _CLIPPED_SLOPE / np.maximum(count, 1)
        usual = 1 / (self.baseline.responses + 1) + USUAL_DRIFT**2
        z = np.minimum(found.z - believed(drift, 0.9 * count, usual, count)[data.item], SLOWEST)
        return Times(
            (z * data.timed).astype(np.float32),
            (data.timed / found.unit).astype(np.float32),
            Shape.of(data, self.baseline.times),
            self.records.censored,
            found.scale,
        )

    @cached_property
    def quickness(self) -> np.ndarray:
        """Grade each response from 0 to 1: 0 unless right and 1 SD fast, and 1 from 3 SDs fast."""
        data = self.data
        counted = data.timed & (data.correct | ~data.scored)
        return np.clip((-self.residuals.z - 1) / 2, 0, 1) * counted

    @cached_property
    def speed(self) -> tuple[np.ndarray, np.ndarray]:
        """Each person's speed, NaN with too few times, and its standard error."""
        enough = self.data.by_person(self.data.timed) >= MIN_RESPONSES
        information = self.data.by_person(self.data.timed / self.residuals.unit**2)
        return np.where(enough, -self.residuals.effects[:, 0], np.nan), (information + 1e-9) ** -0.5

    @cached_property
    def pace(self) -> Pace:
        """The baseline's pace; the sample's own if its times are mostly on another scale."""
        pace, (speed, error) = self.baseline.learnt("pace", Pace), self.speed
        if (
            self.records.items.calibrated_times[self.data.item[self.data.timed]].sum()
            < self.data.n_persons
        ):
            known = ~np.isnan(speed)
            return Pace.fit(speed[known], error[known], self.abilities.mode[known])
        return pace if pace.fastest else pace.with_tail(pace.z(speed, error, self.abilities.mode))

    @cached_property
    def pace_z(self) -> np.ndarray:
        return self.pace.z(*self.speed, self.abilities.mode)

    @cached_property
    def choices(self) -> Choices:
        data, tally = self.data, self.baseline.tally
        return model_choices(data, self.records.codings, data.scored, self.reference, tally)

    @cached_property
    def more_stray(self) -> np.ndarray:
        """How much more often than in the baseline each item's times are far too fast."""
        rates = stray_rates(self.data, self.times, self.data.timed)
        return np.maximum(rates - self.baseline.stray, 0) * more_than_a_ring(self.data.n_persons)

    @cached_property
    def observed_singly(self) -> Observed:
        """The responses for judging one person alone, who may share any item's stray times."""
        seen, rates = self.observed, self.baseline.stray + self.more_stray
        stray, weight = strays_and_guesses(self.data, self.times, seen.success, rates)
        return replace(seen, stray=stray, weight=weight)

    @cached_property
    def observed(self) -> Observed:
        """The responses for seeking sets of items. Stray times on most items are the clock's."""
        data, choices, success = self.data, self.choices, self.abilities.success.astype(np.float32)
        shown = data.by_item(data.timed) > 0
        more = np.median(self.more_stray[shown], axis=0) if shown.any() else 0
        stray, weight = strays_and_guesses(data, self.times, success, self.baseline.stray + more)
        # A source's wrong answers are followed in the commonest coding.
        followed = (choices.option == RIGHT) | (data.spread(choices.coding == 0) & self.comparable)
        speed = self.speed[0]
        known = ~np.isnan(speed)
        return Observed(
            data=data,
            items=self.items,
            times=self.times,
            stray=stray,
            weight=weight,
            success=success,
            chance=data.chance,
            option=np.where(followed, choices.option, UNKNOWN),
            share=choices.share(data),
            log_posterior=self.abilities.log_posterior,
            rival=np.zeros(data.n_persons),
            log_prior=self.items.log_prior(self.estimates.ability_shift).astype(np.float32),
            slowness=np.where(known, np.median(speed[known]) - speed, 0)
            if known.any()
            else 1.0 * known,
        )

    @cached_property
    def comparable(self) -> np.ndarray:
        """Mark the answers that two persons would not share by both giving up."""
        return attempted(self.data, self.records.codings)

    @cached_property
    def answers(self) -> pairs.Answers:
        data, use = self.data, self.comparable
        success = success_given_topics(data, self.abilities.success, use)
        success = np.clip(success, data.chance / 2, 0.995).astype(np.float32)
        return pairs.Answers(data, self.choices, use, success, self.times.z, self.records.identity)

    @cached_property
    def nearest(self) -> tuple[pl.DataFrame, int]:
        """Each person's most similar partners, and how many each was set against."""
        first, second, partners = pairs.nearest_pairs(self.answers, self.abilities.mode)
        return pairs.compare(self.answers, first, second), partners

    @cached_property
    def leaks(self) -> list[Leak]:
        data, general, keys = self.data, [], []
        if data.timed.any():
            ability_z = self.abilities.mode / self.items.population.ability_sd
            general += [starts.HURRIED, starts.BLATANT, starts.from_pace(self.pace_z, ability_z)]
        if data.scored.any():
            general.append(starts.CALM)
        if self.choices.shares.shape[2] > 1:
            keys = starts.from_pairs(*self.nearest, data.n_persons)
        # A retaker repeats their own answers, so only one sitting of each person shapes a leak.
        free = np.zeros(data.n_persons, bool)
        free[np.unique(self.records.identity, return_index=True)[1]] = True
        return find_leaks(self.observed, self.choices.shares[0].astype(float), free, general, keys)

    @cached_property
    def strengths(self) -> list[Leak]:
        """The patterns that teaching could explain, and that are too widespread to be a ring."""
        return [
            leak
            for leak in self.leaks
            if leak.kind == "strength" and leak.members.sum() > LARGEST_RING
        ]

    @cached_property
    def watch(self) -> Watch:
        items, success = self.records.items, self.estimates.success
        return watch_items(
            self.data, items, success, self.quickness, self.baseline, self.period, self.own
        )
