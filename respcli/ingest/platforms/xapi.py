"""xAPI statements, as H5P and learning record stores give them."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean.rows import Rows
from respcli.ingest.clean.stamps import in_seconds
from respcli.ingest.clean.working import IS_SHARE, PRESUMED_MAX, ROW
from respcli.ingest.files.documents import as_list, at, text_at
from respcli.ingest.options import Options
from respcli.ingest.platforms.export import Export, parsed, with_stamped_order
from respcli.wording import count, listing

log = logging.getLogger(__name__)

_ANSWERED = (
    "http://adlnet.gov/expapi/verbs/answered",
    "https://w3id.org/xapi/acrossx/verbs/evaluated",
)
_VOIDED = "http://adlnet.gov/expapi/verbs/voided"
_SETS = ("choice", "matching")
_PATHS = {
    "id": "id",
    "site": "actor.account.homePage",
    "item": "object.id",
    "kind": "object.definition.interactionType",
    "time": "result.duration",
    "answer": "result.response",
    "timestamp": "timestamp",
}
_FIELDS = {"person": "actor", "score": "result.score", "worth": "", ROW: "", **_PATHS}
#: In place of the points available, for a score that is a share all the same.
_UNSTATED = "unstated"
#: Seconds by which stamps and durations may disagree: many producers round both.
_SLACK = 2


def read(exports: Iterable[Export], options: Options) -> Rows:
    """Return one row for each answer. Durations stay as reported, and are never added up."""
    records, voided, containers = [], set(), set()
    verbs: Counter[str] = Counter()
    for export in exports:
        for number, statement in enumerate(_statements(export), 1):
            verb = text_at(statement, "verb", "id")
            if verb == _VOIDED:
                voided.add((text_at(statement, "object", "id") or "").lower())
            elif verb in _ANSWERED:
                parents = as_list(at(statement, "context", "contextActivities", "parent"))
                containers |= {text_at(each, "id") for each in parents}
                fields = (text_at(statement, *path.split(".")) for path in _PATHS.values())
                who, score = _actor(at(statement, "actor")), _score(at(statement, "result"))
                records.append([export.name, who, *score, str(number), *fields])
            else:
                verbs[(verb or "").rpartition("/")[2][:40]] += 1
    choices_made = pl.col("answer").str.split("[,]").list.sort().list.join("[,]")
    frame = parsed(records, _FIELDS, options).with_columns(
        pl.col("id").str.to_lowercase(),  # A UUID has no letter case.
        answer=pl.when(pl.col("kind").is_in(_SETS)).then(choices_made).otherwise("answer"),
    )
    frame = frame.filter(
        ~pl.col("id").is_in(list(voided)).fill_null(False),
        ~pl.col("item").is_in(list(containers - {None})).fill_null(False),
        pl.col("id").is_null() | pl.col("id").is_first_distinct(),
    )
    if others := len(records) - frame.height:
        sentence = f"Left out {count(others, 'answer')}: voided, repeated or of a whole activity."
        choices.tell(sentence)
    if verbs:
        unused = listing((f"{verb} ({n:,})" for verb, n in sorted(verbs.items())), 12)
        log.info("Left out the statements with other verbs: %s.", unused)
    if frame["site"].drop_nulls().n_unique() > 1:
        person = pl.concat_str("site", "person", separator="|", ignore_nulls=True)
        frame = frame.with_columns(person=person)
    frame = _with_points(frame).drop("id", "site", "kind").with_columns(pl.col(ROW).cast(pl.UInt32))
    if frame.height and not frame["time"].count():
        log.warning(
            "These statements have no durations. For item times, export the platform's own log; "
            "see docs/platforms.md."
        )
    frame = with_stamped_order(_without_shared_clocks(frame))
    return Rows(frame, {"person": "actor", "item": "object.id", "score": "result.score"})


def _with_points(frame: pl.DataFrame) -> pl.DataFrame:
    """Mark the scores that are shares, and add the points available where statements give them."""
    points = frame["worth"].cast(pl.Float64, strict=False)
    frame = frame.with_columns(pl.col("worth").is_not_null().alias(IS_SHARE)).drop("worth")
    if not points.count():
        return frame
    most = pl.max("points_available").over("item").fill_null(1.0).alias(PRESUMED_MAX)
    return frame.with_columns(points_available=points).with_columns(most)


def _statements(export: Export) -> Iterator[Any]:
    """Yield statements from an array, from one a line, or from a store's paged replies."""
    if not isinstance(export.content, Iterator):
        raise export.not_from("JSON", "Give xAPI statements as an array, or one a line.")
    for value in export.content:
        for each in as_list(value.get("statements", value) if isinstance(value, dict) else value):
            statement = at(each, "statement") or each
            if not at(statement, "verb"):
                raise export.not_from("a list of xAPI statements", 'Each needs a "verb".')
            yield statement


