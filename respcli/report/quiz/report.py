"""The quiz report: the facts that ``templates/quiz`` puts in words."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from respcli.errors import InputError
from respcli.quiz.marks import contacts, keys, marking, term
from respcli.quiz.rod import ROD_COLUMNS
from respcli.report.document import Report
from respcli.report.inputs import Inputs
from respcli.report.lookup import Records
from respcli.report.provenance import provenance
from respcli.report.quiz import (
    checks,
    findings,
    groups,
    item_figures,
    mark_figures,
    student_figures,
)
from respcli.report.quiz.columns import quiz_columns
from respcli.report.quiz.feedback import feedback_pages
from respcli.report.quiz.fits import fitted_models
from respcli.report.quiz.models import model_views
from respcli.report.quiz.summary import ITEM, STUDENT, summarise
from respcli.report.quiz.views import View
from respcli.report.quiz.workbook import workbook
from respcli.sampling.convergence import R_HAT
from respcli.tables.ids import as_ids
from respcli.tables.kinds.facts import from_info
from respcli.tables.kinds.marks import MarksFacts, Rules, Unsubmitted
from respcli.tables.responses import as_recorded, require_groups

#: The templates draw their figures with these modules, and quote their thresholds.
_MODULES = (contacts, keys, term, findings, groups, item_figures, mark_figures, student_figures)


def check_options(
    responses: pl.DataFrame | None, by: Sequence[str], mastery: float, persons: Sequence[str]
) -> None:
    """Refuse options that do not suit the responses; `run quiz` asks before it fits anything."""
    if not 0 < mastery <= 1:
        raise InputError(f"--mastery {mastery:g} must be above 0 and at most 1.")
    if responses is None:
        if by or persons:
            raise InputError(f"--{'by' if by else 'person'} needs the responses. Add their table.")
        return
    require_groups(as_recorded(responses.clear()), [name for name in by if name not in ROD_COLUMNS])
    if len(set(persons)) > 1:
        raise InputError("a quiz's figures highlight one student. Give --person once.")
    if persons and "person" in responses.columns and persons[0] not in as_ids(responses["person"]):
        raise InputError(f'--person "{persons[0]}" is not a student of this table. Check the id.')


def quiz_report(
    inputs: Inputs, by: Sequence[str], mastery: float, persons: Sequence[str], title: str | None
) -> Report:
    """Return what a quiz's tables allow. Marks are made anew, by the rules of a `marks` table."""
    responses = inputs.single("responses")
    frame = responses.frame if responses else None
    for table in inputs.every("marks"):
        frame = None if frame is None else marking.with_sections(frame, table.frame)
    check_options(frame, by, mastery, persons)
    models, columns = fitted_models(inputs), quiz_columns(mastery)
    if responses is None and not models:
        raise InputError(
            "a report of marks needs the responses too. Name both tables: "
            "`respcli report quiz.parquet marks.parquet`."
        )
    quiz = None if frame is None else summarise(frame, by, *_marking(inputs))
    partly = bool(quiz and quiz.responses["score"].is_between(0, 1, closed="none").any())
    facts: dict[str, Any] = {
        "heading": title,
        "quiz": quiz,
        "models": model_views(models, partly),
        "imputation": checks.imputation(frame),
        "convergence": checks.convergence(models),
        "r_hat": R_HAT,
        "predictive": checks.predictive(models),
        "provenance": provenance(inputs.tables),
    }
    if quiz is None or responses is None:
        return Report("quiz/report.html.j2", facts, columns, subject="quiz")
    view = View(quiz, mastery, next(iter(persons), None))
    choices = list(dict.fromkeys([*responses.info.get("choices", []), *quiz.analysis.notes]))
    facts |= {module.__name__.rpartition(".")[2]: module for module in _MODULES}
    facts |= {
        "view": view,
        "mastery": mastery,
        "choices": choices,
        "skipped": responses.info.get("skipped", []),
        "breakdowns": [groups.breakdown(view, *each) for each in enumerate(by)],
    }
    wanted = pl.Series([*view.listed, *view.behind["person"], *quiz.students["person"]])
    labels = dict(quiz.items.select("item", "label").drop_nulls().rows())
    records = [
        Records(STUDENT, wanted.unique(maintain_order=True)),
        Records(ITEM, quiz.items["item"], names=labels),
    ]
    named, marked = inputs.every("marks", "contacts"), quiz.students["mark"].count()
    book = partial(workbook, quiz, mastery, choices, named) if marked else None
    feedback = partial(feedback_pages, view, title, named)
    return Report("quiz/report.html.j2", facts, columns, records, "quiz", book, None, feedback)


def _marking(inputs: Inputs) -> tuple[Rules, Sequence[Unsubmitted]]:
    """Return the rules, and who did not submit. A table of marks knows the class list too."""
    tables = (table for table in inputs.every(*marking.TABLES) if table.info)
    given = [from_info(MarksFacts, table.info, "the marks") for table in tables]
    if not given:
        return Rules(), inputs.every("responses")[0].info.get("unsubmitted", ())
    if any(each.rules != given[0].rules for each in given):
        raise InputError("these tables of marks were graded differently. Give those of one run.")
    return given[0].rules, given[0].unsubmitted
