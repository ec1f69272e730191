"""Every hypothesis, put to one sample. Each search is made once, on demand."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from respcli.exam.conventions import FEWEST, MIN_RESPONSES
from respcli.exam.hypotheses import shared_answers
from respcli.exam.hypotheses.accounts import CAUTION, Account, innocent
from respcli.exam.hypotheses.burst import burst_accounts, clocks
from respcli.exam.hypotheses.known_items import SHARES, knowing_accounts
from respcli.exam.hypotheses.leaks.pattern import Pattern
from respcli.exam.hypotheses.leaks.search import STARTS, find_patterns
from respcli.exam.hypotheses.likelihood import Observed
from respcli.exam.hypotheses.lockstep import in_step
from respcli.exam.hypotheses.unusual import statistics
from respcli.exam.hypotheses.whole_form import form_accounts
from respcli.exam.models.item_model import IMPOSSIBLE
from respcli.exam.null.options import RIGHT
from respcli.exam.null.reference import Reference, Statistic
from respcli.exam.null.sample import Sample
from respcli.tables.responses import present


class Family(NamedTuple):
    """Accounts that are set against each other, and the persons whom each hypothesis tests."""

    accounts: list[Account]
    tested: dict[str, np.ndarray]


@dataclass(frozen=True)
class Inquiry:
    """``listed`` marks the items that are known, from outside the responses, to have leaked."""

    sample: Sample
    listed: np.ndarray | None = None

    @cached_property
    def seen(self) -> Observed:
        return Observed.of(self.sample)

    @cached_property
    def clocks(self) -> list[np.ndarray]:
        return clocks(self.seen)

    @cached_property
    def statistics(self) -> list[Statistic]:
        return statistics(self.sample, self.clocks)

    @cached_property
    def reference(self) -> Reference:
        """The baseline's distribution of the statistics; failing that, the sample's own."""
        return self.sample.baseline.reference or Reference.fit(
            self.statistics, self.sample.assessed
        )

    @cached_property
    def pace_z(self) -> np.ndarray:
        """How many SDs faster each person is than their ability predicts."""
        reference = self.reference
        return reference.z_scores(self.statistics)["fast"] * reference.stretch.get("fast", 1)

    @cached_property
    def answers(self) -> shared_answers.Answers:
        return shared_answers.Answers.of(self.sample)

    @cached_property
    def nearest(self) -> tuple[pl.DataFrame, int]:
        """Each person's most similar partners, and how many each was set against."""
        *sides, partners = shared_answers.nearest_pairs(self.answers, self.sample.abilities.mode)
        return shared_answers.compare(self.answers, *sides), partners

    @cached_property
    def similar(self) -> tuple[pl.DataFrame, int]:
        """The nearest pairs, two members of an innocent pattern being compared on other items."""
        (pairs, partners), data = self.nearest, self.sample.data
        first, second = pairs["first"].to_numpy(), pairs["second"].to_numpy()
        for pattern in (each for each in self.patterns if not each.likely_leak):
            inside = pattern.members[first] & pattern.members[second]
            if pattern.members.sum() > shared_answers.LARGEST_RING and inside.any():
                answers = replace(self.answers, use=self.answers.use & ~pattern.leaked[data.item])
                again = shared_answers.compare(answers, first[inside], second[inside])
                for name in ("log_ratio", "best_ratio"):
                    least = np.minimum(pairs[name].filter(inside), again[name])
                    pairs = pairs.with_columns(pairs[name].scatter(np.flatnonzero(inside), least))
        return pairs, partners

    @cached_property
    def in_step(self) -> tuple[pl.DataFrame, int] | None:
        """The pairs who answer at the same moments, likewise; None without time stamps."""
        data = self.sample.data
        if not present(data.rows, "stamp"):
            return None
        found = in_step(data, data.rows["stamp"].to_numpy(), self._stamped, self.answers.identity)
        sides = (found[side].to_numpy() for side in ("first", "second"))
        alike = shared_answers.compare(self.answers, *sides)["log_ratio"]
        partners = int(np.count_nonzero(data.by_person(self._stamped))) - 1
        return found.with_columns(log_ratio=pl.col("moments_ratio") + alike), partners

    @cached_property
    def patterns(self) -> list[Pattern]:
        """All patterns, those likeliest to be leaks first."""
        sample, data, starts = self.sample, self.sample.data, []
        if data.timed.any():
            ability = sample.abilities.mode / sample.items.population.ability_sd
            ranking = 3 * np.nan_to_num(self.pace_z) + ability
            starts += [STARTS["hurried"], STARTS["blatant"]]
            starts.append(replace(STARTS["large"], persons=ranking))
        if data.scored.any():
            starts.append(STARTS["calm"])
        # A retaker repeats their own answers, so only one sitting of each person shapes a pattern.
        free = np.zeros(data.n_persons, bool)
        free[np.unique(sample.records.identity, return_index=True)[1]] = True
        shares = sample.choices.shares[0].astype(float)
        found = find_patterns(self.seen, shares, starts, free)
        if shares.shape[1] > 1:
            found += self._keys(shares, free, found)
        return sorted(found, key=lambda each: (not each.likely_leak, -each.gain))

    @cached_property
    def likeness(self) -> np.ndarray:
        """Each person's log ratio for having a partner's answers, at the share that fits best."""
        return self._by_person(self.similar, "best_ratio")

    @cached_property
    def timing(self) -> np.ndarray:
        """Each person's log ratio for sharing a pattern of times that shows no gain."""
        faults = (each for each in self.patterns if each.shows_gain < 1 / 2)
        ratios = [-np.logaddexp(-each.if_clock, each.rivals["chance"]) for each in faults]
        return np.max([np.full(self.sample.data.n_persons, IMPOSSIBLE), *ratios], axis=0)

    @cached_property
    def bursts(self) -> list[Account]:
        """Knowing some items alone, and then its rivals."""
        return burst_accounts(self.seen, self.clocks)

    def families(self) -> Iterator[Family]:
        """Give each family of accounts that has a part in this run."""
        sample, data, seen = self.sample, self.sample.data, self.seen
        usable, both = data.timed | data.scored, self._enough(data.timed & data.scored)
        patterns, scored = self.patterns, self._enough(data.scored)
        keys = [k for k, each in enumerate(patterns) if each.is_key and each.likely_leak]
        others = [k for k in range(len(patterns)) if k not in keys]
        yield Family(self._accounts(others) + self.bursts, {"burst": both, "leak": scored})
        if keys:
            # Wrong answers accuse whatever the times, so a key's rivals have its own times.
            strong = [self._strong(patterns[k]) for k in others if patterns[k].shows_gain > 1 / 2]
            rivals = [innocent(patterns[k].if_clock + each) for k in keys for each in [0, *strong]]
            yield Family(self._accounts(keys) + rivals, {"leak": scored})
        if self.listed is not None:
            given = scored & self._enough(usable & self.listed[data.item], 1)
            yield Family(knowing_accounts("known", seen, self.listed), {"known": given})
        if (pilot := sample.records.pilot).any():
            given = self._enough(data.scored & pilot[data.item], FEWEST)
            yield Family(knowing_accounts("pilot", seen, ~pilot, SHARES[1:]), {"pilot": given})
        yield Family(form_accounts(sample, seen), {"form": both})
        copying = self._by_person(self.similar, "log_ratio")
        compared = self._enough(self.answers.use) & (copying > IMPOSSIBLE / 2)
        yield Family([Account("shared", copying, guilt=1)], {"shared": compared})
        if self.in_step:
            # A proctor, a reader or a clock can keep a room in step, but does not make it agree.
            paced = innocent(self._by_person(self.in_step, "moments_ratio"))
            team = Account("lockstep", self._by_person(self.in_step, "log_ratio"), guilt=1)
            yield Family([team, paced], {"lockstep": self._enough(self._stamped)})

    def _accounts(self, places: list[int]) -> list[Account]:
        """Return these patterns, each both a leak and innocent, and having been taught alike."""
        accounts = []
        for place in places:
            pattern = self.patterns[place]
            odds = pattern.log_odds()
            guilt, innocence = expit(odds - np.log(CAUTION)), CAUTION * expit(-odds)
            accounts.append(Account("leak", pattern.persons, guilt, innocence, pattern=place))
            accounts.append(innocent(pattern.if_taught, caution=CAUTION**0.5))
        return accounts

    def _strong(self, pattern: Pattern) -> np.ndarray:
        """Return each person's log ratio, by scores alone, for having a pattern's right answers."""
        style = pattern.styles.best()
        return self.seen.by_scores(style.knows * style.follows, pattern.answers[:, RIGHT])

    def _keys(self, shares: np.ndarray, free: np.ndarray, found: list[Pattern]) -> list[Pattern]:
        """Look for the key of the closest ring of similar persons.

        Its followers may be part of a well taught group, and must then beat that group's scores.
        """
        (pairs, partners), persons = self.nearest, len(free)
        close = pairs.filter(pl.col("plain_ratio") > np.log(max(partners, 1)))
        first = close["first"].to_numpy()
        ring = shared_answers.rings(first, close["second"].to_numpy(), persons)
        size, closeness = np.bincount(ring), np.bincount(ring[first], close["plain_ratio"], persons)
        best = np.argmax(closeness[: len(size)] * (size >= FEWEST))
        if size[best] < FEWEST:
            return []
        rival = np.zeros(persons)
        for pattern in found:
            if pattern.likely_leak or pattern.rivals["giving up"] > 0:
                free = free & (pattern.membership < 1 / 2)
            else:
                rival = np.logaddexp(rival, np.log(pattern.sizes.persons) + self._strong(pattern))
        ranking = self._by_person(self.nearest, "plain_ratio") + IMPOSSIBLE * (ring != best)
        share = min(size[best] / persons, 1 / 2)
        starts = [
            replace(each, sizes=replace(each.sizes, persons=share), persons=ranking)
            for each in (STARTS["key"], STARTS["whole key"])
        ]
        keys = find_patterns(self.seen, shares, starts, free, rival, patience=1)
        return [each for each in keys if each.likely_leak]

    @cached_property
    def _stamped(self) -> np.ndarray:
        return self.answers.use & self.sample.data.rows["stamp"].is_not_null().to_numpy()

    def _enough(self, use: np.ndarray, fewest: int = MIN_RESPONSES) -> np.ndarray:
        return self.sample.data.by_person(use) >= fewest

    def _by_person(self, found: tuple[pl.DataFrame, int], name: str) -> np.ndarray:
        """Return each person's log ratio for following any one of their partners."""
        (pairs, partners), total = found, np.full(self.sample.data.n_persons, float(IMPOSSIBLE))
        for side in ("first", "second"):
            np.logaddexp.at(total, pairs[side].to_numpy(), pairs[name].to_numpy())
        return total - np.log(max(partners, 1))
