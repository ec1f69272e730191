"""An exam's report and its dossiers."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from respcli.report.exam.dossiers import dossiers
from respcli.report.exam.results import Exam, gather
from respcli.report.exam.sections import exam_sections
from respcli.report.inputs import Inputs
from respcli.report.old_page import Report
from respcli.report.old_provenance import provenance
from respcli.tables.table import Table

log = logging.getLogger(__name__)


def exam_report(
    inputs: Inputs,
    early: Table | None,
    persons: Sequence[str],
    items: Sequence[str],
    title: str | None,
) -> Report:
    """Return the report of an exam; ``early`` is its baseline, if that was named."""
    exam = gather(inputs, early)
    subtitle, sections = exam_sections(exam, inputs, persons, items)
    used = inputs.tables + ([early] if early else [])
    sections = [*(each for each in sections if each.blocks), provenance(used)]
    report = Report(title or "Exam review", subtitle, sections)
    if inputs.every("persons"):
        report = replace(report, make_dossiers=partial(_dossiers, exam, persons, title))
    return report


def _dossiers(exam: Exam, named: Sequence[str], title: str | None) -> Iterator[tuple[str, Report]]:
    """Head each dossier with the exam's name: the ``title``, or else its sittings' assessments."""
    unnamed = False
    for each in dossiers(exam, named):
        name = title or ", ".join(each.assessments)
        unnamed |= not name
        who = f"Candidate {each.person}"
        about = " · ".join(filter(None, [name, "Review of the response record", "Confidential"]))
        head = " · ".join(filter(None, [who, name]))
        yield each.file_name, Report(who, about, each.sections, running_head=head)
    if unnamed:
        log.warning("the dossiers do not name the exam. Give its name with --title.")
