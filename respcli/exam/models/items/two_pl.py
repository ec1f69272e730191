"""The two-parameter logistic model: P(right) = logistic(logit)."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

from respcli.exam.models.item_model import ItemModel


class TwoParameter(ItemModel):
    name, title = "2pl", "2PL"

    def log_odds(self, xp: ModuleType, logit: Any, shape: Sequence[Any]) -> list[Any]:
        return [logit]


MODEL = TwoParameter()
