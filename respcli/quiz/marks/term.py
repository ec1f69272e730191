"""A term: each student's marks over several quizzes, their trend, and the quizzes missed."""

import numpy as np
import polars as pl
from scipy.special import stdtrit

from respcli.quiz.marks.grouped import numbered, one_row_each

#: Quizzes that a trend needs, and the share of steady students that it is called clear for.
MIN_QUIZZES, FALSE_TREND = 3, 0.01
RISING, FALLING = "rising", "falling"


def students_of(sittings: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each student, from sittings with their ``quiz`` numbers.

    ``mark`` averages the quizzes taken, and ``mark_with_missed`` counts the missed ones as 0.
    ``trend`` is the least-squares change, from one quiz to the next, in the student's lead over
    the class; so an easy quiz lifts nobody's. It is judged against everyone's scatter.
    """
    mark, lead, step = pl.col("mark"), pl.col("lead"), pl.col("step")
    rows = sittings.with_columns(
        student=numbered(sittings, "person"),
        lead=mark - mark.mean().over("quiz"),
        step=pl.when(mark.is_not_null()).then(pl.col("quiz").cast(pl.Float64)),
    ).with_columns(pl.col("lead", "step") - pl.col("lead", "step").mean().over("student"))
    students = one_row_each(
        rows,
        "student",
        "person",
        n_quizzes=pl.len(),
        marked=mark.count(),
        mark=mark.mean(),
        xx=(step * step).sum(),
        xy=(step * lead).sum(),
        yy=(lead * lead).sum(),
    )
    trend = pl.when(pl.col("marked") >= MIN_QUIZZES).then(pl.col("xy") / pl.col("xx"))
    students = students.with_columns(trend=trend, missed=_missed(rows, students.height))
    fitted = students.drop_nulls("trend")
    free = int((fitted["marked"] - 2).sum())
    scatter = (fitted["yy"] - fitted["trend"] * fitted["xy"]).to_numpy().sum() / max(free, 1)
    spread = stdtrit(max(free, 1), 1 - FALSE_TREND / 2) * np.sqrt(max(scatter, 1e-12))
    margin = float(spread) / pl.col("xx").sqrt()
    n_missed = pl.col("missed").list.len()
    return students.select(
        "person",
        "n_quizzes",
        n_missed=n_missed,
        missed=pl.when(n_missed > 0).then(pl.col("missed").list.join(", ")),
        mark=mark,
        mark_with_missed=mark * pl.col("marked") / (pl.col("marked") + n_missed),
        trend="trend",
        direction=pl.when(trend > margin)
        .then(pl.lit(RISING))
        .when(trend < -margin)
        .then(pl.lit(FALLING)),
    )


def _missed(rows: pl.DataFrame, students: int) -> pl.Series:
    """Return the quizzes that each student did not take, though most of their classmates did.

    Classmates are those who took the same quizzes, so another year's quiz, or a parallel form,
    is missed by nobody.
    """
    missed = pl.DataFrame(schema={"student": pl.UInt32, "assessment": pl.String})
    if students < rows.height:
        from scipy.sparse import csr_array  # One quiz need not wait for this import.

        took = csr_array((np.ones(rows.height), rows.select("student", "quiz").to_numpy().T))
        also_took = (took.T @ took).multiply(1 / took.sum(axis=0)[:, None])
        classmates = (took @ also_took).multiply(1 / took.sum(axis=1)[:, None])
        student, quiz = ((classmates > 0.5) > took).nonzero()
        names = one_row_each(rows, "quiz", "assessment")["assessment"].fill_null("(no name)")
        missed = pl.DataFrame({"student": student, "assessment": names[quiz], "quiz": quiz})
        missed = missed.sort("student", "quiz").cast({"student": pl.UInt32})
    lists = missed.group_by("student").agg("assessment")
    everyone = pl.DataFrame({"student": pl.int_range(students, dtype=pl.UInt32, eager=True)})
    return everyone.join(lists, "student", "left", maintain_order="left")["assessment"].fill_null(
        []
    )
