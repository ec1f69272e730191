"""From a grid of cells, as people lay it out, to a table with a header."""

import logging
from collections.abc import Sequence

import polars as pl

from respcli.errors import InputError
from respcli.ingest import limits
from respcli.ingest.clean import roles
from respcli.ingest.clean.rows import FILE, HIDDEN, ROW
from respcli.ingest.options import Options
from respcli.wording import count

log = logging.getLogger(__name__)

#: How far down a header may stand.
TOP_ROWS = 50
NUMBERED = "numbered"


def header_index(top: Sequence[Sequence[str | None]], source: str, options: Options) -> int:
    """Return which of a file's first rows is the header, below any title and export details.

    It is the well-filled row with most names of roles, or else the first well-filled row.
    """
    filled = [[cell for cell in row if cell and cell.strip()] for row in top]
    widest = max(map(len, filled), default=0)
    if not widest:
        raise InputError(f"{source} is empty. The export, or the command before, failed.")
    if options.names:
        return next(index for index, cells in enumerate(filled) if cells)

    def merit(index: int) -> tuple[int, bool]:
        # R and pandas leave the cell above their row labels blank.
        cells = len(filled[index]) + (bool(filled[index]) and not top[index][0])
        return role_names(filled[index], options), 3 * cells > 2 * widest

    chosen = max(range(len(top)), key=merit)
    if above := sum(map(bool, filled[:chosen])):
        log.warning("%s: skipped %s above the header.", source, count(above, "row"))
    return chosen


def role_names(row: Sequence[str | None], options: Options) -> int:
    """Return how many cells name a role, or 0 for a lone one, which could be chance."""
    given = {roles.plain(name) for name in options.col.values()} - {""}
    names = {roles.plain(cell) for cell in row[:200] if cell} - {"y"}  # More often a score.
    known = sum(name in given or roles.is_usual(name) for name in names)
    return known if known > 1 else 0


def with_header(grid: pl.DataFrame, first_row: int, source: str, options: Options) -> pl.DataFrame:
    """Name a grid's columns from its first row, which is row ``first_row`` of the file."""
    if list(options.names) == [NUMBERED]:
        return tidy(grid, [str(n + 1) for n in range(grid.width)], source, first_row)
    if not options.names:
        return tidy(grid[1:], [cell or "" for cell in grid.row(0)], source, first_row + 1)
    spare = grid.get_columns()[len(options.names) :]
    if len(options.names) > grid.width or any(column.count() for column in spare):
        raise InputError(
            f"--names gives {count(len(options.names), 'name')}, and {source} has "
            f"{count(grid.width, 'column')}. Give one name for each."
        )
    return tidy(grid, [*options.names, *[""] * len(spare)], source, first_row)


def tidy(cells: pl.DataFrame, names: Sequence[str], source: str, first_row: int) -> pl.DataFrame:
    """Return trimmed cells under distinct names, numbered, and without empty rows.

    A repeated name becomes ``name (2)``, and a missing one ``column 3``.
    """
    limits.check_shape(cells.height, cells.width, source)
    cells = cells.clone()
    cells.columns = [str(index) for index in range(cells.width)]
    cells = pl.DataFrame([_trimmed(column) for column in cells])
    columns: dict[str, pl.Series] = {}
    repeats: dict[str, int] = {}
    for number, (written, column) in enumerate(zip(names, cells, strict=True), 1):
        words = written.replace(HIDDEN, "").replace(roles.ESCAPE, "").replace("\0", "").split()
        stem = name = roles.escaped(" ".join(words)) or f"column {number}"
        while name in columns:
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem} ({repeats[stem]})"
        if written.strip() or column.count():
            columns[name] = column
    if not columns:
        raise InputError(f"{source} has no columns. Export it again.")
    table = pl.DataFrame(columns).with_row_index(ROW, first_row)
    table = table.with_columns(pl.lit(source, pl.Categorical).alias(FILE))
    if all(column.has_nulls() for column in cells):
        table = table.filter(cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
    return table


def _trimmed(column: pl.Series) -> pl.Series:
    """Return a column with text trimmed, and null for blanks and NaN."""
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    # Most columns are clean, and looking is cheaper than copying.
    if text.str.contains(r"^\s|\s$|^$").any():
        return text.str.strip_chars().replace("", None)
    return text
