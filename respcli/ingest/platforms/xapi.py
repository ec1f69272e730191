"""xAPI statements, as H5P and learning record stores give them."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from respcli.ingest.clean.rows import ROW, Rows
from respcli.ingest.clean.stamps import in_seconds
from respcli.ingest.files.documents import as_list, at, text_at
from respcli.ingest.options import Options
from respcli.ingest.platforms.export import Export, parsed, with_stamped_order
from respcli.wording import count

log = logging.getLogger(__name__)

_ANSWERED = (
    "http://adlnet.gov/expapi/verbs/answered",
    "https://w3id.org/xapi/acrossx/verbs/evaluated",
)
_VOIDED = "http://adlnet.gov/expapi/verbs/voided"
_PATHS = {
    "id": "id",
    "site": "actor.account.homePage",
    "item": "object.id",
    "time": "result.duration",
    "answer": "result.response",
    "timestamp": "timestamp",
}
_FIELDS = {"person": "actor", "score": "result.score", ROW: "", **_PATHS}


def read(exports: Iterable[Export], options: Options) -> Rows:
    """Return one row for each answer. Durations stay as reported, and are never added up."""
    records, voided, containers = [], set(), set()
    statements = 0
    for export in exports:
        for number, statement in enumerate(_statements(export), 1):
            statements += 1
            verb = text_at(statement, "verb", "id")
            if verb == _VOIDED:
                voided.add(text_at(statement, "object", "id"))
            elif verb in _ANSWERED:
                parents = as_list(at(statement, "context", "contextActivities", "parent"))
                containers |= {text_at(each, "id") for each in parents}
                fields = (text_at(statement, *path.split(".")) for path in _PATHS.values())
                who, score = _actor(at(statement, "actor")), _score(at(statement, "result"))
                records.append([export.name, who, score, str(number), *fields])
    frame = parsed(records, _FIELDS, options).filter(
        ~pl.col("id").is_in(list(voided - {None})).fill_null(False),
        ~pl.col("item").is_in(list(containers - {None})).fill_null(False),
        pl.col("id").is_null() | pl.col("id").is_first_distinct(),
    )
    if others := statements - frame.height:
        log.info("Left out %s: voided, repeated or no item's answer.", count(others, "statement"))
    if frame["site"].drop_nulls().n_unique() > 1:
        person = pl.concat_str("site", "person", separator="|", ignore_nulls=True)
        frame = frame.with_columns(person=person)
    frame = frame.drop("id", "site").with_columns(pl.col(ROW).cast(pl.UInt32))
    if frame.height and not frame["time"].count():
        log.warning(
            "These statements have no durations. For item times, export the platform's own log; "
            "see docs/platforms.md."
        )
    frame = with_stamped_order(_without_shared_clocks(frame))
    return Rows(frame, {"person": "actor", "item": "object.id", "score": "result.score"})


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


def _score(result: Any) -> str | None:
    """Return the share of the credit, from whichever of the optional fields are there."""
    raw, least, most = (at(result, "score", name) for name in ("raw", "min", "max"))
    least = least or 0
    if all(isinstance(n, int | float) and abs(n) < 1e100 for n in (raw, least, most)):
        return str((raw - least) / (most - least)) if most > least else None
    scaled = text_at(result, "score", "scaled")
    return scaled or text_at(result, "success") or text_at(result, "score", "raw")


def _without_shared_clocks(frame: pl.DataFrame) -> pl.DataFrame:
    """Forget durations that count from one moment for several items, as on one H5P page."""
    began = (in_seconds(frame["timestamp"]) - frame["time"]).alias("began")
    clocks = frame.select("person", "item", "time", began).with_row_index()
    clocks = clocks.filter(pl.col("time") > 2).drop_nulls().sort("person", "began", "item")
    restarts = (pl.col("began").diff().abs() >= 1) | pl.col("person").is_first_distinct()
    shared = clocks.filter(pl.col("item").n_unique().over(restarts.cum_sum()) > 1)["index"]
    if len(shared):
        log.warning(
            "%s count from the same moment as another item's, so they are left out. Put each "
            "question on a page of its own.",
            count(len(shared), "duration"),
        )
    return frame.with_columns(frame["time"].scatter(shared.sort(), None))
