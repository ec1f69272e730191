"""`respcli run quiz`."""

from inspect import signature
from typing import Annotated, Any

import typer

from respcli.cli.commands.fit_score import fit_score
from respcli.cli.commands.impute import impute
from respcli.cli.commands.marks import GradebookOut, marking_options, marks
from respcli.cli.commands.report import Feedback, Figures, QuizBy, Title
from respcli.cli.commands.rod import rod
from respcli.cli.commands.running import Folder, write_results
from respcli.cli.options import Formula, Source, with_options_of
from respcli.cli.stage import Stage
from respcli.muting import muted


@with_options_of(marks, rod, impute, fit_score, but=["formula", "prior", "predict"])
def run_quiz(
    stage: Stage,
    source: Source = None,
    *,
    output: Folder,
    by: QuizBy = None,
    gradebook_out: GradebookOut = None,
    person: Annotated[
        str | None, typer.Option(metavar="ID", help="The student to highlight in the figures.")
    ] = None,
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
    shown = {"by": by or (), "mastery": mastery, "title": title, "persons": persons}
    write_results(stage, results, output, figures, feedback=feedback, **shown)
