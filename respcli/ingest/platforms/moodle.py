"""Moodle: the downloads of a quiz's reports and logs, or its attempt steps."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean.rows import Rows, combine
from respcli.ingest.options import Options
from respcli.ingest.platforms import moodle_header, moodle_logs, moodle_report, moodle_steps
from respcli.ingest.platforms.export import Export

log = logging.getLogger(__name__)


def recognises(table: pl.DataFrame) -> bool:
    """Whether a table is one of Moodle's."""
    download = moodle_header.of(table, {}) or moodle_header.untranslated(table)
    return bool(download or moodle_steps.recognises(table) or moodle_logs.descriptions(table))


def read(exports: Iterable[Export], options: Options) -> Rows:
    """Return the responses in Moodle's tables."""
    parts, downloads, logs = [], [], []
    spelt: dict[str, str] = {}
    for export in exports:
        table = export.content if isinstance(export.content, pl.DataFrame) else pl.DataFrame()
        # A column keeps the letter case that it has in the first file.
        if len(set(map(str.casefold, table.columns))) == table.width:
            table = table.rename({n: spelt.setdefault(n.casefold(), n) for n in table.columns})
        if moodle_steps.recognises(table):
            parts.append(export.assessed(moodle_steps.read(table, export.name, options), options))
        elif header := moodle_header.of(table, options.col):
            downloads.append(moodle_report.Download(export, table, header))
        elif moodle_logs.descriptions(table):
            logs.append(table)
        elif table.width and (pattern := moodle_header.untranslated(table)):
            raise InputError(
                f"{export.name} seems to be a Moodle download, without marks. Name the columns of "
                f"the students' responses, as in --format moodle --col 'answer={pattern}'."
            )
        else:
            raise export.not_from(
                "a Moodle export",
                f"Give the Grades download, or steps with {', '.join(moodle_steps.COLUMNS)}.",
            )
    if logs and (parts or not downloads):
        raise InputError("Moodle's logs hold no marks. Give them with the quiz's Grades download.")
    rows = combine([*parts, *moodle_report.read(downloads, options)])
    if logs:
        return replace(rows, finish=partial(moodle_logs.with_times, logs))
    if downloads:
        log.info("For times and order, add the quiz's logs; see docs/platforms.md.")
    else:
        log.info("Steps give a skipped page's time to the next question; the quiz's logs do not.")
    return rows
