"""Times from Moodle's attempt steps: each gap between saves belongs to the page just saved."""

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean import events
from respcli.ingest.clean.rows import sitting
from respcli.wording import count

OPEN = pl.col("state").is_in(["todo", "invalid", "complete"])
SHARED_PAGE = "on a page with other questions", "Set the quiz to one question a page."
_LACKING_PAGE = "after a page that the export lacks", "Use the query in docs/platforms.md."


def pages(slots: pl.DataFrame) -> pl.DataFrame:
    """Return where each slot was ``shown``, its ``page``, and the ``hidden`` pages before it.

    A layout lists the slots in order, with a 0 after each page. A page is hidden if the export
    has none of its steps, as when a query leaves out descriptions.
    """
    attempt = sitting(slots)
    slot = [*attempt, "slot"]
    if "layout" not in slots.columns:
        unknown = pl.lit(None, pl.Int64)
        return slots.select(*slot, shown=unknown, page=unknown, hidden=0)
    listed = pl.col("layout").str.extract_all(r"\d+").cast(pl.List(pl.Float64))
    laid_out = (
        slots.unique(attempt)
        .select(*attempt, slot=listed)
        .explode("slot")
        .with_columns(
            shown=pl.int_range(pl.len()).over(attempt),
            page=(pl.col("slot") == 0).cum_sum().over(attempt),
        )
        .filter(pl.col("slot") > 0)
        .unique(slot, keep="first", maintain_order=True)
        .join(slots.select(*slot, seen=True), slot, "left", nulls_equal=True, maintain_order="left")
    )
    page = [*attempt, "page"]
    hidden = pl.col("seen").is_null().all().over(page) & pl.struct(page).is_first_distinct()
    laid_out = laid_out.with_columns(hidden=hidden)
    return laid_out.select(*slot, "shown", "page", pl.col("hidden").cum_sum().over(attempt))


def by_question(steps: pl.DataFrame, slots: pl.DataFrame, pages: pl.DataFrame) -> pl.DataFrame:
    """Return each question's time, order and last stamp, from steps in their slots' order."""
    attempt = sitting(steps)
    slot, question = [*attempt, "slot"], [*attempt, "item"]
    if "start" not in steps.columns:
        steps = steps.with_columns(start=pl.col("timestamp").replace(-1, None).min().over(attempt))
    saves = (
        _saves(steps)
        .join(slots.select(*slot, "spent"), slot, nulls_equal=True)
        .join(pages, slot, "left", nulls_equal=True)
        .sort(*attempt, "timestamp", "shown")
    )
    # A description's save only marks a moment, unless a question on its page was saved with it.
    saves = saves.filter(pl.col("spent") | ~pl.col("spent").any().over(*attempt, "timestamp"))
    visits = saves.select(*attempt, "timestamp", "start", item=pl.when("spent").then("item"))
    passed = pl.col("hidden").fill_null(0)
    late = saves.filter(passed > passed.cum_max().shift(fill_value=0).over(attempt))
    shared = slots.filter("counts").filter(pl.col("page").count().over(*attempt, "page") > 1)
    timed = events.to_responses(visits, min_visit=0)
    for lost, reason in ((shared, SHARED_PAGE), (late.filter("spent"), _LACKING_PAGE)):
        note_untimed(lost.select(question).n_unique(), *reason)
        untimed = pl.struct(question).is_in(lost[question].to_struct().implode())
        timed = timed.with_columns(time=pl.when(~untimed).then("time"))
    stamp = (pl.col("timestamp") * 1e6).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    return timed.with_columns(stamp)


def _saves(steps: pl.DataFrame) -> pl.DataFrame:
    """Return the steps that a student made on a question's page.

    A question is closed by its Check button, which is such a step, or by submitting the attempt,
    which is not. Whatever follows is a marker's.
    """
    attempt = sitting(steps)
    slot = [*attempt, "slot"]
    steps = steps.with_columns(before=pl.col("state").shift().over(slot))
    own = ((~OPEN).cum_sum().over(slot) == (~OPEN)) & ~pl.col("state").str.starts_with("man")
    steps = steps.filter(own, pl.col("step") > 0)
    unchecked = pl.col("state").is_in(["gaveup", "finished"])
    if "finish" in steps.columns:
        submitted = pl.col("timestamp") >= pl.col("finish")
    else:
        # Where Check is offered, a saved answer stays "todo", and one click closes one question.
        last = ~OPEN & (pl.col("timestamp") == pl.col("timestamp").max())
        shown = (last & (unchecked | (pl.col("before") == "complete"))).any() | (last.sum() > 1)
        submitted = (last & shown).over(attempt)
    saved = (pl.col("step") > 1) | pl.col("before").eq_missing("complete")
    return steps.filter(~unchecked, OPEN | ~submitted.fill_null(False) | ~saved)


def note_untimed(responses: int, reason: str, advice: str = "") -> None:
    """Say why some responses have no time, if there are any."""
    if responses:
        choices.note(f"No time for {count(responses, 'response')} {reason}.", advice)
