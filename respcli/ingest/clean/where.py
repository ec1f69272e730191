"""The ``--where`` filter."""

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean.rows import Rows, as_text, existing, resolve, visible
from respcli.ingest.clean.working import POSSIBLE, TOTAL
from respcli.wording import count, listing

_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class Where:
    """A Polars SQL condition on columns, named by role or as in the source."""

    def __init__(self, text: str) -> None:
        try:
            self.condition = pl.sql_expr(text)
            self.names = sorted(set(self.condition.meta.root_names()))
        except pl.exceptions.PolarsError as error:
            raise _unusable(error) from error

    def columns(self, rows: Rows) -> dict[str, str | None]:
        """Return the column that each name in the condition stands for, if there is one yet."""
        return {name: resolve(rows, name) for name in self.names}

    def apply(self, rows: Rows) -> pl.DataFrame:
        """Return the rows that meet the condition."""
        found = self.columns(rows)
        if unknown := [name for name, column in found.items() if column is None]:
            raise InputError(
                f'--where: there is no column "{unknown[0]}" (there are '
                f"{listing(visible(rows.frame), 20)}). Put text in single quotes."
            )
        columns = {name: rows.frame[str(column)] for name, column in found.items()}
        _retype(self.condition, columns)
        try:
            met = pl.DataFrame(columns).select(self.condition).to_series()
        except _FAULTS as error:
            raise _unusable(error) from error
        if met.dtype != pl.Boolean or len(met) not in (1, rows.frame.height):
            raise _unusable("it is not true or false for each row")
        frame = rows.frame
        if len(met) > 1 and (stated := existing(frame, TOTAL, POSSIBLE, "stated_mark")):
            # A stated total is not that of the part of a sitting which remains.
            parts = frame.with_columns(pl.lit(met).fill_null(False).alias(TOTAL))
            whole = parts.select(pl.all(TOTAL).over(rows.sitting)).to_series()
            frame = frame.with_columns(pl.when(whole).then(pl.col(stated)).name.keep())
        kept = frame.filter(met)
        left_out = frame.height - kept.height
        choices.tell(f"--where left out {left_out:,} of {count(frame.height, 'row')}.")
        return kept


def _retype(node: pl.Expr, columns: dict[str, pl.Series]) -> None:
    """Give a column its other type where a comparison needs it: ``item <= 9``, ``year = '2'``."""
    operands = node.meta.pop()
    for operand in operands:
        _retype(operand, columns)
    for name in (each.meta.output_name() for each in operands if each.meta.is_column()):
        try:
            pl.DataFrame({key: column.head(1) for key, column in columns.items()}).select(node)
        except _FAULTS:
            columns[name] = _in_other_type(columns[name])


def _in_other_type(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric():
        return as_text(column)
    if column.dtype == pl.String:
        for dtype in (pl.Int64, pl.Float64):
            if (numbers := column.cast(dtype, strict=False)).count() == column.count():
                return numbers
    return column


def _unusable(reason: object) -> InputError:
    first_line = str(reason).partition("\n")[0]
    return InputError(
        f"--where cannot be used: {first_line}. Write a condition such as "
        "\"Attempt = '1'\", with text in single quotes and odd column names in double quotes."
    )
