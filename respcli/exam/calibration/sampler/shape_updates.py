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

from respcli.exam.calibration.sampler.layout import stacks_of
from respcli.exam.calibration.sampler.likelihood import scores_by_cell, summed
from respcli.exam.calibration.sampler.state import FEWEST_ITEMS, Problem, Stragglers
from respcli.exam.calibration.sampler.steps import LEAST_CURVATURE, Noise
from respcli.exam.calibration.sampler.updates import with_rows
from respcli.exam.models.densities import Parameters, log_item_priors
from respcli.exam.models.item_model import NUDGE
from respcli.exam.models.known import SCORE_ROWS, SLOPE

#: Each item draws its step up to this many posterior SDs. Most are long; the few short ones
#: get a chain out of a narrow corner.
LONGEST_STEP, STEPS = 0.9, 6
#: An item straggles when a value's successive draws correlate this much. Stragglers get further
#: trajectories, at about the cost of one for all items.
STRAGGLING = 0.6
_NODES, _WEIGHTS = hermegauss(7)


def update_shaped(noise: Noise, state: Parameters, problem: Problem) -> tuple[Parameters, Array]:
    """Update every item, and then the stragglers again; also return the share first accepted."""
    slow, layout, key, free = problem.stragglers, problem.by_cell, noise.key(), problem.setting.free

    def one_round(number: Array, carried: tuple[Parameters, Array]) -> tuple[Parameters, Array]:
        first = number == 0
        visited = layout._replace(
            order=slow.order, score_stacks=jnp.where(first, layout.score_stacks, slow.stacks)
        )
        noise = Noise.of(jax.random.fold_in(key, number), free.size)
        moving = free[SCORE_ROWS] & (first | slow.chosen)
        state, accepted = _trajectory(noise, carried[0], problem._replace(by_cell=visited), moving)
        return state, jnp.where(first, accepted, carried[1])

    return jax.lax.fori_loop(0, slow.rounds + 1, one_round, (state, jnp.zeros(())))


def _trajectory(
    noise: Noise, state: Parameters, problem: Problem, free: Array
) -> tuple[Parameters, Array]:
    """Update each item's ``free`` score values together; also return the share accepted."""
    values, root = state.items[SCORE_ROWS], problem.root
    momentum, (length, threshold) = noise.normal(*free.shape), noise.uniform(2, free.shape[1])
    step = LONGEST_STEP * length**0.7

    def log_prior(point: Array) -> Array:
        return log_item_priors(with_rows(state, SLOPE, point), problem.setting)

    def leapfrog(number: Array, carried: tuple[Array, ...]) -> tuple[Array, ...]:
        place, speed, first, _ = carried
        place += (number > 0) * step * sum(root[:, j] * each for j, each in enumerate(speed))
        moved, pull_back = jax.vjp(lambda x: _bent(jnp, problem, x), place)
        cells = scores_by_cell(problem, with_rows(state, SLOPE, moved), range(len(moved)), False)
        density, by_scores = (summed(x, problem.cell_item, free.shape[1]) for x in cells[:2])
        prior, by_prior = jax.vjp(log_prior, moved)
        (gradient,) = pull_back(by_scores + by_prior(jnp.ones_like(prior))[0])
        density += prior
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
    return with_rows(state, SLOPE, values), jnp.sum(accept & tried) / tried.sum()


def _straightened(xp: ModuleType, problem: Problem, values: Any) -> Any:
    """Return the coordinates of trajectories; an item with a value given keeps its own."""
    slope, intercept, *shape = values
    logit = slope * problem.takers_ability + intercept
    straight = xp.stack([slope, *problem.program.model.straighten(xp, logit, shape)])
    return xp.where(problem.straightened, straight, values)


def _bent(xp: ModuleType, problem: Problem, place: Any) -> Any:
    logit, *shape = problem.program.model.bend(xp, list(place[1:]))
    values = xp.stack([place[0], logit - place[0] * problem.takers_ability, *shape])
    return xp.where(problem.straightened, values, place)


