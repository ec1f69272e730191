"""Person and item ids: as text, in order, and as array indices."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:  # `show` comes here, and need not wait for NumPy.
    import numpy as np


def unnamed(values: pl.Series) -> pl.Series:
    """Drop a column's name: Series methods read one like ``^...$`` or ``*`` as a pattern."""
    return values.alias("")


def natural_order(ids: pl.Series) -> pl.Series:
    """Return the distinct ids sorted as people would: Q2 before Q10."""
    label = pl.col("id")
    padded = label.str.replace_all(r"\d+", "0" * 20 + "${0}").str.replace_all(r"0*(\d{20})", "${1}")
    return unnamed(ids).unique().to_frame("id").sort(padded, label).to_series().alias(ids.name)


def index_of(ids: pl.Series, labels: pl.Series) -> np.ndarray:
    """Return where each id stands among the distinct ``labels``, or -1 if it is not there."""
    codes = unnamed(ids).cast(pl.Enum(unnamed(labels)), strict=False).to_physical()
    return codes.cast(pl.Int32).fill_null(-1).to_numpy()


def encode(ids: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Return each id's index, and the distinct ids in natural order."""
    labels = natural_order(ids)
    return index_of(ids, labels), labels


def as_ids(values: pl.Series) -> pl.Series:
    """Return ids or labels as text. R, SPSS and pandas keep the id 7 as the float 7.0.

    Text stays as written, since "7.0" and "7" can be two question numbers.
    """
    name, values = values.name, unnamed(values)
    if not values.dtype.is_float():
        return values.cast(pl.String).alias(name)
    values = values.fill_nan(None)
    # Through integers, because a float's own text turns to 1e+16 and keeps the sign of zero.
    whole = values.cast(pl.Int128, strict=False)
    is_whole = (whole.is_not_null() & (values == values.floor())).fill_null(False)
    return whole.cast(pl.String).zip_with(is_whole, values.cast(pl.String)).alias(name)
