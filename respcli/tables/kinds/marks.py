"""Marks: of sittings, with the analysis of items, options, random pools and a term."""

from dataclasses import dataclass, field
from typing import Literal

from respcli.tables.kinds.kind import NUMBER, TEXT, WHOLE, YES_NO, Kind, columns

Missing = Literal["zero", "skip"]


@dataclass(frozen=True)
class Rules:
    """How to mark. Each row of ``key`` is an assessment (None for all), an item and an answer."""

    key: list[tuple[str | None, str, str]] = field(default_factory=list)
    drop_items: list[str] = field(default_factory=list)
    missing: Missing = "zero"

    @property
    def regrade(self) -> bool:
        """Whether marks may differ from those recorded."""
        return bool(self.key or self.drop_items)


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


MARKS = Kind(
    "marks",
    columns("person assessment", TEXT)
    | columns("points points_available mark", NUMBER)
    | columns("points_before mark_before draw_effect mark_even_draw", NUMBER, optional=True)
    | columns("n_unanswered n_unmarked", WHOLE)
    | columns("total_time", NUMBER),
    keys=("person", "assessment"),
    needed=("person", "points", "points_available", "mark"),
    subject="quiz",
    facts=MarksFacts,
)
ITEM_MARKS = Kind(
    "item_marks",
    columns("item assessment pool", TEXT)
    | columns("max_score", NUMBER)
    | columns("scored dropped", YES_NO)
    | columns("n n_unanswered", WHOLE)
    | columns("easiness easiness_se item_rest", NUMBER)
    | columns("key_check likely_key", TEXT)
    | columns("n_against_key n_times", WHOLE)
    | columns("median_time time_q25 time_q75", NUMBER),
    keys=("item", "assessment"),
    needed=("item", "easiness", "item_rest"),
    subject="quiz",
    facts=MarksFacts,
)
OPTION_MARKS = Kind(
    "option_marks",
    columns("item assessment answer", TEXT)
    | columns("n", WHOLE)
    | columns("share credit mean_mark", NUMBER),
    keys=("item", "assessment", "answer"),
    needed=("item", "answer", "share"),
    subject="quiz",
    facts=MarksFacts,
)
POOLS = Kind(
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
    subject="quiz",
    facts=MarksFacts,
)
TERM_MARKS = Kind(
    "term_marks",
    columns("person", TEXT)
    | columns("n_quizzes n_missed", WHOLE)
    | columns("missed", TEXT)
    | columns("mark mark_with_missed trend", NUMBER)
    | columns("direction", TEXT),
    keys=("person",),
    needed=("person", "n_quizzes", "mark"),
    subject="quiz",
    facts=MarksFacts,
)
