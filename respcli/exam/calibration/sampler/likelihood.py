"""The passes over the responses, where nearly all of a calibration's time goes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from respcli.exam.calibration.sampler.layout import Layout, totals
from respcli.exam.calibration.sampler.state import INTENSITY, LOG_DISCRIMINATION, State
from respcli.exam.calibration.sampler.steps import Local


class TimeSums(NamedTuple):
    """Sums over each item's timed responses, of the residual log time r and the ability z."""

    n: Array
    r: Array
    rr: Array
    z: Array
    zz: Array
    rz: Array


def _logistic(sign: Array, logit: Array) -> tuple[Array, Array, Array]:
    """Return a score's log likelihood, its derivative by the logit, and minus the second."""
    margin = sign * logit
    odds = jnp.exp(-jnp.abs(margin))
    likelier = 1 / (1 + odds)
    known = sign * sign
    return (
        jnp.minimum(margin, 0) - known * jnp.log(1 + odds),
        sign * jnp.where(margin > 0, odds * likelier, likelier),
        known * odds * likelier * likelier,
    )


@jax.jit
def scores_by_person(layout: Layout, ability: Array, items: Array) -> Array:
    """Return each person's log likelihood, its derivative by ability, and minus the second."""

    def terms(sign: Array, ability: Array, slope: Array, intercept: Array) -> list[Array]:
        likelihood, residual, weight = _logistic(sign, slope * ability + intercept)
        return [likelihood, residual * slope, weight * slope**2]

    return totals(layout, layout.score_blocks, layout.sign, terms, [ability], list(items))


@jax.jit
def scores_by_item(layout: Layout, ability: Array, items: Array) -> Local:
    """Return each item's log likelihood as a function of its slope and intercept."""

    def terms(sign: Array, slope: Array, intercept: Array, ability: Array) -> list[Array]:
        likelihood, residual, weight = _logistic(sign, slope * ability + intercept)
        weighted = weight * ability
        return [likelihood, residual * ability, residual, weighted * ability, weighted, weight]

    sums = totals(layout, layout.score_blocks, layout.sign, terms, list(items), [ability])
    return Local(sums[0], sums[1:3], sums[3:])


def times_by_person(layout: Layout, state: State) -> tuple[Array, Array]:
    """Return the precision and the mean of each person's normal likelihood for speed."""

    def terms(log_time: Array, _: Array, intensity: Array, precision: Array) -> list[Array]:
        known = ~jnp.isnan(log_time)
        return [jnp.where(known, precision * each, 0) for each in (1, intensity - log_time)]

    of_items = [state.items[INTENSITY], jnp.exp(2 * state.items[LOG_DISCRIMINATION])]
    information, total = totals(
        layout, layout.time_blocks, layout.log_time, terms, [state.speed], of_items
    )
    return information, total / jnp.maximum(information, 1e-30)


def times_by_item(layout: Layout, state: State) -> TimeSums:
    """Return all that the items' times say about the moves made from this state."""

    def terms(log_time: Array, intensity: Array, speed: Array, ability: Array) -> list[Array]:
        known = ~jnp.isnan(log_time)
        r, z = jnp.where(known, log_time + speed - intensity, 0), jnp.where(known, ability, 0)
        return [known.astype(r.dtype), r, r * r, z, z * z, r * z]

    of_items, of_persons = [state.items[INTENSITY]], [state.speed, state.ability]
    return TimeSums(
        *totals(layout, layout.time_blocks, layout.log_time, terms, of_items, of_persons)
    )
