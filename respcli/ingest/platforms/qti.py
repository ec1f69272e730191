"""QTI 2.1, 2.2 and 3.0 results: one ``assessmentResult`` for each candidate's sitting."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Literal
from xml.etree.ElementTree import Element

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean.numbers import loosely
from respcli.ingest.clean.rows import Rows, existing
from respcli.ingest.clean.working import ATTEMPT, FILE, PRESUMED_MAX, TOTAL
from respcli.ingest.options import Options
from respcli.ingest.platforms.export import (
    Export,
    distinct_parts,
    name_unused,
    parsed,
    with_stamped_order,
)
from respcli.wording import count

_FIELDS = {
    "person": "sourcedId",
    "result": "assessmentResult",
    "assessment": "testResult",
    "stated": "testResult",
    "item": "identifier",
    "timestamp": "datestamp",
    "position": "sequenceIndex",
    "score": "SCORE",
    "max_score": "MAXSCORE",
    "time": "duration",
    "answer": "RESPONSE",
    "status": "RESPONSE",
}
_BUILT_IN = ("duration", "numAttempts", "completionStatus")
_SESSION = (
    *("initial", "final"),
    *("pendingSubmission", "pendingResponseProcessing", "pendingExternalScoring"),
)


def read(exports: Iterable[Export], options: Options) -> Rows:
    """Return one row for each sitting and item presented.

    An item's duration accumulates over its tries, so of several results for one item in a
    sitting the last counts, or the first with ``--attempt first``; they are never added up.
    """
    frame = _item_results(exports, options)
    ordered = frame.sort("timestamp", "time", "score", "answer", "position")
    keep: Literal["first", "last"] = "first" if options.attempt == "first" else "last"
    kept = ordered.unique(["result", "item"], keep=keep)
    if repeats := frame.height - kept.height:
        choices.tell(f"Kept each item's {keep} result and left out {count(repeats, 'other')}.")
    if keep == "last" or not repeats:
        kept = kept.with_columns(loosely(kept["stated"]).alias(TOTAL))
    unseen = (pl.col("status") == "omitted") & (pl.col("time") == 0)
    kept = kept.with_columns(pl.col("timestamp").min().over("result").alias(ATTEMPT))
    names = None if options.col.get("assessment") == "" else _assessments(kept)
    kept = _with_positions(kept.drop("assessment") if names is None else kept.with_columns(names))
    # A result may lack the outcomes of an item that was skipped.
    item = existing(kept, "assessment", "item")
    wrong = (pl.col("status") == "omitted") & (pl.col("score").count().over(item) > 0)
    kept = kept.with_columns(
        pl.col("max_score").max().over(item).fill_null(1.0).alias(PRESUMED_MAX),
        score=pl.when(wrong).then(0.0).otherwise("score"),
        status=pl.when(unseen).then(pl.lit("not reached")).otherwise("status"),
    )
    if not kept["max_score"].count():
        kept = kept.drop("max_score")
    labels = {"person": options.col.get("person", "sourcedId"), "score": "SCORE"}
    return Rows(with_stamped_order(kept).drop("result", "stated"), labels, sittings=True)


def _item_results(exports: Iterable[Export], options: Options) -> pl.DataFrame:
    records = []
    results, unshown, outcomes, texts, asked = 0, 0, set[str](), set[str](), set[str]()
    for export in exports:
        root = export.content
        if isinstance(root, Element) and root.tag == "manifest":
            continue
        found = list(root.iter("assessmentResult")) if isinstance(root, Element) else []
        if not found:
            raise export.not_from("a QTI results file", "Export the results, not the items.")
        for result in found:
            results += 1
            person = next((each.get("sourcedId") for each in result.findall("context")), None)
            person = export.person(person, "sourcedId", options)
            test = next((each.get("identifier") for each in result.findall("testResult")), None)
            totals = {v.get("identifier"): v for v in result.findall("testResult/outcomeVariable")}
            total = _values(totals.get("SCORE_TOTAL", totals.get("SCORE")))
            shown = list(filter(_shown, result.findall("itemResult")))
            unshown += len(result.findall("itemResult")) - len(shown)
            for item in shown:
                if (status := item.get("sessionStatus", "final")) not in _SESSION:
                    raise export.not_from("valid QTI", f'No sessionStatus is "{status[:40]}".')
                is_text = all(each.get("identifier") in _BUILT_IN for each in item)
                (texts if is_text else asked).add(item.get("identifier", ""))
                outcomes |= {v.get("identifier", "") for v in item.findall("outcomeVariable")}
                records.append([export.name, person, str(results), test, total, *_item(item)])
    if unshown:
        choices.tell(f"Left out {count(unshown, 'result')} of items that were never presented.")
    unknown = sorted(outcomes - {*_BUILT_IN, "SCORE", "MAXSCORE"})
    name_unused("QTI results", unknown, "outcome variable")
    # An item that only ever has a duration is a page to read, unless all are like that.
    frame = parsed(records, _FIELDS, options)
    if asked and (texts := texts - asked):
        choices.note(f"Left out items with no response or score: {choices.some(sorted(texts))}.")
        return frame.filter(~pl.col("item").is_in(list(texts)).fill_null(False))
    return frame


def _assessments(frame: pl.DataFrame) -> pl.Series | None:
    """Tell tests apart by their identifiers, or else by the folders that hold their results.

    TAO names each sitting in place of the test, and calls every test's first item "item-1".
    """
    sittings = frame.unique("result").with_columns(pl.col(FILE).cast(pl.String))
    # A result that was downloaded twice shares its identifier only with itself.
    tests = sittings.unique(["person", "assessment", ATTEMPT])["assessment"].drop_nulls()
    worded = tests.n_unique() > 1 and not tests.str.contains(r"\d").any()
    if worded or tests.is_duplicated().any():
        return frame["assessment"] if frame["assessment"].n_unique() > 1 else None
    parents = [str(PurePath(name).parent) for name in sittings[FILE]]
    if len(set(parents)) < 2:
        return None
    sittings = sittings.with_columns(folder=pl.Series(distinct_parts(parents)))
    persons = pl.col("person").n_unique()
    if sittings.select((persons.over("folder") == 1).all() & (persons > 1)).item():
        return None
    choices.note(
        f"The results in each of {len(set(parents))} folders were read as one assessment.",
        "If all are of one test, give --col assessment= to pool them.",
    )
    return frame["result"].replace(sittings["result"], sittings["folder"]).alias("assessment")


def _with_positions(frame: pl.DataFrame) -> pl.DataFrame:
    """Forget a ``sequenceIndex`` that items share: QTIWorks counts an item's instances with it."""
    position = pl.col("position")
    repeated = (position.drop_nulls().n_unique() < position.count()).over("result")
    if frame.select(repeated.any()).item():
        choices.note("Items share a sequenceIndex, so it does not give their positions.")
    return frame.with_columns(position=pl.when(~repeated).then(position))


