"""A page for each student: their own results against the class's, and nobody else's."""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from respcli.report.document import Report, file_name
from respcli.report.quiz.summary import MARK, one_row_for
from respcli.report.quiz.views import View
from respcli.tables.contents import Table

#: A figure of fewer students is left out, since it would tell too much about each.
MIN_CLASS = 10


def _of_class(column: str, figure: pl.Expr) -> pl.Expr:
    return pl.when(pl.col(column).count() >= MIN_CLASS).then(figure)


def _quartiles(column: str, *within: str) -> Iterator[pl.Expr]:
    for name, cut in (("low", 0.25), ("middle", 0.5), ("high", 0.75)):
        figure = _of_class(column, pl.col(column).quantile(cut, "linear"))
        yield figure.over(within).alias(f"{column}_{name}")


def feedback_pages(
    view: View, title: str | None, named: Sequence[Table]
) -> Iterator[tuple[str, Report]]:
    """Yield each student's page under its file name. The ``named`` tables may hold names."""
    quiz = view.quiz
    sittings = quiz.sittings.with_columns(
        *_quartiles("mark", "quiz"),
        *_quartiles("total_time", "quiz"),
        in_order=_of_class("rod", (pl.col("rod") == 0).mean()).over("quiz"),
    )
    responses = view.responses(
        "sitting", "question", "place", "credit", "label", "level"
    ).with_columns(
        item=pl.lit(quiz.items["id"]).gather("question"),
        easiness=_of_class("credit", pl.col("easiness")).over("question"),
        median_time=_of_class("time", pl.col("median_time")).over("question"),
    )
    levels = _by_level(view).rows_by_key("person", named=True)
    answered = responses.partition_by("sitting", as_dict=True)
    lists = (each.frame for each in named if "name" in each.frame.columns)
    names = {person: name for each in lists for person, name in each["person", "name"].rows()}
    alike = Counter(quiz.students["person"].str.to_lowercase())
    taken = sittings.rows_by_key("person", named=True, include_key=True)
    for student in quiz.students.iter_rows(named=True):
        person = student["person"]
        facts = {
            "heading": title,
            "mastery": view.mastery,
            "least": MIN_CLASS,
            "student": student,
            "name": names.get(person),
            "levels": levels.get(person),
            "sittings": [(each, answered[each["sitting"],]) for each in taken[person]],
        }
        name = file_name("student", person, alike[person.lower()] > 1)
        yield name, Report("quiz/feedback.html.j2", facts, view.columns, subject="quiz")


def _by_level(view: View) -> pl.DataFrame:
    """Return each student's mark at each cognitive level; those under the target are to revise."""
    rows = view.quiz.responses.filter(pl.col("worth") > 0).drop_nulls("level")
    rows = rows.with_columns(pl.col("level").cast(pl.Enum(view.quiz.levels)))
    totals = {"points": pl.sum("points"), "points_available": pl.sum("worth")}
    levels = one_row_for(rows, ["person", "level"], **totals, mark=MARK)
    return levels.with_columns(*_quartiles("mark", "level"), revise=~view.reached("mark"))
