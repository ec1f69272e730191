"""The sizes past which input is refused, all far above real exports."""

from respcli.errors import InputError

MAX_BYTES = 4_000_000_000
MAX_ROWS = 50_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_WORKBOOK_CELLS = 50_000_000
MAX_MEMBERS = 200_000
MAX_NESTING = 64
#: An archive may unpack to this many times its size, or to ``FREE_EXPANSION`` bytes if more.
MAX_EXPANSION = 200
FREE_EXPANSION = 100_000_000


def refuse_over(found: int, limit: int, what: str, source: str) -> None:
    """Refuse a source that has more of something than the limit allows."""
    if found > limit:
        raise InputError(
            f"{source} is past the limit of {limit:,} {what}. Check that it is the right "
            "file, and export less of it."
        )


def check_shape(rows: int, columns: int, source: str) -> None:
    """Refuse a table with too many rows, columns or cells."""
    refuse_over(rows, MAX_ROWS, "rows", source)
    refuse_over(columns, MAX_COLUMNS, "columns", source)
    refuse_over(rows * columns, MAX_CELLS, "cells", source)
