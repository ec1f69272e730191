"""The quiz report, from the findings down to the checks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from respcli.errors import InputError
from respcli.quiz.marks import marking
from respcli.quiz.rod import ROD_COLUMNS
from respcli.report.blocks import Block, Bullets, Notice, Section, Text, Tiles
from respcli.report.formats import duration, number, percent, whole
from respcli.report.inputs import Inputs
from respcli.report.quiz import findings, student_figures
from respcli.report.quiz.checks import checks_section, imputation_choices
from respcli.report.quiz.effects import effects_of
from respcli.report.quiz.fits import Model, fitted_models
from respcli.report.quiz.groups import groups_section
from respcli.report.quiz.item_section import item_cards, items_section
from respcli.report.quiz.lookup import item_records, student_records
from respcli.report.quiz.mark_section import help_card, marks_section, regrade_cards
from respcli.report.quiz.models import model_finding, model_section
from respcli.report.quiz.pool_section import pool_cards, pools_section
from respcli.report.quiz.summary import Quiz, summarise
from respcli.report.quiz.term_section import term_cards, term_section
from respcli.report.quiz.workbook import workbook
from respcli.tables.ids import as_ids
from respcli.tables.kinds.facts import from_info
from respcli.tables.kinds.marks import MarksFacts, Rules
from respcli.tables.responses import as_recorded, require_groups
from respcli.tables.table import Table
from respcli.wording import count

#: Students in need of help who are drawn among the others even in a sampled class.
MAX_LISTED = 30

#: For each column that a quiz may lack: what is then left out, and how to supply it.
WHAT_TO_EXPORT = {
    "score": (
        "No scores.",
        "Marks, easiness, wrong keys, students who may need help and the model of success need "
        "the points earned on each item. Export them, and name the column:",
        "respcli ingest quiz.csv --col score=NAME",
    ),
    "time": (
        "No response times.",
        "The figures and the model of time need the seconds spent on each item. Export them, or "
        "an event log with a time stamp for each answer, and name the column:",
        "respcli ingest quiz.csv --col time=NAME",
    ),
    "rod": (
        "No response order.",
        "The figures of order need to know where each item was shown and when it was answered. "
        "Export its position and a time stamp for each answer, and name the columns:",
        "respcli ingest quiz.csv --col position=NAME --col timestamp=NAME",
    ),
    "level": (
        "No cognitive levels.",
        "To compare items with their design, make a table with the columns item and "
        "cognitive_level (Recall, Understand, Apply, Analyze, Evaluate or Create), and join it:",
        "respcli ingest quiz.csv --items items.csv",
    ),
}


class QuizPage(NamedTuple):
    """A line about the quiz, its sections, and what makes its workbook if it has marks."""

    subtitle: str
    sections: list[Section]
    workbook: Callable[[], bytes] | None = None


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


def quiz_page(
    inputs: Inputs, by: Sequence[str], mastery: float, persons: Sequence[str]
) -> QuizPage:
    """Return what a quiz's tables allow. Marks are made anew, by the rules of a `marks` table."""
    responses = inputs.single("responses")
    frame = responses.frame if responses else None
    check_options(frame, by, mastery, persons)
    models = fitted_models(inputs)
    patterns = [model_finding(model) for model in models if effects_of(model)]
    modelled = [*map(model_section, models), checks_section(frame, models)]
    if responses is None:
        if not models:
            raise InputError(
                "a report of marks needs the responses too. Name both tables: "
                "`respcli report quiz.parquet marks.parquet`."
            )
        advice = "Add the responses table to see marks, items and response order."
        summary = Section("findings", "Findings", [*patterns, Notice("Models only.", advice)])
        return QuizPage("Fitted models", [summary, *modelled])

    quiz = summarise(responses.frame, by, _rules(inputs))
    behind, found = findings.may_need_help(quiz, mastery), findings.item_findings(quiz)
    paths = student_figures.built_up(quiz.responses)
    chosen = next(iter(persons), student_figures.ranked_sittings(quiz)["person"][0])
    choices = _choices(responses, quiz, models)
    marked = quiz.students["mark"].count() > 0
    cards = [
        *regrade_cards(quiz),
        *pool_cards(quiz),
        *([help_card(quiz, behind, mastery)] if marked else []),
        *term_cards(quiz),
        *item_cards(quiz, found),
        *patterns,
    ]
    summary = Section(
        "findings",
        "Findings",
        [
            _tiles(quiz, mastery),
            *sorted(cards, key=lambda card: (not card.urgent, not card.subjects)),
            *([Bullets(choices, "Choices behind these results")] if choices else []),
            *(Notice(*advice) for name, advice in WHAT_TO_EXPORT.items() if not quiz.has(name)),
            *(Notice("Left out.", note) for note in responses.info.get("skipped", [])),
            student_records(quiz, behind, paths, chosen),
            item_records(quiz, found),
        ],
    )
    sections = [
        summary,
        marks_section(quiz, behind, mastery),
        term_section(quiz, chosen),
        items_section(quiz, found),
        pools_section(quiz),
        _order_section(quiz, behind["person"][:MAX_LISTED].to_list(), paths, chosen, mastery),
        groups_section(quiz, by, paths, mastery),
        *modelled,
    ]
    quizzes = quiz.analysis.quizzes.height
    sizes = [
        count(quiz.students.height, "student"),
        *([f"{quizzes:,} quizzes", count(quiz.sittings.height, "sitting")] if quizzes > 1 else []),
        count(quiz.items.height, "item"),
        count(quiz.responses["row"].count(), "response"),
    ]
    book = partial(workbook, quiz, behind, choices) if marked else None
    return QuizPage(" · ".join(sizes), sections, book)


