"""What the simulated fixed and adaptive exams share: items, candidates and how they answer.

Honest candidates follow the joint model of `calibrate-rt` exactly. Three other behaviours
can be planted: preknowledge, a ring that shares one partly wrong key, and rapid guessing.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.models.item_model import Curves, ItemModel

OPTIONS = pl.Series(list("ABCD"))
CENTRES = 12
SPEED_SD = 0.2
CORRELATION = 0.35
#: Chance that someone who has seen an answer gives it.
RECALL = 0.9
#: A ring's key covers this share of the items, and is right on this share of those.
RING_COVERAGE, RING_ACCURACY = 0.9, 0.65
#: Rapid guessers start after this share of the test's shortest length.
GUESSING_FROM = 0.65
GUESS_SECONDS = 2.5
MAX_RESPONSES = 50_000_000
#: Under a partial-credit model, items have these highest scores in turn.
TOP_SCORES = (1, 2, 1, 3, 1, 4)
#: Shape values are drawn from their priors, but spread no more widely than this.
WIDEST_SHAPE = 0.6


@dataclass(frozen=True)
class SimulatedExam:
    """Two responses tables, the truth (parameter, id, value) and the items as a bank."""

    early: pl.DataFrame
    late: pl.DataFrame
    truth: pl.DataFrame
    bank: pl.DataFrame


@dataclass(frozen=True)
class Pool:
    """Items: their parameters, right option, and each distractor's share of wrong answers."""

    discrimination: np.ndarray
    difficulty: np.ndarray
    time_intensity: np.ndarray
    time_discrimination: np.ndarray
    key: np.ndarray
    appeal: np.ndarray
    model: ItemModel
    shape: np.ndarray
    top: np.ndarray

    @property
    def ids(self) -> pl.Series:
        return _ids("i", len(self.key))

    def curve_at(
        self, ability: np.ndarray, item: np.ndarray
    ) -> tuple[np.ndarray, list, np.ndarray]:
        """Return what the item model takes: each response's logit, shape values and top."""
        logit = self.discrimination[item] * (ability - self.difficulty[item])
        return logit, list(self.shape[:, item]), self.top[item]

    def distractor(self, rng: np.random.Generator, item: np.ndarray) -> np.ndarray:
        """Draw a wrong option for each of the given items."""
        passed = rng.random((len(item), 1)) > self.appeal.cumsum(axis=1)[item, :-1]
        return (self.key[item] + 1 + passed.sum(axis=1)) % len(OPTIONS)


@dataclass(frozen=True)
class Plan:
    """What to plant in a cohort; see `simulate_exam`."""

    leak_persons: int = 0
    leak_items: int = 0
    items_known: int | None = None
    time_factor: float = 1.0
    exposed_persons: int = 0
    ring: int = 0
    guessers: int = 0


def draw_pool(
    rng: np.random.Generator, model: ItemModel, discrimination: np.ndarray, difficulty: np.ndarray
) -> Pool:
    """Give items their time parameters, options and whatever else the model has."""
    size = len(difficulty)
    top = np.resize(TOP_SCORES if model.partial_credit else 1, size)
    priors = model.shape_priors(top.max()).values()
    return Pool(
        discrimination=np.ones(size) if model.equal_slopes else discrimination,
        difficulty=difficulty,
        time_intensity=rng.normal(np.log(60) + 0.1 * difficulty, 0.35),
        time_discrimination=rng.lognormal(np.log(1.9), 0.15, size),
        key=rng.integers(len(OPTIONS), size=size),
        appeal=rng.dirichlet(np.full(len(OPTIONS) - 1, 2.0), size),
        model=model,
        shape=model.has_shape(top)
        * np.reshape(
            [rng.normal(mean, min(sd, WIDEST_SHAPE), size) for mean, sd in priors], (-1, size)
        ),
        top=top,
    )


