"""A frame as aligned columns, for people to read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

import polars as pl
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from respcli.tables.ids import unnamed
from respcli.tables.text import as_text
from respcli.wording import count, printable

TERMINAL_ROWS = 40
#: Widths are found a page at a time, so that `show big.parquet | head` answers at once.
PAGE_ROWS = 10_000
GAP = "  "


@dataclass(frozen=True)
class _Column:
    """A heading and its cells, all padded to one width."""

    lines: list[str]
    width: int


def plain(frame: pl.DataFrame) -> Iterator[str]:
    """Yield every row in full, one line each, with the headings atop each page."""
    for start in range(0, max(frame.height, 1), PAGE_ROWS):
        columns = [_column(values) for values in frame.slice(start, PAGE_ROWS)]
        yield "".join(line + "\n" for line in _lines(columns))


def for_terminal(frame: pl.DataFrame, terminal: TextIO, rows: int | None = None) -> str:
    """Return the first rows in blocks of columns that fit, each led by the first column."""
    console = Console(file=terminal, highlight=False, soft_wrap=True)
    shown = frame.head(TERMINAL_ROWS if rows is None else rows)
    with console.capture() as captured:
        for block in _blocks(shown, console.width):
            heading, *body = _lines(block)
            console.print(Text(heading, style="" if console.no_color else "bold"))
            console.print(Text("\n".join([*body, ""])))
        size = f"{count(frame.height, 'row')}, {count(frame.width, 'column')}"
        if shown.height < frame.height:
            size += f". The first {shown.height:,} are shown; `respcli show --rows N` gives more"
        console.print(Text(f"{size}."))
    return captured.get()


def _blocks(frame: pl.DataFrame, width: int) -> list[list[_Column]]:
    if not frame.width:
        return []
    first, *others = frame.get_columns()
    lead = _column(first, width // 2 if others else width)
    blocks = [[lead]]
    for values in others:
        column = _column(values, max(width - lead.width - len(GAP), 1))
        if sum(each.width + len(GAP) for each in blocks[-1]) + column.width > width:
            blocks.append([lead])
        blocks[-1].append(column)
    return blocks


def _column(values: pl.Series, widest: int | None = None) -> _Column:
    if values.dtype.is_float():
        cells = rounded(unnamed(values))
    else:
        cells = [printable(text or "") for text in as_text(values)]
    texts = [printable(values.name), *cells]
    width = max(map(cell_len, texts))
    if widest is not None and width > widest:
        width = widest
        texts = [
            text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"
            for text in texts
        ]
    if values.dtype.is_numeric():
        return _Column([" " * (width - cell_len(text)) + text for text in texts], width)
    return _Column([set_cell_size(text, width) for text in texts], width)


def rounded(values: pl.Series) -> list[str]:
    """Round a column alike so that points line up, but never let a small value read as 0."""
    sizes = values.filter(values.is_finite()).abs()
    whole = (sizes == sizes.round()).all()
    decimals = 0 if whole else 1 if (sizes >= 100).all() else 3

    def text(value: float | None) -> str:
        if value is None:
            return ""
        if math.isfinite(value) and value and not 0.001 <= abs(value) < 1e15:
            return f"{value:.1e}"
        return f"{value:.{decimals}f}"

    return [text(value) for value in values]


def _lines(columns: list[_Column]) -> list[str]:
    rows = zip(*(column.lines for column in columns), strict=True)
    return [GAP.join(cells).rstrip() for cells in rows]
