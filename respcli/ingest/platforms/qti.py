"""QTI 2.1, 2.2 and 3.0 results: one ``assessmentResult`` for each candidate's sitting."""

import logging
from collections.abc import Iterable
from xml.etree.ElementTree import Element

import polars as pl

from respcli.ingest.clean.rows import ATTEMPT, Rows
from respcli.ingest.options import Options
from respcli.ingest.platforms.export import Export, parsed, with_stamped_order
from respcli.wording import count

log = logging.getLogger(__name__)

_FIELDS = {
    "person": "sourcedId",
    "result": "assessmentResult",
    "assessment": "testResult",
    "item": "identifier",
    "timestamp": "datestamp",
    "position": "sequenceIndex",
    "score": "SCORE",
    "max_score": "MAXSCORE",
    "time": "duration",
    "answer": "RESPONSE",
}
_BUILT_IN = ("duration", "numAttempts")


def read(exports: Iterable[Export], options: Options) -> Rows:
    """Return one row for each sitting and item presented.

    An item's duration accumulates over its tries, so of several results for one item in a
    sitting the last counts, or the first with ``--attempt first``; they are never added up.
    """
    records = []
    results = 0
    for export in exports:
        root = export.content
        if isinstance(root, Element) and root.tag == "manifest":
            continue
        found = list(root.iter("assessmentResult")) if isinstance(root, Element) else []
        if not found:
            raise export.not_from("a QTI results file", "Export the results, not the items.")
        for result in found:
            results += 1
            person = export.person(_attribute(result, "context", "sourcedId"), "sourcedId", options)
            shared = [export.name, person, str(results)]
            shared.append(_attribute(result, "testResult", "identifier") or "")
            records += [[*shared, *_item(e)] for e in result.findall("itemResult") if _shown(e)]
    frame = parsed(records, _FIELDS, options)
    ordered = frame.sort("timestamp", "time", "score", "answer", "position")
    keep = "first" if options.attempt == "first" else "last"
    kept = ordered.unique(["result", "item"], keep=keep)  # type: ignore[arg-type]
    if repeats := frame.height - kept.height:
        log.info("Kept each item's %s result and left out %s.", keep, count(repeats, "other"))
    # TAO names each sitting in place of the test, which would make every item a new one.
    tests = kept.group_by("assessment").agg(pl.col("result").n_unique())["result"]
    if len(tests) < 2 or (tests == 1).all():
        kept = kept.drop("assessment")
    kept = kept.with_columns(
        pl.col("timestamp").min().over("result").alias(ATTEMPT),
        pl.col("max_score").fill_null(options.max_score or 1.0),
    )
    labels = {"person": options.col.get("person", "sourcedId"), "score": "SCORE"}
    return Rows(with_stamped_order(kept).drop("result"), labels, sittings=True)


def _attribute(parent: Element, tag: str, name: str) -> str | None:
    child = parent.find(tag)
    return None if child is None else child.get(name)


def _shown(item: Element) -> bool:
    stated = {each.get("answeredStatus") for each in item.findall("responseVariable")} - {None}
    return item.get("sessionStatus") != "initial" and stated != {"notpresented"}


def _item(item: Element) -> list[str | None]:
    """Return the fields from "item" on."""
    variables = {each.get("identifier", ""): each for each in item}
    responses = [
        _values(variable)
        for variable in item.findall("responseVariable")
        if variable.get("identifier") not in _BUILT_IN
    ]
    score = variables.get("SCORE")
    pending = item.get("sessionStatus", "").startswith("pending")
    return [
        item.get("identifier"),
        item.get("datestamp"),
        item.get("sequenceIndex"),
        None if pending else _values(score),
        _values(variables.get("MAXSCORE"))
        or (None if score is None else score.get("normalMaximum")),
        _values(variables.get("duration")),
        ";".join(each or "" for each in responses) if any(responses) else None,
    ]


def _values(variable: Element | None) -> str | None:
    """Return a variable's values joined by bars, sorted where their order means nothing."""
    if variable is None:
        return None
    holder = variable.find("candidateResponse")
    found = (variable if holder is None else holder).findall("value")
    texts = [(value.text or "").strip() for value in found]
    return "|".join(sorted(texts) if variable.get("cardinality") == "multiple" else texts) or None