def _shown(item: Element) -> bool:
    stated = {each.get("answeredStatus") for each in item.findall("responseVariable")} - {None}
    # An item stays "initial" until it is attempted, but its clock runs once it is shown.
    duration = _values(item.find("responseVariable[@identifier='duration']")) or ""
    begun = item.get("sessionStatus") != "initial" or re.search("[1-9]", duration)
    return bool(begun) and stated != {"notpresented"}


def _item(item: Element) -> list[str | None]:
    """Return the fields from "item" on."""
    variables = {each.get("identifier", ""): each for each in item}
    asked = [v for v in item.findall("responseVariable") if v.get("identifier") not in _BUILT_IN]
    # A button that ends the attempt, such as a request for a hint, is false until it is pressed.
    main = variables.get("RESPONSE")
    asked = [v for v in asked if v is main or v.get("baseType") != "boolean"] or asked
    responses = list(map(_values, asked))
    score = variables.get("SCORE")
    points = _values(score)
    skipped = bool(asked) and not any(responses) and not (points or "").strip("-+0.")
    # Until a response is processed or marked, SCORE holds its default of 0.
    waiting = item.get("sessionStatus", "").startswith("pending") or any(
        variable.get("scoreStatus") == "notscored" for variable in asked
    )
    return [
        item.get("identifier"),
        item.get("datestamp"),
        item.get("sequenceIndex"),
        "0" if skipped and score is not None else None if waiting else points,
        _values(variables.get("MAXSCORE"))
        or (None if score is None else score.get("normalMaximum")),
        _values(variables.get("duration")),
        ";".join(each or "" for each in responses) if any(responses) else None,
        "omitted" if skipped else "answered" if asked else None,
    ]


def _values(variable: Element | None) -> str | None:
    """Return a variable's values joined by bars, sorted where their order means nothing."""
    if variable is None:
        return None
    holder = variable.find("candidateResponse")
    found = (variable if holder is None else holder).findall("value")
    texts = [(value.text or "").strip() for value in found]
    # TAO writes an ordered response that holds nothing as its brackets.
    if not any(texts) or texts == ["<>"]:
        return None
    if variable.get("baseType") == "pair":  # Only a directedPair has a direction.
        texts = [" ".join(sorted(text.split())) for text in texts]
    return "|".join(sorted(texts) if variable.get("cardinality") == "multiple" else texts)
