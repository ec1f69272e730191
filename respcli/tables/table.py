"""Reading and writing a table, as plain Parquet with one key of metadata."""

import io
import json
import logging
from pathlib import Path
from typing import Any

import polars as pl

from respcli.errors import InputError
from respcli.tables import kinds
from respcli.tables.contents import FORMAT_VERSION, Table
from respcli.tables.files import Outputs, read_bytes, table_format
from respcli.tables.provenance import facts
from respcli.tables.seal import check_seal, sealed
from respcli.tables.text import to_csv, to_json

log = logging.getLogger(__name__)

METADATA_KEY = "respcli"
#: Twice the ten imputed copies of a national programme's quarter. A few kilobytes of
#: Parquet can declare far more than any memory holds.
MAX_CELLS = 2_000_000_000


def read_table(path: str | Path) -> Table:
    """Read a Parquet table with its kind, facts and provenance."""
    return from_parquet(read_bytes(Path(path)), str(path))


def write_table(table: Table, path: str | Path) -> None:
    """Write a table whole or not at all, for its owner alone."""
    with Outputs(users_own=True) as outputs:
        outputs.add(Path(path), encoded_for(Path(path), kinds.identified(table)))


def encoded_for(path: Path, table: Table) -> bytes:
    """Return the table as Parquet, or as the CSV or JSON that the file's name asks for."""
    chosen = table_format(path)
    if chosen == "parquet":
        return to_parquet(table)
    # Only a calibration is of no use without its facts.
    level = logging.WARNING if table.kind == "calibration" else logging.INFO
    log.log(level, "%s gets the rows alone. Other respcli commands need a .parquet file.", path)
    return "".join((to_csv if chosen == "csv" else to_json)(table.frame)).encode()


def to_parquet(table: Table) -> bytes:
    """Return the table as Parquet; equal tables give equal bytes."""
    header = json.dumps(table.header, sort_keys=True, allow_nan=False)
    buffer = io.BytesIO()
    # Chunk layout would otherwise leak into the row groups.
    table.frame.rechunk().write_parquet(buffer, metadata={METADATA_KEY: header})
    return sealed(buffer.getvalue())


def from_parquet(data: bytes, source: str) -> Table:
    """Read a table from Parquet bytes; ``source`` names them in errors."""
    if not data:
        raise InputError(f"{source} is empty. If it is a pipe, the command before it failed.")
    is_sealed = check_seal(data, source)
    if not data.startswith(b"PAR1"):
        raise InputError(f"{source} is not a Parquet table. Read it with `respcli ingest` first.")
    try:
        stored = pl.read_parquet_metadata(io.BytesIO(data)).get(METADATA_KEY)
        header = None if stored is None else _parse_header(stored, source)
        scan = pl.scan_parquet(io.BytesIO(data))
        if scan.select(pl.len()).collect().item() * len(scan.collect_schema()) > MAX_CELLS:
            raise InputError(f"{source} is past the limit of {MAX_CELLS:,} cells. Split it.")
        frame = pl.read_parquet(io.BytesIO(data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{source} is damaged or cut short. Make it again.") from error
    if header is None:
        return Table(frame)
    version, kind, info, steps = header
    # Version 1 had no seal to lose.
    return _migrated(Table(frame, kind, info, steps, edited=version > 1 and not is_sealed), version)


def _migrated(table: Table, version: int) -> Table:
    """Bring a table up to today's format, by the migrations that its kind declares."""
    if version < FORMAT_VERSION and (kind := kinds.declared().get(table.kind or "")):
        for step in sorted(kind.migrations):
            if step >= version:
                table = kind.migrations[step](table)
    return table


def _parse_header(stored: str, source: str) -> tuple[Any, ...]:
    """Return the format version, kind, info and steps."""
    try:
        header = json.loads(stored)
        version = int(header["format_version"])
        if version <= FORMAT_VERSION:
            # What later commands do with the chain must not be the first to find it broken.
            list(facts(header["steps"]))
            json.dumps(header, allow_nan=False)
            kind = None if header["kind"] is None else str(header["kind"])
            return version, kind, dict(header["info"]), list(header["steps"])
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise InputError(f"{source} has damaged respcli metadata. Make it again.") from None
    raise InputError(
        f"{source} has format version {version}, and this respcli reads up to "
        f"{FORMAT_VERSION}. Upgrade respcli."
    )
