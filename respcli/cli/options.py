"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable, Collection
from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer


class Use(Enum):
    """What an option is for, where that calls for more than its value.

    It is the last part of the option's annotation: ``Annotated[Path, "Help.", Use.FILE_OUT]``.
    Without one, `--output` and `--*-out` write a table, and any other path is an input.
    """

    TABLE_OUT = auto()
    #: A file that the command encodes itself, such as a page or a workbook.
    FILE_OUT = auto()
    FOLDER_OUT = auto()
    #: Repeated ROLE=VALUE. The command line replaces only those roles of a settings file.
    BY_ROLE = auto()


Command = Callable[..., None]
OUTPUTS = (Use.TABLE_OUT, Use.FILE_OUT, Use.FOLDER_OUT)


def use_of(parameter: inspect.Parameter) -> Use | None:
    """Return what a command's parameter is declared to be for."""
    parts = getattr(parameter.annotation, "__metadata__", ())
    by_name = Use.TABLE_OUT if parameter.name.endswith(("output", "_out")) else None
    return next((part for part in reversed(parts) if isinstance(part, Use)), by_name)


def as_option(parameter: inspect.Parameter) -> inspect.Parameter:
    """Give Typer an option that is declared by its help, as in ``Annotated[int, "N", "Help."]``.

    A word before the help names the value; a path is otherwise a FILE. A switch has no --no-.
    """
    kind, *parts = get_args(parameter.annotation)
    if not (words := [part for part in parts if isinstance(part, str)]):
        return parameter
    value = words[0] if words[1:] else "FILE" if "Path" in str(kind) else None
    option = typer.Option("--" + parameter.name.replace("_", "-"), metavar=value, help=words[-1])
    return parameter.replace(annotation=Annotated[kind, option, *parts])


def with_options_of(
    *stages: Command, but: Collection[str] = (), outputs: bool = False, **defaults: object
) -> Callable[[Command], Command]:
    """Give a command the options of these stages, which it receives as its last parameter.

    Each option named in ``but`` is left out, and so are the stages' files unless ``outputs``.
    ``defaults`` replace the stages' own.
    """

    def extend(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        parameters = {parameter.name: parameter for parameter in own}
        for stage in stages:
            _, _, *options = inspect.signature(stage).parameters.values()
            for option in options:
                if (outputs or use_of(option) not in OUTPUTS) and option.name not in but:
                    default = defaults.get(option.name, option.default)
                    option = option.replace(kind=option.KEYWORD_ONLY, default=default)
                    parameters.setdefault(option.name, option)
        command.__signature__ = inspect.Signature([*parameters.values()])  # type: ignore[attr-defined]
        return command

    return extend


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
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Random seed.")]
Mastery = Annotated[float, "SHARE", "The mark a quiz aims for."]
Formula = Annotated[str | None, "TEXT", "Your own model, written as for lme4."]
Sampler = Annotated[
    Literal["auto", "nuts"], "The tuned sampler, or NumPyro's NUTS on the same model (far slower)."
]
CorrectAt = Annotated[float | None, "SHARE", "Score from which partial credit is correct; else 1."]
