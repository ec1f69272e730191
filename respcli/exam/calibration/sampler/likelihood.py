"""The passes over the responses, where nearly all of a calibration's time goes.

Scores enter only through the item model's formula, which is differentiated automatically.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import log_ndtr, ndtr, ndtri

from respcli.exam.calibration.sampler.layout import Layout, fold, totals
from respcli.exam.calibration.sampler.state import Censored, Problem
from respcli.exam.calibration.sampler.steps import Local, Noise, triangle
from respcli.exam.models.item_model import ItemModel
from respcli.exam.models.joint import Parameters
from respcli.exam.models.known import INTENSITY, TIME_DISCRIMINATION
from respcli.sampling.arrays import UNCHECKED


class TimeSums(NamedTuple):
    """Sums over each item's timed responses, of the residual log time r and the ability z."""

    n: Array
    r: Array
    rr: Array
    z: Array
    zz: Array
    rz: Array


def _score_terms(
    model: ItemModel, category: Array, top: Array, values: Sequence[Array], wanted: int
) -> tuple[Array, list[Array], dict[tuple[int, int], Array]]:
    """Return each chunk's log likelihood, and each response's gradient and Fisher information.

    ``values`` are the logit and the shape values, and derivatives are by the first ``wanted``.
    """

    def log_odds(index: int, value: Array) -> list[Array]:
        logit, *shape = (value if i == index else each for i, each in enumerate(values))
        return model.log_weights(jnp, logit, shape, top)[1:]

    rates = []
    for index, value in enumerate(values[:wanted]):
        odds, rate = jax.jvp(partial(log_odds, index), (value,), (jnp.ones_like(value),))
        rates.append(rate)
    largest = reduce(jnp.maximum, odds, jnp.float32(0))
    if len(odds) == 1:  # One of two exponentials is 1.
        lesser = jnp.exp(-jnp.abs(odds[0]))
        total, weights = 1 + lesser, [jnp.where(odds[0] > 0, 1, lesser)]
    else:
        weights = [jnp.exp(each - largest) for each in odds]
        total = jnp.exp(-largest) + _sum(weights)
    known, met = category >= 0, [category == k + 1 for k in range(len(odds))]
    share = jnp.where(known, 1 / total, 0)
    chances = [weight * share for weight in weights]

    def observed(each: list[Array]) -> Array:
        return _sum([jnp.where(hit, value, 0) for hit, value in zip(met, each, strict=True)])

    def expected(each: list[Array]) -> Array:
        return _sum([chance * value for chance, value in zip(chances, each, strict=True)])

    # No total is over the number of categories, so one logarithm of their product serves a chunk.
    likelihood = fold(observed(odds) - jnp.where(known, largest, 0), jnp.add)
    likelihood -= jnp.log(fold(jnp.where(known, total, 1), jnp.multiply))
    means = [expected(rate) for rate in rates]
    information = {
        (i, j): expected([a * b for a, b in zip(rates[i], rates[j], strict=True)])
        - means[i] * means[j]
        for i, j in triangle(wanted)
    }
    gradient = [observed(rate) - mean for rate, mean in zip(rates, means, strict=True)]
    return likelihood[None], gradient, information


def _sum(terms: list[Array]) -> Array:
    return reduce(jnp.add, terms)


@jax.jit
def scores_by_person(problem: Problem, ability: Array, items: Array) -> Array:
    """Return each person's log likelihood, its derivative by ability, and the information."""

    def terms(category: Array, ability: Array, top: Array, *item: Array) -> list[Array]:
        slope, intercept, *shape = item
        values = [slope * ability + intercept, *shape]
        likelihood, (gradient,), information = _score_terms(model, category, top, values, 1)
        return [likelihood, gradient * slope, information[0, 0] * slope**2]

    layout, model = problem.by_person, problem.scores.model
    of_items = [problem.top, *items]
    return totals(layout, layout.score_blocks, layout.category, terms, 3, [ability], of_items)


@partial(jax.jit, static_argnums=(3, 4))
def scores_by_item(
    problem: Problem,
    ability: Array,
    items: Array,
    size: int,
    curved: bool = True,
    lever: Array | None = None,
) -> Local:
    """Return each item's log likelihood as a function of its first ``size`` score values.

    Unless ``curved``, the result has no precision. With a ``lever`` for each person, derivatives
    by the slope are as if it multiplied that and not the ability.
    """
    of_persons = [ability] if lever is None else [ability, lever]

    def terms(category: Array, top: Array, slope: Array, intercept: Array, *rest: Array) -> list:
        *shape, ability = rest[: len(rest) - len(of_persons) + 1]
        values = [slope * ability + intercept, *shape]
        likelihood, gradient, information = _score_terms(model, category, top, values, size - 1)
        # Slope and intercept both act through the logit.
        through = [0, *range(size - 1)]
        factor: list[Any] = [rest[-1], *[1] * (size - 1)]
        return [
            likelihood,
            *(gradient[through[i]] * factor[i] for i in range(size)),
            *(information[through[i], through[j]] * factor[i] * factor[j] for i, j in pairs),
        ]

    layout, model, pairs = problem.by_item, problem.scores.model, triangle(size * curved)
    n_terms, of_items = 1 + size + len(pairs), [problem.top, *items]
    sums = totals(
        layout, layout.score_blocks, layout.category, terms, n_terms, of_items, of_persons
    )
    return Local.of(sums, size)


