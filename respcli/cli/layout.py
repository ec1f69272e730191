"""A frame as aligned columns, for people to read."""

import math
from collections.abc import Iterator
from typing import Any, TextIO

import polars as pl
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from respcli.tables.ids import unnamed
from respcli.tables.text import as_text
from respcli.wording import count, printable

TERMINAL_ROWS = 40
#: Widths are found a page at a time, so that `show big.parquet | head` answers at once.
PAGE_ROWS = 10_000
GAP = "  "


def plain(frame: pl.DataFrame) -> Iterator[str]:
    """Yield every row in full, one line each. Rich would take minutes over a long table."""
    for start in range(0, max(frame.height, 1), PAGE_ROWS):
        columns = []
        for values in frame.slice(start, PAGE_ROWS):
            width = max(map(cell_len, texts := _cells(values)))
            pad = str.rjust if values.dtype.is_numeric() else str.ljust
            columns.append([pad(text, width + len(text) - cell_len(text)) for text in texts])
        yield "".join(GAP.join(cells).rstrip() + "\n" for cells in zip(*columns, strict=True))


def for_terminal(frame: pl.DataFrame, terminal: TextIO, rows: int | None = None) -> str:
    """Return the first rows in blocks of columns that fit, each led by the first column."""
    console = Console(file=terminal, highlight=False)
    shown = frame.head(TERMINAL_ROWS if rows is None else rows)
    cells = {values.name: _cells(values) for values in shown}
    widths: dict[str, int] = {}
    for name in cells:  # The first column may have half of the line, and another the rest.
        room = console.width - len(GAP) - next(iter(widths.values()), console.width // 2)
        widths[name] = min(max(map(cell_len, cells[name])), room)
    blocks = [frame.columns[:1]]
    for name in frame.columns[1:]:
        if sum(widths[each] + len(GAP) for each in blocks[-1]) + widths[name] > console.width:
            blocks.append(frame.columns[:1])
        blocks[-1].append(name)
    size = f"{count(frame.height, 'row')}, {count(frame.width, 'column')}"
    if shown.height < frame.height:
        size += f". The first {shown.height:,} are shown; `respcli show --rows N` gives more"
    with console.capture() as captured:
        for block in blocks:
            table = Table(box=None, pad_edge=False, header_style="" if console.no_color else "bold")
            for name in block:
                side: Any = "right" if frame.schema[name].is_numeric() else "left"
                table.add_column(
                    Text(cells[name][0]), justify=side, width=widths[name], no_wrap=True
                )
            for row in zip(*(cells[name][1:] for name in block), strict=True):
                table.add_row(*map(Text, row))
            console.print(table, "")
        console.print(f"{size}.")
    return captured.get()


def _cells(values: pl.Series) -> list[str]:
    """Return a column's heading and values as text that is safe to print."""
    texts = rounded(unnamed(values)) if values.dtype.is_float() else as_text(values)
    return [printable(text or "") for text in (values.name, *texts)]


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
