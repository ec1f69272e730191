"""Updates of the persons and their population, given the items."""

import jax.numpy as jnp
from jax import Array

from respcli.exam.calibration.sampler.likelihood import scores_by_person, times_by_person
from respcli.exam.calibration.sampler.state import Problem, log_normal
from respcli.exam.calibration.sampler.steps import (
    Local,
    Noise,
    lattice_step,
    newton_step,
    normal_step,
)
from respcli.exam.models import priors
from respcli.exam.models.joint import Parameters
from respcli.exam.models.known import SCORE_ROWS


def update_persons(
    noise: Noise, state: Parameters, problem: Problem, beyond: Array | None
) -> tuple[Parameters, Array]:
    """Update how speed depends on ability, then each person's ability and speed together.

    ``beyond`` holds the log times drawn for the censored responses. Also returns the acceptance.
    """
    information, pace = times_by_person(problem, state, beyond)
    state = _update_speeds(noise, state, problem, information, pace)
    coupling, tightness = state.coupling, jnp.exp(-2 * state.log_speed_spread)

    def evaluate(point: Array) -> Local:
        ability, speed = point
        likelihood, slope, curvature = scores_by_person(problem, ability, state.items[SCORE_ROWS])
        own, error = speed - coupling * ability, speed - pace
        gradient = [
            slope - ability + tightness * coupling * own,
            -tightness * own - information * error,
        ]
        precision = [
            curvature + 1 + tightness * coupling**2,
            jnp.full_like(ability, -tightness * coupling),
            tightness + information,
        ]
        density = likelihood - (ability**2 + tightness * own**2 + information * error**2) / 2
        return Local(density, jnp.stack(gradient), jnp.stack(precision))

    point = jnp.stack([state.ability, state.speed])
    free = jnp.stack([problem.is_person, problem.is_person & problem.timed])
    moved = newton_step(noise, point, evaluate, free, problem.manner)
    return state._replace(ability=moved.point[0], speed=moved.point[1]), moved.accepted


def _update_speeds(
    noise: Noise, state: Parameters, problem: Problem, information: Array, pace: Array
) -> Parameters:
    """Draw the coupling and the spread with the speeds integrated out, then the speeds.

    A person's pace is then normal around coupling × ability, with the variance
    spread² + 1 / information. Short tests would mix slowly if the speeds stayed in.
    """
    ability = state.ability

    def inflation(log_spread: Array) -> Array:
        return 1 + information * jnp.exp(2 * log_spread)

    weighted = ability * information / inflation(state.log_speed_spread)
    coupling = problem.coupled * normal_step(
        noise, jnp.sum(weighted * pace), jnp.sum(weighted * ability) + priors.COUPLING.sd**-2
    )
    misfit = information * (pace - coupling * ability) ** 2

    def log_density(change: Array) -> Array:
        log_spread = state.log_speed_spread + change
        likelihood = -jnp.sum(misfit / inflation(log_spread) + jnp.log(inflation(log_spread))) / 2
        return likelihood + log_normal(log_spread, priors.LOG_SPEED_SPREAD)

    scale = 1.5 * problem.is_person.sum() ** -0.5
    log_spread = state.log_speed_spread + lattice_step(noise, log_density, scale)
    tightness = jnp.exp(-2 * log_spread)
    speed = normal_step(
        noise, information * pace + tightness * coupling * ability, information + tightness
    )
    return state._replace(coupling=coupling, log_speed_spread=log_spread, speed=speed)
