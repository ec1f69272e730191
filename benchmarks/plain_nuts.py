"""Plain NUTS on the calibration model, for a set number of draws: the tuned sampler's speed peer.

``python -m benchmarks.plain_nuts responses.parquet`` prints the smallest bulk ESS. The model is
the one that `calibrate-rt --sampler nuts` runs.
"""

import argparse
import time

import jax
import numpy as np
import numpyro
import polars as pl
from numpyro.infer import MCMC, NUTS

from respcli.exam.audit.usable import indexed, usable
from respcli.exam.calibration.bank import design
from respcli.exam.calibration.posterior import plain_nuts
from respcli.sampling.diagnostics import diagnose
from respcli.sampling.runtime import configured


@configured()
def sample(
    responses: pl.DataFrame, model: str | None, chains: int, warm_up: int, draws: int
) -> np.ndarray:
    """Return the sampled population and item values, as (chains, draws, values)."""
    data, known, *_ = design(*indexed(usable(responses))[:2], model)
    nuts, arguments = plain_nuts(data, known)
    mcmc = MCMC(
        NUTS(nuts.model, init_strategy=nuts.init_strategy),
        num_warmup=warm_up,
        num_samples=draws,
        num_chains=chains,
        progress_bar=False,
    )
    mcmc.run(jax.random.key(1), *arguments)
    sites = jax.device_get(mcmc.get_samples(group_by_chain=True))
    values = [sites["population"][..., known.free_population], sites["items"][:, :, known.free]]
    return np.concatenate(values, axis=-1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("responses", help="a responses table, as Parquet")
    parser.add_argument("--model")
    parser.add_argument("--chains", type=int, default=2)
    parser.add_argument("--warm-up", type=int, default=300)
    parser.add_argument("--draws", type=int, default=500)
    options = vars(parser.parse_args())
    numpyro.set_host_device_count(options["chains"])
    started = time.perf_counter()
    draws = sample(pl.read_parquet(options.pop("responses")), **options)
    seconds = time.perf_counter() - started
    r_hat, ess, _ = diagnose(draws)
    print(f"seconds {seconds:.1f}")
    print(f"worst R-hat {r_hat.max():.3f}")
    print(f"smallest bulk ESS {ess.min():.0f}")


if __name__ == "__main__":
    main()
