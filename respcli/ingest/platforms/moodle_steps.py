"""Moodle's question attempt steps, as the query in the docs gives them."""

import logging

import polars as pl

from respcli.ingest.clean import events, roles
from respcli.ingest.clean.numbers import to_numbers
from respcli.ingest.clean.rows import (
    ATTEMPT,
    FILE,
    ROW,
    Rows,
    as_text,
    existing,
    reject,
    sitting,
    visible,
)
from respcli.ingest.options import Options
from respcli.wording import count

log = logging.getLogger(__name__)

_TEXTS = {
    "person": "userid",
    "item": "questionid",
    "state": "state",
    "assessment": "quiz",
    "layout": "layout",
    "answer": "responsesummary",
    "behaviour": "behaviour",
}
_NUMBERS = {
    ATTEMPT: "attempt",
    "slot": "slot",
    "step": "sequencenumber",
    "score": "fraction",
    "points_available": "maxmark",
    "timestamp": "timecreated",
    "start": "timestart",
    "preview": "preview",
}
_NEEDED = ("person", "item", "state", ATTEMPT, "slot", "step", "timestamp")
COLUMNS = [(_TEXTS | _NUMBERS)[name] for name in (*_NEEDED, "score")]
_OPEN = pl.col("state").is_in(["todo", "invalid", "complete"])
_MARKING = pl.col("state").str.starts_with("man")
_SKIPPED = pl.col("state").str.ends_with("gaveup")


def recognises(table: pl.DataFrame) -> bool:
    """Whether a table has the columns of the steps query."""
    columns = visible(table)
    return all(roles.find(name, columns) for name in COLUMNS)


def read(table: pl.DataFrame, options: Options) -> Rows:
    """Return one row for each attempt and question.

    The score is the last step's fraction. Each gap between a student's saves belongs to the
    page just saved, so it is a question's time only if the question had the page to itself.
    """
    steps = _closed_attempts(_typed(table, options))
    attempt = sitting(steps)
    slot = [*attempt, "slot"]
    steps = steps.filter(pl.col("step") >= 0).sort(*slot, "step", "score", "state")
    # A step comes once for each of its values if the query joined those too.
    steps = steps.unique([*slot, "step"], keep="last", maintain_order=True)
    if "start" not in steps.columns:
        steps = steps.with_columns(start=pl.col("timestamp").min().over(attempt))
    # Submitting the attempt closes every open question at once, and is no visit to any.
    ending = pl.col("timestamp") == pl.when(~_MARKING).then("timestamp").max().over(attempt)
    closing = _SKIPPED | (~_OPEN & ending & (pl.col("step") > 1))
    saves = steps.filter(pl.col("step") > 0, ~_MARKING, ~closing)
    timed = events.to_responses(saves.select(*attempt, "item", "timestamp", "start"), min_visit=0)
    last = steps.unique(slot, keep="last", maintain_order=True).select(
        *existing(steps, FILE, *slot, "item", "layout", "answer", "points_available"),
        attempt=pl.col(ATTEMPT).cast(pl.Int64, strict=False),
        score=pl.when(_SKIPPED).then(0.0).otherwise("score"),
        status=pl.when(_SKIPPED).then(pl.lit("omitted")).when(~_OPEN).then(pl.lit("answered")),
    )
    responses = last.join(timed, [*attempt, "item"], "left", nulls_equal=True).with_columns(
        timestamp=(pl.col("timestamp") * 1e6).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    )
    if "layout" in responses.columns:
        responses = _with_pages(responses)
    return Rows(responses.drop("slot"), {"person": "userid", "item": "questionid"}, sittings=True)


def _typed(table: pl.DataFrame, options: Options) -> pl.DataFrame:
    columns = visible(table)
    labels = {
        name: found
        for name, theirs in (_TEXTS | _NUMBERS).items()
        if (found := roles.find(theirs, columns))
    }
    own = table.select(FILE, ROW).with_columns(table[n].alias(name) for name, n in labels.items())
    rows, typed = Rows(own, labels), []
    for name in labels:
        with rows.reading(name) as column:
            if name in _TEXTS:
                typed.append(as_text(column).replace("NULL", None))
            else:
                typed.append(to_numbers(column, options.decimal, name).alias(name))
            if name in _NEEDED:
                reject(column.filter(typed[-1].is_null()), "is missing", "Run the query again.")
    return own.with_columns(typed)


def _closed_attempts(steps: pl.DataFrame) -> pl.DataFrame:
    """Leave out descriptions, teachers' previews, and attempts in which nothing was marked."""
    if "behaviour" in steps.columns:
        steps = steps.filter(pl.col("behaviour").ne_missing("informationitem"))
    preview = pl.col("preview").eq_missing(1) if "preview" in steps.columns else pl.lit(False)
    unwanted = steps.select(preview | _OPEN.all().over(sitting(steps))).to_series()
    if left_out := steps.filter(unwanted).select(sitting(steps)).n_unique():
        log.info("Left out %s: previews, or never submitted.", count(left_out, "attempt"))
    return steps.filter(~unwanted)


def _with_pages(responses: pl.DataFrame) -> pl.DataFrame:
    """Add each question's position, and forget the times of those that share a page.

    A layout lists the slots as shown, with a 0 after each page.
    """
    slots = pl.col("layout").str.extract_all(r"\d+").cast(pl.List(pl.Float64))
    pages = (
        responses.select("layout")
        .unique()
        .with_columns(slot=slots)
        .explode("slot")
        .with_columns(page=(pl.col("slot") == 0).cum_sum(), shown=pl.int_range(pl.len()))
        .unique(["layout", "slot"], keep="first")
    )
    attempt = sitting(responses)
    placed = responses.join(pages, ["layout", "slot"], "left")
    shared = placed.select(pl.col("page").count().over(*attempt, "page") > 1).to_series()
    if shared.any():
        log.warning(
            "%s share a page with another question, so they have no time. Set the quiz to one "
            "question a page.",
            count(int(shared.sum()), "response"),
        )
    return placed.with_columns(
        time=pl.when(~shared).then("time"), position=pl.col("shown").rank().over(attempt)
    ).drop("layout", "page", "shown")
