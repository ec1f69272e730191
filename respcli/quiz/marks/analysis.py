"""From the ledger to a row for each sitting, item, option, pool, student and quiz."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from respcli.errors import InputError
from respcli.quiz.marks.classes import compare_classes
from respcli.quiz.marks.grouped import one_row_each
from respcli.quiz.marks.items import item_statistics, option_statistics
from respcli.quiz.marks.keys import check_keys
from respcli.quiz.marks.ledger import UNANSWERED, ledger
from respcli.quiz.marks.pools import compare_variants
from respcli.quiz.marks.reliability import reliability
from respcli.quiz.marks.term import students_of
from respcli.tables.kinds.marks import Rules, Unsubmitted
from respcli.tables.responses import present
from respcli.wording import count

#: The mark that each rule of `ingest --attempt` would give.
ATTEMPTS = ("first_mark", "last_mark", "best_mark")
_UNSUBMITTED = {"person": pl.String, "assessment": pl.String, "began": pl.Boolean}


@dataclass(frozen=True)
class Analysis:
    """The tables of `marks` with the ledger that they come from, and its numbers to join them by.

    Sittings and students also have ``class_mark``, the class's mark on their own items, and
    ``best_since``, their mark or a later attempt's if that is better.
    """

    ledger: pl.DataFrame
    sittings: pl.DataFrame
    items: pl.DataFrame
    options: pl.DataFrame
    pools: pl.DataFrame
    students: pl.DataFrame
    quizzes: pl.DataFrame
    comparison: pl.DataFrame
    unsubmitted: pl.DataFrame
    rules: Rules
    notes: list[str]

    @property
    def ordered(self) -> bool:
        """Whether the order of the quizzes is known."""
        return self.sittings["when"].count() > 0


def analyse(
    responses: pl.DataFrame, rules: Rules, unsubmitted: Sequence[Unsubmitted] = ()
) -> Analysis:
    """Mark one conformed copy of the responses. Without scores, every mark is null."""
    rows, notes = ledger(responses, rules)
    if rules.drop_items and not rows["counts"].any():
        raise InputError("--drop-item leaves no item that earns points. Keep at least one.")
    items = item_statistics(rows)
    items = items.hstack(check_keys(rows, items))
    sittings, mark = _sittings(rows, responses), pl.col("mark")
    if rules.regrade:
        earlier = ledger(responses, Rules(missing=rules.missing))[0]
        before = _sittings(earlier, responses)
        sittings = sittings.with_columns(points_before=before["points"], mark_before=before["mark"])
        sittings = sittings.join(
            _falls(rows, earlier, sittings), "sitting", "left", maintain_order="left"
        )
    pools, lead = compare_variants(rows, items.height)
    if pools.height:
        luck = pl.Series(lead).gather(rows["question"]).fill_null(0) * rows["worth"]
        gained = one_row_each(rows.with_columns(luck=luck), "sitting", luck=pl.col("luck").sum())
        effect = (pl.lit(gained["luck"]) / pl.col("points_available")).fill_nan(None)
        even = (mark - effect).clip(mark.clip(upper_bound=0), mark.clip(lower_bound=1))
        sittings = sittings.with_columns(draw_effect=mark - even, mark_even_draw=even)
    quizzes = _quizzes(rows, sittings)
    if (partly := quizzes.filter(pl.col("n_alpha") < pl.col("n"))).height:
        shares = (
            f"{used:,} of {size:,}" + (f" in {name}" if quizzes.height > 1 else "")
            for name, used, size in partly["assessment", "n_alpha", "n"].rows()
        )
        notes.append(
            "Alpha and the standard error of a mark rest on the students who were marked on the "
            f"same questions: {', '.join(shares)}."
        )
    return Analysis(
        *(rows, sittings, items, option_statistics(rows, sittings["mark"]), pools),
        *(students_of(sittings), quizzes, compare_classes(rows)),
        pl.DataFrame([*map(tuple, unsubmitted)], _UNSUBMITTED, orient="row"),
        *(rules, notes + _other_attempts(sittings)),
    )


def recorded_mark(sittings: pl.DataFrame) -> pl.Series:
    """Return each mark before regrading: the export's own total, if it states one."""
    names = [name for name in ("stated_mark", "mark_before", "mark") if name in sittings.columns]
    return sittings.select(pl.coalesce(names)).to_series()


