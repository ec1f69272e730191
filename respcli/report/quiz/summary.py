"""A quiz as its report reads it: its marks, joined to labels, levels, order and groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from respcli.quiz.marks.analysis import Analysis, analyse
from respcli.quiz.marks.grouped import one_row_each
from respcli.quiz.rod import add_rod
from respcli.report.labels import with_assessment
from respcli.tables.ids import as_ids, encode, index_of, natural_order
from respcli.tables.kinds.marks import Rules, Unsubmitted
from respcli.tables.responses import BLOOM_RANKS, as_recorded, conform, present, require_groups
from respcli.tables.text import as_text

#: The kinds of record that a reader can look up.
STUDENT, ITEM = "Student", "Item"
#: Selects the columns that hold the places of groups.
GROUPS = "^group.+$"
#: The mark on some responses.
MARK = pl.when(pl.sum("worth") > 0).then(pl.sum("points") / pl.sum("worth"))
_BLOOM_SPELLING = {name.lower(): name for name in BLOOM_RANKS}
_CARRIED = {"cognitive_level": pl.String, "rod": pl.Int64, "rod_level": pl.String}


@dataclass(frozen=True)
class Quiz:
    """The tables of `marks` with what a report adds. Every column exists, if only as nulls.

    An ``item`` is named with its quiz if there are several. In ``responses``, ``place`` counts a
    sitting's items as shown and ``step`` as answered; after each ``turn``, so much time has
    ``elapsed`` and so much of the mark is ``earned``. ``time`` is as recorded, and ``model_time``
    is that of the first imputed copy. ``levels`` runs from lowest to highest. The responses'
    ``group0``, ``group1`` and so on are places in the ``groups`` of each column broken down by.
    """

    analysis: Analysis
    responses: pl.DataFrame
    items: pl.DataFrame
    sittings: pl.DataFrame
    students: pl.DataFrame
    levels: list[str]
    groups: list[pl.Series]

    def has(self, *columns: str) -> bool:
        """Tell whether each of these columns of the responses holds a value."""
        return len(present(self.responses, *columns)) == len(columns)

    @property
    def is_term(self) -> bool:
        """Whether some student took several quizzes."""
        return self.sittings.height > self.students.height

    @property
    def quiz_names(self) -> pl.Series:
        """Each quiz's name, by its number."""
        return self.analysis.quizzes["assessment"].fill_null("(no name)")


def one_row_for(rows: pl.DataFrame, keys: list[str], *kept: str, **each: pl.Expr) -> pl.DataFrame:
    """Return `one_row_each` for the combinations of several ``keys``."""
    cells = rows.with_columns(cell=pl.struct(keys).rank("dense"))
    return one_row_each(cells, "cell", *keys, *kept, **each).drop("cell")


def marks_by_quiz(quiz: Quiz, quizzes: Sequence[int]) -> list[pl.Series]:
    """Return each student's mark on each of these quizzes; null where there is none."""
    parts = quiz.sittings.partition_by("quiz", as_dict=True)
    marks = (parts[each,]["person", "mark"] for each in quizzes)
    return [quiz.students["person"].replace_strict(*each, default=None) for each in marks]


