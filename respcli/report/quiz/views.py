"""A quiz against its target mark: the tables that its pages list, beyond the summary's own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from respcli.quiz.imputation.impute import MAX_ITEM_SHARE
from respcli.quiz.marks import contacts
from respcli.report.columns import Registry
from respcli.report.labels import shortened, with_assessment
from respcli.report.quiz import findings
from respcli.report.quiz.columns import quiz_columns
from respcli.report.quiz.summary import GROUPS, Quiz, marks_by_quiz

#: Answers listed for an item, since free text has as many as there are students; quizzes that get
#: a column of the term's table; and students in need of help who are in any sample of the class.
MAX_OPTIONS, MAX_QUIZZES, MAX_LISTED = 8, 20, 30
#: Beyond this many items, panels and labels give way to one compact mark an item.
FEW_ITEMS = 42


@dataclass(frozen=True)
class View:
    """What templates and figures read. Figures highlight the ``picked`` student."""

    quiz: Quiz
    mastery: float
    picked: str | None = None

    @cached_property
    def columns(self) -> Registry:
        """How each column is headed and written."""
        return quiz_columns(self.mastery)

    def reached(self, mark: str) -> pl.Expr:
        """Tell whether a column of marks reaches the target."""
        return pl.col(mark).round(9) >= self.mastery

    @cached_property
    def headline(self) -> dict[str, Any]:
        """The class's figures."""
        marks = self.quiz.students.select(pl.mean("mark"), reached=self.reached("mark").mean())
        shares = {name: (pl.col("rod_level") == name).mean() for name in ("low", "medium", "high")}
        in_order = (pl.col("rod") == 0).mean()
        ways = self.quiz.sittings.select(pl.median("total_time"), in_order=in_order, **shares)
        return marks.hstack(ways).row(0, named=True)

    @cached_property
    def behind(self) -> pl.DataFrame:
        """Those who may need help, with ``best_since`` only if a later attempt was better."""
        better = pl.when(pl.col("best_since") > pl.col("mark") + 1e-6).then("best_since")
        return contacts.may_need_help(self.quiz.students, self.mastery).with_columns(better)

    @cached_property
    def listed(self) -> list[str]:
        """The students who are drawn even in a sampled class."""
        return [*filter(None, [self.picked]), *self.behind["person"][:MAX_LISTED]]

    def regraded(self, sign: int) -> pl.Series:
        """Return the students whose mark rose (1) or fell (-1), the largest change first."""
        change = sign * (pl.col("mark") - pl.col("mark_before")).round(9)
        return self.quiz.students.filter(change > 0).sort(-change, maintain_order=True)["person"]

    def held_back_by_draw(self) -> pl.Series:
        """Return those who missed the target, and would have reached it with an even draw."""
        rows = self.quiz.sittings.filter(self.reached("mark_even_draw"), ~self.reached("mark"))
        return rows["person"].unique(maintain_order=True)

    @cached_property
    def found(self) -> findings.Found:
        """What the checks of items picked."""
        return findings.item_findings(self.quiz)

    @cached_property
    def items(self) -> pl.DataFrame:
        """The items with their remarks. Among many, only those with one are ``named``, and lead."""
        items, remarks = self.quiz.items, findings.item_remarks(self.quiz, self.found)
        return items.with_columns(
            remarks,
            pool=pl.when(pl.col("pool").is_not_null()).then(with_assessment(items, "pool")),
            named=(remarks != "") | (items.height <= FEW_ITEMS),
            much_replaced=pl.col("replaced") > MAX_ITEM_SHARE,
        ).sort(~pl.col("named"), maintain_order=True)

    @cached_property
    def pools(self) -> pl.DataFrame:
        """The pools, with the ``lower`` and ``upper`` end of their variants' easiness."""
        ends = self.items.group_by("pool").agg(lower=pl.min("easiness"), upper=pl.max("easiness"))
        pools = self.quiz.analysis.pools.with_columns(with_assessment(self.quiz.items, "pool"))
        return pools.join(ends, "pool", "left", maintain_order="left")

    @cached_property
    def comparison(self) -> pl.DataFrame:
        """Each question in one class against the others."""
        return self.quiz.analysis.comparison.with_columns(with_assessment(self.quiz.items, "item"))

    @cached_property
    def options(self) -> pl.DataFrame:
        """Each item's commonest answers, and its commonest credited one.

        An item whose answers all differ, such as an essay, has none.
        """
        given = pl.col("answer").is_not_null()
        rows = self.quiz.analysis.options.filter((given & (pl.col("n") > 1)).any().over("question"))
        rank = pl.col("n").rank("ordinal", descending=True)
        credited = (pl.col("credit") > 0).fill_null(False)
        best = credited & (rank.over("question", credited) == 1)
        rows = rows.filter((rank.over("question") <= MAX_OPTIONS) | best)
        return rows.with_columns(item=pl.lit(self.quiz.items["item"]).gather("question"))

    def term(self) -> tuple[pl.DataFrame, dict[str, str]]:
        """Return the students with a column for each of the last quizzes, and those quizzes."""
        shown = range(len(self.quiz.quiz_names))[-MAX_QUIZZES:]
        names = {f"quiz{place}": self.quiz.quiz_names[place] for place in shown}
        marks = dict(zip(names, marks_by_quiz(self.quiz, shown), strict=True))
        return self.quiz.students.with_columns(**marks), names

    def responses(self, *more: str) -> pl.DataFrame:
        """Return each response as a record lists it, with its ``state`` if that is unusual."""
        state = pl.coalesce(
            findings.REMEDY,
            pl.when("missing").then(pl.lit("no response")),
            pl.when(pl.col("status") != "answered").then("status"),
            pl.when(pl.col("credit").is_null() & self.quiz.has("credit")).then(
                pl.lit("not marked")
            ),
        )
        return self.quiz.responses.select(
            *("person", "item", "step", "answer", "time", "easiness", "median_time", *more),
            points=pl.when((pl.col("worth") > 0) | (pl.col("points") != 0)).then("points"),
            points_available="worth",
            state=state,
        )

    @cached_property
    def own(self) -> dict[str, pl.DataFrame]:
        """What figures draw of a student who is highlighted, for every student."""
        name = pl.lit(shortened(self.quiz.quiz_names, 30)).gather("quiz")
        drawn = ("person", "item", "place", "step", "elapsed", "earned", GROUPS)
        return {
            "mark": self.quiz.students.select("person", "mark"),
            "sittings": self.quiz.sittings.select("person", "quiz", "mark"),
            "responses": self.quiz.responses.select(*drawn, name=name),
        }
