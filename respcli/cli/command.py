"""What every command has in common: the shared options and a `Stage` to work on."""

import inspect
import math
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from respcli.cli import messages
from respcli.cli.stage import Stage
from respcli.errors import InputError
from respcli.settings import DEFAULT_THREADS, set_threads
from respcli.tables.files import Outputs


def _shared(
    *,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take options from this TOML file.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Only warnings and errors.")] = False,
    log_format: Annotated[
        Literal["text", "json"], typer.Option(help="How messages are written.")
    ] = "text",
    threads: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="Threads to compute with.")
    ] = DEFAULT_THREADS,
) -> None:
    """Declare, by its signature, the options that every command takes."""


SHARED = inspect.signature(_shared).parameters


def as_command(name: str, function: Callable[..., None]) -> Callable[..., int]:
    """Wrap a function whose first parameter is a `Stage` as a callback giving an exit code."""
    _, *own = inspect.signature(function).parameters.values()

    def callback(typer_context: typer.Context, **arguments: Any) -> int:
        shared = {option: arguments.pop(option) for option in SHARED}
        messages.configure(name, shared["quiet"], shared["log_format"])
        set_threads(shared["threads"])
        _refuse_non_finite(arguments)
        arguments |= _merged_roles(typer_context, arguments)
        with Outputs() as outputs:
            stage = Stage(name, arguments | {"config": shared["config"]}, outputs)
            try:
                # What a library prints must not end up inside the table on standard output.
                with redirect_stdout(sys.stderr):
                    function(stage, **arguments)
            except typer.Exit as verdict:  # Such as --fail-on-flag: the outputs are written.
                return verdict.exit_code
        return 0

    context = inspect.Parameter(
        "typer_context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context
    )
    parameters = [context, *own, *SHARED.values()]
    callback.__doc__ = function.__doc__
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def _refuse_non_finite(arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"--{name.replace('_', '-')} is {value}. Give an ordinary number.")


def _merged_roles(context: typer.Context, arguments: dict[str, Any]) -> dict[str, list[str]]:
    """Let `--col time=X` replace one role of the settings file's mapping, not all of them."""
    merged = {}
    for option in context.command.params:
        stored = (context.default_map or {}).get(option.name)
        if stored and option.multiple and (option.metavar or "").startswith("ROLE="):
            given = arguments[option.name]
            roles = {pair.partition("=")[0] for pair in given}
            kept = [pair for pair in stored if pair.partition("=")[0] not in roles]
            merged[option.name] = [*kept, *given]
    return merged