def _actor(actor: Any) -> str | None:
    """Return the least personal of an actor's identifiers."""
    opaque = text_at(actor, "account", "name") or text_at(actor, "mbox_sha1sum")
    mail = (text_at(actor, "mbox") or "").removeprefix("mailto:")
    return opaque or text_at(actor, "openid") or mail or None


def _score(result: Any) -> tuple[str | None, str | None]:
    """Return the share of the credit and the points available, from whichever fields are there.

    A raw score without a maximum is returned as it is, with no points available.
    """
    raw, least, most = (text_at(result, "score", name) for name in ("raw", "min", "max"))
    with suppress(TypeError, ValueError):
        # A minimum below 0 is a penalty's, and a raw score of 0 still earns nothing.
        earned, available = (float(n) - max(float(least or 0), 0) for n in (raw, most))  # type: ignore[arg-type]
        return (str(earned / available), str(available)) if available > 0 else (None, "0")
    if share := text_at(result, "score", "scaled") or text_at(result, "success"):
        return share, _UNSTATED
    return raw, None


def _without_shared_clocks(frame: pl.DataFrame) -> pl.DataFrame:
    """Forget durations whose clock also ran for another item.

    H5P starts an item's clock when it is first shown and never stops it, so that happens on a
    page of several items, and when one is skipped and answered later.
    """
    stamp, time, item = pl.col("stamp"), pl.col("time"), pl.col("item")
    clocks = frame.select("person", item, time, stamp=in_seconds(frame["timestamp"]))
    clocks = clocks.with_row_index().drop_nulls("stamp").sort("person", stamp, item)
    clocks = clocks.with_columns(gap=stamp.diff().over("person"))
    gap = pl.col("gap")
    # The standard lets a stamp mark the start of an experience as well as its end.
    as_end, as_start = (((gap - each).abs() <= _SLACK).sum() for each in (time, time.shift()))
    if clocks.select((as_start > as_end) & (as_start > gap.count() / 2)).item():
        return frame
    # Statements that were sent together bear the time of sending, which says nothing of clocks,
    # unless all of them have run equally long.
    follows = ((gap <= _SLACK) & (time > gap + _SLACK) & (item != item.shift())).fill_null(False)
    clocks = clocks.with_columns(batch=(~follows).cum_sum(), began=stamp - time)
    began, together = pl.col("began"), pl.len().over("batch") > 1
    one_page = (began.max() - began.min() < _SLACK).over("batch") & (time.count().over("batch") > 1)
    switch = pl.when(gap.is_null()).then(float("-inf")).when(item != item.shift())
    last_other = switch.then(stamp.shift()).forward_fill()
    clocks = clocks.with_columns(together=together, ran_on=began + _SLACK < last_other)
    singly = clocks.filter(~pl.col("together"), time > _SLACK).sort("person", began, item)
    restarts = (began.diff().abs() >= 1) | pl.col("person").is_first_distinct()
    overlapping = singly.filter(pl.col("ran_on") | (item.n_unique().over(restarts.cum_sum()) > 1))
    shared = pl.concat([clocks.filter(pl.col("together") & one_page), overlapping])["index"]
    if len(shared):
        choices.note(
            f"Left out {count(len(shared), 'duration')} whose clock also ran for another item.",
            "Put each question on a page of its own, with no going back.",
        )
    return frame.with_columns(frame["time"].scatter(shared.sort(), None))
