"""The exam report: whom and what to review, then the evidence and the checks."""

import logging
from collections.abc import Sequence

import polars as pl

from respcli.errors import InputError
from respcli.report.blocks import (
    Block,
    Bullets,
    Cell,
    Finding,
    Grid,
    Heading,
    Link,
    Notice,
    Section,
    Text,
    Tiles,
)
from respcli.report.exam.checks import checks_section
from respcli.report.exam.groups import groups_sections
from respcli.report.exam.results import Exam, gather
from respcli.report.exam.sheets import FINDINGS, candidate_sheets, item_sheets
from respcli.report.formats import number, percent, probability, whole
from respcli.report.inputs import Inputs
from respcli.tables.table import Table
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: Sheets of each sort, and responses on the candidates' sheets, that keep a page under 10 MB.
MAX_SHEETS, MAX_SHEET_RESPONSES = 200, 36_000

#: Unflagged candidates listed for an audit.
NEXT_IN_RANK = 20

_CAUTION = (
    "It proves nothing, and is no ground to cancel a score by itself. Look for independent "
    "evidence, such as proctors' reports and recordings, and hear the candidate."
)
_NOT_FLAGS = {
    "fast overall": "Quick on nearly every item, as some honest candidates are.",
    "rapid guessing": "Fast answers no better than guesses; the score may be too low.",
    "not assessable": "Too few usable responses to say anything.",
}
_MISSING = {
    "persons": "the candidates to review: add the table that `flag` writes",
    "items": "the items to review: add the table of `flag --items-out`",
    "residuals": "the figures of residuals: add the table of `flag --residuals-out`",
    "calibration": "the model checks: add the table that `calibrate-rt` writes",
}


def exam_sections(
    inputs: Inputs, baseline: Table | None, persons: Sequence[str], items: Sequence[str]
) -> tuple[str, list[Section]]:
    """Return a line about the exam, and the sections that its tables allow."""
    exam = gather(inputs, baseline)
    longest = exam.persons.select(pl.col("n_items").filter("flagged").mean()).item() or 1
    most = max(1, min(MAX_SHEETS, int(MAX_SHEET_RESPONSES / longest)))
    candidates = _anchors(exam.persons, "person", persons, most)
    flagged_items = _anchors(exam.items, "item", items, MAX_SHEETS)
    missing = [advice for kind, advice in _MISSING.items() if not inputs.every(kind)]
    review: list[Block] = []
    if inputs.every("persons", "items"):
        review = [_tiles(exam), Notice("A flag starts an inquiry.", _CAUTION)]
    if notes := exam.flag_info.get("notes"):
        review.append(Bullets(notes))
    if inputs.every("persons"):
        review += _candidates_to_review(exam, candidates)
    if inputs.every("items"):
        review += _items_to_review(exam, flagged_items)
    review += [*_groups_to_review(exam), *_other_findings(exam), *_next_in_rank(exam)]
    if missing:
        review.append(Bullets([f"For {advice}." for advice in missing], "Not in this report"))
    sections = [
        Section("review", "What to review", review),
        Section("candidates", "Candidate sheets", candidate_sheets(exam, candidates)),
        Section("items", "Item sheets", item_sheets(exam, flagged_items)),
        Section("comparison", "For comparison", _comparisons(exam, candidates, flagged_items)),
        *groups_sections(exam),
        checks_section(exam, inputs.single("power")),
    ]
    sizes = [
        count(size, noun)
        for size, noun in (
            (exam.persons.height, "candidate"),
            (exam.items.height or exam.calibration.height, "item"),
        )
        if size
    ]
    return " · ".join([*sizes, "Confidential"]), sections


