"""Responses as flat arrays, sorted by sitting, for the detectors to work on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from respcli.exam.audit.time_limits import find_limits
from respcli.exam.scoring import categorise, one_cut, top_category
from respcli.tables.ids import index_of
from respcli.tables.responses import present

#: The chance of a lucky guess when a table does not show how many options an item has.
DEFAULT_CHANCE = 0.25
_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Sittings:
    """One entry a response; a person's responses are adjacent and in the order given.

    A "person" here is one sitting of the exam. Unknown times and scores hold 0, and ``timed``
    and ``scored`` say which are known. ``category`` is the score as 0, 1, 2 and so on, and
    ``top`` each item's highest one. ``rows`` is the table behind the arrays.
    """

    rows: pl.DataFrame
    person: np.ndarray
    item: np.ndarray
    log_time: np.ndarray
    timed: np.ndarray
    category: np.ndarray
    scored: np.ndarray
    top: np.ndarray
    n_items: int

    @classmethod
    def of(
        cls, rows: pl.DataFrame, items: pl.Series, cuts: np.ndarray | float | None = None
    ) -> "Sittings":
        """Index rows that are sorted by their ``sitting`` column and hold only these items.

        ``cuts`` are as in `scoring`, or the one score from which any item is right; else 1.
        """
        if present(rows, "order"):
            rows = rows.sort("sitting", "order", nulls_last=True, maintain_order=True)
        if not isinstance(cuts, np.ndarray):
            cuts = one_cut(len(items), cuts)
        unknown = pl.repeat(None, rows.height, dtype=pl.Float64, eager=True)
        time, score = (rows.get_column(name, default=unknown) for name in ("time", "score"))
        item = index_of(rows["item"], items).astype(np.intp)
        return cls(
            rows=rows,
            person=rows["sitting"].rle_id().to_numpy().astype(np.intp),
            item=item,
            log_time=time.log().fill_null(0).to_numpy(),
            timed=time.is_not_null().to_numpy(),
            category=categorise(score.to_numpy(), item, cuts),
            scored=score.is_not_null().to_numpy(),
            top=top_category(cuts).astype(np.int8),
            n_items=len(items),
        )

    def cut_at(self, score: np.ndarray, cuts: np.ndarray) -> "Sittings":
        """Return the same responses with their scores in other categories."""
        category, top = categorise(score, self.item, cuts), top_category(cuts).astype(np.int8)
        if (top == self.top).all() and (category == self.category).all():
            return self
        return replace(self, category=category, top=top)

    def only(self, timed: np.ndarray | bool, scored: np.ndarray | bool) -> "Sittings":
        """Return the same responses with only these times and scores known."""
        scored = self.scored & scored
        return replace(
            self, timed=self.timed & timed, scored=scored, category=self.category * scored
        )

    def take(self, responses: np.ndarray, person: np.ndarray, rows: pl.DataFrame) -> "Sittings":
        """Return some of the responses, with their persons numbered anew."""
        flat = ("item", "log_time", "timed", "category", "scored")
        parts = {name: getattr(self, name)[responses] for name in flat}
        return replace(self, rows=rows, person=person, **parts)

    def responses_of(self, persons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of these persons' responses, and whose in the list each is."""
        lengths = self.lengths[persons]
        whose = np.repeat(np.arange(len(persons)), lengths)
        skipped = self.bounds[persons] - (np.cumsum(lengths) - lengths)
        return np.arange(len(whose)) + skipped[whose], whose

    def in_common(
        self, use: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the indices of each pair's usable responses to one item, and the pair's place."""
        lookup = np.full(len(first) * self.n_items, -1, np.int32)
        theirs, pair = self.responses_of(second)
        lookup[pair * self.n_items + self.item[theirs]] = np.where(use[theirs], theirs, -1)
        mine, pair = self.responses_of(first)
        theirs = lookup[pair * self.n_items + self.item[mine]]
        common = (theirs >= 0) & use[mine]
        return mine[common], theirs[common].astype(np.intp), pair[common]

    @cached_property
    def correct(self) -> np.ndarray:
        """Whether each response is in its item's top category."""
        return self.category == self.top[self.item]

    @cached_property
    def caps(self) -> np.ndarray:
        """Each item's time limit in log seconds, as these times show it; infinity if none."""
        return find_limits(self.item[self.timed], self.log_time[self.timed], self.n_items)

    @cached_property
    def censored(self) -> np.ndarray:
        """Whether each time is at or over a limit, and so says only "at least that long"."""
        return self.timed & (self.log_time >= self.caps[self.item])

    @cached_property
    def lengths(self) -> np.ndarray:
        """How many responses each person has."""
        return np.bincount(self.person)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each person's responses start, followed by where the last one's end."""
        return np.concatenate([[0], np.cumsum(self.lengths)])

    def first(self, column: str) -> pl.Series:
        """Return each person's value of a column that describes their sitting."""
        return self.rows[column].gather(self.bounds[:-1])

    @property
    def n_persons(self) -> int:
        return len(self.lengths)

    @cached_property
    def ordered(self) -> bool:
        """Whether the order of a person's responses means anything."""
        return bool(present(self.rows, "order", "position"))

    @cached_property
    def chance(self) -> np.ndarray:
        """The chance that a blind guess is right, for each response."""
        if not present(self.rows, "n_options"):
            return np.full(len(self.item), DEFAULT_CHANCE, np.float32)
        options = self.rows["n_options"].clip(2)
        return (1 / options).fill_null(DEFAULT_CHANCE).to_numpy().astype(np.float32)

    def by_person(self, values: np.ndarray) -> np.ndarray:
        """Sum over each person's responses (the last axis)."""
        dtype = float if values.dtype == bool else None
        return np.add.reduceat(values, self.bounds[:-1], axis=-1, dtype=dtype)

    def mean(self, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Return each person's weighted mean; NaN where they have no weight."""
        total = self.by_person(weight)
        return self.by_person(values * weight) / np.where(total > 0, total, np.nan)

    def by_item(self, values: np.ndarray) -> np.ndarray:
        """Sum over each item's responses."""
        return np.bincount(self.item, values, self.n_items)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Give each response its person's value."""
        return np.repeat(values, self.lengths)

    def from_here_on(self, values: np.ndarray) -> np.ndarray:
        """Sum each response's value with those of the person's later responses."""
        running = np.cumsum(values, dtype=float)
        return self.spread(running[self.bounds[1:] - 1]) - running + values

    def largest(self, values: np.ndarray) -> np.ndarray:
        """Return the index of each person's first response with their largest value."""
        best = self.spread(np.maximum.reduceat(values, self.bounds[:-1]))
        hits = np.flatnonzero(values == best)
        return hits[np.searchsorted(hits, self.bounds[:-1])]

    def matrix(self, values: np.ndarray) -> sparse.csr_array:
        """Return the values as a sparse persons-by-items matrix."""
        parts = (values.astype(float), self.item, self.bounds)
        return sparse.csr_array(parts, shape=(self.n_persons, self.n_items))

    def inner(self, of_persons: np.ndarray, of_items: np.ndarray) -> np.ndarray:
        """Return, for each response, its person's row times its item's row."""
        if of_items.shape[1] == 1:
            return self.spread(of_persons[:, 0]) * of_items[self.item, 0]
        result = np.empty(len(self.item))
        step = max(1, _CELLS_AT_ONCE // self.n_items)
        for first in range(0, self.n_persons, step):
            part = slice(self.bounds[first], self.bounds[min(first + step, self.n_persons)])
            products = of_persons[first : first + step] @ of_items.T
            cells = (self.person[part] - first) * self.n_items + self.item[part]
            result[part] = products.ravel()[cells]
        return result


def number_sittings(responses: pl.DataFrame, first: int = 0) -> pl.DataFrame:
    """Number the sittings of a conformed table: one person in one assessment is one sitting."""
    who = pl.struct("person", *present(responses, "assessment"))
    return responses.with_columns(sitting=who.rle_id().cast(pl.Int64) + first)
