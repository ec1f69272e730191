"""The ``--where`` filter."""

import logging
from itertools import islice, product

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean.rows import Rows, as_text, resolve, visible
from respcli.wording import count, listing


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
        readings = []
        for name, column in self.columns(rows).items():
            if column is None:
                raise InputError(
                    f'--where: there is no column "{name}" (there are '
                    f"{listing(visible(rows.frame), 20)}). Put text in single quotes."
                )
            readings.append([each.alias(name) for each in _readings(rows.frame[column])])
        kept = rows.frame.filter(self._evaluate(readings, rows.frame.height))
        left_out = rows.frame.height - kept.height
        sentence = f"--where left out {left_out:,} of {count(rows.frame.height, 'row')}."
        choices.note(sentence, level=logging.INFO)
        return kept

    def _evaluate(self, readings: list[list[pl.Series]], height: int) -> pl.Series:
        faults = []
        for columns in islice(product(*readings), 64):
            try:
                result = pl.DataFrame(list(columns)).select(self.condition).to_series()
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                faults.append(error)
                continue
            if result.dtype == pl.Boolean and len(result) in (1, height):
                return result
        raise _unusable(faults[0] if faults else "it is not true or false for each row")


def _readings(column: pl.Series) -> list[pl.Series]:
    """Return a column as it is and in its other type, so ``item <= 9`` and ``year = '2'`` work."""
    if column.dtype.is_numeric():
        return [column, as_text(column)]
    if column.dtype == pl.String:
        for dtype in (pl.Int64, pl.Float64):
            if (other := column.cast(dtype, strict=False)).count() == column.count():
                return [column, other]
    return [column]


def _unusable(reason: object) -> InputError:
    first_line = str(reason).partition("\n")[0]
    return InputError(
        f"--where cannot be used: {first_line}. Write a condition such as "
        "\"Attempt = '1'\", with text in single quotes and odd column names in double quotes."
    )
