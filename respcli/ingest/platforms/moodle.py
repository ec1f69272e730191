"""Moodle: attempt steps, or the downloads of the quiz reports."""

from collections.abc import Iterable

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean.rows import Rows, combine
from respcli.ingest.options import Options
from respcli.ingest.platforms import moodle_header, moodle_report, moodle_steps
from respcli.ingest.platforms.export import Export


def recognises(table: pl.DataFrame) -> bool:
    """Whether a table is one of Moodle's."""
    return moodle_steps.recognises(table) or moodle_header.recognises(table)


def read(exports: Iterable[Export], options: Options) -> Rows:
    """Return the responses in Moodle's tables."""
    parts, downloads = [], []
    for export in exports:
        table = export.content
        if isinstance(table, pl.DataFrame) and moodle_steps.recognises(table):
            parts.append(export.assessed(moodle_steps.read(table, export.name, options), options))
        elif isinstance(table, pl.DataFrame) and (header := moodle_header.of(table, options.col)):
            downloads.append(moodle_report.Download.of(export, table, header))
        elif isinstance(table, pl.DataFrame) and (pattern := moodle_header.untranslated(table)):
            raise InputError(
                f"{export.name} seems to be a Moodle download, without marks. Name the columns of "
                f"the students' responses, as in --format moodle --col 'answer={pattern}'."
            )
        else:
            raise export.not_from(
                "a Moodle export",
                f"Give the Grades download, or steps with {', '.join(moodle_steps.COLUMNS)}.",
            )
    return combine([*parts, *moodle_report.read(downloads, options)])
