"""`respcli run quiz`."""

from typing import Annotated, Any

import typer

from respcli.cli.commands.fit_options import Formula
from respcli.cli.commands.fit_score import fit_score
from respcli.cli.commands.impute import impute
from respcli.cli.commands.marks import marks
from respcli.cli.commands.report import Figures, Mastery, QuizBy, Title
from respcli.cli.commands.rod import rod
from respcli.cli.commands.running import Folder, with_options_of, write_results
from respcli.cli.options import Source
from respcli.cli.stage import Stage
from respcli.report.chart_library import start_bundling
from respcli.report.defaults import MASTERY


@with_options_of(marks, rod, impute, fit_score, but=["formula"])
def run_quiz(
    stage: Stage,
    source: Source = None,
    *,
    output: Folder,
    by: QuizBy = None,
    mastery: Mastery = MASTERY,
    person: Annotated[
        str | None, typer.Option(metavar="ID", help="The student to highlight in the figures.")
    ] = None,
    title: Title = None,
    figures: Figures = None,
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
    from respcli.report.quiz.report import check_options

    responses = stage.read(source, "responses")
    persons = [] if person is None else [person]
    check_options(responses.frame, by or (), mastery, persons)

    start_bundling()
    from respcli.run.quiz import run_quiz

    results = run_quiz(
        responses.frame,
        choices=responses.info.get("choices", ()),
        key=stage.read_export(options.pop("key"), "key"),
        drop_items=options.pop("drop_item") or (),
        auxiliary=options.pop("auxiliary") or (),
        covariates=options.pop("covariate") or (),
        categorical=options.pop("categorical") or (),
        time_formula=time_formula,
        score_formula=score_formula,
        sensitivity=sensitivity,
        **options,
    )
    write_results(
        stage, results, output, figures, by=by or (), mastery=mastery, title=title, persons=persons
    )
