"""Marking a quiz, or a term of them, and analysing its items."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from respcli.errors import InputError
from respcli.quiz.marks.grouped import one_row_each
from respcli.quiz.marks.items import item_statistics, option_statistics
from respcli.quiz.marks.keys import QUESTIONED, check_keys, too_few_for_keys
from respcli.quiz.marks.ledger import UNANSWERED, ledger
from respcli.quiz.marks.pools import compare_variants
from respcli.quiz.marks.reliability import reliability
from respcli.quiz.marks.rules import rules_of
from respcli.quiz.marks.term import students_of
from respcli.tables.kinds import marks as kinds
from respcli.tables.kinds.facts import to_info
from respcli.tables.kinds.marks import Missing, Rules
from respcli.tables.responses import as_recorded, conform, present, require
from respcli.tables.result import Result
from respcli.tables.table import Table
from respcli.wording import count, listing

log = logging.getLogger(__name__)

_KINDS = (kinds.MARKS, kinds.ITEM_MARKS, kinds.OPTION_MARKS, kinds.POOLS, kinds.TERM_MARKS)
TABLES = tuple(kind.name for kind in _KINDS)


@dataclass(frozen=True)
class Marks(Result):
    """A row for each sitting, item, answer given, random pool and student."""

    marks: pl.DataFrame
    items: pl.DataFrame
    options: pl.DataFrame
    pools: pl.DataFrame
    term: pl.DataFrame
    info: dict[str, Any]

    @property
    def tables(self) -> dict[str, Table]:
        """Each table under the name of its kind."""
        frames = (self.marks, self.items, self.options, self.pools, self.term)
        return {
            kind.name: Table(frame, kind.name, self.info)
            for kind, frame in zip(_KINDS, frames, strict=True)
        }

    @classmethod
    def from_tables(cls, tables: Mapping[str, Table]) -> Self:
        """Undo ``tables``; those but the first may be missing, and are then empty."""
        main = tables[kinds.MARKS.name]
        items, options, pools, term = (
            tables[kind.name].frame if kind.name in tables else kind.shaped(pl.DataFrame())
            for kind in _KINDS[1:]
        )
        return cls(main.frame, items, options, pools, term, main.info)


@dataclass(frozen=True)
class Analysis:
    """The same tables with the ledger that they come from, and its numbers to join them by."""

    ledger: pl.DataFrame
    sittings: pl.DataFrame
    items: pl.DataFrame
    options: pl.DataFrame
    pools: pl.DataFrame
    students: pl.DataFrame
    quizzes: pl.DataFrame
    rules: Rules
    notes: list[str]

    def result(self, choices: Sequence[str] = ()) -> Marks:
        """Return the public tables. ``choices`` are those made before marking."""
        quizzes = [kinds.AssessmentFacts(**row) for row in self.quizzes.drop("quiz").to_dicts()]
        only = quizzes[0] if len(quizzes) == 1 else None
        facts = kinds.MarksFacts(
            alpha=only.alpha if only else None,
            standard_error=only.standard_error if only else None,
            assessments=quizzes,
            rules=self.rules,
            choices=[*choices, *self.notes],
        )
        return Marks(
            kinds.MARKS.shaped(self.sittings),
            kinds.ITEM_MARKS.shaped(self.items),
            kinds.OPTION_MARKS.shaped(self.options),
            kinds.POOLS.shaped(self.pools),
            kinds.TERM_MARKS.shaped(self.students),
            to_info(facts),
        )


def marks(
    responses: pl.DataFrame,
    *,
    key: pl.DataFrame | None = None,
    drop_items: Sequence[str] = (),
    missing: Missing = "zero",
    choices: Sequence[str] = (),
) -> Marks:
    """Return each sitting's points and mark, with the analysis of items and options.

    ``key`` scores its items anew: it has ``item`` and ``key``, with a row for each accepted
    answer. ``drop_items`` are worth no points. Either adds ``mark_before``. Where everyone was
    set the same questions, a missing response counts as 0, unless ``missing`` is "skip".
    ``choices`` are sentences on how the responses were read, to be kept in ``info``.
    """
    rules = rules_of(key, drop_items, missing)
    responses = conform(as_recorded(responses))
    if not rules.key:
        require(responses, "score")
    analysis = analyse(responses, rules)
    describe(analysis)
    return analysis.result(choices)


def analyse(responses: pl.DataFrame, rules: Rules) -> Analysis:
    """Mark one conformed copy of the responses. Without scores, every mark is null."""
    rows, notes = ledger(responses, rules)
    if rules.drop_items and not rows["counts"].any():
        raise InputError("--drop-item leaves no item that earns points. Keep at least one.")
    items = item_statistics(rows)
    items = items.hstack(check_keys(rows, items))
    sittings = _sittings(rows)
    if rules.regrade:
        before = _sittings(ledger(responses, Rules(missing=rules.missing))[0])
        sittings = sittings.with_columns(points_before=before["points"], mark_before=before["mark"])
    pools, lead = compare_variants(rows, items.height)
    if pools.height:
        luck = pl.Series(lead).gather(rows["question"]).fill_null(0) * rows["worth"]
        gained = one_row_each(rows.with_columns(luck=luck), "sitting", luck=pl.col("luck").sum())
        effect = (pl.lit(gained["luck"]) / pl.col("points_available")).fill_nan(None)
        mark = pl.col("mark")
        even = (mark - effect).clip(mark.clip(upper_bound=0), mark.clip(lower_bound=1))
        sittings = sittings.with_columns(draw_effect=mark - even, mark_even_draw=even)
    options = option_statistics(rows, sittings["mark"])
    quizzes = _quizzes(rows, sittings)
    if (partly := quizzes.filter(pl.col("n_alpha") < pl.col("n"))).height:
        shares = (
            f"{used:,} of {size:,}" + f" in {name}" * (quizzes.height > 1)
            for name, used, size in partly["assessment", "n_alpha", "n"].rows()
        )
        notes.append(
            "Alpha and the standard error of a mark rest on the students who were marked on the "
            f"same questions: {listing(shares)}."
        )
    return Analysis(
        rows, sittings, items, options, pools, students_of(sittings), quizzes, rules, notes
    )


def _sittings(rows: pl.DataFrame) -> pl.DataFrame:
    points, worth, time = pl.col("points").sum(), pl.col("worth").sum(), pl.col("time")
    return one_row_each(
        rows,
        "sitting",
        *("quiz", "person", "assessment"),
        # A score is a quotient of points, so its product with them can miss by a last bit.
        points=pl.when(worth > 0).then(points.round(9)),
        points_available=worth.round(9),
        mark=pl.when(worth > 0).then((points / worth).round(12)),
        n_unanswered=(pl.col("counts") & (UNANSWERED | pl.col("missing"))).sum(),
        n_unmarked=(pl.col("counts") & pl.col("credit").is_null()).sum(),
        total_time=pl.when(time.count() > 0).then(time.sum()),
    )


def _quizzes(rows: pl.DataFrame, sittings: pl.DataFrame) -> pl.DataFrame:
    mark = pl.col("mark")
    quizzes = one_row_each(
        sittings,
        "quiz",
        "assessment",
        n=pl.len(),
        mean=mark.mean(),
        median=mark.median(),
        sd=mark.std(),
    )
    parts = rows.select("quiz", "sitting", "slot", "points", "worth").partition_by(
        "quiz", as_dict=True
    )
    precision = [reliability(parts[quiz,]) for quiz in quizzes["quiz"]]
    columns = {"alpha": pl.Float64, "standard_error": pl.Float64, "n_alpha": pl.Int64}
    return quizzes.hstack(pl.DataFrame(precision, columns, orient="row"))


def describe(analysis: Analysis) -> None:
    """Log the headline figures, how they were counted, and what needs a look."""
    if not present(analysis.students, "mark"):
        return
    size = count(analysis.students.height, "student")
    alpha, *others = analysis.quizzes["alpha"]
    if others:
        size += f" on {analysis.quizzes.height} quizzes"
    precision = "" if others or alpha is None else f", alpha {alpha:.3f}"
    average = analysis.students.select(pl.mean("mark")).item()
    log.info("Marks of %s: average %.1f%%%s.", size, 100 * average, precision)
    for note in analysis.notes:
        log.info("%s", note)
    if analysis.rules.regrade and present(analysis.sittings, "mark_before"):
        change = analysis.sittings["mark"] - analysis.sittings["mark_before"]
        log.info("%s rose and %d fell.", count(int((change > 0).sum()), "mark"), (change < 0).sum())

    def named(rows: pl.DataFrame, column: str) -> str:
        """In a term, as --drop-item takes them."""
        names = ["assessment"] * bool(others) + [column]
        return listing(
            rows.select(pl.concat_str(names, separator=":", ignore_nulls=True)).to_series()
        )

    items = analysis.items.filter(~pl.col("dropped"))
    if len(odd := items.filter(pl.col("n_against_key") > 0)):
        log.warning(
            "the key contradicts the scores of %s; --key regrades by it.", named(odd, "item")
        )
    if len(doubtful := items.filter(key_check=QUESTIONED)):
        log.warning("check the key of %s; --key or --drop-item regrades.", named(doubtful, "item"))
    elif too_few_for_keys(items):
        log.info("The class is too small to tell whether every key is right.")
    if len(uneven := analysis.pools.filter("differ")):
        log.warning("variants of one question differ in easiness: %s.", named(uneven, "pool"))
