"""Tables stored by other programs: Parquet, spreadsheets, SPSS, Stata and R."""

import io
import logging
import re
import zipfile

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices, limits
from respcli.ingest.clean.rows import existing
from respcli.ingest.clean.working import ABSENT, INGESTED
from respcli.ingest.files import grid
from respcli.ingest.files.archives import File, damaged
from respcli.ingest.options import Options
from respcli.tables.table import from_parquet
from respcli.wording import listing

log = logging.getLogger(__name__)

#: Before Stata 13 a file starts with its format's number, its byte order and a 1.
_STATA = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01")
#: A workspace, or one object; X is binary and A is text.
_R = re.compile(rb"RD[XA][23]\r?\n|X\n\0\0\0|A\r?\n[23]\r?\n\d{6}\r?\n")
_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d{1,12})["'][^<>]*(?<!/)>""")


def read_stored(file: File, options: Options) -> pl.DataFrame | None:
    """Return the table in a binary file, known by its first bytes, or None if it is not one."""
    if file.is_workbook:
        return _read_workbook(file, options)
    if file.data.startswith(b"PAR1"):
        return _read_parquet(file)
    if file.data.startswith((b"$FL2", b"$FL3")):
        frame = _read_statistical(file, "SPSS")
    elif _STATA.match(file.data):
        frame = _read_statistical(file, "Stata")
    elif _R.match(file.data):
        # It needs pandas, which is slow to import.
        from respcli.ingest.files.r_data import read_r

        frame = read_r(file)
    else:
        return None
    return grid.tidy(frame, frame.columns, file.name, 1)


def _read_parquet(file: File) -> pl.DataFrame:
    faults = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
    with damaged(file.name, "Parquet", *faults):
        scan = pl.scan_parquet(io.BytesIO(file.data))
        height = scan.select(pl.len()).collect().item()
        limits.check_shape(height, len(scan.collect_schema()), file.name)
    table = from_parquet(file.data, file.name)
    for sentence in table.info.get("choices", ()):
        choices.note(str(sentence), level=logging.DEBUG)
    frame = grid.tidy(table.frame, table.frame.columns, file.name, 1)
    if table.kind != "responses":
        return frame
    if frame.height and (absent := table.info.get("unsubmitted")):
        schema = {"person": pl.String, "assessment": pl.String, ABSENT: pl.Boolean}
        rows = pl.DataFrame(absent, schema, orient="row").select(*existing(frame, *schema), ABSENT)
        frame = pl.concat([frame, rows.with_columns(item=pl.lit(frame["item"][0]))], how="diagonal")
    return frame.with_columns(pl.lit(True).alias(INGESTED))


def _read_workbook(file: File, options: Options) -> pl.DataFrame:
    import fastexcel

    with damaged(file.name, "a spreadsheet", Exception):
        _check_extent(file)
        book = fastexcel.read_excel(file.data)
        wanted = book.sheet_names if file.part is None else [file.choose(book.sheet_names)]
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


def _read_statistical(file: File, kind: str) -> pl.DataFrame:
    import pyreadstat

    read = pyreadstat.read_sav if kind == "SPSS" else pyreadstat.read_dta
    with damaged(file.name, f"{kind} data", Exception):
        _, facts = read(io.BytesIO(file.data), metadataonly=True, output_format="polars")
        limits.check_shape(facts.number_rows or 0, facts.number_columns or 0, file.name)
        return read(io.BytesIO(file.data), output_format="polars")[0]
