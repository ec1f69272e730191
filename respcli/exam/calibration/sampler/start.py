"""Rough fits: where the chains start, and the direction in which they rescale an adaptive test."""

import jax
import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.sampler.state import Problem
from respcli.exam.models.densities import Parameters, padded, with_bank
from respcli.exam.models.known import INTENSITY, INTERCEPT, SLOPE, Groups, Known

#: A person's prior is worth about this many responses, for ability and for speed alike.
SHRINKAGE = 4.0


class RoughFit:
    """Persons' and items' values by least squares."""

    def __init__(self, data: Sittings, groups: Groups) -> None:
        # Near an even chance, a logit is 4 × (score - 1/2), with variance 4.
        logit = 4.0 * data.category / data.top[data.item] - 2
        self._ability, self._easiness = _two_way(data, logit, data.scored, rounds=25)
        self._slowness, self._intensity = _two_way(data, data.log_time, data.timed, rounds=3)
        persons = np.array([self._ability, -self._slowness])
        self._means = np.array([np.bincount(groups.of, x) for x in persons]) / np.bincount(
            groups.of
        )
        self._own = persons - self._means[:, groups.of]
        ability, takers = data.spread(self._own[0]), np.bincount(data.item)
        between = np.var((data.by_item(ability) / takers)[data.item]) / max(ability.var(), 1e-9)
        chance = (data.n_items - 1) / len(data.item)
        #: As `Known.selectivity`.
        self.selectivity = float(max(between - chance, 0) / (1 - chance))

    def scattered(self, known: Known, problem: Problem, rng: np.random.Generator) -> Parameters:
        """Return a start, scattered more widely than a typical posterior."""
        setting, families = jax.device_get(problem.setting), known.priors.families
        bank, fixed, ability_sd = setting.bank, setting.fixed, max(self._own[0].std(), 0.5)
        scale, unit = ability_sd * rng.lognormal(0, 0.15), np.array([[ability_sd], [1]])
        ability, speed = self._means[:, 0]
        usual = known.priors.log_time_discrimination.centre.mean
        lines = scale / known.top, (self._easiness + ability) / known.top
        rough = np.broadcast_arrays(
            self._intensity - speed, usual, *lines, *setting.shape_priors.mean
        )
        items = padded(rng.normal(rough, 0.1), bank.shape[1])
        offsets = known.linked * (self._means - self._means[:, :1]) / unit
        persons = padded(self._own / unit + offsets[:, known.groups.of], len(setting.group))
        slopes = np.abs(bank[SLOPE, fixed[SLOPE]])
        spreads = np.maximum([each.log_spread.mean for each in families], setting.least_log_spread)
        values = Parameters(
            ability=persons[0],
            speed=persons[1],
            items=items * setting.free,
            offsets=padded(offsets, len(setting.shares)),
            centre=np.array([rough[0].mean(), usual, np.log(scale), lines[1].mean()]),
            log_spread=spreads + rng.uniform(0, 0.3, len(spreads)),
            log_speed_spread=np.log(max(self._own[1].std(), 0.05)) + rng.normal(0, 0.15),
            ability_mean=_through_origin(bank[SLOPE] * fixed[INTERCEPT], (items - bank)[INTERCEPT]),
            log_ability_sd=np.log(scale / slopes.mean()) if slopes.any() else 0.0,
            speed_mean=_through_origin(1.0 * fixed[INTENSITY], (bank - items)[INTENSITY]),
        )
        return Parameters(*map(np.asarray, with_bank(values, setting)))


def levels(
    data: Sittings, problem: Problem, states: list[Parameters]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the direction, for persons and items, along which an adaptive test's scale is loose.

    Each item stands at the mean of its takers and each person at that of their items, weighted by
    what the response tells. An error costs only speed.
    """
    ability = np.mean([each.ability[: data.n_persons] for each in states], axis=0)
    items = np.array([each.items for each in states], np.float32).mean(axis=0)
    logit = items[SLOPE][data.item] * data.spread(ability.astype(np.float32))
    logit += items[INTERCEPT][data.item]
    weights = data.matrix(data.scored * (1.001 - np.tanh(logit / 2) ** 2))
    of_persons, of_items = (np.maximum(weights.sum(axis=axis), 1e-9) for axis in (1, 0))
    level = weights @ (ability @ weights / of_items) / of_persons
    level *= level @ ability / max(level @ level, 1e-9)
    pivots = padded(level @ weights / of_items, len(problem.top))
    return padded(level, len(problem.setting.group)), pivots


def _two_way(
    data: Sittings, values: np.ndarray, known: np.ndarray, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fit value = person + item by overrelaxed alternating means, with persons shrunk to 0.

    Plain means would not do: on an adaptive test everyone scores about half, and a chain
    that starts with all abilities alike can stay there.
    """
    mean = np.sum(values * known) / max(known.sum(), 1)
    centred, seen = (values - mean) * known, data.matrix(known)
    person_sum, person_n = data.by_person(centred), data.by_person(known) + SHRINKAGE
    item_sum, item_n = data.by_item(centred), np.maximum(data.by_item(known), 1)
    of_person, of_item = np.zeros(data.n_persons), np.zeros(data.n_items)
    for done in range(rounds):
        stride = 1.6 if 0 < done < rounds - 2 else 1.0
        of_item += stride * ((item_sum - of_person @ seen) / item_n - of_item)
        of_person += stride * ((person_sum - seen @ of_item) / person_n - of_person)
    return of_person - of_person.mean(), of_item + of_person.mean() + mean


def _through_origin(x: np.ndarray, y: np.ndarray) -> float:
    return float(x @ y / (x @ x)) if x.any() else 0.0
