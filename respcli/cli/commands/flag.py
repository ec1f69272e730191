"""`respcli flag`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from respcli.cli.options import Output, Source
from respcli.cli.stage import Stage
from respcli.errors import EXIT_FLAGGED, InputError

Fdr = Annotated[float, "SHARE", "False discovery rate among flags."]


def flag(
    stage: Stage,
    source: Source = None,
    *,
    calibration: Annotated[Path, "The output of calibrate-rt."],
    output: Output = None,
    history: Annotated[
        list[Path] | None, "Earlier responses: searched, but not reported again."
    ] = None,
    method: Annotated[
        Literal["combined", "paper"], "Every hypothesis, or Qian et al.'s counts."
    ] = "combined",
    threshold: Annotated[float, "Z", "A residual below minus this is a fast response."] = 1.96,
    fdr: Fdr = 0.05,
    compromised: Annotated[Path | None, "A table of items known to have leaked."] = None,
    condition: Annotated[
        list[str] | None, "COLUMN", "Judge times within each accommodation, language or version."
    ] = None,
    by: Annotated[list[str] | None, "COLUMN", "Also judge groups, such as centres."] = None,
    fairness: Annotated[
        list[str] | None, "COLUMN", "Count flags by a background column; accuses no group."
    ] = None,
    window: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="Candidates expected in the whole testing window."),
    ] = 0,
    pass_mark: Annotated[
        float | None, "N", "Points needed to pass: adds who passed, and who would have."
    ] = None,
    retired: Annotated[Path | None, "Items already dealt with; they raise no exit 4."] = None,
    reviewed: Annotated[
        Path | None, "Persons or groups already dealt with; they raise no exit 4."
    ] = None,
    items_out: Annotated[Path | None, "One row an item."] = None,
    residuals_out: Annotated[Path | None, "One row a response."] = None,
    pairs_out: Annotated[Path | None, "Pairs with similar answers."] = None,
    groups_out: Annotated[Path | None, "One row a group; needs --by or --fairness."] = None,
    fail_on_flag: Annotated[bool, "Exit with 4 for a new flag or unusual record."] = False,
) -> None:
    """Find candidates with preknowledge, and compromised items.

    Writes one row a person. A flag starts an inquiry; it proves nothing.

    \b
    Example:
      respcli ingest 2012.csv | respcli flag --calibration calibration.parquet -o persons.parquet
    """
    from respcli.exam import flag as flagging
    from respcli.exam.calibration.result import Calibration
    from respcli.exam.decisions.summary import alarm

    if groups_out and not (by or fairness):
        raise InputError("--groups-out needs --by or --fairness, such as --by centre.")
    responses = stage.read(source, "responses").frame
    calibrated = stage.read(calibration, "calibration", "calibration")
    options = stage.keywords(but="calibration fail_on_flag")
    result = flagging.flag(responses, Calibration.of(calibrated), **options)
    for kind in ("items", "residuals", "pairs", "groups"):
        table = stage.table(kind, getattr(result, kind), result.info)
        stage.write(stage.arguments[f"{kind}_out"], table)
    stage.write_main(stage.table("persons", result.persons, result.info))
    if fail_on_flag and result.any_flagged:
        alarm(result.persons, result.items, result.groups)
        raise typer.Exit(EXIT_FLAGGED)
