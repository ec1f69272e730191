"""Where the chains start: near a rough least-squares fit, each in a different place."""

import jax
import numpy as np

from respcli.exam.calibration.sampler.state import INTENSITY, INTERCEPT, SLOPE, Problem, State
from respcli.exam.models import priors
from respcli.exam.sittings import Sittings

TYPICAL_LOG_DISCRIMINATION = 0.5
#: A person's prior is worth about this many responses, for ability and for speed alike.
SHRINKAGE = 4.0


def starting_states(
    data: Sittings, problem: Problem, rngs: list[np.random.Generator]
) -> list[State]:
    """Return a state for each generator, scattered more widely than a typical posterior."""
    n_items, n_persons = data.n_items, data.n_persons
    # Near an even chance, a logit is 4 × (score - 1/2), with variance 4.
    ability, easiness = _two_way(data, 4.0 * data.correct - 2, data.scored, rounds=25)
    slowness, intensity = _two_way(data, data.log_time, data.timed, rounds=3)
    ability_sd = max(ability.std(), 0.5)
    bank, fixed = np.asarray(problem.bank), np.asarray(problem.fixed)
    slopes = np.abs(bank[SLOPE, fixed[SLOPE]])

    def scattered(rng: np.random.Generator) -> State:
        scale = ability_sd * rng.lognormal(0, 0.15)
        items = np.zeros(bank.shape)
        items[:, :n_items] = rng.normal(0, 0.1, (4, n_items))
        items[:, :n_items] += np.stack(
            np.broadcast_arrays(scale, easiness, intensity, TYPICAL_LOG_DISCRIMINATION)
        )
        persons = np.zeros((2, len(problem.is_person)))
        persons[:, :n_persons] = ability / ability_sd, -slowness
        bank_sd = scale / slopes.mean() if slopes.any() else 1.0
        ability_mean = _through_origin(
            bank[SLOPE] * fixed[INTERCEPT], items[INTERCEPT] - bank[INTERCEPT]
        )
        speed_mean = _through_origin(1.0 * fixed[INTENSITY], bank[INTENSITY] - items[INTENSITY])
        given = [
            bank[SLOPE] * bank_sd,
            bank[INTERCEPT] + bank[SLOPE] * ability_mean,
            bank[INTENSITY] - speed_mean,
            bank[-1],
        ]
        values = {
            "ability": persons[0],
            "speed": persons[1],
            "items": np.where(fixed, given, items),
            "coupling": 0.0,
            "log_speed_spread": np.log(max(slowness.std(), 0.05)) + rng.normal(0, 0.15),
            "centre": [np.log(scale), intensity.mean(), TYPICAL_LOG_DISCRIMINATION],
            "log_spread": priors.LOG_SPREAD.mean + rng.uniform(-0.3, 0.3, 3),
            "ability_mean": ability_mean,
            "log_ability_sd": np.log(bank_sd),
            "speed_mean": speed_mean,
        }
        return State(**{name: jax.device_put(np.array(each)) for name, each in values.items()})

    return [scattered(rng) for rng in rngs]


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
