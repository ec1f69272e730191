"""Evidence sheets. Their words question a score; they never allege anything of a person."""

from collections.abc import Sequence
from math import exp
from typing import Any

import polars as pl

from respcli.report.blocks import Block, Bullets, Grid, Sheet, Text, Tiles
from respcli.report.exam import figures
from respcli.report.exam.results import Exam
from respcli.report.formats import duration, number, percent, probability, whole
from respcli.wording import count

Row = dict[str, Any]

#: How a finding is worded for readers.
FINDINGS = {
    "preknowledge": "Fast right answers",
    "shared answers": "Similar answers",
    "fast overall": "Fast throughout",
    "rapid guessing": "Rapid guessing",
    "not assessable": "Too few responses",
    "none": "No clear pattern",
}
_SOURCES = {
    "burst_p": "Some answers were right and much faster than this candidate's own pace",
    "leak_p": "The fast right answers fall on items that others also answered that way",
    "known_p": "Performance is better and faster on the items known to be exposed",
    "shared_p": "The answers resemble another candidate's more than ability explains",
}
_INNOCENT = {
    "preknowledge": (
        "The candidate knows these topics especially well, or met similar items in legitimate "
        "study material.",
        "The candidate saw these items in an earlier sitting.",
        "The clock missed time: the item was revisited, or the session was interrupted.",
    ),
    "shared answers": (
        "The candidates had the same teacher or textbook, and so share misconceptions.",
        "Both filled in answers by the same rule, or one record was entered twice.",
        "This candidate may be the source of the answers, without knowing it.",
    ),
}
_CHANCE = "Chance: among many candidates, a few honest ones will look like this."
_ITEM_EXPLANATIONS = (
    "The item, its position or its display changed, so that it reads faster.",
    "The topic is now taught better, or has been in the news.",
    "Candidates skip or guess it: then the fast answers are often wrong.",
    "Chance. Retiring an item costs little, so when in doubt, replace it.",
)
#: Sheets unfolded when the page opens.
_OPEN = 3
#: Points in all the items' residual plots together, and the range for one plot.
_ITEM_POINTS, _FEWEST, _MOST = 50_000, 150, 2_000


def candidate_sheets(exam: Exam, anchors: dict[str, str]) -> list[Sheet]:
    """Return a sheet for each candidate that has an anchor, in the order of the anchors."""
    persons = {
        row["candidate"]: row for row in _named(exam.persons, "candidate", anchors).to_dicts()
    }
    responses = (
        _named(exam.late, "candidate", anchors)
        .join(exam.median_times, on="item")
        .sort("candidate", "position", "item", nulls_last=True)
        .with_columns(
            place=pl.col("position").fill_null(pl.int_range(1, pl.len() + 1).over("candidate"))
        )
    )
    parts = responses.partition_by("candidate", as_dict=True)
    return [
        _candidate_sheet(exam, persons[name], parts.get((name,), responses.clear()), anchor, place)
        for place, (name, anchor) in enumerate(anchors.items())
    ]


def _named(frame: pl.DataFrame, column: str, anchors: dict[str, str]) -> pl.DataFrame:
    return frame.filter(pl.col(column).is_in(list(anchors)))


def _candidate_sheet(exam: Exam, person: Row, rows: pl.DataFrame, anchor: str, place: int) -> Sheet:
    timed = rows.drop_nulls("residual")
    blocks: list[Block] = [
        Text(" ".join(_account(person, rows))),
        Tiles(
            [
                (probability(person["p_value"]), "p-value"),
                (probability(person["q_value"]), "q-value"),
                (_fast_counts(person), "fast responses that were right"),
                (number(person["ability"]), "ability" + _within(person["ability_se"])),
                (number(person["ability_without"]), "ability without the suspect items"),
            ]
        ),
    ]
    sources = [
        f"{words} (p {_equals(person[source])})."
        for source, words in _SOURCES.items()
        if person[source] is not None and person[source] < 0.01
    ]
    if sources and person["flagged"]:
        blocks.append(Bullets(sources, "What the evidence rests on"))
    if person["flagged"]:
        blocks += [*_partners(exam, person), *_suspect_responses(timed.filter("suspect"))]
    if timed.height:
        blocks += figures.candidate_figures(timed, anchor, exam.threshold)
    if person["flagged"]:
        innocent = [*_INNOCENT.get(person["finding"], ()), _CHANCE]
        blocks.append(Bullets(innocent, "Innocent explanations to rule out"))
    label = FINDINGS.get(person["finding"], person["finding"] or "")
    label += " · to review" if person["flagged"] else " · not flagged"
    return Sheet(anchor, f"Candidate {person['candidate']}", label, blocks, place < _OPEN)


