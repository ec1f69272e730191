"""`respcli run quiz`."""

from typing import Annotated, Any

import typer

from respcli.cli.commands.fit_options import Formula
from respcli.cli.commands.fit_score import fit_score
from respcli.cli.commands.impute import impute
from respcli.cli.commands.report import Figures, Mastery, QuizBy, Title
from respcli.cli.commands.rod import rod
from respcli.cli.commands.running import Folder, with_options_of, write_results
from respcli.cli.options import Source
from respcli.cli.stage import Stage
from respcli.report.defaults import MASTERY


@with_options_of(rod, impute, fit_score, but=["formula"])
def run_quiz(
    stage: Stage,
    source: Source = None,
    *,
    output: Folder,
    by: QuizBy = None,
    mastery: Mastery = MASTERY,
    title: Title = None,
    figures: Figures = None,
    sensitivity: Annotated[
        bool, typer.Option(help="Refit as in the paper, and without very easy items.")
    ] = True,
    time_formula: Formula = None,
    score_formula: Formula = None,
    **options: Any,
) -> None:
    """Add ROD, impute, fit both models, and write a report for the instructor.

    A stage that the data cannot support is skipped, and the report says what to export.

    \b
    Example:
      respcli ingest quiz.csv --items items.csv | respcli run quiz -o results
    """
    from respcli.report.quiz.sections import check_options

    responses = stage.read(source, "responses").frame
    check_options(responses, by or (), mastery)

    from respcli.run.quiz import run_quiz

    results = run_quiz(
        responses,
        auxiliary=options.pop("auxiliary") or (),
        covariates=options.pop("covariate") or (),
        categorical=options.pop("categorical") or (),
        time_formula=time_formula,
        score_formula=score_formula,
        sensitivity=sensitivity,
        **options,
    )
    write_results(stage, results, output, figures, by=by or (), mastery=mastery, title=title)
