"""Whom to contact, and why."""

import numpy as np
import polars as pl

from respcli.quiz.marks.analysis import Analysis
from respcli.quiz.marks.grouped import numbered
from respcli.quiz.marks.term import FALLING

#: Under this mark a student is listed however the class did: most of the quiz was beyond them.
FAILING = 0.5
#: Above it, they must trail the class's middle student by this many SDs of the class's marks,
#: taken as a gap within these limits. Many weak students widen the SD, and must not hide in it.
BEHIND, LEAST_GAP, MOST_GAP = 1.5, 0.10, 0.25
_LEAD = pl.col("mark") - pl.col("class_mark")


def gap_that_counts(students: pl.DataFrame) -> float:
    """Return how far below the class's middle student a mark must lie to be listed for that."""
    spread = students.select(_LEAD.std()).item()
    return round(float(np.clip(BEHIND * (spread or 0), LEAST_GAP, MOST_GAP)), 2)


def may_need_help(students: pl.DataFrame, mastery: float) -> pl.DataFrame:
    """Return those who failed or are far behind, and have not made it good since; lowest first.

    ``typical_mark`` is what the class's middle student would earn on the same items.
    """
    mark = pl.col("best_since").round(9)
    behind = (pl.col("typical_mark") - mark).round(9) >= gap_that_counts(students)
    return (
        students.with_columns(typical_mark=(pl.col("class_mark") + _LEAD.median()).clip(0, 1))
        .filter(mark < mastery, (mark < FAILING) | behind, pl.col("mark").is_not_null())
        .sort(pl.col("mark").round(9), maintain_order=True)
    )


def whom_to_contact(analysis: Analysis, mastery: float) -> pl.DataFrame:
    """Return a row for each student to contact, with every ``reason``; the most urgent first."""
    students, term = analysis.students, analysis.sittings.height > analysis.students.height
    quiz = pl.col("assessment") if analysis.quizzes.height > 1 else pl.lit(None, pl.String)
    began, absent = pl.col("began"), analysis.unsubmitted
    # In a term, a quiz that was never begun counts only if classmates took it: it was missed.
    absent = absent.with_columns(place=numbered(absent, "person")).filter(
        began | ~pl.col("person").is_in(students["person"].implode())
    )
    absence = pl.coalesce(
        pl.when(began).then(pl.format("began {}, but never submitted", quiz.fill_null("the quiz"))),
        pl.when(~began).then(
            pl.format("never began {}", quiz.fill_null("any quiz" if term else "the quiz"))
        ),
        pl.lit("has no submitted attempt"),
    )
    mark, typical, since = (
        pl.format("{}%", (100 * pl.col(name)).round().cast(int))
        for name in ("mark", "typical_mark", "best_since")
    )
    low = pl.concat_str(
        pl.format(f"{'averaged' if term else 'scored'} {{}} against a typical {{}}", mark, typical),
        pl.when(since != mark).then(pl.format(", and {} on trying again", since)),
        ignore_nulls=True,
    )
    falling = students.filter(pl.col("latest").round(9) < mastery, direction=FALLING)
    reasons = [
        (absent.sort("place", "assessment"), absence),
        (may_need_help(students, mastery), low),
        (students.drop_nulls("missed"), pl.format("missed {}", "missed")),
        (falling, pl.lit("marks are falling against the class's")),
    ]
    return (
        pl.concat(rows.with_columns(reason=why)["person", "reason"] for rows, why in reasons)
        .group_by("person", maintain_order=True)
        .agg(pl.col("reason").str.join("; "))
        .join(students["person", "mark"], "person", "left", maintain_order="left")
    )
