"""`respcli report`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from respcli.cli.options import Mastery, Use
from respcli.cli.stage import Stage
from respcli.errors import InputError
from respcli.quiz.defaults import MASTERY
from respcli.wording import count

if TYPE_CHECKING:
    from respcli.report.page import Report

log = logging.getLogger(__name__)

Figures = Annotated[
    Path | None, "DIR", "Also write each figure here, as SVG and PNG.", Use.FOLDER_OUT
]
Dossiers = Annotated[
    Path | None,
    "DIR",
    "Also write here a page for each flagged or named candidate, naming no other.",
    Use.FOLDER_OUT,
]
Feedback = Annotated[
    Path | None, "DIR", "Also write here a page for each student, naming no other.", Use.FOLDER_OUT
]
Title = Annotated[str | None, "TEXT", "The report's heading; in dossiers, the exam's name."]
QuizBy = Annotated[
    list[str] | None,
    typer.Option("--by", metavar="COLUMN", help="Break a quiz down by this column; repeatable."),
]


def report(
    stage: Stage,
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Stage tables; standard input if left out."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the page here, not to standard output."
        ),
        Use.FILE_OUT,
    ] = None,
    baseline: Annotated[Path | None, "An exam's early responses."] = None,
    person: Annotated[
        list[str] | None, "ID", "Add this candidate's sheet, or point out this student; repeatable."
    ] = None,
    item: Annotated[
        list[str] | None, "ID", "Add this item's sheet, flagged or not; repeatable."
    ] = None,
    by: QuizBy = None,
    mastery: Mastery = MASTERY,
    title: Title = None,
    figures: Figures = None,
    dossiers: Dossiers = None,
    feedback: Feedback = None,
) -> None:
    """Write one self-contained HTML page that shows what these tables allow.

    The tables of several runs of `flag`, oldest first, give one case list.

    \b
    Example:
      respcli report quiz.parquet time.parquet score.parquet -o report.html
    """
    if output is None and stage.at_terminal:
        raise InputError("the report is an HTML page. Name its file: -o report.html.")
    from respcli.report.page import build_report

    result = build_report(
        [stage.load(path) for path in sources or [Path("-")]],
        baseline=stage.read(baseline, "responses", "baseline") if baseline else None,
        by=by or (),
        mastery=mastery,
        persons=person or (),
        items=item or (),
        title=title,
    )
    page = (result.linking(dossiers, output) if dossiers else result).html().encode()
    write_sets(stage, result)
    stage.write_main(page)
    if output:
        log.info("Report: %s", output)


def write_sets(stage: Stage, report: "Report") -> None:
    """Write each set of files that was given a folder, in place of an earlier run's."""
    for name, make, noun in (
        ("dossiers", report.dossiers, "dossier"),
        ("feedback", report.feedback, "page"),
        ("figures", report.figure_files, "picture"),
    ):
        if folder := stage.arguments.get(name):
            stage.write_set(folder, name, files := make())
            log.info("%s in %s", count(len(files), noun), folder)
