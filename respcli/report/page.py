"""One self-contained HTML page from any stage tables."""

from collections.abc import Iterable, Sequence

import polars as pl

from respcli.errors import InputError
from respcli.quiz.defaults import MASTERY
from respcli.quiz.marks import marking
from respcli.report.document import Report
from respcli.report.exam.report import exam_report
from respcli.report.inputs import EXAM_KINDS, Inputs
from respcli.report.quiz.report import quiz_report
from respcli.tables.table import Table
from respcli.wording import listing


def build_report(
    tables: Iterable[Table | pl.DataFrame],
    *,
    baseline: Table | pl.DataFrame | None = None,
    by: Sequence[str] = (),
    mastery: float = MASTERY,
    persons: Sequence[str] = (),
    items: Sequence[str] = (),
    title: str | None = None,
) -> Report:
    """Return a report of whatever these tables allow.

    It is about an exam if there is a calibration, a table from `flag` or a ``baseline``
    (the early responses), and otherwise about a quiz. ``by`` names columns to break a quiz
    down by, and ``mastery`` is its target mark. In an exam, ``persons`` and ``items`` get an
    evidence sheet even if they are not flagged; a quiz's figures highlight the one of ``persons``.
    """
    inputs = Inputs.of(tables)
    early = None if baseline is None else Inputs.of([baseline]).tables[0]
    fits = inputs.every("time_fit", "score_fit")
    if early or inputs.every(*EXAM_KINDS):
        if fits:
            raise InputError("these tables are of both a quiz and an exam. Report each by itself.")
        if by:
            raise InputError("--by does not apply to an exam's report. Give it to `flag`.")
        return exam_report(inputs, early, persons, items, title)
    if fits or inputs.every("responses", *marking.TABLES):
        if items:
            raise InputError("--item does not apply to a quiz. It needs the tables of `flag`.")
        return quiz_report(inputs, by, mastery, persons, title)
    kinds = listing(table.kind for table in inputs.tables) or "none"
    raise InputError(
        f"there is nothing to report in these tables ({kinds}). Add responses, a fit, a "
        "calibration or the tables of `flag`."
    )
