"""The tables behind a quiz's pages: what templates list, beyond the summary's own."""

from typing import Any

import polars as pl

from respcli.quiz.marks import contacts, keys
from respcli.report.labels import with_assessment
from respcli.report.quiz.findings import REMEDIED
from respcli.report.quiz.summary import Quiz, marks_by_quiz

#: Answers listed for an item; free text has as many as there are students.
MAX_OPTIONS = 8
#: Quizzes that get a column of the term's table; a student's record lists them all.
MAX_QUIZZES = 20


def reached(mark: str, mastery: float) -> pl.Expr:
    """Tell whether a column of marks reaches the target."""
    return pl.col(mark).round(9) >= mastery


def headline(quiz: Quiz, mastery: float) -> dict[str, Any]:
    """Return the class's figures."""
    marks = quiz.students.select(pl.mean("mark"), reached=reached("mark", mastery).mean())
    shares = {name: (pl.col("rod_level") == name).mean() for name in ("low", "medium", "high")}
    ways = quiz.sittings.select(
        pl.median("total_time"), in_order=(pl.col("rod") == 0).mean(), **shares
    )
    return marks.hstack(ways).row(0, named=True)


def behind(quiz: Quiz, mastery: float) -> pl.DataFrame:
    """Return those who may need help, with their ``haste``: 1 if very quick, -1 if very slow."""
    return contacts.may_need_help(quiz.students, mastery).with_columns(
        haste=(pl.col("pace") < 0.5).cast(int) - (pl.col("pace") > 2),
        best_since=pl.when(pl.col("best_since") > pl.col("mark") + 1e-6).then("best_since"),
    )


def regraded(quiz: Quiz) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the students whose mark rose, and those whose mark fell, the largest change first."""
    rows = quiz.students.with_columns(change=(pl.col("mark") - pl.col("mark_before")).round(9))
    rows = rows.sort(-pl.col("change").abs(), maintain_order=True)
    return rows.filter(pl.col("change") > 0), rows.filter(pl.col("change") < 0)


def held_back_by_draw(quiz: Quiz, mastery: float) -> pl.Series:
    """Return the students who missed the target, and would have reached it with an even draw."""
    rows = quiz.sittings.filter(reached("mark_even_draw", mastery), ~reached("mark", mastery))
    return rows["person"].unique(maintain_order=True)


def pools(quiz: Quiz) -> pl.DataFrame:
    """Return the pools under the names that the report gives them and their items."""
    names = (with_assessment(quiz.items, name) for name in ("pool", "hardest", "easiest"))
    return quiz.analysis.pools.with_columns(names)


def key_doubt(quiz: Quiz) -> dict[str, Any]:
    """Return how far the items could be judged, and the keys that the results leave undecided."""
    judged = quiz.items.filter(pl.max_horizontal("n", "n_times") >= keys.MIN_RESPONSES)
    items = quiz.items.filter(~REMEDIED).drop_nulls("key_check")
    return {
        "judged": judged.height,
        "has_peers": judged.drop_nulls("level").filter(pl.len().over("level") >= 3).height > 0,
        "checked": items,
        "undecided": items.filter(key_check=keys.UNDECIDED).sort("easiness", "question")["item"],
        "too_few": quiz.has("credit") and keys.too_few_for_keys(items),
    }


def options(quiz: Quiz) -> pl.DataFrame:
    """Return each item's commonest answers, and its commonest credited one.

    An item whose answers all differ, such as an essay, has none.
    """
    given = pl.col("answer").is_not_null()
    rows = quiz.analysis.options.filter((given & (pl.col("n") > 1)).any().over("question"))
    rank = pl.col("n").rank("ordinal", descending=True)
    credited = (pl.col("credit") > 0).fill_null(False)
    best = credited & (rank.over("question", credited) == 1)
    rows = rows.filter((rank.over("question") <= MAX_OPTIONS) | best)
    return rows.with_columns(item=pl.lit(quiz.items["item"]).gather("question"))


def term(quiz: Quiz) -> tuple[pl.DataFrame, dict[str, str]]:
    """Return the students with a column for each of the last quizzes, and those quizzes."""
    shown = range(len(quiz.quiz_names))[-MAX_QUIZZES:]
    names = {f"quiz{place}": quiz.quiz_names[place] for place in shown}
    marks = dict(zip(names, marks_by_quiz(quiz, shown), strict=True))
    return quiz.students.with_columns(**marks), names


def responses(quiz: Quiz) -> pl.DataFrame:
    """Return each response as a record lists it, with its ``state`` if that is unusual."""
    state = pl.coalesce(
        pl.when("dropped").then(pl.lit("dropped")),
        pl.when("full_credit").then(pl.lit("full credit for all")),
        pl.when("missing").then(pl.lit("no response")),
        pl.when(pl.col("status") != "answered").then("status"),
        pl.when(pl.col("credit").is_null() & quiz.has("credit")).then(pl.lit("not marked")),
    )
    counted = pl.when((pl.col("worth") > 0) | (pl.col("points") != 0))
    return quiz.responses.select(
        *("person", "item", "question", "step", "answer", "time", "easiness", "median_time"),
        points=counted.then("points"),
        points_available="worth",
        state=state,
    )
