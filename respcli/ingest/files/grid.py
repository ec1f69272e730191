"""From a grid of cells, as people lay it out, to a table with a header."""

import logging
import re
from collections.abc import Sequence

import polars as pl

from respcli.errors import InputError
from respcli.ingest import limits
from respcli.ingest.clean import roles
from respcli.ingest.clean.working import FILE, HIDDEN, ROW
from respcli.ingest.options import Options
from respcli.wording import count

log = logging.getLogger(__name__)

#: How far down a header may stand.
TOP_ROWS = 50
NUMBERED = "numbered"
_RESERVED = re.compile(f"{HIDDEN}|{roles.ESCAPE}|\0")


def header_index(top: Sequence[Sequence[str | None]], source: str, options: Options) -> int:
    """Return which of a file's first rows is the header, below any title and export details.

    It is the well-filled row with most names of roles, or else the first well-filled row.
    Answers can be such names too, so a row below that one must look like a header in full.
    """
    filled = [[cell for cell in row if cell and cell.strip()] for row in top]
    widest = max(map(len, filled), default=0)
    if not widest:
        raise InputError(f"{source} is empty. The export, or the command before, failed.")
    if options.names:
        return next(index for index, cells in enumerate(filled) if cells)

    # R and pandas leave the cell above their row labels blank.
    full = [
        3 * (len(cells) + (bool(cells) and not row[0])) > 2 * widest
        for cells, row in zip(filled, top, strict=True)
    ]

    def merit(index: int) -> tuple[int, bool]:
        could_be = index <= full.index(True) or _heads_ids(filled[index], options)
        return role_names(filled[index], options) * could_be, full[index]

    chosen = max(range(len(top)), key=merit)
    if above := sum(map(bool, filled[:chosen])):
        log.warning("%s: skipped %s above the header.", source, count(above, "row"))
    return chosen


def _heads_ids(row: Sequence[str], options: Options) -> bool:
    """Whether a row names the column of persons or items, and holds no decimals or dates."""
    given = {roles.plain(options.col.get(role, "")) for role in ("person", "item")} - {""}
    named = any(
        roles.plain(cell) in given or roles.is_usual(cell, "person", "item") for cell in row
    )
    return named and not any(re.fullmatch(r"'?-?\d+[.,]\d+|.*\d:\d\d.*", c[:200]) for c in row)


def _further_headers(grid: pl.DataFrame) -> int:
    """Count the rows of question texts and import ids that Qualtrics puts below its header."""
    names, *below = ([cell or "" for cell in row] for row in grid.head(3).rows())
    for number, row in enumerate(below, 1):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return number
    pairs = zip(names, below[0], strict=True) if below else ()
    return int(any(roles.plain(a) == roles.plain(b) == "responseid" for a, b in pairs))


def role_names(row: Sequence[str | None], options: Options) -> int:
    """Return how many cells name a role, or 0 for a lone one, which could be chance."""
    given = {roles.plain(name) for name in options.col.values()} - {""}
    names = {roles.plain(cell) for cell in row[:200] if cell} - {"y"}  # More often a score.
    known = sum(name in given or roles.is_usual(name) for name in names)
    for pattern in options.col.values():
        if roles.ITEM in pattern != roles.ITEM:
            known += bool(roles.find_all(pattern, [cell[:200] for cell in row[:200] if cell]))
    return known if known > 1 else 0


def with_header(grid: pl.DataFrame, first_row: int, source: str, options: Options) -> pl.DataFrame:
    """Name a grid's columns from its first row, which is row ``first_row`` of the file."""
    if list(options.names) == [NUMBERED]:
        return tidy(grid, [str(n + 1) for n in range(grid.width)], source, first_row)
    if not options.names:
        if further := _further_headers(grid):
            log.info("%s: skipped %s below the header.", source, count(further, "further header"))
        names = [cell or "" for cell in grid.row(0)]
        return tidy(grid[1 + further :], names, source, first_row + 1 + further)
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
    cells = pl.DataFrame(_trimmed(column.alias(str(n))) for n, column in enumerate(cells))
    columns = [
        (roles.escaped(" ".join(_RESERVED.sub("", name).split())) or f"column {number}", column)
        for number, (name, column) in enumerate(zip(names, cells, strict=True), 1)
        if name.strip() or column.count()
    ]
    if not columns:
        raise InputError(f"{source} has no columns. Export it again.")
    stems, kept = zip(*columns, strict=True)
    table = pl.DataFrame(list(kept), roles.distinct(stems)).with_row_index(ROW, first_row)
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
    return column if column.dtype == pl.Enum else text  # The order of its levels means something.
