"""`respcli run exam`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from respcli.cli.commands.calibrate_rt import calibrate_rt
from respcli.cli.commands.flag import flag
from respcli.cli.commands.report import Dossiers, Figures, Title
from respcli.cli.commands.running import Folder, write_results
from respcli.cli.options import Source, with_options_of
from respcli.cli.stage import Stage
from respcli.errors import EXIT_FLAGGED


@with_options_of(calibrate_rt, flag, but=["calibration"])
def run_exam(
    stage: Stage,
    source: Source = None,
    *,
    output: Folder,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Early responses to calibrate on; else the same table."),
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
    write_results(stage, results, output, figures, dossiers, title=title)
    if options["fail_on_flag"] and results.any_flagged:
        flags = Flags.from_tables({name: table for name, table in results.tables.items() if table})
        alarm(flags.persons, flags.items, flags.groups)
        raise typer.Exit(EXIT_FLAGGED)
