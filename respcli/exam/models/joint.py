"""The joint model of scores and times (van der Linden, 2007). :func:`joint_model` defines it.

    score       ~ the item model, at logit = slope × ability + intercept
    log seconds ~ Normal(intensity - speed, 1 / time discrimination²)

Here ability is standard normal and speed has mean 0, always. Values from a bank are carried onto
that scale by the population's mean and SD on the bank's scale, which are then parameters. The
Rasch model is the case of a bank that gives every slope as 1.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.scipy.special import log_ndtr

from respcli.exam.audit.sittings import Sittings
from respcli.exam.models import priors
from respcli.exam.models.known import (
    INTENSITY,
    INTERCEPT,
    SHAPE_ROWS,
    SLOPE,
    TIME_DISCRIMINATION,
    Known,
)

#: The rows of item values that form the three families of `priors`.
FAMILY_ROWS = np.array([SLOPE, INTENSITY, TIME_DISCRIMINATION])


class Parameters(NamedTuple):
    """A value of every parameter; `priors` describes them."""

    ability: Array
    speed: Array
    #: The rows of `Known`, with the log of the time discrimination.
    items: Array
    coupling: Array
    log_speed_spread: Array
    centre: Array
    log_spread: Array
    ability_mean: Array
    log_ability_sd: Array
    speed_mean: Array


class Observed(NamedTuple):
    """The responses. A table that is mostly full is a matrix, which is much the faster way."""

    person: Any
    item: Any
    category: Any
    scored: Any
    log_time: Any
    #: Whether a time is known exactly.
    exact: Any
    #: The person, item and log time limit of each response that reached its limit.
    censored: tuple[Any, Any, Any]

    @classmethod
    def of(cls, data: Sittings) -> "Observed":
        arrays = [data.category, data.scored, data.log_time, data.timed & ~data.censored]
        person, item = data.person, data.item
        censored = person[data.censored], item[data.censored], data.caps[item[data.censored]]
        if 2 * len(item) >= data.n_persons * data.n_items:
            person, item = np.ogrid[: data.n_persons, : data.n_items]
            arrays = [data.matrix(each).toarray().astype(each.dtype) for each in arrays]
        category, scored, log_time, exact = arrays
        return cls(person, item, category, scored, log_time, exact, censored)


def joint_model(known: Known, n_persons: int, observed: Observed) -> None:
    """Sample the parameters and observe the responses.

    The sites ``items``, ``population`` and ``persons`` hold what `calibrate-rt` reports.
    """
    anchored, free = known.anchored, known.free
    ability_mean = _normal("ability_mean", priors.ABILITY_MEAN, anchored[INTERCEPT])
    log_ability_sd = _normal("log_ability_sd", priors.LOG_SCALE, anchored[SLOPE])
    speed_mean = _normal("speed_mean", priors.SPEED_MEAN, anchored[INTENSITY])
    coupling = _normal("coupling", priors.COUPLING, known.scored and known.timed)
    log_speed_spread = _normal("log_speed_spread", priors.LOG_SPEED_SPREAD, known.timed)

    ability = speed = jnp.zeros(n_persons)
    with numpyro.plate("sittings", n_persons):
        if known.scored:
            ability = numpyro.sample("ability", dist.Normal())
        if known.timed:
            around = dist.Normal(coupling * ability, jnp.exp(log_speed_spread))
            speed = numpyro.sample("speed", around)

    centre = numpyro.sample("centre", dist.Normal(*priors.CENTRE))
    least = np.log(priors.LEAST_SPREAD)
    log_spread = numpyro.sample("log_spread", dist.TruncatedNormal(*priors.LOG_SPREAD, low=least))
    item_priors = dict(
        zip(FAMILY_ROWS, zip(*families(centre, log_spread), strict=True), strict=True)
    )
    item_priors |= enumerate(known.shape_priors.values(), SHAPE_ROWS.start)

    items = standardised(bank_of(known), ability_mean, log_ability_sd, speed_mean) * known.fixed
    for row in np.flatnonzero(free.any(axis=1)):
        name, chosen = known.names[row], np.flatnonzero(free[row])
        with numpyro.plate(f"{name}_items", len(chosen)):
            if row == INTERCEPT:
                # The masked normal only says where to start; the prior is the factor.
                values = numpyro.sample(name, dist.Normal().mask(False))
                numpyro.factor("intercept_prior", log_intercept_prior(values))
            else:
                values = numpyro.sample(name, dist.Normal(*item_priors[row]))
        items = items.at[row, chosen].set(values)

    person, item = observed.person, observed.item
    if known.scored:
        logit = items[SLOPE][item] * ability[person] + items[INTERCEPT][item]
        shape, top = [row[item] for row in items[SHAPE_ROWS]], jnp.asarray(known.top)[item]
        chances = known.model.log_probabilities(jnp, logit, shape, top)
        met = sum(jnp.where(observed.category == k, each, 0) for k, each in enumerate(chances))
        numpyro.factor("score", jnp.where(observed.scored, met, 0))
    if known.timed:
        intensity, sd = items[INTENSITY], jnp.exp(-items[TIME_DISCRIMINATION])
        times = dist.Normal(intensity[item] - speed[person], sd[item])
        numpyro.sample("log_time", times.mask(observed.exact), obs=observed.log_time)
        person, item, limit = observed.censored
        numpyro.factor("at_limit", log_ndtr((intensity[item] - speed[person] - limit) / sd[item]))

    parameters = Parameters(
        ability, speed, items, coupling, log_speed_spread, centre, log_spread,
        ability_mean, log_ability_sd, speed_mean,
    )  # fmt: skip
    for name, values in on_reported_scale(parameters).items():
        numpyro.deterministic(name, values)


def _normal(name: str, prior: priors.Normal, needed: bool) -> Array:
    return numpyro.sample(name, dist.Normal(*prior)) if needed else jnp.zeros(())


def log_intercept_prior(intercept: Array) -> Array:
    return -((intercept / priors.INTERCEPT_REACH) ** 4)


def families(centre: Array, log_spread: Array, xp: Any = jnp) -> tuple[Array, Array]:
    """Return the prior mean and SD of slopes, intensities and log time discriminations."""
    is_slope = FAMILY_ROWS == SLOPE
    return xp.where(is_slope, xp.exp(centre), centre), xp.exp(log_spread + is_slope * centre)


def bank_of(known: Known) -> np.ndarray:
    """Return the fixed values as `Parameters.items` holds them, and 0 elsewhere."""
    values = known.given.copy()
    values[TIME_DISCRIMINATION] = np.log(values[TIME_DISCRIMINATION])
    return np.where(known.fixed, values, 0)


def standardised(
    bank: np.ndarray, ability_mean: Any, log_ability_sd: Any, speed_mean: Any, xp: Any = jnp
) -> Any:
    """Carry a bank's values onto the model's scale; ``xp`` is NumPy or JAX's."""
    intensity, log_discrimination, slope, intercept, *shape = bank
    scores = [slope * xp.exp(log_ability_sd), intercept + slope * ability_mean, *shape]
    return xp.stack([intensity - speed_mean, log_discrimination, *scores])


def on_reported_scale(values: Parameters) -> dict[str, Array]:
    """Return the items, the `POPULATION`, and the persons' ability and speed, as users see them."""
    ability_sd = jnp.exp(values.log_ability_sd)
    intensity, log_discrimination, slope, intercept, *shape = values.items
    slope = slope / ability_sd
    times = [intensity + values.speed_mean, jnp.exp(log_discrimination)]
    speed_sd = jnp.hypot(values.coupling, jnp.exp(values.log_speed_spread))
    population = [
        values.ability_mean,
        ability_sd,
        values.speed_mean,
        speed_sd,
        values.coupling / speed_sd,
        jnp.exp(values.centre[0]) / ability_sd,
    ]
    persons = [values.ability_mean + ability_sd * values.ability, values.speed_mean + values.speed]
    return {
        "items": jnp.stack([*times, slope, intercept - slope * values.ability_mean, *shape]),
        "population": jnp.stack(population),
        "persons": jnp.stack(persons),
    }