def _sittings(rows: pl.DataFrame, responses: pl.DataFrame) -> pl.DataFrame:
    points, worth, time = pl.col("points").sum(), pl.col("worth").sum(), pl.col("time")
    usual = pl.col("credit").mean()
    easiness = pl.when(pl.col("question").is_null()).then(usual.over("slot"))
    sittings = one_row_each(
        rows.with_columns(expected=easiness.otherwise(usual.over("question")) * pl.col("worth")),
        "sitting",
        *("quiz", "person", "assessment", "row"),
        # A score is a quotient of points, so its product with them can miss by a last bit.
        points=pl.when(worth > 0).then(points.round(9)),
        points_available=worth.round(9),
        points_in_all=(pl.col("max_score") * pl.col("scored")).sum().round(9),
        mark=pl.when(worth > 0).then((points / worth).round(12)),
        class_mark=pl.col("expected").sum() / worth,
        n_unanswered=(pl.col("counts") & (UNANSWERED | pl.col("missing"))).sum(),
        n_unmarked=(pl.col("counts") & pl.col("credit").is_null()).sum(),
        total_time=pl.when(time.count() > 0).then(time.sum()),
        when=pl.col("when").median(),
    )
    sittings = sittings.with_columns(
        responses[name].gather(sittings["row"])
        for name in present(responses, *ATTEMPTS, "later_mark", "stated_mark")
    )
    best = pl.max_horizontal("mark", *present(sittings, "later_mark"))
    return sittings.drop("row").with_columns(best_since=best)


def _falls(rows: pl.DataFrame, earlier: pl.DataFrame, sittings: pl.DataFrame) -> pl.DataFrame:
    """Return, for each sitting whose mark fell, the items that now do less to hold it up."""
    fell = sittings.filter(pl.col("mark") < pl.col("mark_before") - 1e-9)
    points, had, mark = pl.col("points"), pl.col("had"), pl.col("mark_before")
    causes = (
        rows.with_columns(had=earlier["points"], was_worth=earlier["worth"])
        .join(fell["sitting", "mark_before"], "sitting", maintain_order="left")
        .filter(points - mark * pl.col("worth") < had - mark * pl.col("was_worth") - 1e-9)
    )
    now, before, most = (
        pl.col(name).round(2).cast(pl.String).str.strip_suffix(".0")
        for name in ("points", "had", "max_score")
    )
    item = pl.col("item").fill_null("A question")
    why = pl.coalesce(
        pl.when("dropped").then(
            pl.format("{} was dropped, where they had {} of {}", item, before, most)
        ),
        pl.format("{}: “{}” now earns {} of {}, not {}", item, "answer", now, most, before),
        pl.format("{} now counts, and has no answer", item),
    )
    return causes.group_by("sitting").agg(fell_because=why.str.join("; "))


def _other_attempts(sittings: pl.DataFrame) -> list[str]:
    others = [
        f"--attempt {name.removesuffix('_mark')} would change {count(int(changed), 'mark')}"
        for name in present(sittings, *ATTEMPTS)
        if (changed := ((sittings[name] - recorded_mark(sittings)).abs() > 1e-6).sum())
    ]
    return [f"Some students had several attempts: {', and '.join(others)}."] if others else []


def _quizzes(rows: pl.DataFrame, sittings: pl.DataFrame) -> pl.DataFrame:
    mark = pl.col("mark")
    spread = {"mean": mark.mean(), "median": mark.median(), "sd": mark.std()}
    quizzes = one_row_each(sittings, "quiz", "assessment", n=pl.len(), **spread)
    parts = rows.select("quiz", "sitting", "slot", "points", "worth").sort("quiz")
    precision = list(map(reliability, parts.partition_by("quiz")))
    columns = {"alpha": pl.Float64, "standard_error": pl.Float64, "n_alpha": pl.Int64}
    return quizzes.hstack(pl.DataFrame(precision, columns, orient="row"))
