"""Updates of the items' score values and of their common scale, given the abilities."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from respcli.exam.calibration.sampler.likelihood import scores_by_item
from respcli.exam.calibration.sampler.shape_updates import update_shaped
from respcli.exam.calibration.sampler.state import (
    Problem,
    intercept_prior,
    normal_prior,
    score_priors,
)
from respcli.exam.calibration.sampler.steps import Local, Noise, newton_step
from respcli.exam.models import priors
from respcli.exam.models.joint import Parameters
from respcli.exam.models.known import INTERCEPT, SCORE_ROWS, SLOPE

_LINE_ROWS = slice(SLOPE, INTERCEPT + 1)


def update_scores(noise: Noise, state: Parameters, problem: Problem) -> tuple[Parameters, Array]:
    """Update each item's score values, then the scale of them all; return both acceptances."""
    likelihood, of_scale = None, jnp.array(jnp.nan)
    if problem.scores.shaped:
        state, of_items = update_shaped(noise.key(), state, problem)
    else:
        state, of_items, likelihood = _update_lines(noise, state, problem)
    if problem.scores.rescaled:
        state, of_scale = _rescale(noise, state, problem, likelihood)
    return state, jnp.stack([of_items, of_scale])


def _update_lines(
    noise: Noise, state: Parameters, problem: Problem
) -> tuple[Parameters, Array, Local]:
    """Update each item's slope and intercept; also return the acceptance and the likelihood."""
    values, free = state.items[SCORE_ROWS], problem.free[_LINE_ROWS]

    def prior(point: Array) -> Local:
        parts = score_priors(jnp, problem, state, point)
        return Local.separable(*(jnp.stack(part) * free for part in parts))

    def evaluate(point: Array) -> Local:
        likelihood = scores_by_item(problem, state.ability, values.at[:2].set(point), 2)
        return likelihood.plus(prior(point))

    point, local, accepted = newton_step(noise, values[:2], evaluate, free, problem.manner)
    items = state.items.at[_LINE_ROWS].set(point)
    return state._replace(items=items), accepted, local.plus(prior(point), times=-1)


def _rescale(
    noise: Noise, state: Parameters, problem: Problem, likelihood: Local | None
) -> tuple[Parameters, Array]:
    """Shift and stretch the population against the items, with standardised abilities still.

    The shift moves the fixed intercepts. The stretch multiplies the fixed slopes or, if there
    are none, all slopes and their mean; the slopes' prior then cancels against the Jacobian.
    Free intercepts follow, so that each item stays as hard for its own takers: on an adaptive
    test that is what lets the scale move at all. There the stretch applies only to each person's
    ``level``, since the scores hold the rest of their ability fast.
    """
    anchored, free = problem.anchored, problem.free[INTERCEPT]
    pivot = free * problem.takers_ability
    values = state.items[SCORE_ROWS]
    stretched = values[0] * jnp.where(anchored[SLOPE], problem.fixed[SLOPE], problem.free[SLOPE])
    shifted = problem.bank[SLOPE] * problem.fixed[INTERCEPT]
    log_scale = jnp.where(anchored[SLOPE], state.log_ability_sd, state.centre[0])
    prior = priors.Normal(*np.transpose([priors.ABILITY_MEAN, priors.LOG_SCALE]))

    def moved(change: Array) -> Array:
        growth = stretched * jnp.expm1(change[1])
        return values.at[:2].add(jnp.stack([growth, shifted * change[0] - growth * pivot]))

    def abilities(change: Array) -> Array:
        if problem.level is None:
            return state.ability
        return problem.level + (state.ability - problem.level) * jnp.exp(-change[1])

    def by_chain_rule(change: Array, items: Local) -> Local:
        rate = stretched * jnp.exp(change[1])
        density, by_prior, curvature = (free * each for each in intercept_prior(moved(change)[1]))
        by_slope, by_intercept = items.gradient[0], items.gradient[1] + by_prior
        slopes, both, intercepts = *items.precision[:2], items.precision[2] + curvature
        terms = [
            items.log_density + density,
            by_intercept * shifted,
            (by_slope - by_intercept * pivot) * rate,
            intercepts * shifted**2,
            (both - intercepts * pivot) * shifted * rate,
            (slopes - 2 * both * pivot + intercepts * pivot**2) * rate**2,
        ]
        sums, place = jnp.stack(terms).sum(axis=1), jnp.stack([state.ability_mean, log_scale])
        return Local.of(sums, 2).plus(Local.separable(*normal_prior(place + change, prior)))

    def evaluate(change: Array) -> Local:
        ability = abilities(change)
        items = scores_by_item(problem, ability, moved(change), 2, lever=problem.level)
        local = by_chain_rule(change, items)
        return local if problem.level is None else _shrunk(local, state, problem, ability, change)

    still, moving = jnp.zeros(2), jnp.stack([anchored[INTERCEPT], True])
    here = by_chain_rule(still, likelihood) if likelihood and problem.level is None else None
    change, _, accepted = newton_step(noise, still, evaluate, moving, problem.manner, here)
    return state._replace(
        ability=abilities(change),
        items=state.items.at[SCORE_ROWS].set(moved(change)),
        ability_mean=state.ability_mean + change[0],
        log_ability_sd=state.log_ability_sd + anchored[SLOPE] * change[1],
        centre=state.centre.at[0].add(~anchored[SLOPE] * change[1]),
    ), accepted


def _shrunk(
    local: Local, state: Parameters, problem: Problem, ability: Array, change: Array
) -> Local:
    """Add the persons' prior, and the Jacobian of drawing their abilities towards their levels."""
    assert problem.level is not None
    n, away = problem.is_person.sum(), ability - problem.level
    own, tightness = state.speed - state.coupling * ability, jnp.exp(-2 * state.log_speed_spread)
    density = -jnp.sum(ability**2 + tightness * own**2) / 2 - n * change[1]
    gain = jnp.sum(away * (ability - tightness * state.coupling * own))
    curvature = gain + jnp.sum(away**2) * (1 + tightness * state.coupling**2)
    # The scores balance the slope, gain - n. Their pull grows with the stretch, which flattens it.
    scores = local.precision[2]
    return Local(
        local.log_density + density,
        local.gradient.at[1].add(gain - n),
        local.precision.at[2].set(jnp.maximum(scores + curvature + gain - n, scores / 4)),
    )
