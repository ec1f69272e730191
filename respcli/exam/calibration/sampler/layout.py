"""Responses arranged so that a sum for every person, or every item, is one quick pass.

A block holds WIDTH responses in each of its LANES, and stays in the processor's cache. A lane
belongs to one owner (a person, say) through a stack of blocks. Work and memory therefore follow
the number of responses, however sparse they are. Array sizes are rounded up to powers of two, so
that data of a new size reuses compiled code; blocks that are all padding are never visited.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from respcli.exam.audit.sittings import Sittings
from respcli.sampling.arrays import UNCHECKED, power_of_two

WIDTH, LANES = 16, 512
FEWEST_BLOCKS = 128


class Layout(NamedTuple):
    """Arrays of shape (blocks, WIDTH, LANES), but for ``owner``, which has a row for each stack."""

    owner: Array
    #: The item of a person's response, or the person of an item's.
    partner: Array
    #: -1 for unknown.
    category: Array
    #: NaN where it is not known exactly.
    log_time: Array
    #: The blocks in a stack.
    depth: Array
    #: How many stacks a pass over the scores, and over the times, must visit, and in what order.
    score_stacks: Array
    time_stacks: Array
    order: Array


def arrange(data: Sittings, owner: np.ndarray, partner: np.ndarray, deepest: int = 64) -> Layout:
    """Return the responses grouped by their owners, which are numbered from 0 without a gap."""
    sizes = np.bincount(owner)
    # Ending a stack costs about half as much as a block does.
    depth = min(range(1, deepest + 1), key=lambda d: (stacks_of(sizes, d)[1][-1] + 1) * (d + 0.5))
    lanes, stacks = -(-sizes // (depth * WIDTH)), int(stacks_of(sizes, depth)[1][-1]) + 1
    blocks, padding = power_of_two(stacks * depth, FEWEST_BLOCKS), lanes * depth * WIDTH - sizes
    slot = (np.cumsum(padding) - padding)[owner]
    slot[np.argsort(owner.astype(np.min_scalar_type(len(sizes))), kind="stable")] += np.arange(
        len(owner)
    )

    def spread(values: np.ndarray, fill: float, dtype: type) -> np.ndarray:
        slots: np.ndarray = np.full(stacks * LANES * depth * WIDTH, fill, dtype)
        slots[slot] = values
        table: np.ndarray = np.zeros((blocks, WIDTH, LANES), dtype)
        table[: stacks * depth] = slots.reshape(stacks, LANES, -1).mT.reshape(-1, WIDTH, LANES)
        return table

    owners = np.zeros(blocks * LANES, np.int32)
    owners[: lanes.sum()] = np.repeat(np.arange(len(sizes)), lanes)
    exact = data.timed & ~data.censored
    arrays = [
        owners.reshape(blocks, LANES),
        spread(partner, 0, np.int32),
        spread(np.where(data.scored, data.category, -1), -1, np.int8),
        spread(np.where(exact, data.log_time, np.nan), np.nan, np.float32),
        *np.array([depth, stacks * data.scored.any(), stacks * exact.any()], np.int32),
        np.arange(blocks, dtype=np.int32),
    ]
    return Layout(*jax.device_put(arrays))


def stacks_of(sizes: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last stack of each owner, given how many responses each has."""
    lanes = -(-sizes // (depth * WIDTH))
    return (np.cumsum(lanes) - lanes) // LANES, (np.cumsum(lanes) - 1) // LANES


def totals(
    layout: Layout,
    scores: bool,
    terms: Callable[..., Sequence[Array]],
    n_terms: int,
    of_owner: Sequence[Array],
    of_partner: Sequence[Array],
) -> Array:
    """Sum ``terms(observed, *of_owner, *of_partner)`` over each owner's scores, or else times.

    The result has a row for each term. Terms are worked out in single precision, which is
    twice as fast, and only WIDTH are summed before the total goes on in double.
    """
    observed = layout.category if scores else layout.log_time
    own, other = ([each.astype(jnp.float32) for each in side] for side in (of_owner, of_partner))

    def add_stack(turn: Array, sums: Array) -> Array:
        stack = _take(layout.order, turn)
        owner = _take(layout.owner, stack)
        of_lanes = [values.at[owner].get(**UNCHECKED) for values in own]

        def add_block(block: Array, lanes: list[Array]) -> list[Array]:
            partner = _take(layout.partner, block)
            of_partners = [values.at[partner].get(**UNCHECKED) for values in other]
            parts = terms(_take(observed, block).astype(jnp.float32), *of_lanes, *of_partners)
            return [sum_ + fold(part, jnp.add)[0] for sum_, part in zip(lanes, parts, strict=True)]

        first, zeros = stack * layout.depth, [jnp.zeros(LANES)] * n_terms
        lanes = jax.lax.fori_loop(first, first + layout.depth, add_block, zeros)
        return sums.at[owner].add(jnp.stack(lanes, axis=1), **UNCHECKED)

    stacks = layout.score_stacks if scores else layout.time_stacks
    return jax.lax.fori_loop(0, stacks, add_stack, jnp.zeros((len(own[0]), n_terms))).T


def _take(blocks: Array, block: Array) -> Array:
    return jax.lax.dynamic_index_in_dim(blocks, block, keepdims=False, allow_negative_indices=False)


@partial(jax.jit, static_argnums=(1, 2), inline=True)
def fold(rows: Array, combine: Callable[[Array, Array], Array], left: int = 1) -> Array:
    """Combine a lane's values by halves; XLA fuses this with its inputs, unlike a reduction."""
    while len(rows) > left:
        rows = combine(*jnp.split(rows, 2))
    return rows
