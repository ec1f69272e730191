"""A term: each student's marks over several quizzes, their trend, and the quizzes missed."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import stdtrit

from respcli.errors import InputError
from respcli.quiz.marks.grouped import numbered, one_row_each
from respcli.tables.responses import present
from respcli.wording import listing

#: Quizzes that a trend needs, and the share of steady students that it is called clear for.
MIN_QUIZZES, FALSE_TREND = 3, 0.01
RISING, FALLING = "rising", "falling"
#: As the whole of --quiz-order, it says that the quizzes' names are in their order.
BY_NAME = "by-name"


def in_sequence(quiz: pl.Series, responses: pl.DataFrame, stated: Sequence[str]) -> pl.DataFrame:
    """Return each response's ``quiz`` number in the term, and ``when`` it was given.

    ``quiz`` numbers them by name. A stated order comes before dates. With neither, the numbers
    stay and ``when`` is null.
    """
    dated = (responses[name] for name in present(responses, "sitting_date", "timestamp"))
    dates = [each.cast(pl.Datetime).to_physical() for each in dated if each.dtype.is_temporal()]
    when = pl.coalesce(*dates, pl.lit(None, pl.Float64))
    if list(stated) == [BY_NAME]:
        when = pl.col("quiz")
    elif stated:
        names = responses["assessment"] if "assessment" in responses.columns else pl.Series([None])
        if len(set(stated)) < len(stated) or set(stated) != set(names.unique()):
            raise InputError(
                "--quiz-order must name each quiz once (the table has "
                f"{listing(names.drop_nulls().unique().sort(), 20) or 'one'}), or be {BY_NAME}."
            )
        when = pl.lit(names.cast(pl.Enum(stated)).to_physical())
    rows = quiz.to_frame("quiz").with_columns(when=when.cast(pl.Float64))
    usual = one_row_each(rows, "quiz", usual=pl.col("when").median())["usual"]
    if usual.has_nulls() or usual.n_unique() == 1:
        return rows.with_columns(when=pl.lit(None, pl.Float64))
    return rows.select(
        quiz=(usual.rank("ordinal") - 1).gather(quiz),
        when=pl.col("when").fill_null(usual.gather(quiz)),
    )


def students_of(sittings: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each student, from sittings with their ``quiz`` numbers.

    ``mark`` averages the quizzes taken, and ``mark_with_missed`` counts the missed ones as 0.
    ``trend`` is the least-squares change, from one quiz to the next, in the student's lead over
    the class; so an easy quiz lifts nobody's. It is judged against everyone's scatter. A student
    who took the quizzes in another order than the class is followed in their own.
    """
    mark, lead, step = pl.col("mark"), pl.col("lead"), pl.col("step")
    turn = pl.col("quiz").sort().gather(pl.col("when").rank("min") - 1).over("person")
    rows = sittings.with_columns(
        student=numbered(sittings, "person"),
        lead=mark - mark.mean().over("quiz"),
        step=pl.when(mark.is_not_null()).then(turn.cast(pl.Float64)),
    ).with_columns(pl.col("lead", "step") - pl.col("lead", "step").mean().over("student"))
    students = one_row_each(
        rows,
        "student",
        "person",
        n_quizzes=pl.len(),
        marked=mark.count(),
        mark=mark.mean(),
        best_since=pl.col("best_since").mean(),
        latest=pl.col("best_since").sort_by("when").drop_nulls().last(),
        class_mark=pl.col("class_mark").mean(),
        turns=step.drop_nulls().n_unique(),
        xx=(step * step).sum(),
        xy=(step * lead).sum(),
        yy=(lead * lead).sum(),
    )
    trend = pl.when(pl.col("turns") >= MIN_QUIZZES).then(pl.col("xy") / pl.col("xx"))
    students = students.with_columns(trend=trend, missed=_missed(rows, students.height))
    fitted = students.drop_nulls("trend")
    free = int((fitted["marked"] - 2).sum())
    scatter = (fitted["yy"] - fitted["trend"] * fitted["xy"]).to_numpy().sum() / max(free, 1)
    spread = stdtrit(max(free, 1), 1 - FALSE_TREND / 2) * np.sqrt(max(scatter, 1e-12))
    margin = float(spread) / pl.col("xx").sqrt()
    n_missed = pl.col("missed").list.len()
    return students.drop("student").with_columns(
        n_missed=n_missed,
        missed=pl.when(n_missed > 0).then(pl.col("missed").list.join(", ")),
        mark_with_missed=mark * pl.col("marked") / (pl.col("marked") + n_missed),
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
    if students == rows.height:
        return pl.repeat(None, students, dtype=pl.List(pl.String), eager=True).fill_null([])
    from scipy.sparse import csr_array  # One quiz need not wait for this import.

    took = csr_array((np.ones(rows.height), rows.select("student", "quiz").to_numpy().T))
    also_took = (took.T @ took).multiply(1 / took.sum(axis=0)[:, None])
    classmates = (took @ also_took).multiply(1 / took.sum(axis=1)[:, None])
    names = one_row_each(rows, "quiz", "assessment")["assessment"].fill_null("(no name)").to_list()
    missed = ((classmates > 0.5) > took).tolil().rows
    return pl.Series([[names[quiz] for quiz in own] for own in missed], dtype=pl.List(pl.String))
