"""Marking a quiz, or a term of them, and analysing its items."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from respcli.errors import InputError
from respcli.quiz.defaults import MASTERY
from respcli.quiz.marks.account import describe
from respcli.quiz.marks.analysis import Analysis, analyse
from respcli.quiz.marks.contacts import whom_to_contact
from respcli.quiz.marks.gradebook import Gradebook
from respcli.quiz.marks.roster import ABOUT, cells_of, roster_of
from respcli.quiz.marks.rules import rules_of
from respcli.tables.kinds import marks as kinds
from respcli.tables.kinds.facts import to_info
from respcli.tables.kinds.marks import Missing, Unsubmitted
from respcli.tables.responses import as_recorded, conform, present, require
from respcli.tables.result import Result
from respcli.tables.table import Table
from respcli.wording import listing

log = logging.getLogger(__name__)

_KINDS = {
    "marks": kinds.MARKS,
    "items": kinds.ITEM_MARKS,
    "options": kinds.OPTION_MARKS,
    "pools": kinds.POOLS,
    "term": kinds.TERM_MARKS,
    "contacts": kinds.CONTACTS,
    "comparison": kinds.ITEM_COMPARISON,
}
TABLES = tuple(kind.name for kind in _KINDS.values())


@dataclass(frozen=True)
class Marks(Result):
    """A row for each sitting, item, answer, pool, student, student to contact and item compared.

    ``gradebook`` is the one that was given, ready to be filled. It is not saved.
    """

    marks: pl.DataFrame
    items: pl.DataFrame
    options: pl.DataFrame
    pools: pl.DataFrame
    term: pl.DataFrame
    contacts: pl.DataFrame
    comparison: pl.DataFrame
    info: dict[str, Any]
    gradebook: Gradebook | None = field(default=None, repr=False)

    @property
    def tables(self) -> dict[str, Table]:
        """Each table under the name of its kind."""
        return {
            kind.name: Table(getattr(self, name), kind.name, self.info)
            for name, kind in _KINDS.items()
        }

    @classmethod
    def from_tables(cls, tables: Mapping[str, Table]) -> Self:
        """Undo ``tables``; those but the first may be missing, and are then empty."""
        frames: dict[str, Any] = {
            name: tables[kind.name].frame if kind.name in tables else kind.shaped(pl.DataFrame())
            for name, kind in _KINDS.items()
        }
        return cls(**frames, info=tables[kinds.MARKS.name].info)


def marks(
    responses: pl.DataFrame,
    *,
    key: pl.DataFrame | None = None,
    drop_items: Sequence[str] = (),
    full_credit: Sequence[str] = (),
    missing: Missing = "zero",
    quiz_order: Sequence[str] = (),
    mastery: float = MASTERY,
    gradebook: pl.DataFrame | None = None,
    gradebook_column: str | None = None,
    choices: Sequence[str] = (),
    unsubmitted: Sequence[Unsubmitted] | None = None,
) -> Marks:
    """Return each sitting's points and mark, the analysis of items, and whom to contact.

    ``key`` scores its items anew: it has ``item``, ``key`` and perhaps ``credit``, with a row for
    each accepted answer. ``drop_items`` are worth no points, and everyone gets the points of
    ``full_credit`` items. Each adds ``mark_before``. Where everyone was set the same questions, a
    missing response counts as 0, unless ``missing`` is "skip". ``gradebook`` is the platform's
    export of the whole class. ``choices`` and ``unsubmitted`` are facts that `ingest` stores.
    """
    if not 0 < mastery <= 1:
        raise InputError(f"--mastery {mastery:g} must be above 0 and at most 1.")
    lists = {"drop_items": drop_items, "full_credit": full_credit, "quiz_order": quiz_order}
    rules = rules_of(key, missing, **lists)
    responses = conform(as_recorded(responses))
    if not rules.key:
        require(responses, "score")
    if gradebook is None:
        analysis = analyse(responses, rules, unsubmitted or ())
        named, book = analysis.students.select("person"), None
    else:
        cells = cells_of(gradebook)
        absent = pl.Series([person for person, *_ in unsubmitted or ()], dtype=pl.String)
        roster = roster_of(cells, pl.concat([responses["person"].unique(), absent]))
        named = roster.unique("person", keep="first").select("person", *present(roster, *ABOUT))
        analysis = analyse(with_sections(responses, named), rules, unsubmitted or ())
        sittings = analysis.sittings.join(roster["person", "row"], "person", "left")
        book = Gradebook(cells, sittings.sort("sitting"), gradebook_column)
        analysis = _with_class(analysis, roster, book, None if unsubmitted is None else False)
    contacts = whom_to_contact(analysis, mastery)
    describe(analysis, contacts)
    sittings, contacts = (
        each.join(named, "person", "left", maintain_order="left")
        for each in (analysis.sittings, contacts)
    )
    frames = vars(analysis) | {"marks": sittings, "term": analysis.students, "contacts": contacts}
    shaped = {name: kind.shaped(frames[name]) for name, kind in _KINDS.items()}
    return Marks(**shaped, info=_info(analysis, choices), gradebook=book)


def with_sections(responses: pl.DataFrame, students: pl.DataFrame) -> pl.DataFrame:
    """Return the responses with each student's ``section``, unless they have their own."""
    if "section" in responses.columns or "section" not in students.columns:
        return responses
    sections = students["person", "section"].unique()
    return responses.join(sections, "person", "left", maintain_order="left")


def _with_class(
    analysis: Analysis, roster: pl.DataFrame, book: Gradebook, began: bool | None
) -> Analysis:
    """Count the rest of the class as absent, and nobody whom the gradebook credits or excuses."""
    if len(unlisted := analysis.students.join(roster, "person", "anti")["person"]):
        log.warning("the gradebook has no row for %s.", listing(unlisted.sort()))
    known = pl.concat([analysis.students["person"], analysis.unsubmitted["person"]])
    others = roster.filter(~pl.col("person").is_in(known.implode()))
    others = others.select("person").with_columns(began=pl.lit(began, pl.Boolean))
    absent = pl.concat([analysis.unsubmitted, others], how="diagonal")
    # The column speaks for one quiz. A zero settles nothing: platforms give it for missing work.
    if analysis.sittings.height == analysis.students.height and (column := book.column()):
        settled = roster.filter(book.cells[column].gather(roster["row"]).str.contains(r"[^\W0]"))
        absent = absent.join(settled, "person", "anti", maintain_order="left")
    return replace(analysis, unsubmitted=absent)


def _info(analysis: Analysis, choices: Sequence[str]) -> dict[str, Any]:
    quizzes = [kinds.AssessmentFacts(**row) for row in analysis.quizzes.drop("quiz").to_dicts()]
    only = quizzes[0] if len(quizzes) == 1 else None
    facts = kinds.MarksFacts(
        alpha=only.alpha if only else None,
        standard_error=only.standard_error if only else None,
        assessments=quizzes,
        rules=analysis.rules,
        choices=[*choices, *analysis.notes],
        unsubmitted=analysis.unsubmitted.rows(),
    )
    return to_info(facts)
