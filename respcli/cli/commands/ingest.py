"""`respcli ingest`."""

from pathlib import Path
from typing import Annotated

import typer

from respcli.cli.options import Output, Use
from respcli.cli.stage import Stage
from respcli.durations import parse_duration
from respcli.errors import InputError
from respcli.ingest.options import (
    DEFAULT_ENCODING,
    AttemptRule,
    DecimalMark,
    Format,
    IdRule,
    PageRule,
    TimeUnit,
)

_IMPERSONAL = ("score=", "time=", "answer=", "order=", "position=", "timestamp=")


def ingest(
    stage: Stage,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Exports to read; - or none is standard input."),
    ] = None,
    output: Output = None,
    col: Annotated[
        list[str] | None,
        "ROLE=NAME",
        "The column for a role: person, item, score, time, answer, status, n_options, "
        "position, order, timestamp, assessment, cognitive_level, max_score, "
        "points_available, scored, visits, first_score, key, label, pool, "
        "sitting_date, attempt or start. "
        "A name with {item} reads a wide file.",
        Use.BY_ROLE,
    ] = None,
    format: Annotated[
        Format | None, "What the files are; events has one row a visit. Else recognised."
    ] = None,
    names: Annotated[
        str | None, "A,B,C", 'Names for a file without a header, or "numbered".'
    ] = None,
    time_unit: Annotated[TimeUnit | None, "Unit of numeric times and stamps; else s."] = None,
    na: Annotated[
        list[str] | None, "ROLE=VALUE", "A code for missing in a role or other column.", Use.BY_ROLE
    ] = None,
    persons: Annotated[Path | None, "Covariates of persons, to join."] = None,
    items: Annotated[Path | None, "Covariates, keys, maxima or pages."] = None,
    times: Annotated[Path | None, "A matrix of times; FILE has the scores."] = None,
    allow_unmatched: Annotated[bool, "Keep ids that --persons or --items lacks."] = False,
    drop: Annotated[
        list[str] | None, "NAME", "A covariate to leave out; {item} matches any."
    ] = None,
    keep: Annotated[
        list[str] | None, "NAME", "With --pseudonymize-key, a covariate to carry."
    ] = None,
    ids: Annotated[
        IdRule | None, "Take odd ids exactly as written, or put all in lower case."
    ] = None,
    where: Annotated[str | None, "EXPR", "Keep rows that meet this SQL condition."] = None,
    attempt: Annotated[
        AttemptRule | None, "Which repeated attempt to keep; else first, for a platform's export."
    ] = None,
    pages: Annotated[
        PageRule | None, "With Moodle's logs: page k showed question k. Else see --items."
    ] = None,
    min_visit: Annotated[
        str | None, "DURATION", "Shorter visits do not count for the order; else 10s."
    ] = None,
    max_score: Annotated[float | None, "N", "Scores are points out of this many."] = None,
    clip_scores: Annotated[bool, "Count penalties as 0 and bonuses as 1."] = False,
    decimal: Annotated[DecimalMark | None, "The decimal mark, where 1,234 could be either."] = None,
    date_format: Annotated[str | None, "LAYOUT", "Such as '%d/%m/%Y %H:%M', or \"serial\"."] = None,
    encoding: Annotated[str, "NAME", "Encoding of text files, such as cp1252."] = DEFAULT_ENCODING,
    pseudonymize_key: Annotated[
        Path | None, "Replace person ids with hashes keyed by this secret."
    ] = None,
) -> None:
    """Read tables, event logs or platform exports into a responses table.

    Tables may be long or wide, as CSV, TSV, xlsx, Parquet, SPSS, Stata, RData or JSON Lines, and
    compressed. Choose a sheet or an R object as FILE#NAME.

    \b
    Example:
      respcli ingest grades.csv responses.csv logs.csv --pages in-order -o quiz.parquet
      respcli ingest quiz.csv --items items.csv -o quiz.parquet
      respcli ingest exam.csv --col person=EID --col 'score=iraw.{item}' \\
        --col 'time=idur.{item}' -o exam.parquet
    """
    from respcli.ingest import choices, pipeline

    if pseudonymize_key:
        stage.options["pseudonymized"] = True
    # A code for missing in a column of ids can name a person.
    if na:
        stage.options["na"] = [c if c.startswith(_IMPERSONAL) else "withheld" for c in na]
    made: list[str] = []
    absent: list[tuple[str, str | None, bool]] = []
    options = stage.keywords(but="files col names na min_visit")
    with choices.passed_to(made.append):
        responses = pipeline.ingest(
            files or [Path("-")],
            col={role: given[-1] for role, given in _pairs(col, "--col ROLE=NAME").items()},
            names=[name.strip() for name in names.split(",")] if names else (),
            na=_pairs(na, "--na ROLE=VALUE"),
            min_visit=None if min_visit is None else parse_duration(min_visit, "--min-visit"),
            on_read=stage.note_input,
            on_absent=absent.extend,
            **options,
        )
    facts = {"choices": list(dict.fromkeys(made))} | ({"unsubmitted": absent} if absent else {})
    stage.write_main(stage.table("responses", responses, facts))


def _pairs(given: list[str] | None, usage: str) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for text in given or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f'"{text}" has no "=". Write {usage}.')
        pairs.setdefault(name.strip(), []).append(value.strip())
    return pairs
