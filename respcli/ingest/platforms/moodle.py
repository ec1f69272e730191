"""Moodle: attempt steps, or the downloads of the quiz reports."""

from collections.abc import Iterable

import polars as pl

from respcli.ingest.clean.rows import Rows, combine
from respcli.ingest.options import Options
from respcli.ingest.platforms import moodle_report, moodle_steps
from respcli.ingest.platforms.export import Export


def recognises(table: pl.DataFrame) -> bool:
    """Whether a table is one of Moodle's."""
    return moodle_steps.recognises(table) or moodle_report.recognises(table)


def read(exports: Iterable[Export], options: Options) -> Rows:
    """Return the responses in Moodle's tables."""
    parts = []
    for export in exports:
        table = export.content
        if not isinstance(table, pl.DataFrame) or not recognises(table):
            raise export.not_from(
                "a Moodle export",
                f"Give the Grades download, or steps with {', '.join(moodle_steps.COLUMNS)}.",
            )
        reader = moodle_steps if moodle_steps.recognises(table) else moodle_report
        parts.append(export.assessed(reader.read(table, options), options))
    return combine(parts)