class Cohort:
    """Candidates who sit the exam in one period; it answers the items it is shown."""

    def __init__(
        self,
        rng: np.random.Generator,
        name: str,
        size: int,
        pool: Pool,
        ability_shift: float = 0.0,
        speed_shift: float = 0.0,
    ) -> None:
        if not (abs(ability_shift) <= 5 and abs(speed_shift) <= 5):
            raise InputError("--ability-shift and --speed-shift must be between -5 and 5.")
        self.rng, self.name, self.size, self.pool = rng, name, size, pool
        common, own = rng.normal(size=(2, size))
        self.ability = ability_shift + common
        self.speed = speed_shift + SPEED_SD * (
            CORRELATION * common + np.sqrt(1 - CORRELATION**2) * own
        )
        self.centre = rng.integers(CENTRES, size=size)
        self.ids = _ids(name[0], size)
        self._shifts = {"ability_mean": ability_shift, "speed_mean": speed_shift}
        # Row 0 is everyone who has seen nothing; -1 is an item not seen.
        self._crib_row = np.zeros(size, int)
        self._cribs = np.full((1, len(pool.key)), -1, np.int8)
        self._time_factor = np.ones(size)
        self._guesses_from = np.full(size, np.inf)
        self._planted: list[pl.DataFrame] = []

    def plant(self, plan: Plan, exposed: np.ndarray, shortest_test: int) -> None:
        """Give some candidates knowledge of items among ``exposed``, or make them guess."""
        rng, pool = self.rng, self.pool
        sizes = [plan.leak_persons, plan.exposed_persons, plan.ring, plan.guessers]
        _check(plan, sizes, self.size, len(exposed))
        *groups, _ = np.split(rng.permutation(self.size), np.cumsum(sizes))
        knowers, bystanders, ring, guessers = groups
        leaked = rng.permutation(exposed)[: plan.leak_items]
        ring_key = np.where(
            rng.random(len(pool.key)) < RING_ACCURACY,
            pool.key,
            pool.distractor(rng, np.arange(len(pool.key))),
        )
        ring_items = rng.permutation(exposed)[: round(RING_COVERAGE * len(exposed))]

        cribs = [self._cribs[0]]

        def hand_out(persons: np.ndarray, items: np.ndarray, key: np.ndarray) -> None:
            self._crib_row[persons] = len(cribs)
            cribs.append(cribs[0].copy())
            cribs[-1][items] = key[items]

        for person in knowers:
            hand_out(person, rng.permutation(leaked)[: plan.items_known], pool.key)
        hand_out(bystanders, leaked[:2], pool.key)
        hand_out(ring, ring_items, ring_key)
        self._cribs = np.stack(cribs)
        informed = np.concatenate([knowers, bystanders])
        self._time_factor[informed] = plan.time_factor
        self.centre[ring] = 0
        self._guesses_from[guessers] = int(GUESSING_FROM * shortest_test) + 1

        known = self._cribs[self._crib_row[informed]] >= 0
        circulating = np.flatnonzero(known.any(axis=0))
        self._planted = [
            _truth("preknowledge", self.ids[informed], known.sum(axis=1)),
            _truth("leaked", pool.ids[circulating], known.sum(axis=0)[circulating]),
            _truth("ring", self.ids[ring], np.ones(len(ring))),
            _truth("rapid_guessing", self.ids[guessers], self._guesses_from[guessers]),
        ]

    def answer(self, person: np.ndarray, item: np.ndarray, position: np.ndarray) -> pl.DataFrame:
        """Return the option, score and seconds of each person on the item beside them."""
        rng, pool, size = self.rng, self.pool, len(person)
        chances = pool.model.log_probabilities(np, *pool.curve_at(self.ability[person], item))
        at_least, top = np.exp(chances[:0:-1]).cumsum(axis=0), pool.top[item]
        category = (rng.random(size) < at_least).sum(axis=0)
        option = np.where(category == top, pool.key[item], pool.distractor(rng, item))
        seconds = rng.lognormal(
            pool.time_intensity[item] - self.speed[person], 1 / pool.time_discrimination[item]
        )
        remembered = self._cribs[self._crib_row[person], item]
        seen = remembered >= 0
        option = np.where(seen & (rng.random(size) < RECALL), remembered, option)
        seconds[seen] *= self._time_factor[person[seen]]
        guessed = position >= self._guesses_from[person]
        option[guessed] = rng.integers(len(OPTIONS), size=guessed.sum())
        seconds[guessed] = rng.lognormal(np.log(GUESS_SECONDS), 0.35, guessed.sum())
        partial = np.where((category < top) & ~guessed, category / top, 0.0)
        return pl.DataFrame(
            {
                "person": person.astype(np.int32),
                "item": item.astype(np.int32),
                "score": np.where(option == pool.key[item], 1.0, partial),
                "time": np.maximum(seconds.round(1), 0.1),
                "answer": option.astype(np.int8),
                "position": position.astype(np.int32),
            }
        )

    def responses(self, answers: pl.DataFrame) -> pl.DataFrame:
        """Turn the numbered rows of :meth:`answer` into a responses table."""
        answers = answers.sort("person", "position")
        has_options = pl.when(pl.Series(self.pool.top == 1).gather(answers["item"]))
        return answers.select(
            self.ids.gather(answers["person"]).alias("person"),
            self.pool.ids.gather(answers["item"]).alias("item"),
            "score",
            "time",
            has_options.then(OPTIONS.gather(answers["answer"])).alias("answer"),
            has_options.then(pl.lit(len(OPTIONS), pl.Int32)).alias("n_options"),
            "position",
            _ids("c", CENTRES, 2).gather(self.centre).gather(answers["person"]).alias("centre"),
        )

    def truth(self) -> pl.DataFrame:
        """Return the population's and each person's values, and what was planted."""
        population = self._shifts | {
            "ability_sd": 1.0,
            "speed_sd": SPEED_SD,
            "correlation": CORRELATION,
        }
        return pl.concat(
            [
                *(_truth(name, [self.name], [value]) for name, value in population.items()),
                _truth("ability", self.ids, self.ability),
                _truth("speed", self.ids, self.speed),
                *self._planted,
            ]
        )


