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
from respcli.sampling.arrays import UNCHECKED

#: A response in the list costs about as much as this many cells of the grid.
_CELLS_A_ROW = 4
#: Neighbouring responses that add to one person would each wait for the last; folding parts them.
_FOLDS = 64


class Terms(NamedTuple):
    """Part of the predictor of coefficients x: x[slots] @ columns + sum(x[index] * values)."""

    slots: np.ndarray
    columns: np.ndarray
    #: Pairs of index and values; None stands for values that are all 1.
    lookups: tuple[tuple[np.ndarray, np.ndarray | None], ...]


class Data(NamedTuple):
    """What the model is given. Cells are in single precision, and are padded to a usual size."""

    outcome: np.ndarray
    used: np.ndarray
    size: float
    by_item: Terms
    by_person: Terms
    by_response: Terms
    #: Each cell's item and person; None in a grid.
    owners: tuple[np.ndarray, np.ndarray] | None
    prior_sd: np.ndarray
    unit: float


def linear_predictor(data: Data, coefficients: jax.Array) -> jax.Array:
    """Return the predictor of each cell."""
    single = coefficients.astype(jnp.float32)

    def sum_of(terms: Terms) -> jax.Array:
        found = jnp.tensordot(single.at[terms.slots].get(**UNCHECKED), terms.columns, 1)
        for index, values in terms.lookups:
            effects = single.at[index].get(**UNCHECKED)
            found += effects if values is None else effects * values
        return found

    items, persons = sum_of(data.by_item), sum_of(data.by_person)
    if data.owners is None:
        return items[:, None] + persons + sum_of(data.by_response)
    item, person = data.owners
    shared = items.at[item].get(**UNCHECKED) + persons.at[person].get(**UNCHECKED)
    return shared + sum_of(data.by_response)


def total(data: Data, cells: jax.Array) -> jax.Array:
    """Sum over the responses, finishing in the double precision that acceptance needs."""
    return jnp.sum(jnp.where(data.used, cells, 0).sum(axis=0), dtype=float)


def data_of(design: Design, copy: int) -> Data:
    """Arrange one copy's rows, and hand them to JAX."""
    rows, variables = design.rows(copy), design.variables
    item = _Owner(variables.item, variables.copies[copy], FEWEST_ITEMS)
    person = _Owner(variables.person, variables.copies[copy], FEWEST_PERSONS)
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

    def index_cells(index: np.ndarray) -> np.ndarray:
        if grid and item.decides(index):
            return item.table(index, np.int32)[:, None]
        if grid and person.decides(index):
            return person.table(index, np.int32)
        return cells(index, np.int32)

    slots, lookups = [], []
    for slot, column in enumerate(rows.dense):
        if not (item.takes_column(column, slot) or person.takes_column(column, slot)):
            slots.append(slot)
    for index, values in zip(rows.slots, rows.values, strict=True):
        given = None if (values == 1).all() else values
        if not (item.takes_lookup(index, given) or person.takes_lookup(index, given)):
            lookups.append((index_cells(index), None if given is None else cells(given)))
    columns = np.array([cells(rows.dense[slot]) for slot in slots], np.float32).reshape(-1, *shape)
    data = Data(
        cells(rows.outcome),
        cells(True, bool),
        float(len(rows.outcome)),
        item.terms(len(rows.dense)),
        person.terms(len(rows.dense)),
        Terms(np.array(slots, np.int32), columns, tuple(lookups)),
        None if grid else (cells(item.codes, np.int32), cells(person.codes, np.int32)),
        design.prior_sd(),
        design.unit,
    )
    return jax.device_put(data)


class _Owner:
    """Items or persons, gathering the parts of the predictor that they alone decide."""

    def __init__(self, codes: np.ndarray, rows: slice, fewest: int) -> None:
        self.codes, self.size = codes[rows].astype(np.intp), padded(int(codes.max()) + 1, fewest)
        self._columns: dict[int, np.ndarray] = {}
        self._lookups: list[tuple[np.ndarray, np.ndarray | None]] = []

    def table(self, values: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
        table = np.zeros(self.size, dtype)
        table[self.codes] = values
        return table

    def decides(self, values: np.ndarray | None) -> bool:
        return values is None or bool(
            (self.table(values, values.dtype)[self.codes] == values).all()
        )

    def takes_column(self, column: np.ndarray, slot: int) -> bool:
        if taken := self.decides(column):
            self._columns[slot] = self.table(column)
        return taken

    def takes_lookup(self, index: np.ndarray, values: np.ndarray | None) -> bool:
        if taken := self.decides(index) and self.decides(values):
            given = None if values is None else self.table(values)
            self._lookups.append((self.table(index, np.int32), given))
        return taken

    def terms(self, dense: int) -> Terms:
        """Every column gets a line, if only of zeros, so that more models share compiled code."""
        columns = np.zeros((dense, self.size), np.float32)
        for slot, column in self._columns.items():
            columns[slot] = column
        return Terms(np.arange(dense, dtype=np.int32), columns, tuple(self._lookups))