def _anchors(ranked: pl.DataFrame, key: str, asked: Sequence[str], most: int) -> dict[str, str]:
    """Return an anchor for each sheet. Anchors are numbered, since ids can be any text."""
    if unknown := [name for name in asked if name not in ranked[key]]:
        raise InputError(
            f"--{key} {listing(unknown)} is not in the {key}s table. Check the id, and that this "
            "table from `flag` is among the files."
        )
    flagged = int(ranked["flagged"].sum())
    if flagged > most:
        log.warning("%s are flagged; the first %d get a sheet.", count(flagged, key), most)
    first = pl.col("flagged") & (pl.int_range(pl.len()) < most)
    noun = "candidate" if key == "person" else key
    chosen = ranked.filter(first | pl.col(key).is_in(list(asked)))[noun]
    return {name: f"{noun}-{place}" for place, name in enumerate(chosen, 1)}


def _tiles(exam: Exam) -> Tiles:
    """Return how many are flagged, and how many falsely: flags times their largest q-value."""
    tiles = []
    for frame, noun in ((exam.persons, "candidate"), (exam.items, "item")):
        flagged = frame.filter("flagged")
        if frame.height:
            tiles.append((whole(flagged.height), f"of {count(frame.height, noun)} to review"))
        if flagged["q_value"].count():
            expected = flagged.select(pl.col("q_value").max() * pl.len()).item()
            shown = number(expected, 1) if expected >= 0.1 else "under 0.1"
            tiles.append((shown, "false flags to expect among them"))
    tiles.append((percent(exam.flag_info.get("fdr")), "false discovery rate allowed"))
    return Tiles(tiles)


def _linked(names: pl.Series, anchors: dict[str, str]) -> list[Cell]:
    return [Link(name, anchors[name]) if name in anchors else name for name in names]


def _without_sheets(flagged: pl.Series, anchors: dict[str, str], option: str) -> str:
    if all(name in anchors for name in flagged):
        return ""
    return f" Only the linked ones have a sheet here; `respcli report {option} ID` adds another."


def _candidates_to_review(exam: Exam, anchors: dict[str, str]) -> list[Block]:
    flagged = exam.persons.filter("flagged")
    if exam.persons.is_empty():
        return [Finding("No candidates", "There were no responses to examine.")]
    if flagged.is_empty():
        advice = (
            "No record is unusual enough to question. Someone who knows items and takes a "
            "normal time over them can go unseen."
        )
        return [Finding("No candidate is flagged", advice)]
    table = Grid.of(
        [
            ("#", "r", [*map(whole, range(1, flagged.height + 1))]),
            ("Candidate", "l", _linked(flagged["candidate"], anchors)),
            ("Pattern", "l", [FINDINGS.get(name, name) for name in flagged["finding"]]),
            ("Suspect items", "w", [*map(_shortened, flagged["suspect_items"])]),
            ("Similar to", "w", [*map(_shortened, flagged["partners"])]),
            ("Ability", "r", [*map(number, flagged["ability"])]),
            ("Without them", "r", [*map(number, flagged["ability_without"])]),
            ("q-value", "r", [*map(probability, flagged["q_value"])]),
        ],
        "Strongest evidence first. A q-value is the share of false flags to expect among all "
        "records with a p-value at least this small; it is not the chance that this one is "
        'honest. Ability is 0 for the baseline\'s average candidate; "without them" leaves out '
        "the suspect items." + _without_sheets(flagged["candidate"], anchors, "--person"),
        shown=15,
    )
    return [Heading("Candidates whose scores are in question"), table]


def _shortened(ids: str | None) -> str:
    named = (ids or "").split(", ")
    return ", ".join(named[:2]) + (f"\u00a0+{len(named) - 2}" if len(named) > 2 else "")


def _items_to_review(exam: Exam, anchors: dict[str, str]) -> list[Block]:
    flagged = exam.items.filter("flagged")
    if flagged.is_empty():
        advice = "No item is answered quickly and rightly more often than chance explains."
        return [Finding("No item is flagged", advice)] if exam.items.height else []
    table = Grid.of(
        [
            ("#", "r", [*map(whole, range(1, flagged.height + 1))]),
            ("Item", "l", _linked(flagged["item"], anchors)),
            ("Responses", "r", [*map(whole, flagged["n"])]),
            ("Fast", "r", [percent(rate, 1) for rate in flagged["n_fast"] / flagged["n"]]),
            ("Fast in baseline", "r", [percent(rate, 1) for rate in flagged["baseline_rate"]]),
            ("Fast ones right", "r", [*map(percent, flagged["fast_accuracy"])]),
            ("Drift in difficulty", "r", [*map(number, flagged["difficulty_drift"])]),
            ("q-value", "r", [*map(probability, flagged["q_value"])]),
        ],
        "Strongest evidence first. A drift below 0 means that the item has become easier."
        + _without_sheets(flagged["item"], anchors, "--item"),
        shown=15,
    )
    return [Heading("Items that may be exposed"), table]


