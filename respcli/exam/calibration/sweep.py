"""One sweep of the Metropolis-within-Gibbs sampler.

Given the items, persons are independent, and given the persons, items are: each side is updated
all at once. That alone crawls along the directions in which persons and items move together,
so further moves shift and stretch the whole scale (Liu and Sabatti, 2000).
"""

import jax
import jax.numpy as jnp
import numpy as np

from respcli.exam.calibration import priors
from respcli.exam.calibration.layout import totals
from respcli.exam.calibration.model import (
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
from respcli.exam.calibration.steps import Local, Noise, lattice_step, newton_step

#: Added to an intercept's curvature in proposals, since its prior has none at the centre.
INTERCEPT_CURVATURE = 0.15
_FAMILY_ROWS = np.array([SLOPE, INTENSITY, LOG_DISCRIMINATION])


def sweep(key: jax.Array, state: State, problem: Problem, climbing: jax.Array) -> State:
    """Update every parameter once."""
    noise = Noise(key, 4 * len(state.ability) + 6 * state.items.shape[1] + 256)
    state = _update_persons(noise, state, problem, climbing)
    state = _update_item_scores(noise, state, problem, climbing)
    state = _update_item_times(noise, state, problem, climbing)
    state = _update_families(noise, state, problem)
    state = _shift_speeds(noise, state, problem)
    state = _shift_abilities(noise, state, problem)
    return _stretch_abilities(noise, state, problem)


def _logistic(sign: jax.Array, logit: jax.Array, *designs: jax.Array) -> tuple[jax.Array, ...]:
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
def _person_scores(problem: Problem, ability: jax.Array, items: jax.Array) -> jax.Array:
    def terms(
        sign: jax.Array, ability: jax.Array, slope: jax.Array, intercept: jax.Array
    ) -> list[jax.Array]:
        likelihood, residual, weight = _logistic(sign, slope * ability + intercept)
        return [likelihood, residual * slope, weight * slope**2]

    layout = problem.by_person
    return totals(layout, layout.score_blocks, layout.sign, terms, [ability], list(items))


@jax.jit
def _item_scores(problem: Problem, ability: jax.Array, items: jax.Array) -> Local:
    def terms(
        sign: jax.Array, slope: jax.Array, intercept: jax.Array, ability: jax.Array
    ) -> list[jax.Array]:
        likelihood, residual, weight = _logistic(sign, slope * ability + intercept)
        weighted = weight * ability
        return [likelihood, residual * ability, residual, weighted * ability, weighted, weight]

    layout = problem.by_item
    sums = totals(layout, layout.score_blocks, layout.sign, terms, list(items), [ability])
    return Local(sums[0], sums[1:3], sums[3:])


def _update_persons(noise: Noise, state: State, problem: Problem, climbing: jax.Array) -> State:
    def terms(
        log_time: jax.Array, _: jax.Array, intensity: jax.Array, precision: jax.Array
    ) -> list[jax.Array]:
        known = ~jnp.isnan(log_time)
        return [
            jnp.where(known, precision, 0),
            jnp.where(known, precision * (intensity - log_time), 0),
        ]

    layout = problem.by_person
    of_items = [state.items[INTENSITY], jnp.exp(2 * state.items[LOG_DISCRIMINATION])]
    # A person's times give a normal likelihood for speed, with this precision and mean.
    information, total = totals(
        layout, layout.time_blocks, layout.log_time, terms, [state.speed], of_items
    )
    pace = total / jnp.maximum(information, 1e-30)
    state = _update_speeds(noise, state, problem, information, pace)
    coupling, tightness = state.coupling, jnp.exp(-2 * state.log_speed_spread)

    def evaluate(point: jax.Array) -> Local:
        ability, speed = point
        likelihood, slope, curvature = _person_scores(problem, ability, state.items[SCORE_ROWS])
        own, error = speed - coupling * ability, speed - pace
        precision = [
            curvature + 1 + tightness * coupling**2,
            jnp.full_like(ability, -tightness * coupling),
            tightness + information,
        ]
        return Local(
            likelihood - (ability**2 + tightness * own**2 + information * error**2) / 2,
            jnp.stack(
                [
                    slope - ability + tightness * coupling * own,
                    -tightness * own - information * error,
                ]
            ),
            jnp.stack(precision),
        )

    point = jnp.stack([state.ability, state.speed])
    free = jnp.broadcast_to(problem.is_person, point.shape)
    (ability, speed), _ = newton_step(noise, point, evaluate(point), evaluate, free, climbing)
    return state._replace(ability=ability, speed=speed)


def _update_speeds(
    noise: Noise, state: State, problem: Problem, information: jax.Array, pace: jax.Array
) -> State:
    """Draw the regression of speed on ability with the speeds integrated out, then the speeds."""
    ability = state.ability

    def weight(log_spread: jax.Array) -> jax.Array:
        return information / (1 + information * jnp.exp(2 * log_spread))

    weighted = weight(state.log_speed_spread) * ability
    coupling = problem.scored * _draw_normal(
        noise, jnp.sum(weighted * pace), jnp.sum(weighted * ability) + priors.COUPLING.sd**-2
    )

    def log_density(change: jax.Array) -> jax.Array:
        log_spread = state.log_speed_spread + change
        misfit = weight(log_spread) * (pace - coupling * ability) ** 2
        likelihood = -jnp.sum(misfit + jnp.log(1 + information * jnp.exp(2 * log_spread))) / 2
        return likelihood + log_normal(log_spread, priors.LOG_SPEED_SPREAD)

    log_spread = state.log_speed_spread + lattice_step(
        noise, log_density, 1.5 * problem.is_person.sum() ** -0.5
    )
    tightness = jnp.exp(-2 * log_spread)
    speed = _draw_normal(
        noise, information * pace + tightness * coupling * ability, information + tightness
    )
    return state._replace(coupling=coupling, log_speed_spread=log_spread, speed=speed)


def _update_item_scores(noise: Noise, state: State, problem: Problem, climbing: jax.Array) -> State:
    """Update each item's slope and intercept, then the scale of all of them together."""
    mean, sd = (each[0] for each in families(state.centre, state.log_spread))
    free = problem.free[SCORE_ROWS]

    def prior(point: jax.Array, of_slopes: jax.Array) -> Local:
        standard = of_slopes * (point[SLOPE] - mean) / sd
        intercept = free[INTERCEPT] * point[INTERCEPT]
        reach = priors.INTERCEPT_REACH**4
        curvature = free[INTERCEPT] * (12 * intercept**2 / reach + INTERCEPT_CURVATURE)
        return Local(
            log_intercept_prior(intercept) - standard**2 / 2,
            jnp.stack([-standard / sd, -4 * intercept**3 / reach]),
            jnp.stack([of_slopes / sd**2, jnp.zeros_like(curvature), curvature]),
        )

    def evaluate(point: jax.Array, of_slopes: jax.Array = free[SLOPE]) -> Local:
        likelihood = _item_scores(problem, state.ability, point)
        return jax.tree.map(jnp.add, likelihood, prior(point, of_slopes))

    point = state.items[SCORE_ROWS]
    point, here = newton_step(noise, point, evaluate(point), evaluate, free, climbing)
    state = state._replace(items=state.items.at[SCORE_ROWS].set(point))
    none = jnp.zeros_like(free[SLOPE])
    here = jax.tree.map(
        lambda a, b, c: a - b + c, here, prior(point, free[SLOPE]), prior(point, none)
    )
    return _relink(noise, state, problem, climbing, here, lambda point: evaluate(point, none))


def _relink(noise, state, problem, climbing, here, evaluate_items) -> State:
    """Move the population's mean and SD on the items' scale, with the persons held still.

    Stretching multiplies the fixed slopes, or if there are none all slopes and their mean.
    Free intercepts follow, so that each item stays as hard for its own takers: on an adaptive
    test that is what lets the scale move at all.
    """
    layout, anchored = problem.by_item, problem.anchored
    takers, abilities = totals(
        layout,
        layout.score_blocks,
        layout.sign,
        lambda sign, _, ability: [sign * sign, sign * sign * ability],
        [state.items[SLOPE]],
        [state.ability],
    )
    pivot = problem.free[INTERCEPT] * abilities / jnp.maximum(takers, 1)
    slope, intercept = state.items[SCORE_ROWS]
    stretched = slope * jnp.where(anchored[SLOPE], problem.fixed[SLOPE], problem.free[SLOPE])
    shifted = problem.bank[SLOPE] * problem.fixed[INTERCEPT]
    log_scale = jnp.where(anchored[SLOPE], state.log_ability_sd, state.centre[0])

    def moved(change: jax.Array) -> jax.Array:
        shift, stretch = change
        growth = stretched * jnp.expm1(stretch)
        return jnp.stack([slope + growth, intercept + shifted * shift - growth * pivot])

    def gathered(change: jax.Array, items: Local) -> Local:
        shift, stretch = change
        rate = stretched * jnp.exp(stretch)
        by_slope, by_intercept = items.gradient
        slopes, both, intercepts = items.precision
        sums = jnp.stack(
            [
                items.log_density,
                by_intercept * shifted,
                (by_slope - by_intercept * pivot) * rate,
                intercepts * shifted**2,
                (both - intercepts * pivot) * shifted * rate,
                (slopes - 2 * both * pivot + intercepts * pivot**2) * rate**2,
            ]
        ).sum(axis=1)
        values = jnp.stack([state.ability_mean + shift, log_scale + stretch])
        prior = priors.Normal(*np.transpose([priors.ABILITY_MEAN, priors.LOG_SCALE]))
        return Local(
            sums[0] + log_normal(values, prior).sum(),
            sums[1:3] - (values - prior.mean) / prior.sd**2,
            sums[3:] + np.insert(prior.sd**-2, 1, 0),
        )

    still = jnp.zeros(2)
    change, _ = newton_step(
        noise,
        still,
        gathered(still, here),
        lambda change: gathered(change, evaluate_items(moved(change))),
        jnp.stack([anchored[INTERCEPT], problem.scored]),
        climbing,
    )
    return state._replace(
        items=state.items.at[SCORE_ROWS].set(moved(change)),
        ability_mean=state.ability_mean + change[0],
        log_ability_sd=state.log_ability_sd + anchored[SLOPE] * change[1],
        centre=state.centre.at[0].add(~anchored[SLOPE] * change[1]),
    )


def _update_item_times(noise: Noise, state: State, problem: Problem, climbing: jax.Array) -> State:
    """Update each item's time parameters, then the mean speed on a bank's scale."""

    def terms(log_time: jax.Array, intensity: jax.Array, speed: jax.Array) -> list[jax.Array]:
        known = ~jnp.isnan(log_time)
        residual = jnp.where(known, log_time + speed - intensity, 0)
        return [known.astype(residual.dtype), residual, residual**2]

    layout, before = problem.by_item, state.items[INTENSITY]
    n, total, squares = totals(
        layout, layout.time_blocks, layout.log_time, terms, [before], [state.speed]
    )
    prior = priors.Normal(*(each[1:, None] for each in families(state.centre, state.log_spread)))

    def evaluate(point: jax.Array) -> Local:
        change, precision = point[0] - before, jnp.exp(2 * point[1])
        misfit = precision * (squares - 2 * change * total + n * change**2)
        curvature = jnp.stack([n * precision, n + misfit]) + prior.sd**-2
        return Local(
            n * point[1] - misfit / 2 + jnp.add(*log_normal(point, prior)),
            jnp.stack([precision * (total - n * change), n - misfit])
            - (point - prior.mean) / prior.sd**2,
            jnp.stack([curvature[0], jnp.zeros_like(n), curvature[1]]),
        )

    point, free = state.items[TIME_ROWS], problem.free[TIME_ROWS]
    point, _ = newton_step(noise, point, evaluate(point), evaluate, free, climbing)
    weight = problem.fixed[INTENSITY] * jnp.exp(2 * point[1])
    vague = priors.SPEED_MEAN.sd**-2
    change = problem.anchored[INTENSITY] * _draw_normal(
        noise, -jnp.sum(weight * total) - vague * state.speed_mean, jnp.sum(weight * n) + vague
    )
    point = point.at[0].add(-change * problem.fixed[INTENSITY])
    return state._replace(
        items=state.items.at[TIME_ROWS].set(point), speed_mean=state.speed_mean + change
    )


def _update_families(noise: Noise, state: State, problem: Problem) -> State:
    """Update the centre and then the spread of each family's free values."""
    values, free = state.items[_FAMILY_ROWS], problem.free[_FAMILY_ROWS]
    n, total, squares = (jnp.sum(free * values**power, axis=1) for power in range(3))

    def log_density(centre: jax.Array, log_spread: jax.Array) -> jax.Array:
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


def _draw_normal(noise: Noise, linear: jax.Array, precision: jax.Array) -> jax.Array:
    """Draw from the density exp(linear × x - precision × x² / 2)."""
    return (linear + jnp.sqrt(precision) * noise.normal(*linear.shape)) / precision


def _faster(state: State, problem: Problem, change: jax.Array) -> State:
    return state._replace(
        speed=state.speed + change,
        items=state.items.at[INTENSITY].add(change),
        centre=state.centre.at[1].add(change),
        speed_mean=state.speed_mean - problem.anchored[INTENSITY] * change,
    )


def _log_time_location(state: State) -> jax.Array:
    centre = log_normal(state.centre, priors.CENTRE)[1]
    return centre + log_normal(state.speed_mean, priors.SPEED_MEAN)


def _shift_speeds(noise: Noise, state: State, problem: Problem) -> State:
    """Add one amount to every speed and intensity, which changes no expected time."""
    n, spread = problem.is_person.sum(), jnp.exp(state.log_speed_spread)
    own = jnp.sum(problem.is_person * (state.speed - state.coupling * state.ability)) / n
    scale = spread / jnp.sqrt(n)

    def log_density(change: jax.Array) -> jax.Array:
        location = _log_time_location(_faster(state, problem, change))
        return location - ((own + change) / scale) ** 2 / 2

    return _faster(state, problem, lattice_step(noise, log_density, scale))


def _shift_abilities(noise: Noise, state: State, problem: Problem) -> State:
    """Add one amount to every ability, and offset it in the intercepts and the speeds."""
    n, total = problem.is_person.sum(), state.ability.sum()

    def abler(change: jax.Array) -> State:
        on_bank = problem.anchored[INTERCEPT] * jnp.exp(state.log_ability_sd) * change
        shifted = state._replace(
            ability=state.ability + problem.is_person * change,
            items=state.items.at[INTERCEPT].add(-state.items[SLOPE] * change),
            ability_mean=state.ability_mean - on_bank,
        )
        return _faster(shifted, problem, state.coupling * change)

    def log_density(change: jax.Array) -> jax.Array:
        moved = abler(change)
        intercepts = state.items[INTERCEPT] - state.items[SLOPE] * change
        return (
            jnp.sum(problem.free[INTERCEPT] * log_intercept_prior(intercepts))
            + log_normal(moved.ability_mean, priors.ABILITY_MEAN)
            + _log_time_location(moved)
            - change * (total + n * change / 2)
        )

    return abler(lattice_step(noise, log_density, n**-0.5))


def _stretch_abilities(noise: Noise, state: State, problem: Problem) -> State:
    """Multiply every ability by one factor, and divide whatever multiplies an ability by it.

    The move's Jacobian has that factor once for each person and its inverse once for the
    coupling. The free slopes' share cancels against the normalising constant of their prior.
    """
    n, squares = problem.is_person.sum(), jnp.sum(state.ability**2)

    def stretched(change: jax.Array) -> State:
        factor = jnp.exp(change)
        return state._replace(
            ability=state.ability * factor,
            items=state.items.at[SLOPE].divide(factor),
            coupling=state.coupling / factor,
            centre=state.centre.at[0].add(-change),
            log_ability_sd=state.log_ability_sd - problem.anchored[SLOPE] * change,
        )

    def log_density(change: jax.Array) -> jax.Array:
        moved = stretched(change)
        return (
            (n - problem.scored) * change
            - squares * jnp.exp(2 * change) / 2
            + log_normal(moved.coupling, priors.COUPLING)
            + log_normal(moved.centre[0], priors.LOG_SCALE)
            + log_normal(moved.log_ability_sd, priors.LOG_SCALE)
        )

    return stretched(lattice_step(noise, log_density, (2 * n) ** -0.5))
