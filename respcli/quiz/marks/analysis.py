"""From the ledger to a row for each sitting, item, option, pool, student and quiz."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from respcli.errors import InputError
from respcli.quiz.marks.classes import compare_classes
from respcli.quiz.marks.grouped import one_row_each
from respcli.quiz.marks.items import item_statistics, option_statistics, reliability
from respcli.quiz.marks.keys import check_keys
from respcli.quiz.marks.ledger import UNANSWERED, ledger
from respcli.quiz.marks.pools import compare_variants
from respcli.quiz.marks.term import students_of
from respcli.tables.kinds.marks import Rules, Unsubmitted
from respcli.tables.responses import present
from respcli.wording import count, listing

#: The mark that each rule of `ingest --attempt` would give.
ATTEMPTS = ("first_mark", "last_mark", "best_mark")
_UNSUBMITTED = {"person": pl.String, "assessment": pl.String, "began": pl.Boolean}


@dataclass(frozen=True)
class Analysis:
    """The tables of `marks` with the ledger that they come from, and its numbers to join them by.

    Sittings and students also have ``class_mark``, the class's mark on their own items, and
    ``best_since``, their mark or a later attempt's if that is better. A sitting's ``recorded``
    mark is the one before regrading, by the export's own total if it has one; ``regraded`` adds
    what regrading changed.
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
        recorded = pl.coalesce(before["recorded"], mark)
        sittings = sittings.with_columns(
            points_before=before["points"],
            mark_before=before["mark"],
            recorded=recorded,
            regraded=recorded + (mark - before["mark"]).fill_null(0).round(9),
            fell_because=_falls(rows, earlier, sittings["mark"], before["mark"]),
        )
    pools, lead = compare_variants(rows, items.height)
    if pools.height:
        luck = (pl.col("lead") * pl.col("worth")).sum() / pl.col("worth").sum()
        drawn = rows.with_columns(lead=pl.Series(lead).gather(rows["question"]))
        even = (mark - one_row_each(drawn, "sitting", luck=luck)["luck"]).clip(
            mark.clip(upper_bound=0), mark.clip(lower_bound=1)
        )
        sittings = sittings.with_columns(draw_effect=mark - even, mark_even_draw=even)
    quizzes = _quizzes(rows, sittings)
    for name, size, used in quizzes["assessment", "n", "n_alpha"].rows():
        if used and used < size:
            notes.append(
                "Alpha and the standard error of a mark rest on the students who were marked on "
                f"the same questions: {used:,} of {size:,}{f' in {name}' if name else ''}."
            )
    return Analysis(
        *(rows, sittings, items, option_statistics(rows, sittings["mark"]), pools),
        *(students_of(sittings), quizzes, compare_classes(rows)),
        pl.DataFrame([*map(tuple, unsubmitted)], _UNSUBMITTED, orient="row"),
        *(rules, notes + _other_attempts(sittings, rules)),
    )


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
    recorded = pl.coalesce(*present(sittings, "stated_mark"), "mark")
    return sittings.drop("row").with_columns(best_since=best, recorded=recorded, regraded=recorded)


def _falls(rows: pl.DataFrame, earlier: pl.DataFrame, new: pl.Series, old: pl.Series) -> pl.Series:
    """Return, for each sitting whose mark fell, the items that now do less to hold it up."""
    mark = pl.when(new < old - 1e-9).then(old).gather("sitting")
    gained = mark * (earlier["worth"] - rows["worth"]) + (rows["points"] - earlier["points"])
    causes = rows.with_columns(had=earlier["points"]).filter(gained < -1e-9)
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
    reasons = causes.group_by("sitting").agg(why=why.str.join("; "))
    return pl.Series(dtype=pl.String).clear(len(new)).scatter(*reasons)


def _other_attempts(sittings: pl.DataFrame, rules: Rules) -> list[str]:
    differs = {
        name.removesuffix("_mark"): (sittings[name] - sittings["recorded"]).abs() > 1e-6
        for name in present(sittings, *ATTEMPTS)
    }
    others = [
        f"--attempt {rule} would change {count(int(changed.sum()), 'mark')}"
        for rule, changed in differs.items()
        if changed.any()
    ]
    notes = [f"Some students had several attempts: {', and '.join(others)}."] if others else []
    if others and rules.regrade:
        who = listing(
            sittings.filter(pl.any_horizontal(differs.values()))["person"].unique().sort()
        )
        notes.append(f"Only the attempt that was kept is regraded. Check the others of {who}.")
    return notes


def _quizzes(rows: pl.DataFrame, sittings: pl.DataFrame) -> pl.DataFrame:
    mark = pl.col("mark")
    spread = {"mean": mark.mean(), "median": mark.median(), "sd": mark.std()}
    quizzes = one_row_each(sittings, "quiz", "assessment", n=pl.len(), **spread)
    parts = rows.select("quiz", "sitting", "slot", "points", "worth").sort("quiz")
    precision = list(map(reliability, parts.partition_by("quiz")))
    columns = {"alpha": pl.Float64, "standard_error": pl.Float64, "n_alpha": pl.Int64}
    return quizzes.hstack(pl.DataFrame(precision, columns, orient="row"))
