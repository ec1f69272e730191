"""Arguments and options that several commands share."""

from enum import Enum, auto
from inspect import Parameter
from pathlib import Path
from typing import Annotated

import typer


class Use(Enum):
    """What an option is for, where that calls for more than its value.

    It is the last part of the option's annotation: ``Annotated[Path, Option(), Use.TABLE_OUT]``.
    A path without one is an input.
    """

    TABLE_OUT = auto()
    #: A file that the command encodes itself, such as a page or a workbook.
    FILE_OUT = auto()
    FOLDER_OUT = auto()
    #: Repeated ROLE=VALUE. The command line replaces only those roles of a settings file.
    BY_ROLE = auto()


OUTPUTS = (Use.TABLE_OUT, Use.FILE_OUT, Use.FOLDER_OUT)


def use_of(parameter: Parameter) -> Use | None:
    """Return what a command's parameter is declared to be for."""
    parts = getattr(parameter.annotation, "__metadata__", ())
    return next((part for part in reversed(parts) if isinstance(part, Use)), None)


Source = Annotated[
    Path | None,
    typer.Argument(metavar="TABLE", help="A Parquet table; standard input if left out."),
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write Parquet here, not to standard output; a name in .csv or .json gets that.",
    ),
    Use.TABLE_OUT,
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Random seed.")]
CorrectAt = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Score from which partial credit is correct; else 1."),
]