def summarise(
    responses: pl.DataFrame,
    by: Sequence[str] = (),
    rules: Rules | None = None,
    unsubmitted: Sequence[Unsubmitted] = (),
) -> Quiz:
    """Return a quiz's responses with the statistics of its items, sittings and students."""
    imputed = {"time", "time_recorded"} <= set(responses.columns)
    model_time = (pl.col("time") if imputed else pl.lit(None)).cast(pl.Float64, strict=False)
    responses = conform(as_recorded(responses.with_columns(model_time=model_time)))
    if present(responses, "order", "timestamp") and "rod" not in responses.columns:
        responses = add_rod(responses)
    require_groups(responses, by)
    analysis = analyse(responses, rules or Rules(), unsubmitted)
    groups = [encode(_group(responses[name])) for name in by]
    when, level = present(responses, "order", "timestamp"), pl.col("cognitive_level")
    carried = responses.select(
        "model_time",
        *(
            (pl.col(name) if name in responses.columns else pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in _CARRIED.items()
        ),
        *(pl.Series(f"group{place}", codes) for place, (codes, _) in enumerate(groups)),
        order=pl.col(when[0]).to_physical() if when else pl.lit(None, pl.Int32),
    ).with_columns(level=level.str.to_lowercase().replace_strict(_BLOOM_SPELLING, default=level))
    ledger = analysis.ledger
    rows = ledger.with_columns(carried[ledger["row"]])
    if ledger["row"].has_nulls():
        # A response that was filled in takes these from its sitting, or else from its question.
        for name in rows.select(GROUPS, "rod", "rod_level").columns:
            own = rows.select("sitting", name).drop_nulls().unique()["sitting"].is_unique().all()
            rows = rows.with_columns(pl.col(name).forward_fill().over("sitting" if own else "slot"))
    items = _items(analysis.items, rows)
    of_item = items.select("item", "easiness", "median_time", "label", "level")
    rows = _in_order(rows)
    rows = rows.with_columns(of_item[rows["question"]])
    pace = (pl.col("time") / pl.col("median_time")).median()
    ways = one_row_each(rows, "sitting", "rod", "rod_level", pace=pace)
    student = index_of(analysis.sittings["person"], analysis.students["person"])
    sittings = analysis.sittings.with_columns(*ways, student=student)
    found = natural_order(items["level"].drop_nulls()).to_list()
    levels = sorted(found, key=lambda name: BLOOM_RANKS.get(name, len(BLOOM_RANKS)))
    students = _students(analysis, sittings)
    return Quiz(analysis, rows, items, sittings, students, levels, [names for _, names in groups])


def _group(values: pl.Series) -> pl.Series:
    return (as_ids if values.dtype.is_float() else as_text)(values).fill_null("(missing)")


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Without a position, items count as shown in the order of the item table."""
    rows = rows.sort("sitting", "position", "question", "slot", nulls_last=True)
    count = pl.int_range(1, pl.len() + 1).over("sitting")
    rows = rows.with_columns(place=count, step=pl.col("order").rank("ordinal").over("sitting"))
    elapsed = pl.col("time").fill_null(0).cum_sum().over("sitting")
    earned = (pl.col("points").cum_sum() / pl.col("worth").sum()).over("sitting")
    drawn = pl.when(elapsed > 0, earned.is_finite())
    return (
        rows.sort("sitting", "step", "place", nulls_last=True)
        .with_columns(turn=count, elapsed=drawn.then(elapsed), earned=drawn.then(earned))
        .sort("quiz", "sitting", "place")
    )


def _items(items: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    time = pl.col("time")
    more = one_row_each(
        rows.drop_nulls("question"),
        "question",
        level=pl.col("level").drop_nulls().first(),
        shown=pl.len(),
        # The standard error of a normal sample's median is 1.25 times its mean's.
        log_time_se=1.25 * time.log().std() / time.count().sqrt(),
        replaced=(
            pl.col("model_time").is_not_null() & time.ne_missing(pl.col("model_time"))
        ).mean(),
    )
    return items.with_columns(*more, id="item", item=with_assessment(items, "item"))


def _students(analysis: Analysis, sittings: pl.DataFrame) -> pl.DataFrame:
    """Over a term, a student's figures are averages over their sittings."""
    averaged = {"pace", "total_time", "rod", "mark_before", "draw_effect"} & {*sittings.columns}
    more = one_row_each(
        sittings,
        "student",
        **{name: pl.col(name).mean() for name in sorted(averaged)},
        **{name: pl.col(name).sum() for name in ("points_available", "n_unanswered", "n_unmarked")},
        points=pl.when(pl.col("points").count() > 0).then(pl.col("points").sum()),
    )
    return analysis.students.with_columns(more.drop("student"))
