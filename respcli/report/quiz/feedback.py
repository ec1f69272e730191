"""A page for each student: their own results against the class's, and nobody else's."""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from respcli.quiz.marks.grouped import one_row_each
from respcli.report.columns import Registry
from respcli.report.document import Report, file_name
from respcli.report.quiz import views
from respcli.report.quiz.summary import Quiz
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
    quiz: Quiz, columns: Registry, mastery: float, title: str | None, named: Sequence[Table]
) -> Iterator[tuple[str, Report]]:
    """Yield each student's page under its file name. The ``named`` tables may hold names."""
    sittings = quiz.sittings.with_columns(
        *_quartiles("mark", "quiz"),
        *_quartiles("total_time", "quiz"),
        in_order=_of_class("rod", (pl.col("rod") == 0).mean()).over("quiz"),
    )
    ledger = quiz.responses.select("sitting", "place", "worth", "credit")
    responses = views.responses(quiz).hstack(ledger)
    responses = responses.with_columns(
        item=pl.lit(quiz.items["id"]).gather("question"),
        label=pl.lit(quiz.items["label"]).gather("question"),
        level=pl.lit(quiz.items["level"]).gather("question"),
        easiness=_of_class("credit", pl.col("easiness")).over("question"),
        median_time=_of_class("time", pl.col("median_time")).over("question"),
    )
    levels = _by_level(quiz, responses, mastery).partition_by("person", as_dict=True)
    answered = responses.partition_by("sitting", as_dict=True)
    lists = (each.frame for each in named if "name" in each.frame.columns)
    names = {person: name for each in lists for person, name in each["person", "name"].rows()}
    alike = Counter(quiz.students["person"].str.to_lowercase())
    taken = sittings.rows_by_key("person", named=True, include_key=True)
    for student in quiz.students.iter_rows(named=True):
        person = student["person"]
        facts = {
            "heading": title,
            "mastery": mastery,
            "least": MIN_CLASS,
            "student": student,
            "name": names.get(person),
            "levels": levels[person,].to_dicts() if (person,) in levels else [],
            "sittings": [(each, answered[each["sitting"],]) for each in taken[person]],
        }
        name = file_name("student", person, alike[person.lower()] > 1)
        yield name, Report("quiz/feedback.html.j2", facts, columns, subject="quiz")


def _by_level(quiz: Quiz, responses: pl.DataFrame, mastery: float) -> pl.DataFrame:
    """Return each student's mark at each cognitive level; those under the target are to revise."""
    rows = responses.filter(pl.col("worth") > 0).drop_nulls("level")
    rows = rows.with_columns(pl.col("level").cast(pl.Enum(quiz.levels)))
    points, worth = pl.col("points").sum(), pl.col("worth").sum()
    levels = one_row_each(
        rows.with_columns(cell=pl.struct("person", "level").rank("dense")),
        "cell",
        *("person", "level"),
        points=points,
        points_available=worth,
        mark=points / worth,
    )
    return levels.with_columns(*_quartiles("mark", "level"), revise=~views.reached("mark", mastery))
