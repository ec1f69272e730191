"""`respcli flag`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from respcli.cli.options import Output, Source, Use
from respcli.cli.stage import Stage
from respcli.errors import EXIT_FLAGGED, InputError

CalibrationFile = Annotated[
    Path, typer.Option("--calibration", metavar="FILE", help="The output of calibrate-rt.")
]
History = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Earlier responses: searched, but not reported again."),
]
Method = Annotated[
    Literal["combined", "paper"], typer.Option(help="Every hypothesis, or Qian et al.'s counts.")
]
Threshold = Annotated[
    float, typer.Option(metavar="Z", help="A residual below minus this is a fast response.")
]
Fdr = Annotated[float, typer.Option(metavar="SHARE", help="False discovery rate among flags.")]
Compromised = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of items known to have leaked.")
]
Condition = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN", help="Judge times within each accommodation, language or version."
    ),
]
By = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Also judge groups, such as centres.")
]
Fairness = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Count flags by a background column; accuses no group."),
]
PassMark = Annotated[
    float | None,
    typer.Option(metavar="N", help="Points needed to pass: adds who passed, and who would have."),
]
Retired = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Items already dealt with; they raise no exit 4."),
]
Reviewed = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Persons or groups already dealt with; they raise no exit 4."
    ),
]
Window = Annotated[
    int, typer.Option(min=0, metavar="N", help="Candidates expected in the whole testing window.")
]
FailOnFlag = Annotated[
    bool, typer.Option("--fail-on-flag", help="Exit with 4 for a new flag or unusual record.")
]


def flag(
    stage: Stage,
    source: Source = None,
    *,
    calibration: CalibrationFile,
    output: Output = None,
    history: History = None,
    method: Method = "combined",
    threshold: Threshold = 1.96,
    fdr: Fdr = 0.05,
    compromised: Compromised = None,
    condition: Condition = None,
    by: By = None,
    fairness: Fairness = None,
    window: Window = 0,
    pass_mark: PassMark = None,
    retired: Retired = None,
    reviewed: Reviewed = None,
    items_out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="One row an item."), Use.TABLE_OUT
    ] = None,
    residuals_out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="One row a response."), Use.TABLE_OUT
    ] = None,
    pairs_out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Pairs with similar answers."), Use.TABLE_OUT
    ] = None,
    groups_out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="One row a group; needs --by or --fairness."),
        Use.TABLE_OUT,
    ] = None,
    fail_on_flag: FailOnFlag = False,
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
    result = flagging.flag(
        responses,
        Calibration.of(calibrated),
        history=[stage.read(path, "responses", "history").frame for path in history or ()],
        method=method,
        threshold=threshold,
        fdr=fdr,
        compromised=stage.read_export(compromised, "compromised"),
        condition=condition or (),
        by=by or (),
        fairness=fairness or (),
        window=window,
        pass_mark=pass_mark,
        retired=stage.read_export(retired, "retired"),
        reviewed=stage.read_export(reviewed, "reviewed"),
    )
    further = {
        items_out: stage.table("items", result.items, result.info),
        residuals_out: stage.table("residuals", result.residuals, result.info),
        pairs_out: stage.table("pairs", result.pairs, result.info),
        groups_out: stage.table("groups", result.groups, result.info),
    }
    stage.write(output, stage.table("persons", result.persons, result.info), further)
    if fail_on_flag and result.any_flagged:
        alarm(result.persons, result.items, result.groups)
        raise typer.Exit(EXIT_FLAGGED)
