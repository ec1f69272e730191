"""Opening the user's sources, and handing each to the reader for its format."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path

import polars as pl

from respcli.errors import InputError
from respcli.ingest import limits
from respcli.ingest.clean import layout, matrices
from respcli.ingest.clean.roles import ITEM
from respcli.ingest.clean.rows import Rows, combine
from respcli.ingest.clean.working import INGESTED
from respcli.ingest.files import documents, grid
from respcli.ingest.files.archives import File, load
from respcli.ingest.files.stored import read_stored
from respcli.ingest.options import Format, Options
from respcli.ingest.platforms import canvas, canvas_events, declared, moodle, qti, xapi
from respcli.ingest.platforms.export import FILE_NAME, Export

log = logging.getLogger(__name__)

Source = str | PathLike[str] | pl.DataFrame

PLATFORMS = {"moodle": moodle.read, "canvas": canvas.read, "qti": qti.read, "xapi": xapi.read}
GENERAL = ("table", "events")
_SNIFFED = 200_000


def read_rows(
    sources: Sequence[Source], format: Format | None, times: Source | None, options: Options
) -> tuple[Rows, Format]:
    """Return the rows of all sources, and their format if it was left to be recognised."""
    if not sources:
        raise InputError("no input. Name a file.")
    mapped = "item" in options.col or any(ITEM in name for name in options.col.values())
    if format is None and (mapped or times is not None):
        format = "table"
    opened = (each for source in sources for each in _open(source, format, options))
    kind = (first := next(opened)).format
    exports = (_of_kind(export, kind) for export in chain([first], opened))
    if times is not None and kind not in GENERAL:
        raise InputError(f"--times goes with a matrix of scores, not with --format {kind}.")
    if kind not in PLATFORMS:
        rows = _read_tables(exports, kind, times, options)
    elif kind != "moodle" and options.col.get("person", FILE_NAME) != FILE_NAME:
        raise InputError(f"{kind} exports name their own persons. Leave out --col person.")
    else:
        rows = PLATFORMS[kind](exports, options)
    limits.check_shape(*rows.frame.shape, "the input")
    return rows, kind


def open_table(source: Source, options: Options) -> tuple[str, pl.DataFrame]:
    """Return the name of a source that holds one table, and the table."""
    export, *others = _open(source, "table", options)
    if others:
        raise InputError(f"{source} holds several files. Give the one that is meant.")
    return export.name, _table(export)


def _open(source: Source, format: Format | None, options: Options) -> Iterator[Export]:
    """Yield the contents of each file in a source."""
    if isinstance(source, pl.DataFrame):
        table = grid.tidy(source, source.columns, "the frame", 1)
        yield Export("the frame", table, format or _table_format(table))
    else:
        yield from (_open_file(file, format, options) for file in load(Path(source)))


def _open_file(file: File, format: Format | None, options: Options) -> Export:
    """Open a file as what its contents show, whatever its name."""
    table = read_stored(file, options)
    if table is None:
        if documents.is_xml(file):
            return Export(file.name, documents.xml_root(file), format or "qti")
        text = file.text(options.encoding)
        if not documents.is_json(text):
            # Arrow is slow to import, and only delimited text needs it.
            from respcli.ingest.files.delimited import read_delimited

            table = read_delimited(text, file.name, options)
        elif (format := format or _json_format(text[:_SNIFFED], file.name)) in PLATFORMS:
            return Export(file.name, documents.json_values(text, file.name), format)
        else:
            table = documents.read_records(text, file.name)
    return Export(file.name, table, format or _table_format(table))


def _table_format(table: pl.DataFrame) -> Format:
    if INGESTED in table.columns:
        return "table"
    if moodle.recognises(table):
        return "moodle"
    if canvas.recognises(table):
        return "canvas"
    return platform.format if (platform := declared.recognise(table)) else "table"


def _json_format(start: str, source: str) -> Format:
    if f'"{canvas_events.EVENTS}"' in start:
        return "canvas"
    if re.search(r'"statements"\s*:\s*\[|"verb"\s*:\s*\{', start):
        return "xapi"
    if re.match(r"\s*\[\s*\[\s*\{", start):
        raise InputError(
            f"{source} seems to be Moodle's JSON download, which garbles the questions' numbers "
            "and maxima. Download it as comma separated values (.csv)."
        )
    if '"event_source"' in start:
        raise InputError(
            f"{source} is an Open edX tracking log, which needs a mapping. Follow the Open edX "
            "recipe in docs/platforms.md."
        )
    return "table"


def _of_kind(export: Export, kind: Format) -> Export:
    if export.format != kind:
        raise InputError(
            f"{export.name} has the format {export.format}, and the first file has {kind}. Ingest "
            "each kind apart, then give the results to one `respcli ingest`."
        )
    return export


def _table(export: Export) -> pl.DataFrame:
    if not isinstance(export.content, pl.DataFrame):
        raise export.not_from("a table", "Save it as CSV, or give --format qti for QTI results.")
    return export.content


def _read_tables(
    exports: Iterable[Export], kind: Format, times: Source | None, options: Options
) -> Rows:
    parts: list[Rows] = []
    numbered, exact, visits = 0, options.ids == "exact", kind == "events"
    for export in exports:
        table, col = _table(export), options.col
        if times is not None:
            if parts:
                raise InputError("--times goes with one matrix of scores. Give only one.")
            table, col = matrices.pair_matrices(table, open_table(times, options)[1], col, exact)
        if FILE_NAME in col.values():
            table = table.with_columns(pl.lit(export.stem).alias(FILE_NAME))
        platform = declared.recognise(table)
        if kind in GENERAL:
            if platform:
                log.warning("%s can be read as %s, without --col.", export.name, platform.format)
            # An earlier ingest has left out any summaries.
            settled = exact or INGESTED in table.columns
            parts.append(layout.to_rows(table, export.name, col, numbered, settled))
        elif platform and platform.format == kind:
            parts.append(declared.read(platform, table, export.name, numbered, options))
            visits = platform.rows == "visits"
        else:
            wanted = next(each.signature for each in declared.DECLARED if each.format == kind)
            raise export.not_from(f"an export of {kind}", f"It needs {', '.join(wanted)}.")
        numbered += table.height
    return replace(combine(parts), visits=visits)