def assemble(
    early: Cohort, early_answers: pl.DataFrame, late: Cohort, late_answers: pl.DataFrame
) -> SimulatedExam:
    """Return both cohorts' tables with the truth behind them."""
    pool = early.pool
    intercept = -pool.discrimination * pool.difficulty
    curves = Curves(pool.discrimination, intercept, list(pool.shape), pool.top)
    bank = pl.DataFrame(
        {
            "item": pool.ids,
            "time_intensity": pool.time_intensity,
            "time_discrimination": pool.time_discrimination,
            "discrimination": pool.discrimination,
            "intercept": intercept,
            "difficulty": pool.difficulty,
        }
        | pool.model.to_columns(curves)
    ).fill_nan(None)
    items = [_truth(name, pool.ids, bank[name]).drop_nulls() for name in bank.columns[1:]]
    truth = pl.concat([*items, early.truth(), late.truth()])
    return SimulatedExam(early.responses(early_answers), late.responses(late_answers), truth, bank)


def check_size(persons: int, late_persons: int, test_length: int) -> None:
    """Refuse sizes that are empty or would not fit in memory."""
    if min(persons, late_persons, test_length) < 1:
        raise InputError("the numbers of candidates and items must each be at least 1.")
    if (persons + late_persons) * test_length > MAX_RESPONSES:
        raise InputError(
            f"that could be over {MAX_RESPONSES:,} responses. Ask for fewer candidates or items."
        )


def _check(plan: Plan, sizes: list[int], persons: int, exposed: int) -> None:
    if min(sizes) < 0:
        raise InputError(f"cannot plant {min(sizes)} candidates. Give 0 or more.")
    if sum(sizes) > persons:
        raise InputError(
            f"cannot plant {sum(sizes):,} cases among {persons:,} late candidates. "
            "Plant fewer, or raise --late-persons."
        )
    if not (plan.leak_persons or plan.exposed_persons):
        return
    if not 1 <= plan.leak_items <= exposed:
        raise InputError(f"--leak-items must be from 1 to the {exposed:,} items in both samples.")
    if plan.items_known is not None and not 1 <= plan.items_known <= plan.leak_items:
        raise InputError(f"--items-known must be from 1 to --leak-items ({plan.leak_items}).")
    if not 0 < plan.time_factor <= 1:
        raise InputError("--time-factor must be above 0 and at most 1.")


def _ids(prefix: str, size: int, digits: int = 4) -> pl.Series:
    return prefix + pl.int_range(1, size + 1, eager=True).cast(pl.String).str.zfill(digits)


def _truth(parameter: str, ids: object, values: object) -> pl.DataFrame:
    frame = pl.DataFrame({"id": ids, "value": values}).cast({"id": pl.String, "value": pl.Float64})
    return frame.select(pl.lit(parameter).alias("parameter"), "id", "value")
