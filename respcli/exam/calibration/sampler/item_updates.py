"""Updates of the items and their families, given the abilities."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from respcli.exam.calibration.sampler.likelihood import TimeSums, scores_by_item, times_by_item
from respcli.exam.calibration.sampler.state import (
    INTENSITY,
    INTERCEPT,
    LOG_DISCRIMINATION,
    SCORE_ROWS,
    SLOPE,
    TIME_ROWS,
    Problem,
    State,
    families,
    log_intercept_prior,
    log_normal,
)
from respcli.exam.calibration.sampler.steps import (
    Local,
    Noise,
    lattice_step,
    newton_step,
    normal_step,
)
from respcli.exam.models import priors

#: Added to an intercept's curvature in proposals, since its prior has none at the centre.
INTERCEPT_CURVATURE = 0.07


def update_items(noise: Noise, state: State, problem: Problem) -> State:
    """Update every item value, the moves that they make together, and their priors."""
    sums = times_by_item(problem.by_item, state)
    takers_ability = sums.z / jnp.maximum(sums.n, 1)
    before = state.items[INTENSITY]
    state = _update_times(noise, state, problem, sums)
    state = _tilt_speeds(noise, state, problem, sums, before, takers_ability)
    state = _update_scores(noise, state, problem, takers_ability)
    return _update_families(noise, state, problem)


def _update_times(noise: Noise, state: State, problem: Problem, sums: TimeSums) -> State:
    """Update each item's time values, then the mean speed on a bank's scale."""
    mean, sd = (each[1:, None] for each in families(state.centre, state.log_spread))

    def evaluate(point: Array) -> Local:
        change, precision = point[0] - state.items[INTENSITY], jnp.exp(2 * point[1])
        misfit = precision * (sums.rr - 2 * change * sums.r + sums.n * change**2)
        gradient = jnp.stack([precision * (sums.r - sums.n * change), sums.n - misfit])
        curvature = jnp.stack([sums.n * precision, sums.n + misfit]) + sd**-2
        standard = (point - mean) / sd
        return Local(
            sums.n * point[1] - (misfit + standard[0] ** 2 + standard[1] ** 2) / 2,
            gradient - standard / sd,
            jnp.stack([curvature[0], jnp.zeros_like(misfit), curvature[1]]),
        )

    point = state.items[TIME_ROWS]
    point, _ = newton_step(noise, point, evaluate(point), evaluate, problem.free[TIME_ROWS])
    weight, vague = problem.fixed[INTENSITY] * jnp.exp(2 * point[1]), priors.SPEED_MEAN.sd**-2
    faster = problem.anchored[INTENSITY] * normal_step(
        noise,
        -jnp.sum(weight * sums.r) - vague * state.speed_mean,
        jnp.sum(weight * sums.n) + vague,
    )
    point = point.at[0].add(-faster * problem.fixed[INTENSITY])
    return state._replace(
        items=state.items.at[TIME_ROWS].set(point), speed_mean=state.speed_mean + faster
    )


def _tilt_speeds(
    noise: Noise,
    state: State,
    problem: Problem,
    sums: TimeSums,
    summed_at: Array,
    takers_ability: Array,
) -> State:
    """Add a multiple of ability to the speeds, and let each free intensity follow its takers.

    On an adaptive test, able persons being quick looks much like hard items being short.
    ``sums`` were taken with the intensities at ``summed_at``.
    """
    intensity, precision = state.items[INTENSITY], jnp.exp(2 * state.items[LOG_DISCRIMINATION])
    pivot, since = problem.free[INTENSITY] * takers_ability, intensity - summed_at
    overlap = sums.rz - since * sums.z - pivot * (sums.r - sums.n * since)
    length = sums.zz - 2 * pivot * sums.z + sums.n * pivot**2
    mean, sd = (each[1] for each in families(state.centre, state.log_spread))
    vague = priors.COUPLING.sd**-2
    tilt = problem.scored * normal_step(
        noise,
        -jnp.sum(precision * overlap + pivot * (intensity - mean) / sd**2) - vague * state.coupling,
        jnp.sum(precision * length + (pivot / sd) ** 2) + vague,
    )
    return state._replace(
        speed=state.speed + tilt * state.ability,
        coupling=state.coupling + tilt,
        items=state.items.at[INTENSITY].add(tilt * pivot),
    )


def _update_scores(noise: Noise, state: State, problem: Problem, takers_ability: Array) -> State:
    """Update each item's slope and intercept, then the scale of all of them together."""
    mean, sd = (each[0] for each in families(state.centre, state.log_spread))
    free, zero = problem.free[SCORE_ROWS], jnp.zeros_like(takers_ability)

    def slope_prior(point: Array) -> Local:
        standard = free[SLOPE] * (point[SLOPE] - mean) / sd
        gradient, precision = [-standard / sd, zero], [free[SLOPE] / sd**2, zero, zero]
        return Local(-(standard**2) / 2, jnp.stack(gradient), jnp.stack(precision))

    def all_but_slope_prior(point: Array) -> Local:
        intercept, reach = free[INTERCEPT] * point[INTERCEPT], priors.INTERCEPT_REACH**4
        curvature = free[INTERCEPT] * (12 * intercept**2 / reach + INTERCEPT_CURVATURE)
        prior = Local(
            log_intercept_prior(intercept),
            jnp.stack([zero, -4 * intercept**3 / reach]),
            jnp.stack([zero, zero, curvature]),
        )
        return scores_by_item(problem.by_item, state.ability, point).plus(prior)

    def evaluate(point: Array) -> Local:
        return all_but_slope_prior(point).plus(slope_prior(point))

    point = state.items[SCORE_ROWS]
    point, here = newton_step(noise, point, evaluate(point), evaluate, free)
    return _rescale(
        noise,
        state._replace(items=state.items.at[SCORE_ROWS].set(point)),
        problem,
        takers_ability,
        here.plus(slope_prior(point), times=-1),
        all_but_slope_prior,
    )


