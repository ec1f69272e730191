"""CSV, TSV and their kin."""

import csv
import io
import re
import unicodedata
from collections import Counter
from itertools import islice

import polars as pl
import pyarrow as pa
import pyarrow.csv

from respcli.errors import InputError
from respcli.ingest import limits
from respcli.ingest.files import grid
from respcli.ingest.files.archives import damaged
from respcli.ingest.options import Options
from respcli.wording import count

_SEPARATORS = "\t;,|"
_SAMPLE = 2_000_000
_BLOCK = 16_000_000


def read_delimited(text: str, source: str, options: Options) -> pl.DataFrame:
    """Return a delimited table with every cell as text, so that ``007`` is not ``7``."""
    limits.refuse_over(text.count("\n"), limits.MAX_ROWS, "rows", source)
    if "\0" in text[:_SAMPLE]:
        raise InputError(
            f"{source} holds NUL bytes, so it is not plain text. If it is UTF-16, give "
            "--encoding utf-16; otherwise export it as CSV."
        )
    text = unicodedata.normalize("NFC", text)
    with damaged(source, "a table", csv.Error, pa.ArrowException):
        separator = _separator(text[:_SAMPLE])
        start = io.StringIO(text[:_SAMPLE])
        first = islice(csv.reader(start, delimiter=separator), grid.TOP_ROWS)
        rows = [(row, start.tell()) for row in first]  # Each with where it ends in the text.
        top = [row for row, _ in rows]
        limits.refuse_over(max(map(len, top), default=0), limits.MAX_COLUMNS, "columns", source)
        header = grid.header_index(top, source, options)
        body = text[rows[header - 1][1] :] if header else text
        if options.short_rows:  # A list that is typed by hand.
            lines = csv.reader(io.StringIO(body), delimiter=separator)
            filled = io.StringIO()
            padded = (row + [""] * (len(top[header]) - len(row)) for row in lines)
            csv.writer(filled, delimiter=separator, lineterminator="\n").writerows(padded)
            body = filled.getvalue()
        cells = _cells(body, separator, len(top[header]), header, source)
    return grid.with_header(cells, header + 1, source, options)


def _separator(sample: str) -> str:
    """Return the separator that splits most of the first lines into equally many cells."""
    lines = [line for line in re.sub('"[^"]*"', "", sample).split("\n", 500)[:500] if line]

    def agreement(separator: str) -> int:
        widths = Counter(line.count(separator) for line in lines if separator in line)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    # R's write.table separates by spaces; a list of ids has no separator at all.
    return " " if not agreement(best) and 1 < len(lines) == agreement(" ") else best


def _cells(body: str, separator: str, width: int, skipped: int, source: str) -> pl.DataFrame:
    """Split the text with Arrow, which unlike Polars notices a row with too few cells."""
    limits.check_shape(body.count("\n"), width, source)
    if separator != " " and f'{separator} "' in body[:_SAMPLE]:
        # Outside quotes, drop the spaces before an opening one, as in: a, "b, c".
        body = re.sub(f'("[^"]*")|(?<=[{separator}]) +(?=")', r"\1", body)
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(index) for index in range(width)]
    try:
        batches = pyarrow.csv.open_csv(
            pa.BufferReader((body if body.endswith("\n") else f"{body}\n").encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        cells = pl.concat([pl.DataFrame(batch) for batch in batches], rechunk=False)
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise InputError(
            f"{source}, row {ragged[0].number + skipped}: "
            f"{count(ragged[0].actual_columns, 'cell')}, where the first row has {width}. Look "
            "there for a stray quote or separator, a note below the table, or a file cut short."
        ) from None
    # A quote left open in the last column swallows the rest of the file without complaint.
    if (cells[-1, -1] or "").endswith("\n") and not body[-1000:].rstrip().endswith('"'):
        raise InputError(
            f"{source}, row {cells.height + skipped}: a quote is never closed. Close or remove it."
        )
    return cells
