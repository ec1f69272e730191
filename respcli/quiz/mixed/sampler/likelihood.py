"""The pass over one copy's rows, which is nearly all the work in a large course."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import respcli.sampling.runtime  # noqa: F401
from respcli.quiz.mixed.design import FEWEST_ROWS, Design, Rows, padded, rounded_up
from respcli.quiz.mixed.models import Family
from respcli.sampling.arrays import UNCHECKED


class Data(NamedTuple):
    """One copy's padded rows, and the centre of its coefficients.

    Rows are in single precision and measured from the centre, where rounding is a
    ten-millionth of a posterior SD; sums that decide acceptance are in double precision.
    """

    outcome: np.ndarray
    at_centre: np.ndarray
    used: np.ndarray
    #: Pairs of slots and values, as in `Rows`; None stands for values that are all 1.
    lookups: tuple[tuple[np.ndarray, np.ndarray | None], ...]
    #: A column with one value for each level of a group just adds to that group's intercepts.
    by_level: np.ndarray
    #: The other dense columns, and their slots.
    by_row: np.ndarray
    row_slots: np.ndarray
    size: float
    centre: np.ndarray


def data_of(design: Design, rows: Rows, centre: np.ndarray, at_centre: np.ndarray) -> Data:
    """Arrange a copy's rows for :func:`loss_of`, and hand them to JAX."""
    size = len(rows.outcome)
    length = padded(max(c.stop - c.start for c in design.variables.copies), FEWEST_ROWS)
    # Neighbouring rows that add to one coefficient would each wait for the last.
    order = np.argsort(np.arange(size) % 61, kind="stable")

    def pad(array: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        result: np.ndarray = np.zeros((*array.shape[:-1], length), dtype)
        result[..., :size] = array[..., order]
        return result

    plain = (rows.values == 1).all(axis=1)
    lookups = tuple(
        (pad(slots, np.int32), None if ones else pad(values))
        for slots, values, ones in zip(rows.slots, rows.values, plain, strict=True)
    )
    by_level, left = _by_level(rows.dense, rows.slots[plain], design.size)
    spare = rounded_up(len(left), 4) - len(left)
    by_row = np.pad(pad(rows.dense[left]), ((0, spare), (0, 0)))
    arrays = pad(rows.outcome), pad(at_centre), pad(np.ones(size))
    return jax.device_put(
        Data(*arrays, lookups, by_level, by_row, np.pad(left, (0, spare)), float(size), centre)
    )


def _by_level(dense: np.ndarray, groups: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Tabulate each column that some group's levels determine, and list the columns left."""
    tables, left = np.zeros((len(dense), size), np.float32), []
    for number, column in enumerate(dense):
        for slots in groups:
            table = np.zeros(size)
            table[slots] = column
            if (table[slots] == column).all():
                tables[number] = table
                break
        else:
            left.append(number)
    return tables, np.array(left, np.int32)


def loss_of(family: Family, data: Data, shift: jax.Array, value_needed: jax.Array) -> jax.Array:
    """Return minus the log likelihood at ``centre + shift``; for times, half the squared error.

    The gradient is written out, because the automatic one is several times slower.
    """
    point = jax.lax.stop_gradient(shift)
    single = point.astype(jnp.float32)
    dense = len(data.by_level)
    table, slopes = single + single[:dense] @ data.by_level, single[data.row_slots]
    predictor = jnp.asarray(data.at_centre)
    for number in range(len(slopes)):
        predictor += slopes[number] * data.by_row[number]
    for slots, values in data.lookups:
        found = table.at[slots].get(**UNCHECKED)
        predictor += found if values is None else found * values

    if family == "time":
        error = data.used * (predictor - data.outcome)
        loss = jnp.sum(error**2, dtype=float) / 2
    else:
        error = data.used * (1 / (1 + jnp.exp(-predictor)) - data.outcome)
        loss = jax.lax.cond(value_needed, _logistic_loss, lambda *_: 0.0, predictor, data)

    gradient = jnp.zeros_like(single)
    for slots, values in data.lookups:
        gradient = gradient.at[slots].add(error if values is None else error * values, **UNCHECKED)
    gradient += jnp.pad(data.by_level @ gradient, (0, len(single) - dense))
    gradient = gradient.at[data.row_slots].add(data.by_row @ error)
    return loss + jnp.sum(gradient * (shift - point))


def _logistic_loss(predictor: jax.Array, data: Data) -> jax.Array:
    softplus = jnp.maximum(predictor, 0) + jnp.log(1 + jnp.exp(-jnp.abs(predictor)))
    return jnp.sum(data.used * (softplus - data.outcome * predictor), dtype=float)
