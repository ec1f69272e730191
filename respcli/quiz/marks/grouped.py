"""Statistics by group whose last bits do not vary between runs, as those of ``group_by`` do."""

import numpy as np
import polars as pl

from respcli.tables.ids import encode


def one_row_each(frame: pl.DataFrame, key: str, *kept: str, **statistics: pl.Expr) -> pl.DataFrame:
    """Return the ``kept`` columns and the statistics for each value of ``key``, in its order."""
    rows = frame.select(key, *kept, **{name: each.over(key) for name, each in statistics.items()})
    rows = rows.filter(pl.col(key).is_first_distinct()).sort(key)
    return rows.with_columns(pl.selectors.float().fill_nan(None))


def numbered(frame: pl.DataFrame, *names: str) -> pl.Series:
    """Number the combinations of some columns from 0, in natural order."""
    codes = np.zeros(frame.height, np.int64)
    for name in names:
        column = frame[name]
        own = column.to_numpy() if column.dtype.is_integer() else encode(column.fill_null(""))[0]
        codes = codes * (int(own.max(initial=0)) + 1) + own
    return pl.Series(codes).rank("dense") - 1
