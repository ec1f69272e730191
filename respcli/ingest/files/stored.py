"""Tables stored by other programs: Parquet, spreadsheets, SPSS and R."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Sequence

import polars as pl

from respcli.errors import InputError
from respcli.ingest import limits
from respcli.ingest.files import grid
from respcli.ingest.files.archives import File, damaged
from respcli.ingest.options import Options
from respcli.tables.table import from_parquet
from respcli.wording import listing

log = logging.getLogger(__name__)

_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d{1,12})["'][^<>]*(?<!/)>""")


def read_stored(file: File, options: Options) -> pl.DataFrame | None:
    """Return the table in a binary file, known by its first bytes, or None if it is not one."""
    if file.is_workbook:
        return _read_workbook(file, options)
    if file.data.startswith(b"PAR1"):
        frame = _read_parquet(file)
    elif file.data.startswith((b"$FL2", b"$FL3")):
        frame = _read_spss(file)
    elif file.data.startswith((b"RDX2\n", b"RDX3\n", b"X\n\0\0\0")):
        frame = _read_r(file)
    else:
        return None
    return grid.tidy(frame, frame.columns, file.name, 1)


def _read_parquet(file: File) -> pl.DataFrame:
    faults = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
    with damaged(file.name, "Parquet", *faults):
        scan = pl.scan_parquet(io.BytesIO(file.data))
        height = scan.select(pl.len()).collect().item()
        limits.check_shape(height, len(scan.collect_schema()), file.name)
    return from_parquet(file.data, file.name).frame


def _read_workbook(file: File, options: Options) -> pl.DataFrame:
    import fastexcel

    with damaged(file.name, "a spreadsheet", Exception):
        _check_extent(file)
        book = fastexcel.read_excel(file.data)
        wanted = book.sheet_names if file.part is None else [_part(file, book.sheet_names)]
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in wanted
        }

    def merit(name: str) -> tuple[int, int]:
        top = sheets[name].head(grid.TOP_ROWS).rows()
        named = max((grid.role_names(row, options) for row in top), default=0)
        return named, sheets[name].height * sheets[name].width

    if not sheets:
        raise InputError(f"{file.name} has no sheets. Export it again.")
    name = max(sheets, key=merit)
    cells = sheets[name]
    if file.part is None and len(book.sheet_names) > 1:
        log.warning(
            '%s has the sheets %s; read "%s". Choose one as FILE#SHEET.',
            *(file.name, listing(book.sheet_names), name),
        )
    header = grid.header_index(cells.head(grid.TOP_ROWS).rows(), file.name, options)
    return grid.with_header(cells[header:], header + 1, file.name, options)


def _check_extent(file: File) -> None:
    """Refuse a sheet with a far-off cell: the reader holds the whole rectangle in memory."""
    if not zipfile.is_zipfile(io.BytesIO(file.data)):
        return
    cells = 0
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        for member in archive.infolist():
            height, letters = 0, {b"A"}
            for cell in _CELL.finditer(archive.open(member).read(member.file_size)):
                letters.add(cell[1])
                height = max(height, int(cell[2]))
            last = max(letters, key=lambda each: (len(each), each)).upper()[:8]
            width = sum((letter - 64) * 26**power for power, letter in enumerate(last[::-1]))
            cells += height * width
            limits.refuse_over(cells, limits.MAX_WORKBOOK_CELLS, "cells in a workbook", file.name)


def _read_spss(file: File) -> pl.DataFrame:
    import pyreadstat

    with damaged(file.name, "an SPSS file", Exception):
        _, facts = pyreadstat.read_sav(
            io.BytesIO(file.data), metadataonly=True, output_format="polars"
        )
        limits.check_shape(facts.number_rows or 0, facts.number_columns or 0, file.name)
        return pyreadstat.read_sav(io.BytesIO(file.data), output_format="polars")[0]


def _read_r(file: File) -> pl.DataFrame:
    import pandas as pd
    import rdata

    with damaged(file.name, "R data", Exception), warnings.catch_warnings():
        # It warns of each R class that it has no converter for, such as a tibble's.
        warnings.simplefilter("ignore")
        single = file.data.startswith(b"X")
        parsed = rdata.parser.parse_data(file.data, extension=".rds" if single else ".rda")
        objects = rdata.conversion.convert(parsed)
        named = objects if isinstance(objects, dict) else {"": objects}
        tables = {str(n): each for n, each in named.items() if getattr(each, "ndim", 0) == 2}
        chosen = tables[_part(file, list(tables))]
        table = pd.DataFrame(chosen.to_pandas() if hasattr(chosen, "to_pandas") else chosen)
        if isinstance(table.columns, pd.RangeIndex):
            table.columns += 1
        if not pd.api.types.is_numeric_dtype(table.index):
            table = table.reset_index(names="column 1")
        return pl.from_pandas(table.rename(columns=str))


def _part(file: File, names: Sequence[str]) -> str:
    """Return the sheet or object that was asked for, or the only one."""
    if file.part is None and len(names) == 1:
        return names[0]
    if file.part is None or file.part not in names:
        raise InputError(
            f"{file.name} holds these tables: {listing(names, 12) or 'none'}. "
            f"Choose one as {file.name}#NAME."
        )
    return file.part
