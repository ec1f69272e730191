"""What is settled before a fit: the item model, and which values are given or to be sampled."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from respcli.exam.audit.sittings import Sittings
from respcli.exam.models.item_model import Curves, ItemModel
from respcli.exam.models.priors import Normal, Priors

#: The first rows of every array of item values. The item model's shape values follow.
PARAMETERS = ("time_intensity", "time_discrimination", "discrimination", "intercept")
INTENSITY, TIME_DISCRIMINATION, SLOPE, INTERCEPT = range(4)
TIME_ROWS, SCORE_ROWS, SHAPE_ROWS = slice(0, 2), slice(2, None), slice(4, None)
#: The last is watched only: where slopes are free, it is what shows a drifting scale.
POPULATION = (
    "ability_mean",
    "ability_sd",
    "speed_mean",
    "speed_sd",
    "correlation",
    "mean_discrimination",
)
#: An intercept with fewer scores than this is pooled. Left flat, such intercepts stray outwards
#: and take the slopes with them: by a few percent here, and twofold with five scores.
FEW_SCORES = 100


class Groups(NamedTuple):
    """Sets of persons with their own mean ability and speed, the largest first."""

    names: list[str]
    #: Each person's group.
    of: np.ndarray
    #: Counts for each group and item: of responses, and of scores and of times.
    takers: np.ndarray
    measured: np.ndarray

    @classmethod
    def counted(cls, data: Sittings, names: list[str], of: np.ndarray) -> "Groups":
        order = np.argsort(-np.bincount(of), kind="stable")
        of, shape = np.argsort(order)[of], (3, len(names), data.n_items)
        cell = data.spread(of) * data.n_items + data.item
        counts = [np.bincount(cell, x, np.prod(shape[1:])) for x in (None, data.scored, data.timed)]
        table = np.reshape(counts, shape)
        return cls([names[each] for each in order], of, table[0], table[1:])

    @classmethod
    def one(cls, data: Sittings) -> "Groups":
        return cls.counted(data, ["all"], np.zeros(data.n_persons, int))


@dataclass(frozen=True)
class Known:
    """Arrays here have a row for each of :attr:`names`, and a column for each item."""

    model: ItemModel
    #: Each item's highest category.
    top: np.ndarray
    #: Values to hold fixed, and NaN elsewhere.
    given: np.ndarray
    groups: Groups
    #: The share of ability's variance that lies between items' takers within a group: 0 on a
    #: fixed form, and near 1 on an adaptive test.
    selectivity: float = 0.0
    priors: Priors = Priors()

    @classmethod
    def of(
        cls, data: Sittings, model: ItemModel, times: np.ndarray, curves: Curves, groups: Groups
    ) -> "Known":
        """Take the given ``times`` and ``curves``, of which the data may have no use for one."""
        top = data.top.astype(int)
        given = np.full((len(PARAMETERS) + len(model.has_shape(top)), data.n_items), np.nan)
        if data.timed.any():
            given[TIME_ROWS] = times
        if data.scored.any():
            given[SLOPE:][: 2 + len(curves.shape)] = curves.slope, curves.intercept, *curves.shape
        return cls(model, top, given, groups)

    @cached_property
    def responses(self) -> np.ndarray:
        """How many responses bear on each value."""
        return np.repeat(self.groups.measured.sum(axis=1)[::-1], [2, len(self.given) - 2], axis=0)

    @property
    def shape_priors(self) -> dict[str, Normal]:
        return self.model.shape_priors(self.top.max())

    @property
    def names(self) -> tuple[str, ...]:
        return (*PARAMETERS, *self.shape_priors)

    @property
    def scored(self) -> bool:
        return bool(self.responses[SLOPE].any())

    @property
    def timed(self) -> bool:
        return bool(self.responses[INTENSITY].any())

    @cached_property
    def fixed(self) -> np.ndarray:
        """Mark the given values that have a response behind them, and so tie down the scale."""
        return ~np.isnan(self.given) & (self.responses > 0)

    @property
    def anchored(self) -> np.ndarray:
        """Mark the rows with a fixed value, where the bank sets that part of the scale."""
        return self.fixed.sum(axis=1) > 0

    @cached_property
    def free(self) -> np.ndarray:
        """Mark the values to sample. An item without times has those usual for the others."""
        wanted = self.responses > 0
        wanted[TIME_ROWS] = self.timed
        wanted[SHAPE_ROWS] &= self.model.has_shape(self.top)
        return wanted & np.isnan(self.given)

    @property
    def adaptive(self) -> bool:
        return self.selectivity > 0.5

    @property
    def self_scaled(self) -> bool:
        """Whether the test is adaptive and has no bank, so that a prior could shrink its scale."""
        return self.adaptive and not self.anchored[INTERCEPT]

    @property
    def pooled(self) -> np.ndarray:
        """Mark the items whose intercepts are drawn towards one another."""
        few = self.free[INTERCEPT] & (self.responses[INTERCEPT] < FEW_SCORES)
        return few & (not self.self_scaled)

    def references(self, common: int = 1) -> np.ndarray:
        """Return, for ability and for speed, the largest group to which each group is linked.

        A link is this many items that two groups both took, or that each took from the bank.
        """
        largest = []
        for counts, row in zip(self.groups.measured, (INTERCEPT, INTENSITY), strict=True):
            took = (counts > 0).astype(float)
            banked = took @ self.fixed[row] >= common
            _, part = connected_components((took @ took.T >= common) | np.outer(banked, banked))
            largest.append(np.argmax(part == part[:, None], axis=1))
        return np.array(largest)

    @cached_property
    def linked(self) -> np.ndarray:
        """Mark the group means to sample. The others are 0: groups with no link are taken alike."""
        return self.references() != np.arange(len(self.groups.names))

    @property
    def free_population(self) -> np.ndarray:
        """Mark what is sampled of POPULATION; the rest is 0 or 1 by the choice of scale."""
        others = [self.timed, self.timed and self.scored, self.free[SLOPE].any()]
        return np.append(self.anchored[[INTERCEPT, SLOPE, INTENSITY]], others)

    def without(self, *rows: int) -> "Known":
        """Set the given values of these rows free."""
        given = self.given.copy()
        given[list(rows)] = np.nan
        return replace(self, given=given)

    def curves(self, values: np.ndarray) -> Curves:
        """Return the curves of an array whose first axis is that of :attr:`names`."""
        shape = list(np.nan_to_num(values[SHAPE_ROWS]))
        return Curves(values[SLOPE], values[INTERCEPT], shape, self.top)
