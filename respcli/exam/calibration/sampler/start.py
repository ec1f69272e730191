"""Rough fits: where the chains start, and the direction in which they rescale an adaptive test."""

import jax
import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.sampler.state import Problem
from respcli.exam.models import priors
from respcli.exam.models.joint import Parameters, standardised
from respcli.exam.models.known import INTENSITY, INTERCEPT, SLOPE, Known

TYPICAL_LOG_DISCRIMINATION = 0.5
#: A person's prior is worth about this many responses, for ability and for speed alike.
SHRINKAGE = 4.0


class RoughFit:
    """Persons' and items' values by least squares."""

    def __init__(self, data: Sittings, known: Known) -> None:
        # Near an even chance, a logit is 4 × (score - 1/2), with variance 4.
        logit = 4.0 * data.category / data.top[data.item] - 2
        self._ability, self._easiness = _two_way(data, logit, data.scored, rounds=25)
        self._slowness, self._intensity = _two_way(data, data.log_time, data.timed, rounds=3)
        self._known = known
        ability, takers = data.spread(self._ability), np.bincount(data.item)
        between = np.var((data.by_item(ability) / takers)[data.item])
        #: The share of ability's variance that lies between items' takers: 0 on one fixed form.
        self.selectivity = float(between / max(ability.var(), 1e-9))

    def scattered(self, problem: Problem, rng: np.random.Generator) -> Parameters:
        """Return a start, scattered more widely than a typical posterior."""
        known, ability_sd = self._known, max(self._ability.std(), 0.5)
        bank, fixed, free = map(np.asarray, (problem.bank, problem.fixed, problem.free))
        scale = ability_sd * rng.lognormal(0, 0.15)
        shape = [prior.mean for prior in known.shape_priors.values()]
        scores = [scale / known.top, self._easiness / known.top, *shape]
        rough = np.broadcast_arrays(self._intensity, TYPICAL_LOG_DISCRIMINATION, *scores)
        items, persons = np.zeros(bank.shape), np.zeros((2, len(problem.is_person)))
        items[:, : len(known.top)] = rng.normal(rough, 0.1)
        persons[:, : len(self._ability)] = self._ability / ability_sd, -self._slowness
        slopes = np.abs(bank[SLOPE, fixed[SLOPE]])
        population = {
            "ability_mean": _through_origin(
                bank[SLOPE] * fixed[INTERCEPT], items[INTERCEPT] - bank[INTERCEPT]
            ),
            "log_ability_sd": np.log(scale / slopes.mean()) if slopes.any() else 0.0,
            "speed_mean": _through_origin(
                1.0 * fixed[INTENSITY], bank[INTENSITY] - items[INTENSITY]
            ),
        }
        values = population | {
            "ability": persons[0],
            "speed": persons[1],
            "items": np.where(fixed, standardised(bank, xp=np, **population), items * free),
            "coupling": 0.0,
            "log_speed_spread": np.log(max(self._slowness.std(), 0.05)) + rng.normal(0, 0.15),
            "centre": [np.log(scale), self._intensity.mean(), TYPICAL_LOG_DISCRIMINATION],
            "log_spread": priors.LOG_SPREAD.mean + rng.uniform(-0.3, 0.3, 3),
        }
        return Parameters(**{name: jax.device_put(np.array(x)) for name, x in values.items()})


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
    sides = (level, problem.is_person), (level @ weights / of_items, problem.top)
    persons, pivots = (np.pad(each, (0, len(padded) - len(each))) for each, padded in sides)
    return persons, pivots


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
