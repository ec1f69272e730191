"""The passes over the responses, where nearly all of a calibration's time goes.

Scores enter only through the item model's formula, which is differentiated automatically.
"""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from respcli.exam.calibration.sampler.layout import fold, totals
from respcli.exam.calibration.sampler.state import Problem
from respcli.exam.calibration.sampler.steps import Local
from respcli.exam.models.densities import Parameters, log_time
from respcli.exam.models.item_model import ItemModel
from respcli.exam.models.known import INTENSITY, SCORE_ROWS, TIME_ROWS
from respcli.sampling.arrays import UNCHECKED

#: No score is taken as less likely than exp(-this), so that four chances can share a logarithm.
_MOST_SURPRISE = 20.0
_sum = partial(reduce, jnp.add)


def _score_terms(
    model: ItemModel, category: Array, top: Array, values: Sequence[Array], wanted: int
) -> tuple[Array, list[Array], Array]:
    """Return the log likelihood in parts, and each response's gradient and Fisher information.

    ``values`` are the logit and the shape values. The gradient is by the first ``wanted`` of
    them, and the information is on the logit.
    """

    def log_odds(index: int, value: Array) -> list[Array]:
        logit, *shape = (value if i == index else each for i, each in enumerate(values))
        return model.log_weights(jnp, logit, shape, top)

    def observed(each: list[Array]) -> Array:
        return _sum([jnp.where(category == k, value, 0) for k, value in enumerate(each)])

    rates, known = [], category >= 0
    for index, value in enumerate(values[:wanted]):
        odds, rate = jax.jvp(partial(log_odds, index), (value,), (jnp.ones_like(value),))
        rates.append(rate)
    if len(odds) == 2:  # The same as below, in half the time.
        sign = 2 * category - 1
        met = jnp.where(known, 1 / (1 + jnp.exp(jnp.minimum(-sign * odds[1], _MOST_SURPRISE))), 1)
        gradient = [sign * (1 - met) * rate[1] for rate in rates]
        information = met * (1 - met) * rates[0][1] ** 2
    else:
        weights = [jnp.exp(jnp.minimum(each - observed(odds), _MOST_SURPRISE)) for each in odds]
        met = jnp.where(known, 1 / _sum(weights), 1)

        def expected(each: list[Array]) -> Array:
            return known * met * _sum(map(jnp.multiply, weights, each))

        gradient = [observed(rate) - expected(rate) for rate in rates]
        information = expected([each**2 for each in rates[0]]) - expected(rates[0]) ** 2
    return jnp.log(fold(met, jnp.multiply, len(met) // 4)), gradient, information


def scores_by_person(problem: Problem, ability: Array, items: Array) -> Local:
    """Return each person's log likelihood as a function of their ability."""

    def terms(category: Array, ability: Array, top: Array, slope: Array, *item: Array) -> list:
        values = [slope * ability + item[0], *item[1:]]
        likelihood, (gradient,), information = _score_terms(model, category, top, values, 1)
        return [likelihood, gradient * slope, information * slope**2]

    model, of_items = problem.program.model, [problem.top, *items[SCORE_ROWS]]
    sums = totals(problem.by_person, True, terms, 3, [ability], of_items)
    return Local(sums[0], sums[1:2], sums[None, 2:])


def scores_by_cell(
    problem: Problem, state: Parameters, rows: range, curved: bool = True, lever: Any = None
) -> Local:
    """Return each cell's log likelihood as a function of these of its item's score values.

    The precision is for slope and intercept only, and is empty unless ``curved``. With a ``lever``
    for each person, derivatives by the slope are as if it multiplied that and not the ability.
    """
    of_persons = [state.ability] if lever is None else [state.ability, lever]
    pairs = list(combinations_with_replacement(rows if curved else [], 2))

    def terms(category: Array, top: Array, slope: Array, intercept: Array, *rest: Array) -> list:
        *shape, ability = rest[: len(rest) - len(of_persons) + 1]
        values = [slope * ability + intercept, *shape]
        likelihood, gradient, information = _score_terms(model, category, top, values, rows[-1])
        gradient = [gradient[0] * rest[-1], *gradient]
        factor: list[Any] = [rest[-1], 1]
        curvature = [information * factor[i] * factor[j] for i, j in pairs]
        return [likelihood, *(gradient[row] for row in rows), *curvature]

    model, size = problem.program.model, len(rows)
    of_cells = [each[problem.cell_item] for each in (problem.top, *state.items[SCORE_ROWS])]
    sums = totals(problem.by_cell, True, terms, 1 + size + len(pairs), of_cells, of_persons)
    places = np.add.outer(*[np.arange(size * curved)] * 2)
    return Local(sums[0], sums[1 : 1 + size], sums[1 + size + places])


def summed(values: Array, owner: Array, size: int) -> Array:
    """Sum the last axis over each owner's entries."""
    return jnp.zeros((*values.shape[:-1], size)).at[..., owner].add(values, **UNCHECKED)


def _pace_terms(observed: Array, _: Any, usual: Array, precision: Array) -> list[Array]:
    return [jnp.where(jnp.isnan(observed), 0, precision * each) for each in (1, usual - observed)]


def times_by_person(problem: Problem, state: Parameters, beyond: Any) -> tuple[Array, Array]:
    """Return the precision and the mean of each person's normal likelihood for speed.

    ``beyond`` holds the log times drawn for the censored responses.
    """
    usual, censored = log_time(state.items[TIME_ROWS], 0), problem.censored
    of_items = [usual.mean, usual.sd**-2]
    sums = totals(problem.by_person, False, _pace_terms, 2, [state.speed], of_items)
    if censored:
        terms = _pace_terms(beyond, None, *(each[censored.item] for each in of_items))
        sums += summed(jnp.stack(terms) * censored.weight, censored.person, len(state.speed))
    information = jnp.maximum(sums[0], 1e-12)
    return information, sums[1] / information


class TimeSums(NamedTuple):
    """Sums over timed responses, of the residual log time r and the person's ``level`` z."""

    n: Any
    r: Any
    rr: Any
    z: Any = 0.0
    zz: Any = 0.0
    rz: Any = 0.0

    def squares(self, shift: Any, tilt: Any = 0.0) -> Array:
        """Return the sum of (r + shift + tilt × z)²."""
        tilted = tilt * (2 * (self.rz + shift * self.z) + tilt * self.zz)
        return self.rr + shift * (2 * self.r + shift * self.n) + tilted


def times_by_cell(problem: Problem, state: Parameters, beyond: Any = None) -> Array:
    """Return the rows of `TimeSums` for each cell's exact times, or else for those ``beyond``."""

    def terms(observed: Array, intensity: Array, speed: Array, *level: Array) -> list[Array]:
        known, mean = ~jnp.isnan(observed), log_time((intensity, 0.0), speed).mean
        n, r, *z = (jnp.where(known, x, 0) for x in (jnp.ones_like(mean), observed - mean, *level))
        return [n, r, r * r, *(each * factor for each in z for factor in (1, each, r))]

    intensity, censored = state.items[INTENSITY, problem.cell_item], problem.censored
    of_persons = [state.speed] if problem.level is None else [state.speed, problem.level]
    if censored is None or beyond is None:
        return totals(problem.by_cell, False, terms, 3 * len(of_persons), [intensity], of_persons)
    rows = terms(beyond, intensity[censored.cell], *(each[censored.person] for each in of_persons))
    return summed(jnp.stack(rows) * censored.weight, censored.cell, len(intensity))
