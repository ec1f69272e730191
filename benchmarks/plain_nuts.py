"""The calibration model written plainly in NumPyro, for NUTS over every person's parameters.

It is the independent answer that the sampler of `calibrate-rt` is tested against, and its speed
peer. ``python -m benchmarks.plain_nuts responses.parquet`` prints the smallest bulk ESS.
"""

import argparse
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import polars as pl
from numpyro.infer import MCMC, NUTS, init_to_median

from respcli.exam.calibration.bank import PARAMETERS, as_array, given_values
from respcli.exam.calibration.usable import indexed, usable
from respcli.exam.models import priors
from respcli.exam.sittings import Sittings
from respcli.sampling.diagnostics import r_hat_and_ess
from respcli.sampling.runtime import configured


def normal(name: str, prior: priors.Normal, needed: bool = True) -> jax.Array | float:
    return numpyro.sample(name, dist.Normal(*prior)) if needed else 0.0


def family(index: int, name: str, size: int) -> jax.Array:
    """Sample the slopes, the intensities or the log time discriminations."""
    centre = normal(f"{name}_centre", priors.Normal(*(each[index] for each in priors.CENTRE)))
    mean, sd = (each[index] for each in priors.LOG_SPREAD)
    least = np.log(priors.LEAST_SPREAD[index])
    spread = jnp.exp(numpyro.sample(f"{name}_spread", dist.TruncatedNormal(mean, sd, low=least)))
    if index == 0:
        centre, spread = jnp.exp(centre), jnp.exp(centre) * spread
    return numpyro.sample(name, dist.Normal(centre, spread).expand([size]))


def joint_model(data: Sittings, bank: np.ndarray) -> None:
    """Scores and times of one exam; ``bank`` has the rows PARAMETERS, and NaN where free."""
    free = np.isnan(bank)

    def completed(row: int, given: jax.Array, sampled: jax.Array) -> jax.Array:
        return jnp.asarray(given).at[np.flatnonzero(free[row])].set(sampled)

    def free_values(row: int, index: int) -> jax.Array:
        size = int(free[row].sum())
        return family(index, f"free_{PARAMETERS[row]}", size) if size else jnp.zeros(0)

    known = np.nan_to_num(bank, nan=1.0)
    scored = data.scored.any()
    ability = 0.0
    if scored:
        ability = numpyro.sample("ability", dist.Normal().expand([data.n_persons]))
        ability_sd = jnp.exp(normal("log_ability_sd", priors.LOG_SCALE, not free[0].all()))
        ability_mean = normal("ability_mean", priors.ABILITY_MEAN, not free[1].all())
        slope = completed(0, known[0] * ability_sd, free_values(0, 0))
        intercept = known[1] + known[0] * ability_mean
        if size := int(free[1].sum()):
            # A wide normal to start from, traded for the flat-topped prior.
            wide = dist.Normal(0, 2).expand([size])
            sampled = numpyro.sample("free_intercept", wide.mask(False))
            numpyro.factor("intercept_prior", -((sampled / priors.INTERCEPT_REACH) ** 4))
            intercept = completed(1, intercept, sampled)
        if not free[0].all():
            numpyro.deterministic("ability_sd", ability_sd)
        numpyro.deterministic("discrimination", slope / ability_sd)
        numpyro.deterministic("intercept", intercept - slope / ability_sd * ability_mean)

    coupling = normal("coupling", priors.COUPLING, scored)
    spread = jnp.exp(normal("log_speed_spread", priors.LOG_SPEED_SPREAD))
    speed = numpyro.sample(
        "speed", dist.Normal(coupling * ability, spread).expand([data.n_persons])
    )
    speed_mean = normal("speed_mean", priors.SPEED_MEAN, not free[2].all())
    intensity = completed(2, known[2] - speed_mean, free_values(2, 1))
    discrimination = completed(3, known[3], jnp.exp(free_values(3, 2)))
    speed_sd = numpyro.deterministic("speed_sd", jnp.hypot(coupling, spread))
    numpyro.deterministic("time_intensity", intensity + speed_mean)
    numpyro.deterministic("time_discrimination", discrimination)

    person, item, observed = responses_for_speed(data)
    times = dist.Normal(intensity[item] - speed[person], 1 / discrimination[item])
    numpyro.sample("log_time", times.mask(observed(data.timed)), obs=observed(data.log_time))
    if scored:
        numpyro.deterministic("correlation", coupling / speed_sd)
        scores = dist.Bernoulli(logits=slope[item] * ability[person] + intercept[item])
        right = observed(data.correct.astype(int))
        numpyro.sample("score", scores.mask(observed(data.scored)), obs=right)


def responses_for_speed(data: Sittings) -> tuple:
    """Return person and item indices and a way to arrange responses to match them.

    A mostly full table is a matrix, as anyone would write it: that is much the faster way.
    """
    if 2 * len(data.item) < data.n_persons * data.n_items:
        return data.person, data.item, lambda values: values
    return np.s_[:, None], np.s_[None, :], lambda v: data.matrix(v).toarray().astype(v.dtype)


@configured()
def sample(
    responses: pl.DataFrame,
    model: str = "2pl",
    bank: pl.DataFrame | None = None,
    *,
    chains: int = 2,
    warm_up: int = 300,
    draws: int = 500,
    chain_method: str = "parallel",
    seed: int = 1,
) -> dict[str, np.ndarray]:
    """Return draws of shape (chains, draws), named as in the draws table of `calibrate-rt`."""
    data, items = indexed(usable(responses))
    values = as_array(given_values(bank, items, model if data.scored.any() else "time"))
    mcmc = MCMC(
        NUTS(lambda: joint_model(data, values), init_strategy=init_to_median),
        num_warmup=warm_up,
        num_samples=draws,
        num_chains=chains,
        chain_method=chain_method,
        progress_bar=False,
    )
    mcmc.run(jax.random.key(seed))
    sampled = jax.device_get(mcmc.get_samples(group_by_chain=True))
    population = ("ability_mean", "ability_sd", "speed_mean", "speed_sd", "correlation")
    return {name: sampled[name] for name in population if name in sampled} | {
        f"{PARAMETERS[row]}[{items[int(item)]}]": sampled[PARAMETERS[row]][..., item]
        for row, item in np.argwhere(np.isnan(values))
        if PARAMETERS[row] in sampled
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("responses", help="a responses table, as Parquet")
    parser.add_argument("--model", choices=["2pl", "rasch"], default="2pl")
    parser.add_argument("--chains", type=int, default=2)
    parser.add_argument("--warm-up", type=int, default=300)
    parser.add_argument("--draws", type=int, default=500)
    options = vars(parser.parse_args())
    numpyro.set_host_device_count(options["chains"])
    started = time.perf_counter()
    draws = sample(pl.read_parquet(options.pop("responses")), **options)
    seconds = time.perf_counter() - started
    r_hat, ess = r_hat_and_ess(np.stack(list(draws.values()), axis=-1))
    print(f"seconds {seconds:.1f}")
    print(f"worst R-hat {r_hat.max():.3f}")
    print(f"smallest bulk ESS {ess.min():.0f}")


if __name__ == "__main__":
    main()
