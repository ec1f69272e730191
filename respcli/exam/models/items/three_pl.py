"""The three-parameter logistic model: P(right) = guessing + (1 - guessing) × logistic(logit).

Its one shape value is the log odds of ``guessing``.
"""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from respcli.exam.models.item_model import Curves, ItemModel, Refuse
from respcli.exam.models.priors import Normal

#: Easy items say almost nothing of guessing. This puts it near 0.2, and from 0.08 to 0.4.
GUESSING = Normal(-1.4, 0.5)
#: Stands in for a bank's guessing of 0, whose log odds are infinite.
LEAST_GUESSING = 1e-12
#: Beyond this logit the chance is 1 in any precision, and its exponential could overflow.
SURE = 40.0


class ThreeParameter(ItemModel):
    name, title = "3pl", "3PL"
    own_columns = "guessing"

    def log_odds(self, xp: ModuleType, logit: Any, shape: Sequence[Any]) -> list[Any]:
        lucky = xp.exp(shape[0])
        return [xp.log(lucky + (1 + lucky) * xp.exp(xp.minimum(logit, SURE)))]

    def straighten(self, xp: ModuleType, logit: Any, shape: Sequence[Any]) -> list[Any]:
        """Return the log odds of success, which data fix well, and of a success being lucky."""
        lucky, earned = shape[0], logit + xp.logaddexp(0, shape[0])
        return [xp.logaddexp(lucky, earned), lucky - earned]

    def bend(self, xp: ModuleType, straight: Sequence[Any]) -> list[Any]:
        success, luck = straight
        lucky = success - xp.logaddexp(0, -luck)
        return [lucky - luck - xp.logaddexp(0, lucky), lucky]

    def shape_priors(self, top: int) -> dict[str, Normal]:
        return {"guessing": GUESSING}

    def to_columns(self, curves: Curves) -> dict[str, np.ndarray]:
        return {"guessing": 1 / (1 + np.exp(-curves.shape[0]))}

    def from_columns(
        self, curves: Curves, columns: Mapping[str, np.ndarray], refuse: Refuse
    ) -> Curves:
        guessing = columns.get("guessing", curves.slope * np.nan)
        refuse(
            (guessing < 0) | (guessing >= 1),
            "a guessing that is not from 0 to under 1",
            "Give it as a chance, such as 0.2.",
        )
        return curves._replace(
            shape=[np.log(np.maximum(guessing, LEAST_GUESSING) / (1 - guessing))]
        )


MODEL = ThreeParameter()
