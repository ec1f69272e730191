"""Metropolis within Gibbs as a NumPyro kernel, run by NumPyro's `MCMC`.

Given the items, persons are independent, and given the persons, items are, so each side is
updated all at once. Chains advance in segments of a fixed length, which means one compiled
program for warm-up, sampling and any extension.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from numpyro.infer import MCMC
from numpyro.infer.mcmc import MCMCKernel

from respcli.exam.calibration.sampler.family_updates import update_families
from respcli.exam.calibration.sampler.person_updates import update_persons
from respcli.exam.calibration.sampler.scale_updates import update_scales
from respcli.exam.calibration.sampler.score_updates import update_scores
from respcli.exam.calibration.sampler.state import Problem
from respcli.exam.calibration.sampler.steps import Noise
from respcli.exam.calibration.sampler.time_updates import update_times
from respcli.exam.models.joint import Parameters, on_reported_scale

SEGMENT = 25
#: XLA's options. It leaves a processor's widest vectors unused unless it is told otherwise.
COMPILING = {"xla_cpu_prefer_vector_width": 512}
#: The updates that may be rejected. The others are exact draws.
UPDATES = ("item_times", "persons", "item_scores", "scale")


class Chain(NamedTuple):
    """Where a chain stands. Persons are too many to keep draws of, so it sums their moments."""

    rng_key: jax.Array
    state: Parameters
    draw: dict[str, jax.Array]
    person_moments: jax.Array
    #: For each of UPDATES, the sum over sweeps of the share accepted; NaN if there is none to make.
    accepted: jax.Array


class GibbsKernel(MCMCKernel):
    """Takes the model arguments (problem, sweeps between draws)."""

    @property
    def sample_field(self) -> str:
        return "draw"

    def init(
        self,
        rng_key: jax.Array,
        num_warmup: int,
        init_params: Any,
        model_args: Any,
        model_kwargs: Any,
    ) -> Chain:
        draw, moments = _observe(init_params)
        return Chain(rng_key, init_params, draw, jnp.zeros_like(moments), jnp.zeros(len(UPDATES)))

    def sample(self, state: Chain, model_args: Any, model_kwargs: Any) -> Chain:
        problem, sweeps = model_args

        def advance(_: jax.Array, chain: Chain) -> Chain:
            later, now = jax.random.split(chain.rng_key)
            reached, accepted = _sweep(now, chain.state, problem)
            return chain._replace(rng_key=later, state=reached, accepted=chain.accepted + accepted)

        chain = jax.lax.fori_loop(0, sweeps, advance, state)
        draw, moments = _observe(chain.state)
        return chain._replace(draw=draw, person_moments=chain.person_moments + moments)


def _sweep(key: jax.Array, state: Parameters, problem: Problem) -> tuple[Parameters, jax.Array]:
    censored = len(problem.censored.item) if problem.censored else 0
    for_items = 8 * len(problem.top)
    noise = Noise.of(key, 5 * len(state.ability) + for_items + censored + 512)
    state, beyond, of_times = update_times(noise, state, problem)
    state, of_persons = update_persons(noise, state, problem, beyond)
    state, of_scores = update_scores(noise, state, problem)
    state = update_scales(noise, update_families(noise, state, problem), problem)
    return state, jnp.stack([of_times, of_persons, *of_scores])


def _observe(state: Parameters) -> tuple[dict[str, jax.Array], jax.Array]:
    draw = on_reported_scale(state)
    persons = draw.pop("persons")
    draw["items"] = draw["items"].astype(jnp.float32)
    return draw, jnp.stack([persons, persons**2])


@partial(jax.jit, compiler_options=COMPILING)
def run_segment(
    seed: jax.Array, state: Parameters, problem: Problem, sweeps: jax.Array
) -> tuple[dict[str, jax.Array], Chain]:
    """Return SEGMENT more draws of one chain, and its end; ``seed`` is two 32-bit words."""
    mcmc = MCMC(GibbsKernel(), num_warmup=0, num_samples=SEGMENT, progress_bar=False)
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    mcmc.run(key, problem, sweeps, init_params=state)
    return mcmc.get_samples(), mcmc.last_state
