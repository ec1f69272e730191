"""Metropolis within Gibbs.

Given the items, persons are independent, and given the persons, items are, so each side is
updated all at once.
"""

import jax
import jax.numpy as jnp
from jax import Array

from respcli.exam.calibration.sampler import moves, updates
from respcli.exam.calibration.sampler.likelihood import times_by_cell, times_by_person
from respcli.exam.calibration.sampler.shape_updates import update_shaped
from respcli.exam.calibration.sampler.state import Problem
from respcli.exam.calibration.sampler.steps import Noise
from respcli.exam.models.densities import Parameters, on_reported_scale
from respcli.exam.models.known import INTENSITY
from respcli.sampling.segments import SEGMENT

#: The updates that may be rejected. The others are exact draws.
UPDATES = ("item_times", "persons", "item_scores", "scale")
#: The parameters, and the spacing of the lattice along each direction of `moves.slide`.
Chain = tuple[Parameters, Array]


def _sweep(key: Array, chain: Chain, problem: Problem) -> tuple[Chain, Array]:
    """Also return the share accepted of each of UPDATES; NaN if there is none to make."""
    (before, scales), censored = chain, problem.censored
    needed = 4 * len(before.ability) + 8 * len(problem.top) + before.offsets.size * 2 + 512
    noise, beyond = Noise.of(key, needed + (len(censored.item) if censored else 0)), None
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
    state, pace, scales = moves.slide(noise, state, problem, information, pace, scales)
    state, of_persons = updates.update_persons(noise, state, problem, information, pace)
    return (state, scales), jnp.stack([of_times, of_persons, of_scores, of_scale])


def run_segment(seed: Array, chain: Chain, problem: Problem) -> tuple[Chain, dict, dict]:
    """Return where a chain ends, its draws and their sums; ``seed`` is two 32-bit words."""

    def advance(carried: tuple[Chain, Array], key: Array) -> tuple[tuple, tuple]:
        chain, accepted = _sweep(key, carried[0], problem)
        draw = on_reported_scale(chain[0], problem.setting)
        persons, draw["items"] = draw.pop("persons"), draw["items"].astype(jnp.float32)
        return (chain, carried[1] + jnp.stack([persons, persons**2])), (draw, accepted)

    keys = jax.random.split(jax.random.wrap_key_data(seed, impl="threefry2x32"), SEGMENT)
    start = chain, jnp.zeros((2, 2, len(problem.setting.group)))
    (chain, moments), (draws, accepted) = jax.lax.scan(advance, start, keys)
    return chain, draws, {"persons": moments, "accepted": accepted.sum(axis=0)}