def _groups_to_review(exam: Exam) -> list[Block]:
    marked = exam.groups.filter("flagged").group_by("by", maintain_order=True).agg("group")
    subjects = [(column, listing(names, 10)) for column, names in marked.iter_rows()]
    advice = "This questions no member's score, and the method may suit a group badly; see Groups."
    title = "Groups with more evidence than their size explains"
    return [Finding(title, advice, subjects)] if subjects else []


def _other_findings(exam: Exam) -> list[Block]:
    rows = []
    for finding, meaning in _NOT_FLAGS.items():
        names = exam.persons.filter(~pl.col("flagged"), finding=finding)["candidate"]
        if len(names):
            rows.append((FINDINGS[finding], whole(len(names)), meaning, listing(names, 6)))
    if not rows:
        return []
    table = Grid(("Pattern", "Candidates", "Meaning", "Who"), "lrww", rows)
    return [Heading("Other patterns, which are not flags"), table]


def _next_in_rank(exam: Exam) -> list[Block]:
    """Return the unflagged candidates with the most evidence, which also weighs pace."""
    rows = exam.persons.filter(~pl.col("flagged"), pl.col("evidence") > 0).head(NEXT_IN_RANK)
    if rows.is_empty() or exam.flag_info.get("method") != "combined":
        return []
    table = Grid.of(
        [
            ("Candidate", "l", rows["candidate"].to_list()),
            ("Pattern", "l", [FINDINGS.get(name, name) for name in rows["finding"]]),
            ("Evidence", "r", [number(value, 1) for value in rows["evidence"]]),
            ("Time, against usual", "r", [*map(percent, (-rows["speed"]).exp())]),
            ("Ability", "r", [*map(number, rows["ability"])]),
            ("q-value", "r", [*map(probability, rows["q_value"])]),
        ],
        "These scores are not in question. Evidence also weighs overall pace, which differs "
        "between honest groups; use this order only to choose records for a routine audit. "
        "`respcli report --person ID` adds a sheet.",
        shown=5,
    )
    return [Heading("Next by evidence, but not flagged"), table]


def _comparisons(exam: Exam, candidates: dict[str, str], items: dict[str, str]) -> list[Block]:
    """Return sheets of unflagged records, as the paper shows in its Figures 2, 4, 5 and 8."""
    if not exam.late["residual"].count():
        return []
    unflagged = exam.persons.filter(
        ~pl.col("candidate").is_in(list(candidates)), ~pl.col("flagged")
    )
    assessed = unflagged.filter(~pl.col("finding").is_in(["not assessable", "rapid guessing"]))
    examples = {
        "fastest-candidate": assessed.drop_nulls("speed").sort("speed", "candidate"),
        "rapid-guesser": unflagged.filter(finding="rapid guessing").sort("n_fast", "candidate"),
    }
    item = exam.items.filter(~pl.col("item").is_in(list(items)), ~pl.col("flagged"))["item"][:1]
    sheets = [
        *candidate_sheets(
            exam, {rows["candidate"][-1]: name for name, rows in examples.items() if rows.height}
        ),
        *item_sheets(exam, dict.fromkeys(item, "unflagged-item")),
    ]
    about = Text(
        "None of these is flagged. They show what unusual but unquestioned records look like in "
        "this exam: the fastest candidate, a rapid guesser if there is one, and the unflagged "
        "item with the most evidence."
    )
    return [about, *sheets] if sheets else []
