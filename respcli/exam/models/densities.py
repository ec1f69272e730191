"""Each density of the joint model of scores and times (van der Linden, 2007), stated once.

    score       ~ the item model, at logit = slope × ability + intercept
    log seconds ~ Normal(intensity - speed, 1 / time discrimination²)

The NumPyro model in `joint` and the tuned kernel both call these functions, and no others.

Ability has SD 1 within a group, and the largest group has a mean ability and speed of 0, always.
Values from a bank are carried onto that scale by the population's mean and SD on the bank's scale,
which are then parameters. The Rasch model is the case of a bank that gives every slope as 1.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from respcli.exam.models.known import INTENSITY, INTERCEPT, SLOPE, TIME_DISCRIMINATION, Known
from respcli.exam.models.priors import SCALARS, Normal


class Parameters(NamedTuple):
    """A value of every parameter; `Priors` describes them."""

    ability: Any
    speed: Any
    #: The rows of `Known`, with the log of the time discrimination.
    items: Any
    #: The groups' mean abilities, and their mean speeds.
    offsets: Any
    centre: Any
    log_spread: Any
    coupling: Any = 0.0
    log_speed_spread: Any = 0.0
    ability_mean: Any = 0.0
    log_ability_sd: Any = 0.0
    speed_mean: Any = 0.0


class Setting(NamedTuple):
    """What the densities read besides the parameters: `Known`, as arrays that JAX can trace."""

    #: From `Priors`, and the item model's priors of shape values, stacked into arrays.
    shared: Normal
    shape_priors: Normal
    offset: Normal
    least_log_spread: Any
    intercept_reach: Any
    #: Each person's group, and for how many persons they stand; padding stands for none.
    group: Any
    weight: Any
    #: Item values to hold fixed, on the bank's scale, and 0 elsewhere.
    bank: Any
    fixed: Any
    free: Any
    pooled: Any
    anchored: Any
    linked: Any
    #: Each group's share of each item's takers, and of all persons.
    takers: Any
    shares: Any

    @classmethod
    def of(cls, known: Known, sizes: tuple[int, int, int] | None = None) -> "Setting":
        """Pad to these numbers of persons, items and groups, if they are given."""
        groups, priors, bank = known.groups, known.priors, known.given.copy()
        bank[TIME_DISCRIMINATION] = np.log(bank[TIME_DISCRIMINATION])
        persons, items, count = sizes or (len(groups.of), len(known.top), len(groups.names))
        return cls(
            shared=Normal(*np.transpose(priors.shared)),
            shape_priors=Normal(*np.reshape([*known.shape_priors.values()], (-1, 2)).T),
            offset=priors.offset,
            least_log_spread=np.log([family.least_spread for family in priors.families]),
            intercept_reach=priors.intercept_reach,
            group=padded(groups.of.astype(np.int32), persons),
            weight=padded(np.ones(len(groups.of)), persons),
            bank=padded(np.where(known.fixed, bank, 0), items),
            fixed=padded(known.fixed, items),
            free=padded(known.free, items),
            pooled=padded(known.pooled, items),
            anchored=known.anchored,
            linked=padded(known.linked, count),
            takers=padded(groups.takers / groups.takers.sum(axis=0), count, items),
            shares=padded(np.bincount(groups.of) / len(groups.of), count),
        )


def padded(values: np.ndarray, *sizes: int) -> np.ndarray:
    """Lengthen the last axes to these sizes, with zeros."""
    shape = (*values.shape[: -len(sizes)], *sizes)
    return np.pad(values, [(0, new - old) for new, old in zip(shape, values.shape, strict=True)])


def log_time(time_values: Any, speed: Any) -> Normal:
    intensity, log_discrimination = time_values
    return Normal(intensity - speed, jnp.exp(-log_discrimination))


def ability_prior(values: Parameters, setting: Setting) -> Normal:
    return Normal(values.offsets[0][setting.group], 1.0)


def speed_prior(values: Parameters, setting: Setting) -> Normal:
    """Return each person's distribution of speed, given their ability."""
    above = values.ability - ability_prior(values, setting).mean
    mean = values.offsets[1][setting.group] + values.coupling * above
    return Normal(mean, jnp.exp(values.log_speed_spread))


