"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Source = Annotated[
    Path | None,
    typer.Argument(metavar="[TABLE]", help="A Parquet table; standard input if left out."),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Random seed.")]
CorrectAt = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Score from which partial credit is correct; else 1."),
]
