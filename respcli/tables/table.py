"""A table with its kind, summary facts and provenance, stored as plain Parquet."""

import io
import json
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from respcli.errors import InputError

FORMAT_VERSION = 1
METADATA_KEY = "respcli"


@dataclass(frozen=True)
class Table:
    """A frame and what the ``respcli`` metadata key says about it.

    ``kind`` is None for a Parquet file from elsewhere. ``info`` holds JSON facts about
    the whole table, such as a calibration's population; ``steps`` is how it was made.
    """

    frame: pl.DataFrame
    kind: str | None = None
    info: dict[str, Any] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)


def to_parquet(table: Table) -> bytes:
    """Return the table as Parquet; equal tables give equal bytes."""
    header = {
        "kind": table.kind,
        "format_version": FORMAT_VERSION,
        "info": table.info,
        "steps": table.steps,
    }
    buffer = io.BytesIO()
    # Chunk layout would otherwise leak into the row groups.
    table.frame.rechunk().write_parquet(
        buffer, metadata={METADATA_KEY: json.dumps(header, sort_keys=True, allow_nan=False)}
    )
    return buffer.getvalue()


def from_parquet(data: bytes, source: str) -> Table:
    """Read a table from Parquet bytes; ``source`` names them in errors."""
    if not data:
        raise InputError(f"{source} is empty. If it is a pipe, the command before it failed.")
    if not data.startswith(b"PAR1"):
        raise InputError(f"{source} is not a Parquet table. Read it with `respcli ingest` first.")
    try:
        metadata = pl.read_parquet_metadata(io.BytesIO(data))
        frame = pl.read_parquet(io.BytesIO(data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{source} is damaged or cut short ({error}). Make it again.") from error
    if METADATA_KEY not in metadata:
        return Table(frame)
    try:
        header = json.loads(metadata[METADATA_KEY])
        version = int(header["format_version"])
        if version <= FORMAT_VERSION:
            return Table(frame, header["kind"], dict(header["info"]), list(header["steps"]))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} has damaged respcli metadata. Make it again.") from error
    raise InputError(
        f"{source} has format version {version}, and this respcli reads up to "
        f"{FORMAT_VERSION}. Upgrade respcli."
    )
