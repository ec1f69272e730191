"""The joint model of scores and times as a NumPyro function, made of its `densities`."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import log_ndtr

from respcli.exam.audit.sittings import Sittings
from respcli.exam.models import densities
from respcli.exam.models.densities import Parameters, Setting
from respcli.exam.models.known import INTENSITY, INTERCEPT, SLOPE, Known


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


def joint_model(known: Known, setting: Setting, observed: Observed) -> None:
    """Sample the parameters and observe the responses.

    The sites ``items``, ``population``, ``groups`` and ``persons`` hold what is reported.
    """
    persons, anchored, least = len(known.groups.of), known.anchored, setting.least_log_spread
    centre = jnp.asarray(setting.shared.mean[: len(least)])
    start = jnp.append(centre.at[SLOPE].set(1), setting.shape_priors.mean)
    values = Parameters(
        ability=_flat("ability", np.full(persons, known.scored)),
        speed=_flat("speed", np.full(persons, known.timed)),
        items=_flat("item_values", known.free, start[:, None]),
        offsets=_flat("offsets", known.linked),
        centre=numpyro.sample("centre", dist.Normal(centre).mask(False)),
        log_spread=numpyro.sample("log_spread", dist.TruncatedNormal(least, low=least).mask(False)),
        coupling=_flat("coupling", known.scored and known.timed),
        log_speed_spread=_flat("log_speed_spread", known.timed),
        ability_mean=_flat("ability_mean", anchored[INTERCEPT]),
        log_ability_sd=_flat("log_ability_sd", anchored[SLOPE]),
        speed_mean=_flat("speed_mean", anchored[INTENSITY]),
    )
    values = densities.with_bank(values, setting)
    numpyro.factor("prior", densities.log_prior(values, setting))

    person, item = observed.person, observed.item
    intensity, log_discrimination, slope, intercept, *shape = values.items[:, item]
    if known.scored:
        logit, top = slope * values.ability[person] + intercept, jnp.asarray(known.top)[item]
        chances = known.model.log_probabilities(jnp, logit, shape, top)
        met = sum(jnp.where(observed.category == k, each, 0) for k, each in enumerate(chances))
        numpyro.factor("score", jnp.where(observed.scored, met, 0))
    if known.timed:
        times = densities.log_time((intensity, log_discrimination), values.speed[person])
        numpyro.factor("log_time", observed.exact * times.log_density(observed.log_time))
        person, item, limit = observed.censored
        times = densities.log_time(values.items[:SLOPE, item], values.speed[person])
        numpyro.factor("at_limit", log_ndtr((times.mean - limit) / times.sd))
    for name, reported in densities.on_reported_scale(values, setting).items():
        numpyro.deterministic(name, reported)


def _flat(name: str, sampled: Any, start: Any = 0.0) -> Any:
    """Sample the marked entries with no density of their own, and leave the others at 0."""
    zeros, places = jnp.zeros(np.shape(sampled)), np.flatnonzero(sampled)
    if not len(places):
        return zeros
    site = numpyro.sample(name, dist.Normal((zeros + start).ravel()[places]).mask(False))
    return zeros.ravel().at[places].set(site).reshape(zeros.shape)
