"""Turning person and item ids into array indices."""

import numpy as np
import polars as pl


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
