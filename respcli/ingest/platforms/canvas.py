"""Canvas Classic Quizzes: scores from the student analysis, times from submission events."""

import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean import events, roles
from respcli.ingest.clean.rows import ATTEMPT, FILE, ROW, Rows, as_text, existing, stack, visible
from respcli.ingest.clean.stamps import in_seconds, to_stamps
from respcli.ingest.files.documents import as_list, at, text_at
from respcli.ingest.options import Options
from respcli.ingest.platforms.export import Export, parsed
from respcli.wording import count

log = logging.getLogger(__name__)

EVENTS = "quiz_submission_events"
_QUESTION = re.compile(r"(\d+):(?: |$)")
#: The maximum heads each column of points, so these names repeat and have been numbered.
_POINTS = re.compile(r"(\d+(?:[.,]\d+)?)(?: \(\d+\))?")
_EVENT_FIELDS = {
    "person": "user_id",
    ATTEMPT: "attempt",
    "start": "started_at",
    "finished": "finished_at",
    "one_page": "one_question_at_a_time",
    "item": "quiz_question_id",
    "timestamp": "created_at",
}


def recognises(table: pl.DataFrame) -> bool:
    """Whether a table has columns like "71: Unit of force?", each followed by its points."""
    return bool(_questions(table))


def read(exports: Iterable[Export], options: Options) -> Rows:
    """Return the analysis' scores and answers, with the gaps between answer events as times."""
    analyses, records = [], []
    for export in exports:
        if isinstance(export.content, Iterator):
            for submission in (each for value in export.content for each in as_list(value)):
                records += _answer_events(submission, export, options)
        elif isinstance(export.content, pl.DataFrame) and recognises(export.content):
            analyses.append(_analysis(export.content, export.name))
        else:
            raise export.not_from("a Canvas export", "Give the student analysis and its events.")
    if not analyses:
        raise InputError("Canvas events hold no scores. Give the student analysis CSV with them.")
    responses = stack(analyses)
    if records:
        responses = _with_times(responses, parsed(records, _EVENT_FIELDS, options), options)
    else:
        log.warning(
            "The student analysis has no item times and no order. For those, add the submission "
            "events as described in docs/platforms.md."
        )
    return Rows(
        responses.drop("submitted", strict=False),
        {"person": options.col.get("person", "id")},
        sittings=True,
    )


def _questions(table: pl.DataFrame) -> list[tuple[str, str, str, float]]:
    """Return each question's id, its columns of answers and of points, and its maximum."""
    names = visible(table)
    return [
        (question[1], answers, points, float(most[1].replace(",", ".")))
        for answers, points in zip(names, names[1:], strict=False)
        if (question := _QUESTION.match(answers)) and (most := _POINTS.fullmatch(points))
    ]


def _analysis(table: pl.DataFrame, source: str) -> pl.DataFrame:
    names = visible(table)
    wanted = {"person": "id", "attempt": "attempt", "section": "section", "submitted": "submitted"}
    found = {ours: name for ours, theirs in wanted.items() if (name := roles.find(theirs, names))}
    students = table.select(FILE, ROW).with_columns(
        as_text(table[name]).alias(ours) for ours, name in found.items()
    )
    if "person" not in found:
        log.warning("%s has no id column, so its students are numbered.", source)
        students = students.with_columns(person=pl.format("row {}", ROW))
    if "attempt" in found:
        students = students.with_columns(pl.col("attempt").alias(ATTEMPT))
    questions = stack(
        [
            students.with_columns(
                item=pl.lit(item), answer=table[answers], score=table[points], max_score=most
            )
            for item, answers, points, most in _questions(table)
        ]
    )
    # Two blanks: the question was not drawn for this student. No points to win: it is only text.
    drawn = pl.col("answer").is_not_null() | pl.col("score").is_not_null()
    answered = pl.col("answer").is_not_null()
    # Choices that are only pictures leave the answer blank, but not the points.
    credited = as_text(questions["score"]).str.contains("[1-9]")
    return questions.with_columns(
        status=pl.when(answered | credited).then(pl.lit("answered")).otherwise(pl.lit("omitted"))
    ).filter(drawn, answered | (pl.col("max_score") > 0))


def _answer_events(submission: Any, export: Export, options: Options) -> list[list[str | None]]:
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
    return any(
        (at(part, "match_id") if isinstance(part, dict) else part) not in (None, "")
        for part in parts
    )


def _with_times(responses: pl.DataFrame, answers: pl.DataFrame, options: Options) -> pl.DataFrame:
    one_page = pl.col("one_page").is_not_null().any().over("person", ATTEMPT)
    answers = answers.drop(FILE).unique().with_columns(one_page=one_page)
    timed = events.to_responses(answers, min_visit=0)
    if together := timed.filter("one_page")["person"].n_unique():
        log.warning(
            "%s saw several questions on one page, so they have no times. Set the quiz to show "
            "one question at a time.",
            count(together, "student"),
        )
    log.info("Canvas times are the gaps between saved answers.")
    timed = timed.with_columns(time=pl.when(~pl.col("one_page")).then("time")).drop("one_page")
    keys = existing(responses, "person", ATTEMPT, "item")
    if ATTEMPT in keys and timed[ATTEMPT].count():
        responses = responses.with_columns(pl.col(ATTEMPT).cast(pl.Float64, strict=False))
    else:
        keys, timed = ["person", "item"], _of_kept_attempt(timed, responses, options)
    responses = responses.join(timed.drop("finished"), keys, "left")
    unlogged = responses.filter(pl.col("timestamp").is_null().all().over(keys[:-1]))
    if students := unlogged["person"].n_unique():
        log.warning(
            "%s have an attempt that no events match. Fetch the events of each attempt, and "
            "the analysis with all attempts.",
            count(students, "student"),
        )
    return responses


def _of_kept_attempt(
    timed: pl.DataFrame, responses: pl.DataFrame, options: Options
) -> pl.DataFrame:
    """Return the events of the attempt in the analysis, which need not be the latest one."""
    single = responses.filter(pl.col(ROW).n_unique().over("person") == 1)
    timed = timed.join(single.select("person", *existing(single, "submitted")).unique(), "person")
    only = pl.col(ATTEMPT).max().over("person").fill_null(1) <= 1
    if "submitted" in timed.columns and timed["finished"].count():
        ends = []
        for name in ("submitted", "finished"):
            with Rows(timed).reading(name) as column:
                ends.append(in_seconds(to_stamps(column, options)))
        only = pl.coalesce((ends[0] - ends[1]).abs() <= 1, only)
    return timed.filter(only).drop(ATTEMPT, "submitted", strict=False)
