"""An exam's report: whom and what to review, then the evidence and the checks."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from respcli.errors import InputError
from respcli.report.document import Report
from respcli.report.exam.cases import cases
from respcli.report.exam.checks import checks
from respcli.report.exam.columns import COLUMNS
from respcli.report.exam.dossiers import dossiers, file_names
from respcli.report.exam.items import item_sheets, with_actions
from respcli.report.exam.patterns import patterns
from respcli.report.exam.results import ORDINARY, Exam, gather
from respcli.report.inputs import Inputs
from respcli.report.lookup import Records
from respcli.report.provenance import provenance
from respcli.tables.table import Table
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: Sheets of each sort, and responses on the candidates' sheets, that keep a page under 10 MB.
MAX_SHEETS, MAX_SHEET_RESPONSES = 200, 36_000
#: Sheets of unusual records, and rings with a view of their own.
_MOST_UNUSUAL, _MOST_PATTERNS = 30, 60


def exam_report(
    inputs: Inputs,
    early: Table | None,
    persons: Sequence[str],
    items: Sequence[str],
    title: str | None,
) -> Report:
    """Return the report of an exam; ``early`` is its baseline, if that was named."""
    exam = gather(inputs, early)
    found = patterns(exam)
    shared, acted = found[:_MOST_PATTERNS], with_actions(exam, found)
    length = exam.persons.select(pl.max_horizontal("n_items", "n_scored").mean()).item() or 1
    most = max(1, min(MAX_SHEETS, int(MAX_SHEET_RESPONSES / length)))
    people = _anchors(exam.persons, "person", persons, most, _MOST_UNUSUAL)
    flagged_items = _anchors(acted, "item", items, MAX_SHEETS, 0)
    example, plain = _for_contrast(exam, acted, people, items)
    files = file_names(exam, persons)
    sheets = {each.name: each.anchor for each in shared}
    sheets |= {f"Ring {ring}": each.anchor for each in shared for ring in each.pairs["ring"]}
    unseen = ~pl.format("Ring {}", "ring").is_in(list(sheets))
    facts = {
        "name": title,
        "exam": exam,
        "given": {table.kind for table in inputs.tables},
        "items": acted,
        "patterns": shared,
        "further_pairs": exam.pairs.filter("flagged", unseen),
        "cases": [*cases(exam, people, shared)],
        "item_sheets": [*item_sheets(exam, acted, flagged_items)],
        "examples": [*cases(exam, example, shared)],
        "item_examples": [*item_sheets(exam, acted, plain)],
        "responses": exam.late.with_columns(pl.col("time", "residual").round(1)),
        "checks": checks(exam),
        "power": next((table.frame for table in inputs.every("power")), None),
        "dossiers": files,
        "dossier_folder": None,
        "provenance": provenance(inputs.tables + ([early] if early else [])),
    }
    groups = pl.Series([*dict.fromkeys([*sheets, *exam.groups["name"]])], dtype=pl.String)
    records = [
        Records("Candidate", exam.persons["candidate"], people),
        Records("Item", acted["item"], flagged_items),
        Records("Group", groups, sheets),
    ]
    pages = partial(dossiers, exam, files, found, title) if inputs.every("persons") else None
    return Report("exam/report.html.j2", facts, COLUMNS, records, make_dossiers=pages)


def _anchors(
    ranked: pl.DataFrame, key: str, asked: Sequence[str], most: int, unusual: int
) -> dict[str, str]:
    """Return an anchor for each sheet. Anchors are numbered, since ids can be any text."""
    if unknown := [name for name in asked if name not in ranked[key]]:
        raise InputError(
            f"--{key} {listing(unknown)} is not in the {key}s table. Check the id, and that this "
            "table from `flag` is among the files."
        )
    if (flagged := int(ranked["flagged"].sum())) > most:
        log.warning("%s are flagged; the first %d get a sheet.", count(flagged, key), most)
    first = pl.col("flagged") & (pl.col("flagged").cum_sum() <= most)
    first |= pl.col("for_review") & (pl.col("for_review").cum_sum() <= unusual)
    noun = "candidate" if key == "person" else key
    chosen = ranked.filter(first | pl.col(key).is_in(list(asked)))[noun]
    return {name: f"{noun}-{place}" for place, name in enumerate(chosen, 1)}


def _for_contrast(
    exam: Exam, items: pl.DataFrame, people: Mapping[str, str], asked: Sequence[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the fastest ordinary candidate and an ordinary item, as the paper shows them."""
    apart = pl.coalesce("leaks", "partners").is_null() & ~pl.col("candidate").is_in(list(people))
    persons = exam.persons.filter(apart, decision=ORDINARY).drop_nulls("speed")
    fastest = persons.sort("speed", "candidate")["candidate"][-1:]
    unfit = pl.col("in_doubt") | pl.col("retired")
    plain = items.filter(~pl.col("item").is_in(list(asked)), ~unfit, decision=ORDINARY)
    item = plain["item"][: len(fastest)]
    return dict.fromkeys(fastest, "fastest-candidate"), dict.fromkeys(item, "unflagged-item")
