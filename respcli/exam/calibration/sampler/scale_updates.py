"""Moves that change no prediction: they slide persons and items along their common scales.

Only the priors say where the scales lie, so updates of one side at a time would crawl there.
Each move is a Gibbs draw over a group of transformations (Liu and Sabatti, 2000).
"""

import jax.numpy as jnp
from jax import Array

from respcli.exam.calibration.sampler.state import Problem, log_normal
from respcli.exam.calibration.sampler.steps import Noise, lattice_step
from respcli.exam.models import priors
from respcli.exam.models.joint import Parameters, log_intercept_prior
from respcli.exam.models.known import INTENSITY, INTERCEPT, SLOPE


def update_scales(noise: Noise, state: Parameters, problem: Problem) -> Parameters:
    """Shift the speeds, then shift and stretch the abilities."""
    for move in (_shift_speeds, _shift_abilities, _stretch_abilities):
        state = move(noise, state, problem)
    return state


def _faster(state: Parameters, problem: Problem, change: Array) -> Parameters:
    return state._replace(
        speed=state.speed + change,
        items=state.items.at[INTENSITY].add(change),
        centre=state.centre.at[1].add(change),
        speed_mean=state.speed_mean - problem.anchored[INTENSITY] * change,
    )


def _log_time_location(state: Parameters) -> Array:
    centre = log_normal(state.centre, priors.CENTRE)[1]
    return centre + log_normal(state.speed_mean, priors.SPEED_MEAN)


def _shift_speeds(noise: Noise, state: Parameters, problem: Problem) -> Parameters:
    """Add one amount to every speed and intensity, which changes no expected time."""
    n, spread = problem.is_person.sum(), jnp.exp(state.log_speed_spread)
    own = jnp.sum(problem.is_person * (state.speed - state.coupling * state.ability)) / n
    scale = spread / jnp.sqrt(n)

    def log_density(change: Array) -> Array:
        location = _log_time_location(_faster(state, problem, change))
        return location - ((own + change) / scale) ** 2 / 2

    return _faster(state, problem, lattice_step(noise, log_density, scale))


def _shift_abilities(noise: Noise, state: Parameters, problem: Problem) -> Parameters:
    """Add one amount to every ability, and offset it in the intercepts and the speeds."""
    n, total = problem.is_person.sum(), state.ability.sum()

    def abler(change: Array) -> Parameters:
        on_bank = problem.anchored[INTERCEPT] * jnp.exp(state.log_ability_sd) * change
        shifted = state._replace(
            ability=state.ability + problem.is_person * change,
            items=state.items.at[INTERCEPT].add(-state.items[SLOPE] * change),
            ability_mean=state.ability_mean - on_bank,
        )
        return _faster(shifted, problem, state.coupling * change)

    def log_density(change: Array) -> Array:
        moved = abler(change)
        intercepts = state.items[INTERCEPT] - state.items[SLOPE] * change
        return (
            jnp.sum(problem.free[INTERCEPT] * log_intercept_prior(intercepts))
            + log_normal(moved.ability_mean, priors.ABILITY_MEAN)
            + _log_time_location(moved)
            - change * (total + n * change / 2)
        )

    return abler(lattice_step(noise, log_density, n**-0.5))


def _stretch_abilities(noise: Noise, state: Parameters, problem: Problem) -> Parameters:
    """Multiply every ability by one factor, and divide whatever multiplies an ability by it.

    The move's Jacobian has that factor once for each person and its inverse once for the
    coupling. The free slopes' share cancels against the normalising constant of their prior.
    """
    n, squares = problem.is_person.sum(), jnp.sum(state.ability**2)

    def stretched(change: Array) -> Parameters:
        factor = jnp.exp(change)
        return state._replace(
            ability=state.ability * factor,
            items=state.items.at[SLOPE].divide(factor),
            coupling=state.coupling / factor,
            centre=state.centre.at[0].add(-change),
            log_ability_sd=state.log_ability_sd - problem.anchored[SLOPE] * change,
        )

    def log_density(change: Array) -> Array:
        moved = stretched(change)
        return (
            (n - problem.coupled) * change
            - squares * jnp.exp(2 * change) / 2
            + log_normal(moved.coupling, priors.COUPLING)
            + log_normal(moved.centre[0], priors.LOG_SCALE)
            + log_normal(moved.log_ability_sd, priors.LOG_SCALE)
        )

    return stretched(lattice_step(noise, log_density, (2 * n) ** -0.5))
