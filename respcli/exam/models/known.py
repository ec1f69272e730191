"""What is settled before a fit: the item model, and which values are given or to be sampled."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.models.item_model import Curves, ItemModel
from respcli.exam.models.priors import Normal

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


@dataclass(frozen=True)
class Known:
    """Arrays here have a row for each of :attr:`names`, and a column for each item."""

    model: ItemModel
    #: Each item's highest category.
    top: np.ndarray
    #: Values to hold fixed, and NaN elsewhere.
    given: np.ndarray
    #: How many responses bear on each value.
    responses: np.ndarray

    @classmethod
    def of(cls, data: Sittings, model: ItemModel, times: np.ndarray, curves: Curves) -> "Known":
        """Take the given ``times`` and ``curves``, of which the data may have no use for one."""
        top = data.top.astype(int)
        given = np.full((len(PARAMETERS) + len(model.has_shape(top)), data.n_items), np.nan)
        if data.timed.any():
            given[TIME_ROWS] = times
        if data.scored.any():
            given[SLOPE:][: 2 + len(curves.shape)] = curves.slope, curves.intercept, *curves.shape
        counts = [data.by_item(data.timed), data.by_item(data.scored)]
        return cls(model, top, given, np.repeat(counts, [2, len(given) - 2], axis=0))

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
