"""A frame as CSV or JSON text, in pieces so that a large one streams."""

import json
import logging
from collections.abc import Iterator

import polars as pl

from respcli.tables.ids import unnamed
from respcli.wording import count

log = logging.getLogger(__name__)

_PIECE_ROWS = 100_000
#: Spreadsheets start a formula at these signs, also in their full-width forms. Where the
#: list separator is a semicolon, a cell also begins after one inside our cell.
_FORMULA_START = r"""(^|[;\t\r\n])([\p{Zs}\v\f"]*[=+\-@＝＋－＠])"""
_NEGATIVE_NUMBER = r"^-([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def as_text(values: pl.Series) -> pl.Series:
    """Return a column of any type as text; lists and structs become JSON."""
    name, values = values.name, unnamed(values)
    if values.dtype.is_nested():
        cells = [
            None if cell is None else json.dumps(cell, default=str, ensure_ascii=False)
            for cell in values.to_list()
        ]
        values = pl.Series(cells, dtype=pl.String)
    elif values.dtype == pl.Binary:
        values = values.bin.encode("hex")
    elif values.dtype == pl.Duration:
        values = values.dt.to_string("iso")
    return values.cast(pl.String).alias(name)


def to_csv(frame: pl.DataFrame) -> Iterator[str]:
    """Yield CSV in which no cell or heading can start a spreadsheet formula.

    Such text gets a leading apostrophe, as OWASP advises; negative numbers stay numbers.
    """
    headings = pl.DataFrame([pl.Series(name, [name]) for name in frame.columns])
    changed = 0
    for piece in (headings, *frame.iter_slices(_PIECE_ROWS)):
        columns = []
        for number, values in enumerate(map(unnamed, piece)):
            if not _writes_safely(values):
                text = as_text(values)
                values = _defused(text)
                changed += int((values != text).sum())
            columns.append(values.alias(str(number)))
        yield pl.DataFrame(columns).write_csv(include_header=False)
    if changed:
        log.warning(
            "%s that a spreadsheet would run got an apostrophe; --format json is unchanged.",
            count(changed, "cell"),
        )


def to_json(frame: pl.DataFrame) -> Iterator[str]:
    """Yield a JSON array with one object a row, each on a line of its own."""
    columns = [as_text(values) if values.dtype == pl.Binary else values for values in frame]
    yield "["
    for number, piece in enumerate(pl.DataFrame(columns).iter_slices(_PIECE_ROWS)):
        yield ("," if number else "") + "\n" + piece.write_ndjson()[:-1].replace("\n", ",\n")
    yield "\n]\n"


def _writes_safely(values: pl.Series) -> bool:
    if values.dtype.is_float():
        return not values.is_infinite().any()
    return values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Date, pl.Datetime)


def _defused(text: pl.Series) -> pl.Series:
    marked = text.str.replace_all(_FORMULA_START, "${1}'${2}").str.replace(r"^[\t\r\n]", "'${0}")
    return text.zip_with(text.str.contains(_NEGATIVE_NUMBER).fill_null(True), marked)