def _pace_terms(log_time: Array, _: Any, intensity: Array, precision: Array) -> list[Array]:
    known = ~jnp.isnan(log_time)
    return [jnp.where(known, precision * each, 0) for each in (1, intensity - log_time)]


def times_by_person(
    problem: Problem, state: Parameters, beyond: Array | None
) -> tuple[Array, Array]:
    """Return the precision and the mean of each person's normal likelihood for speed."""
    layout, censored = problem.by_person, problem.censored
    of_items = [state.items[INTENSITY], jnp.exp(2 * state.items[TIME_DISCRIMINATION])]
    sums = totals(
        layout, layout.time_blocks, layout.log_time, _pace_terms, 2, [state.speed], of_items
    )
    if censored and beyond is not None:
        terms = _pace_terms(beyond, None, *(each[censored.item] for each in of_items))
        sums += _summed(censored, censored.person, terms, len(state.speed))
    information, total = sums
    return information, total / jnp.maximum(information, 1e-30)


def _residual_terms(log_time: Array, intensity: Array, speed: Array, ability: Array) -> list[Array]:
    known = ~jnp.isnan(log_time)
    r, z = jnp.where(known, log_time + speed - intensity, 0), jnp.where(known, ability, 0)
    return [known.astype(r.dtype), r, r * r, z, z * z, r * z]


def times_by_item(problem: Problem, state: Parameters) -> TimeSums:
    """Return all that the items' exact times say about the moves made from this state."""
    layout, sides = problem.by_item, ([state.items[INTENSITY]], [state.speed, state.ability])
    return TimeSums(
        *totals(layout, layout.time_blocks, layout.log_time, _residual_terms, 6, *sides)
    )


def with_censored(sums: TimeSums, censored: Censored, state: Parameters, beyond: Array) -> TimeSums:
    """Add the times drawn for the censored responses to sums that were taken at ``state``."""
    of_persons = state.speed[censored.person], state.ability[censored.person]
    terms = _residual_terms(beyond, state.items[INTENSITY, censored.item], *of_persons)
    return TimeSums(*(jnp.stack(sums) + _summed(censored, censored.item, terms, len(sums.n))))


def censored_by_item(layout: Layout, speed: Array, times: Array) -> Local:
    """Return the log chance of reaching the limits, as a function of the items' time values."""

    def terms(limit: Array, intensity: Array, discrimination: Array, speed: Array) -> list[Array]:
        known = ~jnp.isnan(limit)
        over = jnp.where(known, (intensity - speed - limit) * discrimination, 0)
        likelihood = log_ndtr(over)
        rate = known * jnp.exp(-(over**2) / 2 - likelihood) / math.sqrt(2 * math.pi)
        weight, by = jnp.clip(rate * (rate + over), 0, 1), [discrimination, over]
        information = [weight * by[i] * by[j] for i, j in triangle(2)]
        return [known * likelihood, *(rate * each for each in by), *information]

    sides = [times[0], jnp.exp(times[1])], [speed]
    return Local.of(totals(layout, layout.time_blocks, layout.log_time, terms, 6, *sides), 2)


def draw_beyond(noise: Noise, censored: Censored, state: Parameters) -> Array:
    """Draw the log time that each censored response would have taken without its limit."""
    intensity, sd = state.items[INTENSITY], jnp.exp(-state.items[TIME_DISCRIMINATION])
    over = intensity[censored.item] - state.speed[censored.person] - censored.limit
    over = (over / sd[censored.item]).astype(jnp.float32)
    below = ndtri(jnp.maximum(noise.uniform(*over.shape) * ndtr(over), 1e-30))
    return censored.limit + jnp.maximum(over - below, 0) * sd[censored.item]


def _summed(censored: Censored, owner: Array, terms: list[Array], size: int) -> Array:
    rows = (jnp.stack(terms) * censored.weight).T.astype(float)
    return jnp.zeros((size, len(terms))).at[owner].add(rows, **UNCHECKED).T
