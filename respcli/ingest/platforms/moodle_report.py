"""Moodle's Grades and Responses downloads, which hold no item times and no order."""

import logging
import re

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean import numbers, roles
from respcli.ingest.clean.rows import ATTEMPT, FILE, ROW, Rows, as_text, stack, visible
from respcli.ingest.options import Options
from respcli.wording import count

log = logging.getLogger(__name__)

#: The words are translated, but "Q. 3 /2.50" and "Grade/10.00" keep their shape.
_MARK = re.compile(r"[^\d/]{1,20}(\d+\w?) ?/ ?(\d+(?:[.,]\d+)?)")
_TOTAL = re.compile(r"[^\d/]{1,40}/ ?\d+(?:[.,]\d+)?")
_RESPONSE = re.compile(r"Response (\d+\w?)", re.IGNORECASE)
_IDS = ("ID number", "Username", "Email address")


def recognises(table: pl.DataFrame) -> bool:
    """Whether a table has a total grade, and marks or responses by question."""
    names = visible(table)
    by_question = any(_MARK.fullmatch(name) or _RESPONSE.fullmatch(name) for name in names)
    return by_question and any(map(_TOTAL.fullmatch, names))


def read(table: pl.DataFrame, options: Options) -> Rows:
    """Return one row for each submitted attempt and question, named Q1, Q2 and so on."""
    names = visible(table)
    total = next(filter(_TOTAL.fullmatch, names))
    about = names[: names.index(total)] or [n for n in names if not re.search(r"\d", n)]
    filled = sum((table[name].is_not_null() for name in about), pl.zeros(table.height, eager=True))
    # Rows of averages have a label and nothing else before the grade.
    table = table.filter(filled > (len(about) > 1))
    submitted = table.filter((as_text(table[total]) != "-").fill_null(False))
    if unfinished := table.height - submitted.height:
        log.info("Left out %s that nobody submitted.", count(unfinished, "attempt"))
    label, persons = _persons(submitted, about, options)
    attempts = submitted.select(FILE, ROW).with_columns(person=persons)
    started = roles.find("Started on", names) or roles.find("Started", names)
    if started and persons.is_duplicated().any():
        attempts = attempts.with_columns(submitted[started].alias(ATTEMPT))
    questions = [_question(submitted, name, attempts, options) for name in names]
    log.warning(
        "This Moodle download has no item times and no order. For those, export the attempt "
        "steps with the query in docs/platforms.md."
    )
    frame = stack([each for each in questions if each is not None])
    return Rows(frame, {"person": label, "attempt": started or ""}, sittings=True)


def _persons(table: pl.DataFrame, about: list[str], options: Options) -> tuple[str, pl.Series]:
    """Return the least personal column that identifies everyone, and its name."""
    given = options.col.get("person")
    named = [roles.find(name, about) for name in ([given] if given else _IDS)]
    mail = [n for n in about if not given and as_text(table[n]).str.contains("@").all()]
    for name in (*named, *mail):
        if name and (given or not table[name].has_nulls()):
            return name, table[name]
    if given or len(about) < 2:
        raise InputError("the Moodle download has no such ids. Name them with --col person=NAME.")
    return about[0], as_text(table[about[1]]).fill_null("") + " " + as_text(table[about[0]])


def _question(
    table: pl.DataFrame, name: str, attempts: pl.DataFrame, options: Options
) -> pl.DataFrame | None:
    """Return the rows of the question in a column, or None if the column is something else."""
    match = _MARK.fullmatch(name) or _RESPONSE.fullmatch(name)
    if not match:
        return None
    cells = as_text(table[name])
    skipped = (cells == "-").fill_null(False)
    rows = attempts.with_columns(
        item=pl.lit(f"Q{match[1]}"),
        status=pl.when(skipped).then(pl.lit("omitted")).otherwise(pl.lit("answered")),
    )
    if match.re is _RESPONSE:
        key = roles.find(f"Right answer {match[1]}", table.columns)
        rows = rows.with_columns(key=table[key]) if key else rows
        return rows.with_columns(answer=cells.set(skipped, None))
    most = float(match[2].replace(",", "."))
    # Words, such as "Requires grading", stand for a mark that is not known yet.
    marks = numbers.lenient_numbers(cells, options.decimal or ("," if "," in match[2] else "."))
    rows = rows.with_columns(score=marks.set(skipped, 0.0), max_score=most)
    return rows if most else rows.with_columns(score=pl.lit(None, pl.Float64), status=None)
