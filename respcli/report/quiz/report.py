"""The quiz report: the facts that ``templates/quiz`` puts in words."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from respcli.errors import InputError
from respcli.quiz.imputation.impute import MAX_ITEM_SHARE
from respcli.quiz.marks import contacts, keys, marking, pools, term
from respcli.quiz.rod import ROD_COLUMNS
from respcli.report.document import Report
from respcli.report.inputs import Inputs
from respcli.report.labels import with_assessment
from respcli.report.lookup import Records
from respcli.report.provenance import provenance
from respcli.report.quiz import (
    checks,
    findings,
    groups,
    item_figures,
    mark_figures,
    student_figures,
    views,
)
from respcli.report.quiz.columns import quiz_columns
from respcli.report.quiz.drawing import Drawing
from respcli.report.quiz.feedback import feedback_pages
from respcli.report.quiz.fits import fitted_models
from respcli.report.quiz.models import model_views
from respcli.report.quiz.summary import ITEM, STUDENT, summarise
from respcli.report.quiz.workbook import workbook
from respcli.sampling.convergence import R_HAT
from respcli.tables.ids import as_ids
from respcli.tables.kinds.facts import from_info
from respcli.tables.kinds.marks import MarksFacts, Rules, Unsubmitted
from respcli.tables.responses import as_recorded, require_groups

#: Students in need of help who are drawn among the others even in a sampled class.
MAX_LISTED = 30
#: The thresholds that the page quotes.
_LIMITS = {
    "responses": keys.MIN_RESPONSES,
    "variant": pools.MIN_STUDENTS,
    "quizzes": term.MIN_QUIZZES,
    "false_trend": term.FALSE_TREND,
    "failing": contacts.FAILING,
    "options": views.MAX_OPTIONS,
    "rows": groups.MAX_ROWS,
    "panels": groups.MAX_PANELS,
    "pools": item_figures.MAX_POOLS,
    "r_hat": R_HAT,
}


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
        "limits": _LIMITS,
        "models": model_views(models, partly),
        "imputation": checks.imputation(frame),
        "convergence": checks.convergence(models),
        "predictive": checks.predictive(models),
        "provenance": provenance(inputs.tables),
    }
    if quiz is None or responses is None:
        return Report("quiz/report.html.j2", facts, columns, subject="quiz")
    behind = views.behind(quiz, mastery)
    listed = [*persons[:1], *behind["person"][:MAX_LISTED]]
    drawing = Drawing(quiz, columns, mastery, next(iter(persons), None), listed)
    choices = list(dict.fromkeys([*responses.info.get("choices", []), *quiz.analysis.notes]))
    facts |= _of_students(drawing) | _of_items(drawing)
    facts |= {
        "behind": behind,
        "choices": choices,
        "skipped": responses.info.get("skipped", []),
        "breakdowns": [groups.breakdown(drawing, *each) for each in enumerate(by)],
    }
    wanted = pl.Series([*listed, *behind["person"], *quiz.students["person"]])
    labels = dict(quiz.items.select("item", "label").drop_nulls().rows())
    records = [
        Records(STUDENT, wanted.unique(maintain_order=True)),
        Records(ITEM, quiz.items["item"], names=labels),
    ]
    named, marked = inputs.every("marks", "contacts"), quiz.students["mark"].count()
    book = partial(workbook, quiz, mastery, choices, named) if marked else None
    feedback = partial(feedback_pages, quiz, columns, mastery, title, named)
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


def _of_students(drawing: Drawing) -> dict[str, Any]:
    quiz, mastery = drawing.quiz, drawing.mastery
    own = {
        "mark": quiz.students.select("person", "mark"),
        "sittings": quiz.sittings.select("person", "quiz", "mark"),
        "responses": student_figures.own_rows(quiz),
    }
    return {
        "mastery": mastery,
        "headline": views.headline(quiz, mastery),
        "gap": contacts.gap_that_counts(quiz.students),
        "regraded": views.regraded(quiz),
        "held_back": views.held_back_by_draw(quiz, mastery) if quiz.analysis.pools.height else None,
        "term": views.term(quiz) if quiz.is_term and quiz.has("credit") else None,
        "responses": views.responses(quiz),
        "own": own,
        "histogram": mark_figures.histogram(drawing, own["mark"]),
        "over_term": mark_figures.over_term(drawing, own["sittings"]),
        "order_panels": student_figures.order_panels(drawing),
        "order_together": student_figures.order_together(drawing),
        "own_order": student_figures.order_together(drawing, alone=True),
        "built_up": student_figures.built_up(drawing),
        "own_marks": student_figures.built_up(drawing, alone=True),
        "lines": student_figures.sample(drawing, quiz.sittings).height,
    }


def _of_items(drawing: Drawing) -> dict[str, Any]:
    """Among many items, those with remarks come first, and only they are named in the plot."""
    quiz = drawing.quiz
    found, pools = findings.item_findings(quiz), views.pools(quiz)
    named = with_assessment(quiz.items, "item")
    items = quiz.items.with_columns(
        findings.item_remarks(quiz, found),
        pool=pl.when(pl.col("pool").is_not_null()).then(with_assessment(quiz.items, "pool")),
    )
    plain = (pl.col("remarks") == "") & (items.height > item_figures.FEW_ITEMS)
    against_time = item_figures.easiness_and_time(drawing, items, items.remove(plain)["item"])
    return {
        "items": items.sort(plain, maintain_order=True),
        "found": found,
        "checks": findings.ITEM_CHECKS,
        "doubt": views.key_doubt(quiz),
        "options": views.options(quiz),
        "replaced": items.filter(pl.col("replaced") > MAX_ITEM_SHARE),
        "pools": pools,
        "comparison": quiz.analysis.comparison.with_columns(item=named),
        "easiness_and_time": against_time,
        "easiness": None if against_time else item_figures.easiness(drawing),
        "item_times": item_figures.item_times(drawing, items),
        "own_times": item_figures.own_times(quiz) if quiz.has("time") else None,
        "variants": item_figures.pool_variants(drawing, pools, items) if pools.height else None,
    }
