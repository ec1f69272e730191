"""Metropolis within Gibbs as a NumPyro kernel, run by NumPyro's `MCMC`.

Given the items, persons are independent, and given the persons, items are, so each side is
updated all at once. Chains advance in segments of a fixed length, which means one compiled
program for warm-up, sampling and any extension.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.infer import MCMC
from numpyro.infer.mcmc import MCMCKernel

from respcli.exam.calibration.sampler import moves, updates
from respcli.exam.calibration.sampler.likelihood import times_by_cell, times_by_person
from respcli.exam.calibration.sampler.shape_updates import update_shaped
from respcli.exam.calibration.sampler.state import Problem
from respcli.exam.calibration.sampler.steps import Noise
from respcli.exam.models.densities import on_reported_scale
from respcli.exam.models.known import INTENSITY

SEGMENT = 25
#: The updates that may be rejected. The others are exact draws.
UPDATES = ("item_times", "persons", "item_scores", "scale")


class Chain(NamedTuple):
    """Where a chain stands. Persons are too many to keep draws of, so it sums their moments."""

    state: Any
    #: The spacing of the lattice along each direction of `moves.slide`.
    scales: Any
    person_moments: Any
    #: For each of UPDATES, the sum over sweeps of the share accepted; NaN if there is none to make.
    accepted: Any
    rng_key: Any = None
    draw: Any = None


class GibbsKernel(MCMCKernel):
    """Takes the model arguments (problem, sweeps between draws)."""

    sample_field = "draw"

    def init(
        self, rng_key: Array, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> Chain:
        draw = jax.eval_shape(_observe, init_params, model_args[0]).draw
        return init_params._replace(rng_key=rng_key, draw=jax.tree.map(jnp.zeros_like, draw))

    def sample(self, state: Chain, model_args: Any, model_kwargs: Any) -> Chain:
        problem, sweeps = model_args
        chain = jax.lax.fori_loop(0, sweeps, lambda _, chain: _sweep(chain, problem), state)
        return _observe(chain, problem)


def _sweep(chain: Chain, problem: Problem) -> Chain:
    (later, now), before, censored = jax.random.split(chain.rng_key), chain.state, problem.censored
    needed = 4 * len(before.ability) + 8 * len(problem.top) + before.offsets.size * 2 + 512
    noise, beyond = Noise.of(now, needed + (len(censored.item) if censored else 0)), None
    sums, of_scale = times_by_cell(problem, before), jnp.array(jnp.nan)
    state, of_times = updates.update_times(noise, before, problem, sums)
    if censored:
        beyond = updates.draw_beyond(noise, state, censored)
        sums += times_by_cell(problem, before, beyond)
    update_scores = update_shaped if problem.program.shaped else updates.update_lines
    state, of_scores = update_scores(noise, state, problem)
    if problem.program.placed:
        state, of_scale = moves.place(noise, state, problem, sums, before.items[INTENSITY])
    information, pace = times_by_person(problem, state, beyond)
    state, pace, scales = moves.slide(noise, state, problem, information, pace, chain.scales)
    state, of_persons = updates.update_persons(noise, state, problem, information, pace)
    accepted = chain.accepted + jnp.stack([of_times, of_persons, of_scores, of_scale])
    return chain._replace(rng_key=later, state=state, scales=scales, accepted=accepted)


def _observe(chain: Chain, problem: Problem) -> Chain:
    draw = on_reported_scale(chain.state, problem.setting)
    persons = draw.pop("persons")
    draw["items"] = draw["items"].astype(jnp.float32)
    moments = chain.person_moments + jnp.stack([persons, persons**2])
    return chain._replace(draw=draw, person_moments=moments)


def run_segment(seed: Array, chain: Chain, problem: Problem, sweeps: Array) -> tuple[dict, Chain]:
    """Return SEGMENT more draws of one chain, and its end; ``seed`` is two 32-bit words."""
    mcmc = MCMC(GibbsKernel(), num_warmup=0, num_samples=SEGMENT, progress_bar=False)
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    mcmc.run(key, problem, sweeps, init_params=chain)
    return mcmc.get_samples(), mcmc.last_state._replace(rng_key=None, draw=None)
