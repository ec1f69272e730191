"""Opening the user's sources, and handing each to the reader for its format."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import polars as pl

from respcli.errors import InputError
from respcli.ingest import documents, grid
from respcli.ingest.files import File, load
from respcli.ingest.options import Options
from respcli.ingest.stored import read_stored

Source = str | PathLike[str] | pl.DataFrame


def open_table(source: Source, options: Options) -> tuple[str, pl.DataFrame]:
    """Return the name of a source that holds one table, and the table."""
    if isinstance(source, pl.DataFrame):
        return "the frame", grid.tidy(source, source.columns, "the frame", 1)
    file, *others = load(Path(source))
    if others:
        raise InputError(f"{source} holds several files. Give the one that is meant.")
    return file.name, read_table(file, options)


def read_table(file: File, options: Options) -> pl.DataFrame:
    """Return the table in a file, whose kind is known by its contents and not its name."""
    if (table := read_stored(file, options)) is not None:
        return table
    text = file.text(options.encoding)
    if documents.is_json(text):
        return documents.read_records(text, file.name)
    from respcli.ingest.delimited import read_delimited

    return read_delimited(text, file.name, options)
