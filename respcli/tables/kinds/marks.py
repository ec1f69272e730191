"""Marks: of sittings, with the analysis of items, options, pools, a term and other classes."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from respcli.tables.contents import Table
from respcli.tables.kinds.kind import NUMBER, TEXT, WHOLE, YES_NO, Kind, columns

Missing = Literal["zero", "skip"]
#: A student without a submitted attempt, the assessment, and whether they began, if that is known.
Unsubmitted = tuple[str, str | None, bool | None]


@dataclass(frozen=True)
class Rules:
    """How to mark. A row of ``key`` is an assessment (None for all), item, answer and credit."""

    key: list[tuple[str | None, str, str, float]] = field(default_factory=list)
    drop_items: list[str] = field(default_factory=list)
    missing: Missing = "zero"
    full_credit: list[str] = field(default_factory=list)
    quiz_order: list[str] = field(default_factory=list)

    @property
    def regrade(self) -> bool:
        """Whether marks may differ from those recorded."""
        return bool(self.key or self.drop_items or self.full_credit)


@dataclass(frozen=True)
class AssessmentFacts:
    """One quiz's sittings and marks; ``standard_error`` is that of one mark.

    It and ``alpha`` rest on ``n_alpha`` of the ``n`` sittings.
    """

    assessment: str | None
    n: int
    mean: float | None
    median: float | None
    sd: float | None
    alpha: float | None
    standard_error: float | None
    n_alpha: int | None


@dataclass(frozen=True)
class MarksFacts:
    """``alpha`` and ``standard_error`` are those of the only assessment, and None among several."""

    alpha: float | None
    standard_error: float | None
    assessments: list[AssessmentFacts]
    rules: Rules
    choices: list[str]
    unsubmitted: list[Unsubmitted] = field(default_factory=list)


def _with_credits(table: Table) -> Table:
    """In format 2, each answer of a key earned full credit."""
    if not (rules := table.info.get("rules")):
        return table
    key = [[*row, 1.0] for row in rules["key"]]
    return replace(table, info=table.info | {"rules": rules | {"key": key}})


_kind = partial(Kind, subject="quiz", facts=MarksFacts, migrations={2: _with_credits})
_STUDENT = columns("person", TEXT) | columns("name email section", TEXT, optional=True)

MARKS = _kind(
    "marks",
    _STUDENT
    | columns("assessment", TEXT)
    | columns("points points_available mark", NUMBER)
    | columns("points_before mark_before", NUMBER, optional=True)
    | columns("fell_because", TEXT, optional=True)
    | columns("later_mark draw_effect mark_even_draw", NUMBER, optional=True)
    | columns("n_unanswered n_unmarked", WHOLE)
    | columns("total_time", NUMBER),
    keys=("person", "assessment"),
    needed=("person", "points", "points_available", "mark"),
)
ITEM_MARKS = _kind(
    "item_marks",
    columns("item assessment pool", TEXT)
    | columns("label", TEXT, optional=True)
    | columns("max_score", NUMBER)
    | columns("scored dropped", YES_NO)
    | columns("full_credit", YES_NO, optional=True)
    | columns("n n_unanswered", WHOLE)
    | columns("easiness easiness_se item_rest", NUMBER)
    | columns("key_check likely_key", TEXT)
    | columns("n_against_key n_times", WHOLE)
    | columns("median_time time_q25 time_q75", NUMBER),
    keys=("item", "assessment"),
    needed=("item", "easiness", "item_rest"),
)
OPTION_MARKS = _kind(
    "option_marks",
    columns("item assessment answer", TEXT)
    | columns("n", WHOLE)
    | columns("share credit mean_mark", NUMBER),
    keys=("item", "assessment", "answer"),
    needed=("item", "answer", "share"),
)
POOLS = _kind(
    "pools",
    columns("pool assessment", TEXT)
    | columns("variants n", WHOLE)
    | columns("easiness", NUMBER)
    | columns("hardest", TEXT)
    | columns("hardest_easiness", NUMBER)
    | columns("easiest", TEXT)
    | columns("easiest_easiness p_value", NUMBER)
    | columns("differ", YES_NO),
    keys=("pool", "assessment"),
    needed=("pool", "variants", "differ"),
)
TERM_MARKS = _kind(
    "term_marks",
    columns("person", TEXT)
    | columns("n_quizzes n_missed", WHOLE)
    | columns("missed", TEXT)
    | columns("mark mark_with_missed trend", NUMBER)
    | columns("direction", TEXT),
    keys=("person",),
    needed=("person", "n_quizzes", "mark"),
)
CONTACTS = _kind(
    "contacts",
    _STUDENT | columns("reason", TEXT) | columns("mark", NUMBER),
    keys=("person",),
    needed=("person", "reason", "mark"),
)
ITEM_COMPARISON = _kind(
    "item_comparison",
    columns("item assessment section label matched_by", TEXT)
    | columns("same n n_others", WHOLE)
    | columns("easiness easiness_others difference p_value", NUMBER)
    | columns("differs", YES_NO),
    keys=("item", "assessment", "section"),
    needed=("item", "easiness", "easiness_others"),
)
