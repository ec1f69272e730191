"""The responses table, with what `rod` and `impute` add to it.

Of its facts, ``skipped`` says why `run quiz` left out a stage. ``unsubmitted`` lists those whom the
export names, but who have no row: each person, the assessment, and whether they began.
"""

from statistics import NormalDist

import numpy as np
import polars as pl

from respcli.tables.kinds.kind import NUMBER, TEXT, WHOLE, YES_NO, Column, Kind, columns
from respcli.tables.kinds.tolerance import FALSE_ALARM, Matched, equal
from respcli.tables.responses import ROLES

#: Fewer imputed times say too little about their mean to judge it.
_FEWEST_IMPUTED = 30
_CELL = ("person", "assessment", "item")


def _times(times: Matched) -> np.ndarray:
    """Let imputed times differ, so long as their logarithms agree on average."""
    if not times.has("imputation", "imputed"):
        return equal(times)
    marks = times.column("imputed")
    imputed = (marks.a & marks.b).fill_null(False).to_numpy()
    shifts = (times.a.log() - times.b.log()).filter(imputed).to_numpy()
    # Doubled, because the draws within a copy share one fitted model.
    z = -2 * NormalDist().inv_cdf(FALSE_ALARM / 2)
    if len(shifts) < _FEWEST_IMPUTED or abs(shifts.mean()) <= z * shifts.std() / len(shifts) ** 0.5:
        return equal(times) & ~imputed
    return equal(times)


def _covariate(values: Matched) -> np.ndarray:
    """Let imputed values differ. They have no mark, and show by varying between copies."""
    apart = equal(values)
    if not apart.any() or not values.has("imputation", "person", "item"):
        return apart
    cells = pl.DataFrame({name: values.rows[0][name] for name in _CELL if values.has(name)})
    varies = pl.any_horizontal(pl.col("a", "b").n_unique().over(cells.columns) > 1)
    return apart & ~cells.with_columns(a=values.a, b=values.b).select(varies).to_series().to_numpy()


RESPONSES = Kind(
    "responses",
    {name: Column(dtype, optional=name not in ("person", "item")) for name, dtype in ROLES.items()}
    | columns("time", NUMBER, _times, optional=True)
    | columns("rod", WHOLE, optional=True)
    | columns("rod_std time_recorded", NUMBER, optional=True)
    | columns("rod_level", TEXT, optional=True)
    | columns("imputation", pl.Int32, optional=True)
    | columns("imputed", YES_NO, optional=True)
    | columns("*", None, _covariate),
    keys=("imputation", *_CELL),
    needed=("person", "item"),
)
