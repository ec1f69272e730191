"""Metropolis within Gibbs as a NumPyro kernel, run by NumPyro's `MCMC`.

Given the items, persons are independent, and given the persons, items are, so each side is
updated all at once. Chains advance in segments of a fixed length, which means one compiled
program for warm-up, sampling and any extension.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from numpyro.infer import MCMC
from numpyro.infer.mcmc import MCMCKernel

from respcli.exam.calibration.sampler.item_updates import update_items
from respcli.exam.calibration.sampler.person_updates import update_persons
from respcli.exam.calibration.sampler.scale_updates import update_scales
from respcli.exam.calibration.sampler.state import Problem, State, on_reported_scale
from respcli.exam.calibration.sampler.steps import Noise

SEGMENT = 50


class Chain(NamedTuple):
    """Where a chain stands. Persons are too many to keep draws of, so it sums their moments."""

    rng_key: jax.Array
    state: State
    draw: dict[str, jax.Array]
    person_moments: jax.Array


class Segment(NamedTuple):
    """A chain's last state, its draws, and the sums of the persons' values and their squares."""

    state: State
    items: jax.Array
    population: jax.Array
    person_moments: jax.Array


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
        return Chain(rng_key, init_params, draw, jnp.zeros_like(moments))

    def sample(self, state: Chain, model_args: Any, model_kwargs: Any) -> Chain:
        problem, sweeps = model_args

        def advance(_: jax.Array, carried: tuple[jax.Array, State]) -> tuple[jax.Array, State]:
            later, now = jax.random.split(carried[0])
            return later, _sweep(now, carried[1], problem)

        key, reached = jax.lax.fori_loop(0, sweeps, advance, (state.rng_key, state.state))
        draw, moments = _observe(reached)
        return Chain(key, reached, draw, state.person_moments + moments)


def _sweep(key: jax.Array, state: State, problem: Problem) -> State:
    noise = Noise(key, 4 * len(state.ability) + 6 * state.items.shape[1] + 256)
    for update in (update_persons, update_items, update_scales):
        state = update(noise, state, problem)
    return state


def _observe(state: State) -> tuple[dict[str, jax.Array], jax.Array]:
    items, population, persons = on_reported_scale(state)
    draw = {"items": items.astype(jnp.float32), "population": population}
    return draw, jnp.stack([persons, persons**2])


@jax.jit
def run_segment(seed: jax.Array, state: State, problem: Problem, sweeps: jax.Array) -> Segment:
    """Advance one chain by SEGMENT draws; ``seed`` is two 32-bit words."""
    mcmc = MCMC(GibbsKernel(), num_warmup=0, num_samples=SEGMENT, progress_bar=False)
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    mcmc.run(key, problem, sweeps, init_params=state)
    draws, last = mcmc.get_samples(), mcmc.last_state
    return Segment(last.state, draws["items"], draws["population"], last.person_moments)