def _rescale(
    noise: Noise,
    state: State,
    problem: Problem,
    takers_ability: Array,
    here: Local,
    evaluate_items: Callable[[Array], Local],
) -> State:
    """Shift and stretch the population against the items, with standardised abilities still.

    The shift moves the fixed intercepts. The stretch multiplies the fixed slopes or, if there
    are none, all slopes and their mean; the slopes' prior then cancels against the Jacobian.
    Free intercepts follow, so that each item stays as hard for its own takers: on an adaptive
    test that is what lets the scale move at all.
    """
    anchored, pivot = problem.anchored, problem.free[INTERCEPT] * takers_ability
    slope, intercept = state.items[SCORE_ROWS]
    stretched = slope * jnp.where(anchored[SLOPE], problem.fixed[SLOPE], problem.free[SLOPE])
    shifted = problem.bank[SLOPE] * problem.fixed[INTERCEPT]
    log_scale = jnp.where(anchored[SLOPE], state.log_ability_sd, state.centre[0])
    prior = priors.Normal(*np.transpose([priors.ABILITY_MEAN, priors.LOG_SCALE]))

    def moved(change: Array) -> Array:
        growth = stretched * jnp.expm1(change[1])
        return jnp.stack([slope + growth, intercept + shifted * change[0] - growth * pivot])

    def by_chain_rule(change: Array, items: Local) -> Local:
        rate = stretched * jnp.exp(change[1])
        by_slope, by_intercept = items.gradient
        slopes, both, intercepts = items.precision
        terms = [
            items.log_density,
            by_intercept * shifted,
            (by_slope - by_intercept * pivot) * rate,
            intercepts * shifted**2,
            (both - intercepts * pivot) * shifted * rate,
            (slopes - 2 * both * pivot + intercepts * pivot**2) * rate**2,
        ]
        sums, values = jnp.stack(terms).sum(axis=1), jnp.stack([state.ability_mean, log_scale])
        return Local(
            sums[0] + log_normal(values + change, prior).sum(),
            sums[1:3] - (values + change - prior.mean) / prior.sd**2,
            sums[3:] + np.insert(prior.sd**-2, 1, 0),
        )

    still = jnp.zeros(2)
    change, _ = newton_step(
        noise,
        still,
        by_chain_rule(still, here),
        lambda change: by_chain_rule(change, evaluate_items(moved(change))),
        jnp.stack([anchored[INTERCEPT], problem.scored]),
    )
    return state._replace(
        items=state.items.at[SCORE_ROWS].set(moved(change)),
        ability_mean=state.ability_mean + change[0],
        log_ability_sd=state.log_ability_sd + anchored[SLOPE] * change[1],
        centre=state.centre.at[0].add(~anchored[SLOPE] * change[1]),
    )


def _update_families(noise: Noise, state: State, problem: Problem) -> State:
    """Update the centre and then the spread of each family's free values."""
    rows = np.array([SLOPE, INTENSITY, LOG_DISCRIMINATION])
    values, free = state.items[rows], problem.free[rows]
    n, total, squares = (jnp.sum(free * values**power, axis=1) for power in range(3))

    def log_density(centre: Array, log_spread: Array) -> Array:
        mean, sd = families(centre, log_spread)
        density = -n * jnp.log(sd) - (squares - 2 * mean * total + n * mean**2) / (2 * sd**2)
        density += log_normal(centre, priors.CENTRE) + log_normal(log_spread, priors.LOG_SPREAD)
        return jnp.where(log_spread >= np.log(priors.LEAST_SPREAD), density, -jnp.inf)

    centre = state.centre + lattice_step(
        noise,
        lambda change: log_density(state.centre + change, state.log_spread),
        (n * jnp.exp(-2 * state.log_spread) + priors.CENTRE.sd**-2) ** -0.5,
    )
    log_spread = state.log_spread + lattice_step(
        noise,
        lambda change: log_density(centre, state.log_spread + change),
        (2 * n + priors.LOG_SPREAD.sd**-2) ** -0.5,
    )
    return state._replace(centre=centre, log_spread=log_spread)