def log_item_priors(values: Parameters, setting: Setting) -> Any:
    """Return the log prior of each item's free values. The arrays may be NumPy's or JAX's.

    An intercept is judged at its takers' group mean, so a form may lie anywhere on the scale.
    """
    xp, items, shape = values.items.__array_namespace__(), values.items, setting.shape_priors
    row = np.arange(len(items))[:, None]
    intercept = items[INTERCEPT] + items[SLOPE] * (values.offsets[0] @ setting.takers)
    mean = xp.concat([values.centre, shape.mean])[:, None]
    sd = xp.concat([xp.exp(values.log_spread), shape.sd])[:, None]
    unit = xp.exp(mean * (row == SLOPE))
    each = Normal(xp.where(row == SLOPE, unit, mean), unit * sd).log_density(
        xp.where(row == INTERCEPT, intercept, items)
    )
    sides = setting.free[INTERCEPT] * (intercept / setting.intercept_reach) ** 4
    return xp.sum(xp.where(row == INTERCEPT, setting.pooled, setting.free) * each, axis=0) - sides


def log_prior(values: Parameters, setting: Setting) -> Any:
    """Return the log density of all parameters, before any response is seen."""
    persons = ability_prior(values, setting).log_density(values.ability)
    persons += speed_prior(values, setting).log_density(values.speed)
    shared = jnp.hstack([values.centre, values.log_spread, *(getattr(values, x) for x in SCALARS)])
    parts = [
        setting.weight * persons,
        log_item_priors(values, setting),
        setting.linked * setting.offset.log_density(values.offsets),
        setting.shared.log_density(shared),
        jnp.where(values.log_spread < setting.least_log_spread, -jnp.inf, 0),
    ]
    return jnp.concat([each.ravel() for each in parts]).sum()


def with_bank(values: Parameters, setting: Setting) -> Parameters:
    """Put the bank's values, carried onto the model's scale, among the items."""
    xp = values.items.__array_namespace__()
    intensity, log_discrimination, slope, intercept, *shape = setting.bank
    scores = [slope * xp.exp(values.log_ability_sd), intercept + slope * values.ability_mean]
    carried = xp.stack([intensity - values.speed_mean, log_discrimination, *scores, *shape])
    return values._replace(items=xp.where(setting.fixed, carried, values.items))


def on_reported_scale(values: Parameters, setting: Setting) -> dict[str, Any]:
    """Return the items, the `POPULATION`, and the groups' and persons' ability and speed.

    What no bank fixes is set by all groups together: their means are 0, and ability has SD 1.
    """
    anchored, mean = setting.anchored, jnp.sum(setting.shares * values.offsets, axis=1)
    abler, faster = (values.offsets - mean[:, None]) * jnp.sqrt(setting.shares)
    ability_sd = jnp.sqrt(1 + abler @ abler)
    speed_sd = jnp.sqrt(values.coupling**2 + jnp.exp(2 * values.log_speed_spread) + faster @ faster)
    unit = jnp.where(anchored[SLOPE], jnp.exp(values.log_ability_sd), 1 / ability_sd)
    origin = jnp.where(anchored[INTERCEPT], values.ability_mean, -unit * mean[0])
    pace = jnp.where(anchored[INTENSITY], values.speed_mean, -mean[1])

    def carried(ability: Any, speed: Any) -> Any:
        return jnp.stack([origin + unit * ability, pace + speed])

    intensity, log_discrimination, slope, intercept, *shape = values.items
    times, slope = [intensity + pace, jnp.exp(log_discrimination)], slope / unit
    correlation = (values.coupling + abler @ faster) / (ability_sd * speed_sd)
    ability, speed = carried(*mean)
    population = [ability, unit * ability_sd, speed, speed_sd, correlation]
    return {
        "items": jnp.stack([*times, slope, intercept - slope * origin, *shape]),
        "population": jnp.stack([*population, jnp.exp(values.centre[SLOPE]) / unit]),
        "groups": carried(*values.offsets),
        "persons": carried(values.ability, values.speed),
    }
