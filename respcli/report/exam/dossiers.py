"""One person's evidence as a page that can be handed to them, or to a hearing.

It has no records to look up and no provenance, since either could name another person.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, product
from string import ascii_uppercase

import polars as pl

from respcli.report.document import Report, file_name
from respcli.report.exam.cases import Case, cases
from respcli.report.exam.columns import COLUMNS
from respcli.report.exam.confirmation import confirm
from respcli.report.exam.patterns import Pattern
from respcli.report.exam.results import Exam

log = logging.getLogger(__name__)


def file_names(exam: Exam, named: Sequence[str]) -> dict[str, str]:
    """Return the name of the dossier that holds each flagged or named person's sitting."""
    chosen = exam.persons.filter(pl.col("flagged") | pl.col("person").is_in(list(named)))
    spellings = Counter(name.lower() for name in exam.persons["person"].unique())
    return {
        sitting: file_name("candidate", person, spellings[person.lower()] > 1)
        for sitting, person in chosen.select("candidate", "person").rows()
    }


def dossiers(
    exam: Exam, files: Mapping[str, str], patterns: Sequence[Pattern], title: str | None
) -> Iterator[tuple[str, Report]]:
    """Yield each of the ``files`` with its page. Partners go by letters, closest first."""
    sittings: dict[str, list[Case]] = {}
    for case in cases(exam, files, patterns):
        own = sittings.setdefault(files[case.person["candidate"]], [])
        own.append(replace(case, anchor=f"sitting-{len(own) + 1}"))
    if sittings and not title and exam.persons["assessment"].has_nulls():
        log.warning("the dossiers do not name the exam. Give its name with --title.")
    for name, own in sittings.items():
        others = dict.fromkeys(other for case in own for other in case.pairs["other"])
        words = ("".join(each) for n in count(1) for each in product(ascii_uppercase, repeat=n))
        free = (f"Candidate {word}" for word in words if word != own[0].person["person"].upper())
        facts = {
            "name": title,
            "exam": exam,
            "sittings": [(case, confirm(case)) for case in own],
            "letters": dict(zip(others, free, strict=False)),
        }
        yield name, Report("exam/dossier.html.j2", facts, COLUMNS)
