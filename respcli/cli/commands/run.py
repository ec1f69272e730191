"""`respcli run quiz` and `run exam`, which write a folder of results."""

import logging
from dataclasses import replace
from inspect import signature
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from respcli.cli.commands.calibrate_rt import calibrate_rt
from respcli.cli.commands.fit import fit_score
from respcli.cli.commands.flag import flag
from respcli.cli.commands.impute import impute
from respcli.cli.commands.marks import GradebookOut, marking_options, marks
from respcli.cli.commands.report import Dossiers, Feedback, Figures, QuizBy, Title, write_sets
from respcli.cli.commands.rod import rod
from respcli.cli.options import Formula, Source, Use, with_options_of
from respcli.cli.paths import REPORT
from respcli.cli.stage import Stage
from respcli.errors import EXIT_FLAGGED
from respcli.muting import muted
from respcli.settings import in_parallel
from respcli.tables.manifest import RESULTS

if TYPE_CHECKING:
    from respcli.run.results import Results

log = logging.getLogger(__name__)

Folder = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="DIR", help="Write the tables and report.html here."),
    Use.FOLDER_OUT,
]


@with_options_of(marks, rod, impute, fit_score, but=["formula", "prior", "predict"])
def run_quiz(
    stage: Stage,
    source: Source = None,
    *,
    output: Folder,
    by: QuizBy = None,
    gradebook_out: GradebookOut = None,
    person: Annotated[str | None, "ID", "The student to highlight in the figures."] = None,
    title: Title = None,
    figures: Figures = None,
    feedback: Feedback = None,
    sensitivity: Annotated[
        bool, typer.Option(help="Refit as in the paper, and without very easy items.")
    ] = True,
    time_formula: Formula = None,
    score_formula: Formula = None,
    **options: Any,
) -> None:
    """Mark a quiz, fit both models, and write a report and a workbook for the instructor.

    A stage that the data cannot support is skipped, and the report says what to export.

    \b
    Example:
      respcli ingest quiz.csv --items items.csv | respcli run quiz -o results
    """
    from respcli.quiz.marks.marking import marks, with_sections
    from respcli.report.quiz.report import check_options
    from respcli.run.quiz import run_quiz

    responses = stage.read(source, "responses")
    persons = [] if person is None else [person]
    gradebook, mastery = options["gradebook"], options["mastery"]
    keywords = marking_options(stage, responses, but="by person title")
    frame = responses.frame
    if gradebook:
        # Before any fit, so that a refusal comes at once and --by can name the sections.
        marking = {name: keywords[name] for name in keywords.keys() & signature(marks).parameters}
        with muted():
            marked = marks(frame, **marking)
        frame = with_sections(frame, marked.marks)
        if gradebook_out and marked.gradebook:
            stage.write(gradebook_out, marked.gradebook.filled(gradebook))
    check_options(frame, by or (), mastery, persons)

    results = run_quiz(responses.frame, **keywords)
    _write(stage, results, by=by or (), mastery=mastery, title=title, persons=persons)


@with_options_of(calibrate_rt, flag, but=["calibration"])
def run_exam(
    stage: Stage,
    source: Source = None,
    *,
    output: Folder,
    baseline: Annotated[
        Path | None, "Early responses to calibrate on; else the same table."
    ] = None,
    title: Title = None,
    figures: Figures = None,
    dossiers: Dossiers = None,
    **options: Any,
) -> None:
    """Calibrate, flag, and write a report of whom and what to review.

    A flag starts an inquiry; it proves nothing.

    \b
    Example:
      respcli run exam late.parquet --baseline early.parquet -o results
    """
    late = stage.read(source, "responses").frame
    early = stage.read(baseline, "responses", "baseline").frame if baseline else None
    keywords = stage.keywords(but="baseline title fail_on_flag")

    from respcli.exam.decisions.flags import Flags
    from respcli.exam.decisions.summary import alarm
    from respcli.run.exam import run_exam

    results = run_exam(late, early, **keywords)
    _write(stage, results, title=title)
    if options["fail_on_flag"] and results.any_flagged:
        flags = Flags.from_tables({name: table for name, table in results.tables.items() if table})
        alarm(flags.persons, flags.items, flags.groups)
        raise typer.Exit(EXIT_FLAGGED)


def _write(stage: Stage, results: "Results", **options: Any) -> None:
    """Write each table with its provenance, and the report made with ``options``.

    The table of a skipped stage is removed, so that an earlier run's cannot pass for this one's.
    """
    folder, dossiers = stage.arguments["output"], stage.arguments.get("dossiers")
    tables = {
        name: table and stage.table(str(table.kind), table.frame, table.info)
        for name, table in results.tables.items()
    }
    results = replace(results, tables=tables)
    report = results.report(**options)
    report = report.linking(dossiers, folder / REPORT) if dossiers else report
    stored, pages = in_parallel(call, [results.files, report.files])
    stage.write_set(folder, RESULTS, stored | pages)
    write_sets(stage, report)
    log.info("Report: %s", folder / REPORT)
