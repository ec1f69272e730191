"""A frame as CSV or JSON text, in pieces so that a large one streams."""

import json
import logging
import re
from collections.abc import Iterator

import polars as pl

from respcli.tables.ids import unnamed
from respcli.wording import count, printable

log = logging.getLogger(__name__)

_PIECE_ROWS = 100_000
#: Spreadsheets start a formula at these signs, also in their full-width forms. Where the
#: list separator is a semicolon, a cell also begins after one inside our cell.
_FORMULA_START = r"""(^|[;\t\r\n])([\p{Zs}\v\f"]*[=+\-@＝＋－＠])"""
_NEGATIVE_NUMBER = r"^-([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
#: What can drive a terminal: every control character but the tab and the ends of lines.
_CONTROLS = [chr(code) for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\t\n"]
_SPELT_OUT = {"\r\n": "\r\n"} | {control: printable(control) for control in _CONTROLS}
#: JSON writers must escape the others themselves.
_JSON_ESCAPES = re.compile("[\x7f-\x9f]")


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
    """Yield CSV in which no cell or heading can start a formula or drive a terminal.

    A formula gets a leading apostrophe, as OWASP advises; negative numbers stay numbers.
    Control characters are spelt out.
    """
    headings = pl.DataFrame([pl.Series(name, [name]) for name in frame.columns])
    changed = 0
    for piece in (headings, *frame.iter_slices(_PIECE_ROWS)):
        columns = []
        for number, values in enumerate(map(unnamed, piece)):
            if not _writes_safely(values):
                text = as_text(values)
                values = _defused(text.str.replace_many(_SPELT_OUT, leftmost=True))
                changed += int((values != text).sum())
            columns.append(values.alias(str(number)))
        yield pl.DataFrame(columns).write_csv(include_header=False)
    if changed:
        log.warning(
            "%s that a spreadsheet or terminal would act on got an apostrophe or an escape; "
            "JSON keeps the text exactly.",
            count(changed, "cell"),
        )


def to_json(frame: pl.DataFrame) -> Iterator[str]:
    """Yield a JSON array with one object a row, each on a line of its own."""
    columns = [as_text(values) if values.dtype == pl.Binary else values for values in frame]
    yield "["
    for number, piece in enumerate(pl.DataFrame(columns).iter_slices(_PIECE_ROWS)):
        rows = _JSON_ESCAPES.sub(lambda found: f"\\u{ord(found[0]):04x}", piece.write_ndjson())
        yield ("," if number else "") + "\n" + rows[:-1].replace("\n", ",\n")
    yield "\n]\n"


def _writes_safely(values: pl.Series) -> bool:
    if values.dtype.is_float():
        return not values.is_infinite().any()
    return values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Date, pl.Datetime)


def _defused(text: pl.Series) -> pl.Series:
    marked = text.str.replace_all(_FORMULA_START, "${1}'${2}").str.replace(r"^[\t\r\n]", "'${0}")
    return text.zip_with(text.str.contains(_NEGATIVE_NUMBER).fill_null(True), marked)
