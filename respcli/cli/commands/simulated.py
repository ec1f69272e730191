"""How the `simulate` commands write their data, with the truth beside it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from respcli.cli.stage import STANDARD_STREAM, Stage

if TYPE_CHECKING:
    import polars as pl

TruthOut = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write the true values here; else beside the -o file."),
]


def write_simulated(
    stage: Stage,
    output: Path | None,
    truth_out: Path | None,
    responses: pl.DataFrame,
    truth: pl.DataFrame,
) -> None:
    """Write the responses; the truth of ``quiz.parquet`` goes to ``quiz.truth.parquet``."""
    # Nothing belongs beside a stream, a device or a named pipe.
    is_file = output and output != STANDARD_STREAM and (output.is_file() or not output.exists())
    if output and is_file and truth_out is None:
        truth_out = output.with_name(f"{output.stem}.truth.parquet")
    stage.write(
        output, stage.table("responses", responses), {truth_out: stage.table("truth", truth)}
    )