def scales(
    problem: Problem, states: list[Parameters], n_scores: np.ndarray, takers_sd: np.ndarray
) -> np.ndarray:
    """Return for each item a root of the covariance that its information implies at these states.

    The array is coordinates by directions by items. Its arguments hold NumPy arrays.
    """
    free, model = problem.setting.free[SCORE_ROWS], problem.program.model
    ability = problem.takers_ability + np.outer(_NODES, takers_sd)
    takers = np.outer(_WEIGHTS / _WEIGHTS.sum(), n_scores)
    nudges = NUDGE * np.eye(len(free))[:, :, None]

    def log_chances(values: np.ndarray) -> np.ndarray:
        logit = values[0] * ability + values[1]
        return np.array(model.log_probabilities(np, logit, list(values[2:]), problem.top))

    information = np.zeros((free.shape[1], len(free), len(free)))
    for state in states:
        values = np.asarray(state.items[SCORE_ROWS])
        place, here = _straightened(np, problem, values), log_chances(values)
        moved = [_bent(np, problem, place + nudge) for nudge in nudges]
        by_data = np.array([log_chances(each) - here for each in moved]) / NUDGE
        by_data *= np.sqrt(np.exp(here) * takers)
        steps = np.eye(len(state.items))[SCORE_ROWS, :, None] / 100
        up, mid, down = (
            np.array([log_item_priors(state._replace(items=x), problem.setting) for x in moved])
            for moved in (state.items + steps, state.items[None], state.items - steps)
        )
        curvature = np.abs(up - 2 * mid + down) * 100**2 + LEAST_CURVATURE
        by_prior = (moved - values) / NUDGE * np.sqrt(curvature)
        rates = np.hstack([by_data.reshape(len(free), -1, free.shape[1]), by_prior])
        rates = (rates * free[:, None]).transpose(2, 0, 1)
        information += rates @ rates.mT / len(states)
    information += np.eye(len(free)) * ~free.T[:, None]
    root = np.linalg.inv(np.linalg.cholesky(information)).transpose(2, 1, 0)
    return root * free[:, None]


def stragglers(problem: Problem, draws: np.ndarray, takers: np.ndarray) -> Stragglers:
    """Add the slowest items to the stragglers, given their draws and their takers in each group.

    A flat item may be a weak one or a hard one that most guess, and crosses between the two rarely.
    """
    scores, free = draws[:, :, SCORE_ROWS], np.asarray(problem.setting.free)[SCORE_ROWS]
    free, sizes = free[:, : len(takers.T)], takers.T[takers.T > 0].astype(int)
    jumps = np.mean(np.diff(scores, axis=1) ** 2, axis=(0, 1))
    slowness = np.max(free * (1 - jumps / np.maximum(2 * scores.var(axis=(0, 1)), 1e-12)), axis=0)
    chosen, used = np.array(problem.stragglers.chosen), int(problem.by_cell.score_stacks)
    (first, last), cells = stacks_of(sizes, 1), np.append(0, np.cumsum((takers > 0).sum(axis=0)))
    visited = np.zeros(len(problem.by_cell.order), bool)
    for item in np.argsort(-slowness - chosen[: len(slowness)], kind="stable"):
        if chosen[item] or (slowness[item] > STRAGGLING and visited.sum() <= used / 4):
            chosen[item] = visited[first[cells[item]] : last[cells[item + 1] - 1] + 1] = True
    # The work on the items' own values is about that on one more stack for every 256 of them.
    fixed_cost = len(chosen) / FEWEST_ITEMS
    rounds = round((used + fixed_cost) / (visited.sum() + fixed_cost))
    numbers = rounds * chosen.any(), np.argsort(~visited, kind="stable"), visited.sum()
    return Stragglers(*jax.device_put([chosen, *(np.int32(each) for each in numbers)]))