def _account(person: Row, rows: pl.DataFrame) -> list[str]:
    """Return the sentences that open a candidate's sheet."""
    sentences = [
        "The response record gives reason to ask whether this score reflects the candidate's own "
        "knowledge. It does not show why, and proves no misconduct."
        if person["flagged"]
        else "This candidate is not flagged, and the score is not in question."
    ]
    suspect = rows.filter("suspect")
    if person["flagged"] and suspect["residual"].count():
        taken, expected = suspect.select(pl.col("time", "expected_time").median()).row(0)
        sentences.append(
            f"The {count(suspect.height, 'suspect item')} took a median of {duration(taken)} "
            f"where {duration(expected)} was expected."
        )
    if person["speed"] is not None:
        sentences.append(
            f"Overall the candidate took {percent(exp(-person['speed']))} of the usual time; "
            "pace alone is never a reason for a flag."
        )
    if person["change_point"] is not None:
        sentences.append(
            f"From position {whole(person['change_point'])} on, the answers are hurried."
        )
    if person["finding"] == "rapid guessing":
        sentences.append(
            "The fastest answers are right about as often as guesses, so the score may "
            "understate what the candidate knows."
        )
    return sentences


def _suspect_responses(rows: pl.DataFrame) -> list[Block]:
    rows = rows.sort("residual", "place")
    if rows.is_empty():
        return []
    table = Grid.of(
        [
            ("Suspect item", "l", rows["item"].to_list()),
            ("Position", "r", [*map(whole, rows["position"])]),
            ("Answer", "l", rows["outcome"].to_list()),
            ("Time taken", "r", [*map(duration, rows["time"])]),
            ("Time expected", "r", [*map(duration, rows["expected_time"])]),
            ("Median of all", "r", [*map(duration, rows["median"])]),
            ("Residual", "r", [*map(number, rows["residual"])]),
        ],
        shown=8,
    )
    return [table]


def _partners(exam: Exam, person: Row) -> list[Block]:
    first = pl.col("person") == person["person"]
    pairs = exam.pairs.filter("flagged", first | (pl.col("partner") == person["person"]))
    if pairs.is_empty():
        return [Text(f"Similar answers: {person['partners']}.")] if person["partners"] else []
    others = pairs.select(pl.when(first).then("partner").otherwise("person")).to_series()
    return [Grid.of([("Similar to", "l", others.to_list()), *pair_columns(pairs)], shown=8)]


def pair_columns(pairs: pl.DataFrame) -> list[tuple[str, str, Sequence[str]]]:
    """Return the table columns that say how alike each pair's answers are."""
    return [
        ("Items in common", "r", [*map(whole, pairs["n_common"])]),
        ("Same answer", "r", [*map(whole, pairs["n_same"])]),
        ("Expected", "r", [*map(whole, pairs["expected_same"])]),
        ("Same wrong answer", "r", [*map(whole, pairs["n_same_wrong"])]),
        ("p-value", "r", [*map(probability, pairs["p_value"])]),
    ]


def item_sheets(exam: Exam, anchors: dict[str, str]) -> list[Sheet]:
    """Return a sheet for each item that has an anchor, in the order of the anchors."""
    items = {row["item"]: row for row in _named(exam.items, "item", anchors).to_dicts()}
    early, late = (
        _named(sample, "item", anchors).drop_nulls("time").partition_by("item", as_dict=True)
        for sample in (exam.early, exam.late)
    )
    most = min(max(_ITEM_POINTS // max(len(anchors), 1), _FEWEST), _MOST)
    sheets = []
    for place, (name, anchor) in enumerate(anchors.items()):
        item = items[name]
        blocks = _item_facts(item)
        samples = {"Baseline": early.get((name,)), "Examined": late.get((name,))}
        if timed := {label: rows for label, rows in samples.items() if rows is not None}:
            blocks.append(figures.early_against_late(timed, name, anchor))
        if "Examined" in timed and (rows := timed["Examined"].drop_nulls("residual")).height:
            blocks.append(figures.item_residuals(rows, anchor, exam.threshold, most))
        if item["flagged"]:
            blocks.append(Bullets(_ITEM_EXPLANATIONS, "Other explanations to rule out"))
        label = "Possibly exposed · to review" if item["flagged"] else "Not flagged"
        sheets.append(Sheet(anchor, f"Item {name}", label, blocks, place < _OPEN))
    return sheets


def _item_facts(item: Row) -> list[Block]:
    account = (
        "More candidates answered this item quickly and rightly than expected. It may be known "
        "outside the exam: check whether it has a memorable story or phrase, and search for it."
        if item["flagged"]
        else "This item is not flagged."
    )
    rate = item["n_fast"] / item["n"] if item["n"] else None
    return [
        Text(account),
        Tiles(
            [
                (probability(item["p_value"]), "p-value"),
                (probability(item["q_value"]), "q-value"),
                (
                    percent(rate, 1),
                    "of responses fast" + _against(percent(item["baseline_rate"], 1)),
                ),
                (
                    percent(item["fast_accuracy"]),
                    "of those right" + _against(percent(item["baseline_fast_accuracy"])),
                ),
                (number(item["difficulty_drift"]), "drift in difficulty (below 0 is easier)"),
            ]
        ),
    ]


def _fast_counts(person: Row) -> str:
    if person["n_fast_correct"] is None or not person["n_fast"]:
        return ""
    return f"{whole(person['n_fast_correct'])} of {whole(person['n_fast'])}"


def _within(error: float | None) -> str:
    return f" (standard error {number(error)})" if number(error) else ""


def _against(baseline: str) -> str:
    return f" (baseline {baseline})" if baseline else ""


def _equals(p_value: float) -> str:
    text = probability(p_value)
    return text if text.startswith("<") else f"= {text}"
