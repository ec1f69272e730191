"""Responses arranged so that a sum for every person, or every item, is one quick pass.

Each owner's responses (a person's, or an item's) fill chunks of a fixed width, and chunks fill
blocks small enough to stay in the processor's cache. Work and memory therefore follow the
number of responses, however sparse they are. Array sizes are rounded up to powers of two, so
that data of a new size reuses compiled code; blocks that are all padding are never visited.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.sampling.arrays import UNCHECKED, power_of_two

WIDTH = 16
CHUNKS = 512
FEWEST_BLOCKS = 128


class Layout(NamedTuple):
    """Arrays of shape (blocks, WIDTH, CHUNKS), but for ``owner``, which has one entry a chunk."""

    owner: jax.Array
    #: The item of a person's response, or the person of an item's.
    partner: jax.Array
    #: -1 for unknown.
    category: jax.Array
    #: NaN where it is not known exactly.
    log_time: jax.Array
    #: How many blocks a pass over the scores, and over the times, must visit.
    score_blocks: jax.Array
    time_blocks: jax.Array
    #: The order in which they are visited.
    order: jax.Array


def arrange(data: Sittings) -> tuple[Layout, Layout]:
    """Return the responses grouped by person, and grouped by item."""
    blocks = power_of_two(max(_blocks(data.person), _blocks(data.item)), FEWEST_BLOCKS)
    category = np.where(data.scored, data.category, -1)
    log_time = np.where(data.timed & ~data.censored, data.log_time, np.nan).astype(np.float32)
    return (
        _grouped(data.person, data.item, category, log_time, blocks),
        _grouped(data.item, data.person, category, log_time, blocks),
    )


def arrange_limits(person: np.ndarray, item: np.ndarray, limit: np.ndarray) -> Layout:
    """Return censored responses grouped by item, with their limits for their log times."""
    blocks = power_of_two(_blocks(item), FEWEST_BLOCKS)
    return _grouped(item, person, np.full(len(item), -1), limit, blocks)


def blocks_of(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last block of each owner, given how many responses each has."""
    ends = np.cumsum(_chunks(sizes))
    return (ends - _chunks(sizes)) // CHUNKS, (ends - 1) // CHUNKS


def _blocks(owner: np.ndarray) -> int:
    return -(-int(_chunks(np.bincount(owner)).sum()) // CHUNKS)


def _chunks(sizes: np.ndarray) -> np.ndarray:
    return -(-sizes // WIDTH)


def _grouped(
    owner: np.ndarray, partner: np.ndarray, category: np.ndarray, log_time: np.ndarray, blocks: int
) -> Layout:
    sizes = np.bincount(owner)
    chunks = _chunks(sizes)
    padding_before = np.cumsum(chunks * WIDTH - sizes) - (chunks * WIDTH - sizes)
    slot = np.empty(len(owner), np.int64)
    slot[np.argsort(owner.astype(np.min_scalar_type(len(sizes))), kind="stable")] = np.arange(
        len(owner)
    )
    slot += padding_before[owner]

    def spread(values: np.ndarray, fill: float, dtype: type) -> jax.Array:
        slots: np.ndarray = np.full(blocks * CHUNKS * WIDTH, fill, dtype)
        slots[slot] = values
        return jax.device_put(slots.reshape(blocks, CHUNKS, WIDTH).transpose(0, 2, 1).copy())

    owners = np.zeros(blocks * CHUNKS, np.int32)
    owners[: chunks.sum()] = np.repeat(np.arange(len(sizes)), chunks)
    used = _blocks(owner)
    return Layout(
        owner=jax.device_put(owners.reshape(blocks, CHUNKS)),
        partner=spread(partner, 0, np.int32),
        category=spread(category, -1, np.int8),
        log_time=spread(log_time, np.nan, np.float32),
        score_blocks=jax.device_put(np.int32(used if (category >= 0).any() else 0)),
        time_blocks=jax.device_put(np.int32(0 if np.isnan(log_time).all() else used)),
        order=jax.device_put(np.arange(blocks, dtype=np.int32)),
    )


def totals(
    layout: Layout,
    blocks: jax.Array,
    observed: jax.Array,
    terms: Callable[..., Sequence[jax.Array]],
    n_terms: int,
    of_owner: Sequence[jax.Array],
    of_partner: Sequence[jax.Array],
) -> jax.Array:
    """Sum ``terms(observed, *of_owner, *of_partner)`` over each owner's responses.

    The result has a row for each term. Terms are worked out in single precision, which is
    twice as fast, and only one chunk is summed before the total goes on in double.
    """
    own, other = (
        [values.astype(jnp.float32) for values in side] for side in (of_owner, of_partner)
    )

    def add_block(turn: jax.Array, sums: jax.Array) -> jax.Array:
        block = _take(layout.order, turn)
        owner, partner = _take(layout.owner, block), _take(layout.partner, block)
        parts = terms(
            _take(observed, block).astype(jnp.float32),
            *(_at(values, owner) for values in own),
            *(_at(values, partner) for values in other),
        )
        chunks = jnp.stack([fold(part, jnp.add) for part in parts]).T
        return sums.at[owner].add(chunks.astype(float), **UNCHECKED)

    return jax.lax.fori_loop(0, blocks, add_block, jnp.zeros((len(own[0]), n_terms))).T


def _take(blocks: jax.Array, block: jax.Array) -> jax.Array:
    return jax.lax.dynamic_index_in_dim(blocks, block, keepdims=False, allow_negative_indices=False)


def _at(values: jax.Array, index: jax.Array) -> jax.Array:
    return values.at[index].get(**UNCHECKED)


@partial(jax.jit, static_argnums=1, inline=True)
def fold(rows: jax.Array, combine: Callable[[jax.Array, jax.Array], jax.Array]) -> jax.Array:
    """Combine a chunk's values by halves; XLA fuses this with its inputs, unlike a reduction."""
    while len(rows) > 1:
        rows = combine(*jnp.split(rows, 2))
    return rows[0]
