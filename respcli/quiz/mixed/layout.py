"""One copy's rows, arranged so that a pass over them is quick.

Whatever is the same for all of a person's responses is added up once a person, and likewise for
items. Where most persons met most items, responses form a grid of items by persons, and nothing
is looked up response by response. Otherwise they are a list, folded into `_FOLDS` lines.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from respcli.quiz.mixed.design import FEWEST_ITEMS, FEWEST_PERSONS, FEWEST_ROWS, Design, padded
from respcli.quiz.mixed.priors import Priors
from respcli.sampling.arrays import UNCHECKED

#: A response in the list costs about as much as this many cells of the grid.
_CELLS_A_ROW = 4
#: Neighbouring responses that add to one person would each wait for the last; folding parts them.
_FOLDS = 64
#: Columns are of about unit size, so this is far below what single precision tells apart.
_ROUNDING = 1e-9

#: Pairs of index and values; None stands for values that are all 1.
Lookups = list[tuple[np.ndarray, np.ndarray | None]]


class Terms(NamedTuple):
    """Part of the predictor of x: x[:len(columns)] @ columns + sum(x[index] * values)."""

    columns: np.ndarray
    lookups: Lookups


class Data(NamedTuple):
    """What the model is given. Cells are in single precision, and are padded to a usual size."""

    outcome: np.ndarray
    used: np.ndarray
    size: float
    by_item: Terms
    by_person: Terms
    #: Columns that differ from response to response, each with its slope: one, or one an item.
    slopes: tuple[tuple[np.ndarray, np.ndarray], ...]
    lookups: Lookups
    #: Each cell's item and person; None in a grid.
    owners: tuple[np.ndarray, np.ndarray] | None
    priors: Priors


def linear_predictor(data: Data, coefficients: jax.Array) -> jax.Array:
    """Return the predictor of each cell."""
    single = coefficients.astype(jnp.float32)
    dense = jnp.split(single, [len(data.by_item.columns)])[0]

    def looked_up(lookups: Lookups) -> Any:
        found = ((single.at[index].get(**UNCHECKED), values) for index, values in lookups)
        return sum(effects if values is None else effects * values for effects, values in found)

    items, persons = (
        dense @ terms.columns + looked_up(terms.lookups) for terms in (data.by_item, data.by_person)
    )
    own = looked_up(data.lookups) + sum(x * (dense @ slope)[:, None] for x, slope in data.slopes)
    if data.owners is None:
        # As in `total`: the gradient of a product with ones needs no sum down the columns.
        return items[:, None] + np.ones((len(items), 1), np.float32) @ persons[None] + own
    item, person = data.owners
    return items.at[item].get(**UNCHECKED) + persons.at[person].get(**UNCHECKED) + own


def total(data: Data, cells: jax.Array) -> jax.Array:
    """Sum over the responses, finishing in the double precision that acceptance needs."""
    # A product with ones is several times faster than a sum down the columns.
    return jnp.sum(np.ones(len(cells), np.float32) @ jnp.where(data.used, cells, 0), dtype=float)


def data_of(design: Design, copy: int) -> Data:
    """Arrange one copy's rows, and hand them to JAX."""
    rows, variables = design.rows(copy), design.variables
    item = _Owner(variables.item, variables.copies[copy], FEWEST_ITEMS, len(rows.dense))
    person = _Owner(variables.person, variables.copies[copy], FEWEST_PERSONS, len(rows.dense))
    length = padded(max(each.stop - each.start for each in variables.copies), FEWEST_ROWS)
    if grid := item.size * person.size <= _CELLS_A_ROW * length:
        shape, place = (item.size, person.size), item.codes * person.size + person.codes
    else:
        column, line = np.divmod(np.arange(len(rows.outcome)), _FOLDS)
        shape, place = (_FOLDS, length // _FOLDS), line * (length // _FOLDS) + column

    def cells(values: Any, dtype: type = np.float32) -> np.ndarray:
        result: np.ndarray = np.zeros(shape[0] * shape[1], dtype)
        result[place] = values
        return result.reshape(shape)

    def owner_of(*arrays: np.ndarray) -> _Owner | None:
        return next((owner for owner in (item, person) if all(map(owner.decides, arrays))), None)

    slopes: list[tuple[np.ndarray, np.ndarray]] = []
    for slot, column in enumerate(rows.dense):
        if owner := owner_of(column):
            owner.terms.columns[slot] = owner.table(column)
        elif not (grid and any(item.takes_multiple(column, slot, *slope) for slope in slopes)):
            slopes.append((column, np.zeros((len(rows.dense), item.size if grid else 1), "f")))
            slopes[-1][1][slot] = 1
    lookups: Lookups = []
    for index, values in zip(rows.slots, rows.values, strict=True):
        if owner := owner_of(index, values):
            into, places, given = owner.terms.lookups, owner.table(index), owner.table(values)
        elif grid and (owner := owner_of(index)):
            places = owner.table(index)[:, None] if owner is item else owner.table(index)
            into, given = lookups, cells(values)
        else:
            into, places, given = lookups, cells(index, np.int32), cells(values)
        into.append((places, None if (values == 1).all() else given.astype(np.float32)))
    data = Data(
        cells(rows.outcome),
        cells(True, bool),
        float(len(rows.outcome)),
        item.terms,
        person.terms,
        tuple((cells(x), slope) for x, slope in slopes),
        lookups,
        None if grid else (cells(item.codes, np.int32), cells(person.codes, np.int32)),
        design.priors,
    )
    return jax.device_put(data)


class _Owner:
    """Items or persons, gathering the parts of the predictor that they alone decide."""

    def __init__(self, codes: np.ndarray, rows: slice, fewest: int, dense: int) -> None:
        self.codes, self.size = codes[rows], padded(int(codes.max()) + 1, fewest)
        # Every column gets a line, if only of zeros, so that more models share compiled code.
        self.terms = Terms(np.zeros((dense, self.size), np.float32), [])

    def table(self, values: np.ndarray) -> np.ndarray:
        table = np.zeros(self.size, values.dtype)
        table[self.codes] = values
        return table

    def decides(self, values: np.ndarray) -> bool:
        return np.array_equal(self.table(values)[self.codes], values)

    def takes_multiple(
        self, column: np.ndarray, slot: int, base: np.ndarray, slopes: np.ndarray
    ) -> bool:
        """Take a column that is linear in ``base`` for each owner, as an interaction is."""
        size, x, y, xx, xy = (
            np.bincount(self.codes, weights, self.size)
            for weights in (None, base, column, base * base, base * column)
        )
        spread = size * xx - x * x
        slope = (size * xy - x * y) / np.where(spread > _ROUNDING * size * xx, spread, np.inf)
        level = (y - slope * x) / np.maximum(size, 1)
        if taken := np.abs(level[self.codes] + slope[self.codes] * base - column).max() < _ROUNDING:
            self.terms.columns[slot], slopes[slot] = level, slope
        return bool(taken)
