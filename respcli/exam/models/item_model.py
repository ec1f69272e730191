"""What an item model is: the chance of each score category, given ability.

Every model works through one line, ``logit = discrimination × ability + intercept``, and may
bend it with further values of its own, its *shape*. A model states its formula once, for NumPy
and JAX alike. The samplers, checks, simulators and `flag` derive all else from that.
"""

import importlib
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from respcli.errors import InputError
from respcli.exam.models import items
from respcli.exam.models.priors import Normal

#: The log chance of a category that an item does not have. It is finite, so that 0 times it is 0.
IMPOSSIBLE = -1e4
#: The step of a numerical derivative.
NUDGE = 1e-5

#: Refuses the marked items of a bank, given the problem and the remedy.
Refuse = Callable[[np.ndarray, str, str], None]


class Curves(NamedTuple):
    """The items' score values, with items on the last axis and NaN for what is not known.

    ``top`` is each item's highest category, and 1 if it is right or wrong.
    """

    slope: Any
    intercept: Any
    shape: Sequence[Any]
    top: Any

    @property
    def difficulty(self) -> np.ndarray:
        return -self.intercept / np.where(self.slope == 0, np.nan, self.slope)


class ItemModel:
    """The protocol. A module of `items` subclasses it, and names an instance ``MODEL``."""

    #: As given to --model, and as written in a sentence.
    name: str
    title: str
    #: Whether every discrimination is 1, and whether an item may have over two categories.
    equal_slopes = False
    partial_credit = False
    #: A pattern that matches the names of the model's own columns in a bank or calibration.
    own_columns = ""

    def __repr__(self) -> str:
        return self.name

    def log_odds(self, xp: ModuleType, logit: Any, shape: Sequence[Any]) -> list[Any]:
        """Return log(P(k) / P(0)) for the categories k = 1, 2, ...; ``xp`` is NumPy or JAX's."""
        raise NotImplementedError

    def shape_priors(self, top: int) -> dict[str, Normal]:
        """Name the shape values of an item with this top category, and give their priors.

        They may be any real number. An item with fewer than another has 0 for the rest.
        """
        return {}

    def to_columns(self, curves: Curves) -> dict[str, np.ndarray]:
        """Return the model's own columns, as users read them."""
        return {}

    def from_columns(
        self, curves: Curves, columns: Mapping[str, np.ndarray], refuse: Refuse
    ) -> Curves:
        """Undo :meth:`to_columns`: complete right-or-wrong ``curves`` that have no shape yet."""
        return curves

    def straighten(self, xp: ModuleType, logit: Any, shape: Sequence[Any]) -> list[Any]:
        """Return coordinates in which the posterior is nearer normal; they change only speed.

        ``logit`` is that of the item's typical taker. The change must keep volumes as they are.
        """
        return [logit, *shape]

    def bend(self, xp: ModuleType, straight: Sequence[Any]) -> list[Any]:
        """Undo :meth:`straighten`, giving the logit and then the shape values."""
        return list(straight)

    def log_probabilities(self, xp: ModuleType, logit: Any, shape: Sequence[Any], top: Any) -> list:
        """Return the log chance of each category from 0 up."""
        odds = self.log_weights(xp, logit, shape, top)
        largest = reduce(xp.maximum, odds)
        total = largest + xp.log(sum(xp.exp(each - largest) for each in odds))
        return [each - total for each in odds]

    def table(self, curves: Curves, ability: np.ndarray) -> np.ndarray:
        """Return log chances by item, category and ability. A shape value that is lacking is 0."""
        logit = np.outer(curves.slope, ability) + curves.intercept[:, None]
        shape = [np.nan_to_num(each)[:, None] for each in curves.shape]
        return np.stack(self.log_probabilities(np, logit, shape, curves.top[:, None]), axis=1)

    def log_weights(self, xp: ModuleType, logit: Any, shape: Sequence[Any], top: Any) -> list:
        """Return :meth:`log_odds` from category 0 up, closed beyond each item's ``top``."""
        first, *higher = self.log_odds(xp, logit, shape)
        higher = [xp.where(k <= top, each, IMPOSSIBLE) for k, each in enumerate(higher, 2)]
        return [xp.zeros_like(first), first, *higher]

    def rates(self, logit: Any, shape: Sequence[Any], top: Any) -> np.ndarray:
        """Return the derivatives of each category's log chance by the logit, then by each shape.

        They are central differences, in an array of values by categories by the shape of ``logit``.
        """
        values = [logit, *shape]

        def nudged(index: int, by: float) -> np.ndarray:
            first, *rest = (each + by * (i == index) for i, each in enumerate(values))
            return np.array(self.log_probabilities(np, first, rest, top))

        return np.array([nudged(i, NUDGE) - nudged(i, -NUDGE) for i in range(len(values))]) / (
            2 * NUDGE
        )

    def owns(self, column: str) -> bool:
        return re.fullmatch(self.own_columns, column) is not None and bool(column)

    def has_shape(self, top: np.ndarray) -> np.ndarray:
        """Mark, in a row for each shape value, the items that have it."""
        sizes = np.array([len(self.shape_priors(k)) for k in range(top.max() + 1)])
        return np.arange(sizes[-1])[:, None] < sizes[top]


@cache
def item_models() -> dict[str, ItemModel]:
    """Return the model of each module in `items`, by name."""
    modules = pkgutil.iter_modules(items.__path__, f"{items.__name__}.")
    models = [importlib.import_module(module.name).MODEL for module in modules]
    return {model.name: model for model in sorted(models, key=lambda model: model.name)}


def item_model(name: str) -> ItemModel:
    """Return the model that --model names."""
    if name not in item_models():
        raise InputError(f'--model "{name}" is not known. Choose from {", ".join(item_models())}.')
    return item_models()[name]
