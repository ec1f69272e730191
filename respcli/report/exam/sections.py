"""The exam report: whom and what to review, then the evidence and the checks."""

import logging
from collections.abc import Sequence

import polars as pl

from respcli.errors import InputError
from respcli.report.blocks import Block, Bullets, Finding, Heading, Section, Sheet, Text
from respcli.report.exam import review, words
from respcli.report.exam.candidate_sheets import candidate_sheets
from respcli.report.exam.checks import checks_section
from respcli.report.exam.groups import groups_sections
from respcli.report.exam.item_sheets import item_sheets
from respcli.report.exam.leaks import pair_names, views
from respcli.report.exam.lookup import records
from respcli.report.exam.results import Exam
from respcli.report.exam.similarity import pair_table
from respcli.report.inputs import Inputs
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: Sheets of each sort, and responses on the candidates' sheets, that keep a page under 10 MB.
MAX_SHEETS, MAX_SHEET_RESPONSES = 200, 36_000

_MISSING = {
    "persons": "the candidates to review: add the table that `flag` writes",
    "items": "the items to review: add the table of `flag --items-out`",
    "residuals": "the evidence item by item: add the table of `flag --residuals-out`",
    "pairs": "the similar answers: add the table of `flag --pairs-out`",
    "calibration": "the model checks: add the table that `calibrate-rt` writes",
}


def exam_sections(
    exam: Exam, inputs: Inputs, persons: Sequence[str], items: Sequence[str]
) -> tuple[str, list[Section]]:
    """Return a line about the exam, and the sections that its tables allow."""
    lengths = exam.persons.filter("flagged").select(pl.max_horizontal("n_items", "n_scored").mean())
    most = max(1, min(MAX_SHEETS, int(MAX_SHEET_RESPONSES / (lengths.item() or 1))))
    candidates = _anchors(exam.persons, "person", persons, most)
    flagged_items = _anchors(exam.items, "item", items, MAX_SHEETS)
    shared = views(exam)
    opening = [*review.first_screen(exam), *review.lists(exam, candidates, flagged_items)]
    if inputs.every("persons") and exam.persons.is_empty():
        opening.append(Finding("No candidates", "There were no responses to examine."))
    if notes := exam.flag_info.get("notes"):
        opening += [Heading("Notes on this run"), Bullets(notes)]
    if missing := [f"For {advice}." for kind, advice in _MISSING.items() if not inputs.every(kind)]:
        opening.append(Bullets(missing, "Not in this report"))
    opening += records(exam, candidates, flagged_items, shared)
    sections = [
        Section("review", "What to review", opening),
        Section("leaks", "Leaks and rings", [*shared, *_further_pairs(exam, shared)]),
        Section("candidates", "Candidate sheets", candidate_sheets(exam, candidates)),
        Section("items", "Item sheets", item_sheets(exam, flagged_items)),
        Section("comparison", "For comparison", _comparisons(exam, candidates, flagged_items)),
        *groups_sections(exam),
        checks_section(exam, inputs.single("power")),
        Section("terms", "Terms", [Bullets(words.TERMS)] * bool(exam.flag_info)),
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


def _further_pairs(exam: Exam, shown: Sequence[Sheet]) -> list[Block]:
    """Return the pairs behind flags whose ring has no view."""
    ring = "Ring " + pl.col("ring").cast(pl.String).fill_null("")
    pairs = exam.pairs.filter("flagged", ~ring.is_in([view.title for view in shown]))
    if pairs.is_empty():
        return []
    return [Heading("Further similar pairs"), pair_table(pairs, *pair_names(pairs))]


def _comparisons(exam: Exam, candidates: dict[str, str], items: dict[str, str]) -> list[Block]:
    """Return sheets of unflagged records, as the paper shows in its Figures 2, 4, 5 and 8."""
    if not exam.late["residual"].count():
        return []
    apart = pl.col("tested") & ~pl.col("flagged") & pl.col("leak").is_null()
    persons = exam.persons.filter(
        apart, pl.col("partners").is_null(), ~pl.col("candidate").is_in(list(candidates))
    )
    steady = persons.filter(pl.col("finding").is_in(["none", "fast overall"]))
    examples = {
        "fastest-candidate": steady.drop_nulls("speed").sort("speed", "candidate"),
        "rapid-guesser": persons.filter(finding="rapid guessing").sort("n_fast", "candidate"),
    }
    item = exam.items.filter(apart, ~pl.col("item").is_in(list(items)))["item"][:1]
    sheets = [
        *candidate_sheets(
            exam, {rows["candidate"][-1]: name for name, rows in examples.items() if rows.height}
        ),
        *item_sheets(exam, dict.fromkeys(item, "unflagged-item")),
    ]
    about = Text("These records were examined and not flagged. They are shown for contrast.")
    return [about, *sheets] if sheets else []
