"""Updates of all items given the persons, and of all persons given the items."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import log_ndtr, ndtr, ndtri

from respcli.exam.calibration.sampler.likelihood import (
    TimeSums,
    scores_by_cell,
    scores_by_person,
    summed,
)
from respcli.exam.calibration.sampler.state import MILDEST, Censored, Problem
from respcli.exam.calibration.sampler.steps import Local, Noise, newton_step
from respcli.exam.models.densities import (
    Parameters,
    ability_prior,
    log_item_priors,
    log_time,
    speed_prior,
)
from respcli.exam.models.known import INTENSITY, SLOPE, TIME_ROWS
from respcli.exam.models.priors import Normal


def with_rows(state: Parameters, first: int, rows: Any) -> Parameters:
    """Replace the rows of item values from ``first`` on, as far as there are new ones."""
    items = state.items
    return state._replace(items=jnp.vstack([items[:first], rows, items[first + len(rows) :]]))


def update_times(
    noise: Noise, state: Parameters, problem: Problem, by_cell: Array
) -> tuple[Parameters, Array]:
    """Update each item's time values, given `times_by_cell`; also return the acceptance.

    Censored times are integrated out: an item that few finish would otherwise be held in place by
    its own imputations. Such an item's intensity is counted in SDs above its limit, which the
    share of censored times fixes well. In intensity itself the posterior is a bent ridge.
    """
    (intensity, log_discrimination), censored = state.items[TIME_ROWS], problem.censored
    sums = TimeSums(*summed(by_cell[:3], problem.cell_item, len(intensity)))
    limit, bent = (censored.usual_limit, censored.usual) if censored else (0, 0)

    def restored(place: Array) -> Parameters:
        rows = jnp.stack([limit + place[0] * jnp.exp(-bent * place[1]), place[1]])
        return with_rows(state, 0, rows if censored else place)

    def log_density(place: Array) -> Array:
        moved = restored(place)
        times = log_time(moved.items[TIME_ROWS], 0)
        density = times.summed(sums.n, sums.squares(intensity - times.mean)) - bent * place[1]
        if censored:
            chances = censored.weight * log_ndtr(_overrun(moved, censored)[0])
            density += summed(chances.astype(float), censored.item, len(density))
        return density + log_item_priors(moved, problem.setting)

    def evaluate(place: Array) -> Local:
        # Only a limit ties an item's two values. Any other tie is noise, and traps a chain.
        local, tied = Local.at(place, log_density), censored.limited if censored else False
        return local._replace(precision=local.precision * (np.eye(2, dtype=bool)[..., None] | tied))

    above = (intensity - limit) * jnp.exp(bent * log_discrimination)
    start, free = jnp.stack([above, log_discrimination]), problem.setting.free[TIME_ROWS]
    manner = problem.manner._replace(overrelaxation=MILDEST)
    place, accepted = newton_step(noise, start, evaluate, free, manner)
    return restored(place), accepted


def _overrun(state: Parameters, censored: Censored) -> tuple[Array, Array]:
    """Return how many SDs each censored response's mean is over its limit, and that SD."""
    times = log_time(state.items[INTENSITY:SLOPE, censored.item], state.speed[censored.person])
    return ((times.mean - censored.limit) / times.sd).astype(jnp.float32), times.sd


def draw_beyond(noise: Noise, state: Parameters, censored: Censored) -> Array:
    """Draw the log time that each censored response would have taken without its limit."""
    over, sd = _overrun(state, censored)
    below = ndtri(jnp.maximum(noise.uniform(*over.shape) * ndtr(over), 1e-30))
    return censored.limit + jnp.maximum(over - below, 0) * sd


def update_lines(noise: Noise, state: Parameters, problem: Problem) -> tuple[Parameters, Array]:
    """Update each item's slope and intercept; also return the acceptance."""
    rows, setting = range(problem.program.model.equal_slopes, 2), problem.setting
    first, last = SLOPE + rows.start, SLOPE + rows.stop

    def evaluate(point: Array) -> Local:
        cells = scores_by_cell(problem, with_rows(state, first, point), rows)
        prior = Local.at(point, lambda x: log_item_priors(with_rows(state, first, x), setting))
        return prior.plus(Local(*(summed(x, problem.cell_item, point.shape[1]) for x in cells)))

    point, free = state.items[first:last], setting.free[first:last]
    point, accepted = newton_step(noise, point, evaluate, free, problem.manner)
    return with_rows(state, first, point), accepted


def update_persons(
    noise: Noise, state: Parameters, problem: Problem, information: Array, pace: Array
) -> tuple[Parameters, Array]:
    """Update each ability with speed integrated out, then each speed; also return the acceptance.

    The times say that speed is ``pace``, with the precision ``information``.
    """
    setting, correlation = problem.setting, problem.manner.overrelaxation

    def log_density(ability: Array) -> Array:
        speed = speed_prior(state._replace(ability=ability[0]), setting)
        of_pace = Normal(speed.mean, jnp.sqrt(speed.sd**2 + 1 / information))
        return ability_prior(state, setting).log_density(ability[0]) + of_pace.log_density(pace)

    def evaluate(point: Array) -> Local:
        return Local.at(point, log_density).plus(scores_by_person(problem, point[0], state.items))

    def speed_given(values: Parameters) -> Normal:
        prior = speed_prior(values, setting)
        variance = 1 / (information + prior.sd**-2)
        return Normal(prior.mean + variance * information * (pace - prior.mean), jnp.sqrt(variance))

    free = setting.weight[None] > 0
    point, accepted = newton_step(noise, state.ability[None], evaluate, free, problem.manner)
    moved = state._replace(ability=point[0])
    before, after = speed_given(state), speed_given(moved)
    fresh = jnp.sqrt(1 - correlation**2) * after.sd * noise.normal(*pace.shape)
    speed = after.mean + correlation * (state.speed - before.mean) + fresh
    # Padding stays at 0.
    return moved._replace(ability=point[0] * free[0], speed=speed * free[0]), accepted
