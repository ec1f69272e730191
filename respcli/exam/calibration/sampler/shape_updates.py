"""The update of items that have shape values, by a short Hamiltonian trajectory for each.

A rare category or a guessing floor leaves an item's posterior skewed and bent, and there Newton's
proposals are mostly refused. Trajectories run in the model's straightened coordinates, scaled by
the information that warm-up found.
"""

from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial.hermite_e import hermegauss

from respcli.exam.calibration.sampler.likelihood import scores_by_item
from respcli.exam.calibration.sampler.state import Problem, score_priors
from respcli.exam.calibration.sampler.steps import Noise
from respcli.exam.models.joint import Parameters
from respcli.exam.models.known import SCORE_ROWS

#: Each item draws its step from this range, in posterior SDs, so that some steps suit any item.
SHORTEST_STEP, LONGEST_STEP = 0.2, 0.9
STEPS = 6
_NODES, _WEIGHTS = hermegauss(7)
_NUDGE = 1e-5


def update_shaped(noise: Noise, state: Parameters, problem: Problem) -> tuple[Parameters, Array]:
    """Update each item's free score values together; also return the share accepted."""
    values, free, root = state.items[SCORE_ROWS], problem.free[SCORE_ROWS], problem.root
    momentum, (length, threshold) = noise.normal(*free.shape), noise.uniform(2, free.shape[1])
    step = SHORTEST_STEP + (LONGEST_STEP - SHORTEST_STEP) * length

    def leapfrog(number: Array, carried: tuple[Array, ...]) -> tuple[Array, ...]:
        place, speed, first, _ = carried
        place += (number > 0) * step * sum(root[:, j] * each for j, each in enumerate(speed))
        point, pull_back = jax.vjp(lambda x: _bent(jnp, problem, x), place)
        likelihood = scores_by_item(problem, state.ability, point, len(point), False)
        prior, by_prior, _ = (jnp.stack(x) * free for x in score_priors(jnp, problem, state, point))
        density = likelihood.log_density + sum(prior)
        (gradient,) = pull_back(likelihood.gradient + by_prior)
        kick = step * jnp.where((number == 0) | (number == STEPS), 0.5, 1)
        speed += kick * sum(root[i] * each for i, each in enumerate(gradient))
        return place, speed, jnp.where(number == 0, density, first), density

    unknown = jnp.zeros(free.shape[1])
    start = _straightened(jnp, problem, values), momentum.astype(float), unknown, unknown
    place, speed, first, last = jax.lax.fori_loop(0, STEPS + 1, leapfrog, start)
    log_ratio = last - first + sum(momentum**2 - speed**2) / 2
    accept = (jnp.log(threshold) < log_ratio) | (problem.manner.climbing & (last > first))
    values = jnp.where(accept & free, _bent(jnp, problem, place), values)
    tried = free.any(axis=0)
    state = state._replace(items=state.items.at[SCORE_ROWS].set(values))
    return state, jnp.sum(accept & tried) / tried.sum()


def _straightened(xp: ModuleType, problem: Problem, values: Any) -> Any:
    """Return the coordinates of trajectories; an item with a value given keeps its own."""
    slope, intercept, *shape = values
    logit = slope * problem.takers_ability + intercept
    straight = xp.stack([slope, *problem.scores.model.straighten(xp, logit, shape)])
    return xp.where(problem.straightened, straight, values)


def _bent(xp: ModuleType, problem: Problem, place: Any) -> Any:
    logit, *shape = problem.scores.model.bend(xp, list(place[1:]))
    values = xp.stack([place[0], logit - place[0] * problem.takers_ability, *shape])
    return xp.where(problem.straightened, values, place)


def scales(
    problem: Problem, states: list[Parameters], n_scores: np.ndarray, takers_sd: np.ndarray
) -> np.ndarray:
    """Return for each item a root of the covariance that its information implies at these states.

    The array is coordinates by directions by items. Its arguments hold NumPy arrays.
    """
    free, model = problem.free[SCORE_ROWS], problem.scores.model
    ability = problem.takers_ability + np.outer(_NODES, takers_sd)
    takers = np.outer(_WEIGHTS / _WEIGHTS.sum(), n_scores)
    nudges = _NUDGE * np.eye(len(free))[:, :, None]

    def log_chances(values: np.ndarray) -> np.ndarray:
        logit = values[0] * ability + values[1]
        return np.array(model.log_probabilities(np, logit, list(values[2:]), problem.top))

    information = np.zeros((free.shape[1], len(free), len(free)))
    for state in states:
        values = np.asarray(state.items[SCORE_ROWS])
        place, here = _straightened(np, problem, values), log_chances(values)
        moved = [_bent(np, problem, place + nudge) for nudge in nudges]
        by_data = np.array([log_chances(each) - here for each in moved]) / _NUDGE
        by_data *= np.sqrt(np.exp(here) * takers)
        curvature = np.array(score_priors(np, problem, state, values)[2])
        by_prior = (moved - values) / _NUDGE * np.sqrt(curvature)
        rates = np.hstack([by_data.reshape(len(free), -1, free.shape[1]), by_prior])
        rates = (rates * free[:, None]).transpose(2, 0, 1)
        information += rates @ rates.mT / len(states)
    information += np.eye(len(free)) * ~free.T[:, None]
    root = np.linalg.inv(np.linalg.cholesky(information)).transpose(2, 1, 0)
    return root * free[:, None]
