"""Plain statistics of a quiz: one row an item, and one row a student.

Sums are taken with ``over`` and not ``group_by``, whose last bits vary between runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from respcli.quiz.rod import add_rod
from respcli.report.labels import with_assessment
from respcli.tables.ids import encode
from respcli.tables.responses import BLOOM_LEVELS, ROLES, as_recorded, conform, present
from respcli.tables.text import as_text

NO_LEVEL = "No level"
_UNANSWERED = pl.col("status").is_in(["omitted", "not reached"])


@dataclass(frozen=True)
class Quiz:
    """A quiz with recorded times only. Every role's column exists, if only as nulls.

    ``responses`` also has ``student`` (one sitting), ``credit`` (the score, or 0 if
    unanswered), ``rest`` (how far the student's other scores lie above the class's) and
    ``level``. ``levels`` runs from lowest to highest.
    """

    responses: pl.DataFrame
    items: pl.DataFrame
    students: pl.DataFrame
    levels: list[str]

    def has(self, *columns: str) -> bool:
        """Tell whether each of these columns holds a value."""
        return len(present(self.responses, *columns)) == len(columns)


def summarise(responses: pl.DataFrame, by: Sequence[str] = ()) -> Quiz:
    """Return a quiz's responses with the statistics of its items and students.

    The columns named in ``by`` are kept as text, in ``group 0``, ``group 1`` and so on.
    """
    responses = conform(as_recorded(responses))
    if present(responses, "order", "timestamp") and "rod" not in responses.columns:
        responses = add_rod(responses)
    wanted = {**ROLES, "rod": pl.Int64, "rod_level": pl.String}
    responses = responses.select(
        *(
            (pl.col(name) if name in responses.columns else pl.lit(None, dtype)).alias(name)
            for name, dtype in wanted.items()
        ),
        *(_group(responses[name]).alias(f"group {place}") for place, name in enumerate(by)),
    )
    if not present(responses, "order"):
        responses = responses.with_columns(order=pl.col("timestamp").to_physical())
    surplus = pl.col("score") - pl.col("easiness")
    others = pl.col("score").count().over("student") - 1
    responses = (
        responses.with_columns(
            student=with_assessment(responses, "person"),
            item=with_assessment(responses, "item"),
            level=standard_levels(pl.col("cognitive_level")),
        )
        .with_columns(easiness=pl.col("score").mean().over("item"))
        .with_columns(
            rest=(surplus.sum().over("student") - surplus) / others,
            credit=pl.col("score").fill_null(pl.when(_UNANSWERED).then(0.0)),
            pace=pl.col("time") / pl.col("time").median().over("item"),
        )
        .with_columns(pl.col("rest").fill_nan(None))
    )
    found = set(responses["level"].drop_nulls().unique())
    levels = [name for name in BLOOM_LEVELS if name in found] + sorted(found - set(BLOOM_LEVELS))
    return Quiz(responses, _items(responses), _students(responses), levels)


def one_row_each(frame: pl.DataFrame, key: str, **statistics: pl.Expr) -> pl.DataFrame:
    """Return the statistics for each value of a text column, in natural order."""
    rows = frame.select(key, **{name: each.over(key) for name, each in statistics.items()})
    rows = rows.unique(key, keep="first", maintain_order=True)
    return rows.with_columns(pl.selectors.float().fill_nan(None))[encode(rows[key])[0].argsort()]


def _group(values: pl.Series) -> pl.Series:
    text = as_text(values)
    return (text.str.strip_suffix(".0") if values.dtype.is_float() else text).fill_null("(missing)")


def standard_levels(written: pl.Expr) -> pl.Expr:
    """Return cognitive levels with Bloom's in their standard letter case."""
    spelling = {name.lower(): name for name in BLOOM_LEVELS}
    return written.str.to_lowercase().replace_strict(spelling, default=written)


def _items(responses: pl.DataFrame) -> pl.DataFrame:
    score, time = pl.col("score"), pl.col("time")
    return one_row_each(
        responses,
        "item",
        level=pl.col("level").drop_nulls().first(),
        shown=pl.len(),
        n=score.count(),
        easiness=score.mean(),
        easiness_se=score.std() / score.count().sqrt(),
        agreement=pl.corr("score", "rest"),
        n_options=pl.col("n_options").max(),
        n_timed=time.count(),
        median_time=time.median(),
        # The standard error of a normal sample's median is 1.25 times its mean's.
        log_time_se=1.25 * time.log().std() / time.count().sqrt(),
    )


def _students(responses: pl.DataFrame) -> pl.DataFrame:
    return one_row_each(
        responses,
        "student",
        shown=pl.len(),
        unanswered=_UNANSWERED.sum(),
        mark=pl.col("credit").mean(),
        class_mark=pl.col("easiness").filter(pl.col("credit").is_not_null()).mean(),
        total_time=pl.when(pl.col("time").count() > 0).then(pl.col("time").sum()),
        pace=pl.col("pace").median(),
        rod=pl.col("rod").first(),
        rod_level=pl.col("rod_level").cast(pl.String).first(),
    )
