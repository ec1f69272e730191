"""Times in Canvas Classic Quizzes: the gaps between the answers in submission events."""

import logging
from collections.abc import Sequence
from typing import Any

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean import events
from respcli.ingest.clean.rows import Rows, existing
from respcli.ingest.clean.stamps import in_seconds, to_stamps
from respcli.ingest.clean.working import ATTEMPT, FILE, ROW
from respcli.ingest.files.documents import as_list, at, text_at
from respcli.ingest.options import Options
from respcli.ingest.platforms.export import Export, database_ids, parsed
from respcli.wording import count

log = logging.getLogger(__name__)

EVENTS = "quiz_submission_events"
_FIELDS = {
    "person": "user_id",
    ATTEMPT: "attempt",
    "start": "started_at",
    "finished": "finished_at",
    "one_page": "one_question_at_a_time",
    "item": "quiz_question_id",
    "timestamp": "created_at",
}
#: The answers sent with a submission can be stamped a few seconds after it.
_LATE = 5


def answer_events(submission: Any, export: Export, options: Options) -> list[list[str | None]]:
    """Return a record for each answer saved in one submission."""
    logged = at(submission, EVENTS)
    if not isinstance(logged, list):
        raise export.not_from("a list of Canvas events", f'Each object needs "{EVENTS}".')
    seen_together = any(
        at(event, "event_type") == "question_viewed" and len(as_list(at(event, "event_data"))) > 1
        for event in logged
    )
    stated = at(submission, "one_question_at_a_time")
    shared = [
        export.name,
        export.person(text_at(submission, "user_id"), "user_id", options),
        *(text_at(submission, name) for name in ("attempt", "started_at", "finished_at")),
        "yes" if stated is False or (stated is None and seen_together) else None,
    ]
    return [
        [*shared, text_at(answer, "quiz_question_id"), stamp]
        for event in logged
        if at(event, "event_type") == "question_answered"
        and (stamp := text_at(event, "created_at"))
        for answer in as_list(at(event, "event_data"))
        if _is_given(at(answer, "answer"))
    ]


def _is_given(answer: Any) -> bool:
    """Whether an answer holds anything: the first save lists a page's questions, still blank."""
    parts = list(answer.values()) if isinstance(answer, dict) else as_list(answer)
    values = (at(part, "match_id") if isinstance(part, dict) else part for part in parts)
    return any(value not in (None, "") for value in values)


def with_times(
    responses: pl.DataFrame, records: Sequence[Sequence[str | None]], options: Options
) -> pl.DataFrame:
    """Return an analysis' responses with the times and order that the records give."""
    answers = parsed(records, _FIELDS, options)
    ids = map(database_ids, answers.select("person", "item"))
    answers = answers.with_columns(*ids, _seconds(answers, "finished", options)).drop(FILE)
    if "submitted" in responses.columns:
        responses = responses.with_columns(_seconds(responses, "submitted", options))
    numbered = ATTEMPT in responses.columns and answers[ATTEMPT].count()
    if "assessment" in responses.columns:
        quizzes = responses.group_by("item").agg(pl.min("assessment"))
        answers = answers.join(quizzes, "item", "left")
    taker = existing(responses, "person", "assessment")
    answers = _in_their_attempts(answers, responses, taker)
    one_page = pl.col("one_page").is_not_null().any().over(*taker, ATTEMPT)
    timed = events.to_responses(answers.unique().with_columns(one_page=one_page), min_visit=0)
    if together := timed.filter("one_page")["person"].n_unique():
        choices.note(
            f"No times for {count(together, 'student')} who saw several questions on one page.",
            "Set the quiz to show one question at a time.",
        )
    log.info("Canvas times are the gaps between saved answers.")
    timed = timed.with_columns(time=pl.when(~pl.col("one_page")).then("time")).drop("one_page")
    keys = [*taker, ATTEMPT] if numbered else taker
    if not numbered:
        timed = _of_kept_attempt(timed, responses, taker)
    responses = responses.join(timed.drop("finished"), [*keys, "item"], "left", nulls_equal=True)
    unlogged = responses.filter(pl.col("timestamp").is_null().all().over(keys))
    if students := unlogged["person"].n_unique():
        choices.note(
            f"No events match an attempt of {count(students, 'student')}.",
            "Fetch the events of each attempt, and the analysis with all attempts.",
        )
    return responses


def _seconds(frame: pl.DataFrame, name: str, options: Options) -> pl.Series:
    with Rows(frame).reading(name) as column:
        return in_seconds(to_stamps(column, options)).alias(name)


def _in_their_attempts(
    answers: pl.DataFrame, responses: pl.DataFrame, taker: list[str]
) -> pl.DataFrame:
    """Move events from outside their submission's attempt to the attempt they fall in, if any.

    Events do not carry an attempt, and the list of submissions describes only the latest.
    """
    stamp = in_seconds(answers["timestamp"]).alias("stamp")
    outside = (stamp < in_seconds(answers["start"])) | (stamp > answers["finished"] + _LATE)
    outside = outside.fill_null(False)
    inside, strays = answers.filter(~outside), answers.with_columns(stamp).filter(outside)
    strays = strays.join(inside, [*taker, "item", "timestamp"], "anti", nulls_equal=True)
    placed = inside.clear()
    if ATTEMPT in responses.columns and "submitted" in responses.columns:
        ends = responses.select(*taker, ATTEMPT, stamp=pl.col("submitted") + _LATE).unique()
        ends = ends.drop_nulls("stamp").sort("stamp")
        placed = (
            strays.rename({ATTEMPT: "stated"})
            .sort("stamp")
            .join_asof(ends, on="stamp", by=taker, strategy="forward", check_sortedness=False)
            .filter(pl.col(ATTEMPT) != pl.col("stated"))
            .drop("stated", "stamp", "start", "finished")
        )
    if lost := strays.height - placed.height:
        choices.note(f"Left out {count(lost, 'answer event')} from outside the attempts.")
    return pl.concat([inside, placed], how="diagonal_relaxed")


def _of_kept_attempt(
    timed: pl.DataFrame, responses: pl.DataFrame, taker: list[str]
) -> pl.DataFrame:
    """Return the events of the attempt in the analysis, which need not be the latest one."""
    single = responses.filter(pl.col(ROW).n_unique().over(taker) == 1)
    timed = timed.join(single.select(*taker, *existing(single, "submitted")).unique(), taker)
    only = pl.col(ATTEMPT).max().over(taker).fill_null(1) <= 1
    if "submitted" in timed.columns:
        only = pl.coalesce((pl.col("submitted") - pl.col("finished")).abs() <= 1, only)
    return timed.filter(only).drop(ATTEMPT, "submitted", strict=False)
