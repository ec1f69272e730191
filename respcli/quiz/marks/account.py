"""The few lines that an instructor reads: who was marked, how they did, and what needs a look."""

import logging

import polars as pl

from respcli.quiz.marks.analysis import Analysis
from respcli.quiz.marks.keys import QUESTIONED, too_few_for_keys
from respcli.quiz.marks.term import MIN_QUIZZES
from respcli.tables.responses import present
from respcli.wording import count, listing

log = logging.getLogger(__name__)


def describe(analysis: Analysis, contacts: pl.DataFrame) -> None:
    """Log the headline figures, what changed the marks, and what needs attention."""
    students, sittings = analysis.students, analysis.sittings
    if not present(students, "mark"):
        return
    alpha, *others = analysis.quizzes["alpha"]

    def named(rows: pl.DataFrame, column: str) -> str:
        """In a term, as --drop-item takes them."""
        names = ["assessment", column] if others else [column]
        ids = pl.concat_str(names, separator=":", ignore_nulls=True)
        return listing(rows.select(ids.unique(maintain_order=True)).to_series())

    log.info(
        "Marks of %s on %s: average %.1f%%%s.",
        count(students.height, "student"),
        f"{analysis.quizzes.height} quizzes" if others else count(analysis.items.height, "item"),
        100 * students.select(pl.mean("mark")).item(),
        "" if others or alpha is None else f", reliability (alpha) {alpha:.3f}",
    )
    for note in analysis.notes:
        log.info("%s", note)
    if present(sittings, "mark_before"):
        rose = count(int((sittings["mark"] > sittings["mark_before"] + 1e-9).sum()), "mark")
        fell = sittings.drop_nulls("fell_because")
        who = f": {named(fell, 'person')}. The marks table says why" if fell.height else ""
        (log.warning if who else log.info)("%s rose and %d fell%s.", rose, fell.height, who)
    if not analysis.ordered and (students["n_quizzes"] >= MIN_QUIZZES).any():
        log.info("No trends: a quiz has no date. State the quizzes' order with --quiz-order.")
    absent = contacts["person"].is_in(analysis.unsubmitted["person"].implode()).sum()
    log.info(
        "To contact: %s%s.",
        count(contacts.height, "student") if contacts.height else "nobody",
        f", of whom {absent} did not submit" if absent else "",
    )

    items = analysis.items.filter(~pl.col("dropped"), ~pl.col("full_credit"))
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
    if len(moved := analysis.comparison.filter("differs").unique("same", keep="last").sort("same")):
        log.info("Classes differ clearly on %s.", named(moved, "item"))
