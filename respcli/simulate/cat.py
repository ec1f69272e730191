"""A simulated adaptive test, run as the second exam of Qian et al. (2016)."""

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.models.item_model import item_model
from respcli.settings import DEFAULT_SEED
from respcli.simulate.candidates import (
    Cohort,
    Plan,
    Pool,
    SimulatedExam,
    assemble,
    check_size,
    draw_pool,
)

#: Exposure control: each item is picked at random among this many whose difficulty is nearest.
BEST = 15
PASSING_ABILITY = 0.0
Z_95 = 1.96


def simulate_cat(
    *,
    model: str = "rasch",
    persons: int = 4675,
    late_persons: int = 4604,
    items: int = 1472,
    min_length: int = 60,
    max_length: int = 250,
    ability_shift: float = 0.0,
    speed_shift: float = 0.0,
    leak_persons: int = 0,
    leak_items: int = 150,
    items_known: int | None = None,
    time_factor: float = 0.2,
    guessers: int = 0,
    seed: int = DEFAULT_SEED,
) -> SimulatedExam:
    """Simulate an early and a late sample of an adaptive test on one pool of items.

    A test ends after ``min_length`` items once the 95% interval of ability is clear of the
    passing standard, or else after ``max_length``. The planted cases are those of
    `simulate_exam`; by default there are none.
    """
    check_size(persons, late_persons, max_length)
    if not 1 <= min_length <= max_length <= items:
        raise InputError(
            f"--min-length ({min_length}) must be at most --max-length ({max_length}), "
            f"and that at most --items ({items})."
        )
    pool_rng, early_rng, late_rng, slope_rng = np.random.default_rng(seed).spawn(4)
    slopes = slope_rng.lognormal(0, 0.3, items)
    pool = draw_pool(pool_rng, item_model(model), slopes, pool_rng.normal(0, 1.1, items))
    early = Cohort(early_rng, "early", persons, pool)
    late = Cohort(late_rng, "late", late_persons, pool, ability_shift, speed_shift)
    plan = Plan(leak_persons, leak_items, items_known, time_factor, guessers=guessers)
    late.plant(plan, np.arange(items), min_length)
    lengths = min_length, max_length
    return assemble(early, _sit(early, *lengths), late, _sit(late, *lengths))


def _sit(cohort: Cohort, min_length: int, max_length: int) -> pl.DataFrame:
    """Test everyone side by side, updating a normal estimate of ability after each answer."""
    by_difficulty = np.argsort(cohort.pool.difficulty)
    difficulty = cohort.pool.difficulty[by_difficulty]
    person = np.arange(cohort.size)
    ability, information = np.zeros(cohort.size), np.ones(cohort.size)
    used = np.empty((cohort.size, 0), np.int32)
    answers = []
    for position in range(1, max_length + 1):
        pick = _next_item(cohort.rng, difficulty, ability, used)
        answers.append(cohort.answer(person, by_difficulty[pick], np.full(len(person), position)))
        rate, added = _learnt(cohort.pool, ability, by_difficulty[pick], answers[-1]["score"])
        information = information + added
        ability = ability + rate / information
        used = np.sort(np.column_stack([used, pick.astype(np.int32)]), axis=1)
        if position >= min_length:
            unsure = np.abs(ability - PASSING_ABILITY) * np.sqrt(information) < Z_95
            person, ability, information, used = (
                each[unsure] for each in (person, ability, information, used)
            )
    return pl.concat(answers)


def _learnt(
    pool: Pool, ability: np.ndarray, item: np.ndarray, score: pl.Series
) -> tuple[np.ndarray, np.ndarray]:
    """Return the derivative of each score's log chance by ability, and the item's information."""
    curve = pool.curve_at(ability, item)
    rates = pool.model.rates(*curve)[0] * pool.discrimination[item]
    category = np.rint(score.to_numpy() * pool.top[item]).astype(int)
    information = np.sum(np.exp(pool.model.log_probabilities(np, *curve)) * rates**2, axis=0)
    return rates[category, np.arange(len(item))], information


def _next_item(
    rng: np.random.Generator, difficulty: np.ndarray, ability: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """Pick one of the unused items nearest each ability; both item arrays are sorted.

    The nearest ones lie within BEST places either side in a person's list of unused items.
    The k-th of that list is item k plus the number of used items before it, which one
    search finds for all persons once each row is offset by the size of the pool.
    """
    persons, given = used.shape
    unused = len(difficulty) - given
    place = np.searchsorted(difficulty, ability)
    place -= (used < place[:, None]).sum(axis=1)
    width = min(2 * BEST, unused)
    nearby = np.clip(place - BEST, 0, unused - width)[:, None] + np.arange(width)
    row = np.arange(persons)
    offset = row[:, None] * len(difficulty)
    unused_before = (used - np.arange(given) + offset).ravel()
    nearby += np.searchsorted(unused_before, nearby + offset, "right") - row[:, None] * given
    closest = np.argsort(np.abs(difficulty[nearby] - ability[:, None]), axis=1)
    return nearby[row, closest[row, rng.integers(min(BEST, width), size=persons)]]
