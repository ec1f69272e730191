"""Canvas: scores from a student analysis, and for Classic Quizzes times from events."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean.rows import Rows, combine
from respcli.ingest.files.documents import as_list
from respcli.ingest.options import Options
from respcli.ingest.platforms import canvas_analysis, canvas_events
from respcli.ingest.platforms.canvas_analysis import recognises
from respcli.ingest.platforms.export import Export, distinct_parts

log = logging.getLogger(__name__)


def read(exports: Iterable[Export], options: Options) -> Rows:
    """Return the analysis' scores and answers, with the gaps between answer events as times."""
    analyses, records = [], []
    for export in exports:
        if isinstance(export.content, Iterator):
            for submission in (each for value in export.content for each in as_list(value)):
                records += canvas_events.answer_events(submission, export, options)
        elif isinstance(export.content, pl.DataFrame) and recognises(export.content):
            frame = canvas_analysis.read(export.content, export.name, options)
            rows = Rows(frame, {"person": options.col.get("person", "id")}, sittings=True)
            analyses.append((export, export.assessed(rows, options)))
        else:
            raise export.not_from("a Canvas export", "Give the student analysis and its events.")
    if not analyses:
        raise InputError("Canvas events hold no scores. Give the student analysis CSV with them.")
    apart = "assessment" in options.col
    rows = combine([each for _, each in analyses] if apart else _by_quiz(analyses))
    if records:
        rows = replace(rows, frame=canvas_events.with_times(rows.frame, records, options))
    else:
        log.warning(
            "The student analysis has no item times and no order. For those, in a Classic quiz, "
            "add the submission events as described in docs/platforms.md."
        )
    return replace(rows, frame=rows.frame.drop("submitted", strict=False))


def _by_quiz(analyses: Sequence[tuple[Export, Rows]]) -> list[Rows]:
    """Make analyses with no question in common separate assessments, each named after a file."""
    items = [set(rows.frame["item"]) for _, rows in analyses]
    names = [export.stem for export, _ in analyses]
    if len(set(names)) < len(names):
        names = distinct_parts([export.name for export, _ in analyses])
    quizzes = [
        min(name for name, other in zip(names, items, strict=True) if other & own or other is own)
        for own in items
    ]
    if len({quiz for quiz, own in zip(quizzes, items, strict=True) if own}) < 2:
        return [rows for _, rows in analyses]
    choices.note("Files with no question in common were read as separate assessments.")
    return [
        replace(rows, frame=rows.frame.with_columns(assessment=pl.lit(quiz)))
        for (_, rows), quiz in zip(analyses, quizzes, strict=True)
    ]