def _rules(inputs: Inputs) -> Rules:
    given = [
        from_info(MarksFacts, table.info, "the marks").rules
        for table in inputs.every(*marking.TABLES)
        if table.info
    ]
    if any(rules != given[0] for rules in given):
        raise InputError("these tables of marks were graded differently. Give those of one run.")
    return next(iter(given), Rules())


def _choices(responses: Table, quiz: Quiz, models: Sequence[Model]) -> list[str]:
    """Return each choice that changed a result, from reading the export to fitting the models."""
    choices = [*map(str, responses.info.get("choices", [])), *quiz.analysis.notes]
    choices += imputation_choices(quiz)
    partly = quiz.responses["score"].is_between(0, 1, closed="none").any()
    for model in models:
        if model.family == "score" and partly:
            choices.append(f"{model.reading} Marks and easiness count partial credit as it is.")
        if left := model.info.get("persons_left_out"):
            name = "time" if model.family == "time" else "success"
            choices.append(
                f"The model of {name} leaves out {count(left, 'student')} for missing values."
            )
    return list(dict.fromkeys(choices))


def _tiles(quiz: Quiz, mastery: float) -> Tiles:
    mark, reached = quiz.students.select(
        pl.col("mark").mean(), reached=(pl.col("mark") >= mastery - 1e-9).mean()
    ).row(0)
    total, in_order = quiz.sittings.select(
        pl.median("total_time"), (pl.col("rod") == 0).mean()
    ).row(0)
    alpha, *others = quiz.analysis.quizzes["alpha"]
    return Tiles(
        [
            (whole(quiz.students.height), "students"),
            (percent(mark), "average mark"),
            (
                percent(reached),
                f"{'averaged' if quiz.is_term else 'scored'} {percent(mastery)} or more",
            ),
            ("" if others else number(alpha, 3), "reliability (alpha)"),
            (duration(total), "median time a quiz" if quiz.is_term else "median time in all"),
            (percent(in_order), "answered in the order shown"),
        ]
    )


def _order_section(
    quiz: Quiz, listed: list[str], paths: pl.DataFrame, chosen: str, mastery: float
) -> Section:
    ranked = student_figures.ranked_sittings(quiz)
    sittings = student_figures.sampled(ranked, student_figures.most_lines(quiz), listed)
    ordered = quiz.has("rod", "step")
    blocks: list[Block] = []
    if ordered:
        blocks += [
            _about_order(quiz),
            student_figures.order_panels(quiz, listed, chosen),
            student_figures.order_together(quiz, sittings, chosen),
        ]
    if paths.height:
        blocks.append(student_figures.cumulative_marks(quiz, paths, sittings, chosen, mastery))
    if blocks:
        how = "Look up any student, or click a line or a panel, to highlight them here."
        if quiz.is_term:
            how += " A student has a line, or a panel, for each quiz taken."
        if sittings.height < ranked.height:
            how += (
                f" The lines draw {sittings.height:,} of {ranked.height:,} "
                f"{'sittings' if quiz.is_term else 'students'}: an even spread over response order "
                "and marks, and those most in need of help. Findings, tables and models use "
                "everyone."
            )
        blocks.insert(int(ordered), Text(how))
    return Section("order", "Response order" if ordered else "Marks over time", blocks)


def _about_order(quiz: Quiz) -> Text:
    levels = quiz.sittings["rod_level"].drop_nulls()
    low, medium, high = ((levels == name).mean() for name in ("low", "medium", "high"))
    return Text(
        "Response order deviation (ROD) measures how far a student strayed from the order shown. "
        f"{percent(low)} kept to it (low, ROD 0), {percent(medium)} made some jumps (medium) and "
        f"{percent(high)} jumped back and forth (high). Jumping can be a strategy, or a sign of "
        "looking things up."
    )
