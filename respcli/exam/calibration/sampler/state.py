"""The joint model of scores and times (van der Linden, 2007), as the sampler sees it.

    logit P(right) = slope × ability + intercept
    log seconds ~ Normal(intensity - speed, 1 / discrimination²)

Inside the sampler, ability is standard normal and speed has mean 0, always. Values from a bank
are carried onto that scale by the population's mean and SD on the bank's scale, which are then
parameters. The Rasch model is the case of a bank that gives every slope as 1.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from respcli.exam.calibration.sampler.layout import Layout
from respcli.exam.models import priors

#: The rows of `State.items` and of `Problem.bank`.
SLOPE, INTERCEPT, INTENSITY, LOG_DISCRIMINATION = range(4)
SCORE_ROWS, TIME_ROWS = slice(0, 2), slice(2, 4)


class Problem(NamedTuple):
    """The data, padded. Everything is an array, so one compiled program serves every model."""

    by_person: Layout
    by_item: Layout
    #: False for padding.
    is_person: jax.Array
    #: Item values to hold fixed, on the bank's scale, and 0 elsewhere.
    bank: jax.Array
    #: Which item values are given and which are sampled; padding is neither.
    fixed: jax.Array
    free: jax.Array
    #: Whether any value of each row is given, so that the bank sets that part of the scale.
    anchored: jax.Array
    #: False for the time model alone, where speed is not coupled to ability.
    scored: jax.Array


class State(NamedTuple):
    """A value of every parameter; `priors` describes them."""

    ability: jax.Array
    speed: jax.Array
    items: jax.Array
    coupling: jax.Array
    log_speed_spread: jax.Array
    centre: jax.Array
    log_spread: jax.Array
    ability_mean: jax.Array
    log_ability_sd: jax.Array
    speed_mean: jax.Array


def log_normal(value: jax.Array, prior: priors.Normal) -> jax.Array:
    """Return a normal log density, up to a constant."""
    return -(((value - prior.mean) / prior.sd) ** 2) / 2


def log_intercept_prior(intercept: jax.Array) -> jax.Array:
    return -((intercept / priors.INTERCEPT_REACH) ** 4)


def families(centre: jax.Array, log_spread: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the prior mean and SD of slopes, intensities and log time discriminations."""
    is_slope = jnp.arange(3) == 0
    return (
        jnp.where(is_slope, jnp.exp(centre), centre),
        jnp.exp(log_spread + is_slope * centre),
    )


def on_reported_scale(state: State) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Return the items, the population and the persons on the scale that users see.

    Items have the rows of `bank.PARAMETERS`, the population the entries of `fit.POPULATION`,
    and persons the rows ability and speed.
    """
    ability_sd = jnp.exp(state.log_ability_sd)
    slope, intercept, intensity, log_discrimination = state.items
    slope = slope / ability_sd
    items = [
        slope,
        intercept - slope * state.ability_mean,
        intensity + state.speed_mean,
        jnp.exp(log_discrimination),
    ]
    speed_sd = jnp.hypot(state.coupling, jnp.exp(state.log_speed_spread))
    population = [
        state.ability_mean,
        ability_sd,
        state.speed_mean,
        speed_sd,
        state.coupling / speed_sd,
        jnp.exp(state.centre[0]) / ability_sd,
    ]
    persons = [state.ability_mean + ability_sd * state.ability, state.speed_mean + state.speed]
    return jnp.stack(items), jnp.stack(population), jnp.stack(persons)
