"""Updates of the items' time values, given the persons."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from respcli.exam.calibration.sampler.likelihood import (
    TimeSums,
    censored_by_item,
    draw_beyond,
    times_by_item,
    with_censored,
)
from respcli.exam.calibration.sampler.state import Problem, normal_prior
from respcli.exam.calibration.sampler.steps import (
    Local,
    Manner,
    Moved,
    Noise,
    newton_step,
    normal_step,
)
from respcli.exam.models import priors
from respcli.exam.models.joint import Parameters, families
from respcli.exam.models.known import INTENSITY, TIME_DISCRIMINATION, TIME_ROWS


def update_times(
    noise: Noise, state: Parameters, problem: Problem
) -> tuple[Parameters, Array | None, Array]:
    """Return the new state, the log times drawn for censored responses, and the acceptance.

    The items move with those times integrated out: an item that few finish would otherwise be
    held in place by its own imputations. The other updates take them as drawn.
    """
    before, beyond = state, None
    sums = times_by_item(problem, before)
    moved = _update_items(noise, state, problem, sums)
    state = state._replace(items=state.items.at[TIME_ROWS].set(moved.point))
    if problem.censored:
        beyond = draw_beyond(noise, problem.censored, state)
        sums = with_censored(sums, problem.censored, before, beyond)
    state = _update_speed_mean(noise, state, problem, sums)
    state = _tilt_speeds(noise, state, problem, sums, before.items[INTENSITY])
    return state, beyond, moved.accepted


def _update_items(noise: Noise, state: Parameters, problem: Problem, sums: TimeSums) -> Moved:
    prior = priors.Normal(*(each[1:, None] for each in families(state.centre, state.log_spread)))

    # Only under a limit do exact times lean to one side, which ties an item's two values together.
    limited = problem.censored.limited if problem.censored else False

    def evaluate(point: Array) -> Local:
        change, precision = point[0] - state.items[INTENSITY], jnp.exp(2 * point[1])
        misfit = precision * (sums.rr - 2 * change * sums.r + sums.n * change**2)
        lag = precision * (sums.r - sums.n * change)
        exact = Local(
            sums.n * point[1] - misfit / 2,
            jnp.stack([lag, sums.n - misfit]),
            jnp.stack([sums.n * precision, -lag * limited, sums.n + misfit]),
        ).plus(Local.separable(*normal_prior(point, prior)))
        if problem.censored:
            return exact.plus(censored_by_item(problem.censored.by_item, state.speed, point))
        return exact

    point, free = state.items[TIME_ROWS], problem.free[TIME_ROWS]
    if problem.censored:
        limit = jnp.where(free[0] & free[1], problem.censored.usual_limit, jnp.nan)
        return _step_from_limit(noise, point, evaluate, free, problem.manner, limit)
    return newton_step(noise, point, evaluate, free, problem.manner)


def _step_from_limit(
    noise: Noise,
    point: Array,
    evaluate: Callable[[Array], Local],
    free: Array,
    manner: Manner,
    limit: Array,
) -> Moved:
    """Make the step with an intensity counted in SDs above ``limit``, where that is not NaN.

    The share of times that reach a limit fixes that distance well, and little else. In intensity
    itself the posterior is a bent ridge.
    """
    changed, origin = ~jnp.isnan(limit), jnp.nan_to_num(limit)

    def restored(place: Array) -> Array:
        return place.at[0].set(origin + place[0] * jnp.exp(-place[1] * changed))

    def by_chain_rule(place: Array) -> Local:
        density, (by_mean, by_scale), (means, both, scales) = evaluate(restored(place))
        along = jnp.exp(-place[1] * changed)
        across = -place[0] * along * changed
        gradient = [along * by_mean, across * by_mean + by_scale - changed]
        mixed = across * means + both
        precision = [along**2 * means, along * mixed, across * (mixed + both) + scales]
        return Local(density - place[1] * changed, jnp.stack(gradient), jnp.stack(precision))

    start = point.at[0].set((point[0] - origin) * jnp.exp(point[1] * changed))
    moved = newton_step(noise, start, by_chain_rule, free, manner)
    return moved._replace(point=restored(moved.point))


def _update_speed_mean(
    noise: Noise, state: Parameters, problem: Problem, sums: TimeSums
) -> Parameters:
    """Update the mean speed on a bank's scale, which moves the fixed intensities."""
    fixed, vague = problem.fixed[INTENSITY], priors.SPEED_MEAN.sd**-2
    weight = fixed * jnp.exp(2 * state.items[TIME_DISCRIMINATION])
    faster = problem.anchored[INTENSITY] * normal_step(
        noise,
        -jnp.sum(weight * sums.r) - vague * state.speed_mean,
        jnp.sum(weight * sums.n) + vague,
    )
    return state._replace(
        items=state.items.at[INTENSITY].add(-faster * fixed), speed_mean=state.speed_mean + faster
    )


def _tilt_speeds(
    noise: Noise, state: Parameters, problem: Problem, sums: TimeSums, summed_at: Array
) -> Parameters:
    """Add a multiple of ability to the speeds, and let each free intensity follow its takers.

    On an adaptive test, able persons being quick looks much like hard items being short.
    ``sums`` were taken with the intensities at ``summed_at``.
    """
    intensity, precision = state.items[INTENSITY], jnp.exp(2 * state.items[TIME_DISCRIMINATION])
    pivot, since = problem.free[INTENSITY] * sums.z / jnp.maximum(sums.n, 1), intensity - summed_at
    overlap = sums.rz - since * sums.z - pivot * (sums.r - sums.n * since)
    length = sums.zz - 2 * pivot * sums.z + sums.n * pivot**2
    mean, sd = (each[1] for each in families(state.centre, state.log_spread))
    vague = priors.COUPLING.sd**-2
    tilt = problem.coupled * normal_step(
        noise,
        -jnp.sum(precision * overlap + pivot * (intensity - mean) / sd**2) - vague * state.coupling,
        jnp.sum(precision * length + (pivot / sd) ** 2) + vague,
    )
    return state._replace(
        speed=state.speed + tilt * state.ability,
        coupling=state.coupling + tilt,
        items=state.items.at[INTENSITY].add(tilt * pivot),
    )
