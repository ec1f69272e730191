"""The generalised partial credit model, of which the 2PL is the case of one step.

    log(P(k) / P(k - 1)) = discrimination × (ability - step_k)

The difficulty is the mean of an item's steps. Steps are unstable where a discrimination is near
0, so the shape is instead each middle category's *lift*: log(P(k) / P(0)) = k × logit + lift_k.
"""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from respcli.exam.models.item_model import Curves, ItemModel, Refuse
from respcli.exam.models.priors import Normal

#: Wide enough for a middle category that nearly all get, and for one that nearly nobody does.
LIFT = Normal(0.0, 3.0)


class PartialCredit(ItemModel):
    name, title = "gpcm", "partial credit"
    partial_credit = True
    own_columns = r"step_\d+"

    def log_odds(self, xp: ModuleType, logit: Any, shape: Sequence[Any]) -> list[Any]:
        return [k * logit + lift for k, lift in enumerate([*shape, 0.0], 1)]

    def shape_priors(self, top: int) -> dict[str, Normal]:
        return {f"lift_{k}": LIFT for k in range(1, top)}

    def to_columns(self, curves: Curves) -> dict[str, np.ndarray]:
        lifts = [0.0, *curves.shape, 0.0]
        slope = np.where(curves.slope == 0, np.nan, curves.slope)
        return {
            f"step_{k}": np.where(
                k <= curves.top, (lifts[k - 1] - lifts[k] - curves.intercept) / slope, np.nan
            )
            for k in range(1, len(lifts))
        }

    def from_columns(
        self, curves: Curves, columns: Mapping[str, np.ndarray], refuse: Refuse
    ) -> Curves:
        unknown = curves.slope * np.nan
        steps = np.array(
            [columns.get(f"step_{k + 1}", unknown) for k in range(max(len(columns), 1))]
        )
        given, number = ~np.isnan(steps), np.arange(1, len(steps) + 1)[:, None]
        top = sum((~np.isnan(each) for each in columns.values()), np.zeros(len(unknown), int))
        refuse(
            (given != (number <= top)).any(axis=0),
            "steps that do not run step_1, step_2 and so on",
            "Give all of an item's steps, or none.",
        )
        refuse(
            (top > 0) & np.isnan(curves.slope),
            "steps but no discrimination",
            "Add a discrimination column; in Masters' partial credit model it is 1.",
        )
        mean = np.nansum(steps, axis=0) / np.where(top > 0, top, np.nan)
        lifts = np.where(number < top, curves.slope * np.nancumsum(mean - steps, axis=0), np.nan)
        intercept = np.where(top > 0, -curves.slope * mean, curves.intercept)
        return Curves(curves.slope, intercept, list(lifts[: top.max(initial=1) - 1]), top.clip(1))


MODEL = PartialCredit()
