"""One candidate's evidence as a document that can be handed to them, or to a hearing.

It is built from that candidate's own rows and from totals, so no other id can enter it. The
tables' provenance stays out too, since an option may name a person.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count as counting
from itertools import product
from string import ascii_uppercase

import polars as pl

from respcli.report.blocks import Block, Bullets, Grid, Notice, Section, Text
from respcli.report.exam import words
from respcli.report.exam.candidate_sheets import (
    Case,
    account,
    cases,
    evidence,
    explanations,
    response_columns,
)
from respcli.report.exam.results import Exam
from respcli.wording import count

_LONGEST_NAME = 60


@dataclass(frozen=True)
class Dossier:
    """``assessments`` names the sittings in it, if the tables name them."""

    file_name: str
    person: str
    assessments: list[str]
    sections: list[Section]


def dossiers(exam: Exam, named: Sequence[str]) -> Iterator[Dossier]:
    """Yield a dossier for each person who is flagged or ``named``, with those sittings."""
    chosen = exam.persons.filter(pl.col("flagged") | pl.col("person").is_in(list(named)))
    spellings = Counter(name.lower() for name in exam.persons["person"].unique())
    sittings: dict[str, list[Case]] = {}
    for case in cases(exam, chosen["candidate"].to_list()):
        sittings.setdefault(case.person["person"], []).append(case)
    for person, own in sittings.items():
        others = dict.fromkeys(name for case in own for name in case.pairs["other"])
        labels = dict(zip(others, _labels(person), strict=False))
        sections = [
            section
            for place, case in enumerate(own, 1)
            for section in _sitting(case, labels, place, len(own) > 1)
            if section.blocks
        ]
        yield Dossier(
            file_name(person, spellings[person.lower()] > 1),
            person,
            [case.person["assessment"] for case in own if case.person["assessment"]],
            sections,
        )


def file_name(person: str, ambiguous: bool = False) -> str:
    """Return a name that is safe on any file system, and that no other id gets.

    An id that has to be altered, or is ``ambiguous`` where case is ignored, gets a digest too.
    """
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", person)[:_LONGEST_NAME]
    if safe != person or ambiguous:
        safe += "." + hashlib.sha256(person.encode()).hexdigest()[:16]
    return f"candidate-{safe}.html"


def _labels(own: str) -> Iterator[str]:
    for length in counting(1):
        for letters in product(ascii_uppercase, repeat=length):
            if (name := "".join(letters)) != own.upper():
                yield f"Candidate {name}"


def _sitting(case: Case, labels: dict[str, str], place: int, several: bool) -> list[Section]:
    person, rows = case.person, case.rows
    others = [labels[name] for name in case.pairs["other"]]
    summary = account(case)
    if person["flagged"]:
        summary.insert(1, Notice(*words.CAUTION))
    shown = evidence(case, f"sitting-{place}", others)
    responses: list[Block] = []
    if rows.height:
        suspect = ("Suspect", "l", ["yes" * each for each in rows["suspect"]])
        responses = [Grid.of([*response_columns(rows, "Item"), suspect], shown=rows.height)]
    parts = {
        "Summary": [*summary, *explanations(case)],
        "Evidence" if person["flagged"] else "Details": shown,
        "Method and terms": _method(case, bool(others)),
        "Every response": responses,
    }
    suffix = f": {person['assessment']}" if several else ""
    return [
        Section(f"part-{place}-{part}", title + suffix, blocks)
        for part, (title, blocks) in enumerate(parts.items(), 1)
    ]


def _method(case: Case, lettered: bool) -> list[Block]:
    exam, said = case.exam, []
    if window := exam.flag_info.get("window"):
        said.append(
            f"The screening allowed for {count(window, 'record')}, and flags one whose q-value is "
            f"at most {exam.flag_info['fdr']:g}. On average up to {100 * exam.flag_info['fdr']:g}% "
            "of such flags fall on honest candidates, if the statistical model holds."
        )
    if exam.own_baseline:
        said.append("The baseline was the examined candidates themselves.")
    if lettered:
        said.append("Letters stand for other candidates, whom the exam programme can identify.")
    if case.rows.is_empty():
        said.append("The tables given hold none of this record's responses, so none is shown.")
    terms = [term for term in words.TERMS if not term.startswith("Ring")]
    blocks: list[Block] = [Text(" ".join(said))] * bool(said)
    if digest := exam.digests.get("input"):
        terms.append(f"Digest of the responses examined, which changes if any does: {digest}.")
    return [*blocks, Bullets(terms)]
