"""How a report names a person or an item when a table holds several assessments."""

import polars as pl


def with_assessment(frame: pl.DataFrame, column: str) -> pl.Expr:
    """Return the column's id, followed by the assessment's if the table holds several."""
    if "assessment" in frame.columns and frame["assessment"].n_unique() > 1:
        return pl.concat_str(column, "assessment", separator=" · ", ignore_nulls=True)
    return pl.col(column)
