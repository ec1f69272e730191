"""What every command has in common: the shared options and a `Stage` to work on."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

import typer

from respcli.cli import messages
from respcli.cli.stage import Stage
from respcli.settings import DEFAULT_THREADS, set_threads


def _shared(
    *,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Only warnings and errors.")] = False,
    log_format: Annotated[
        Literal["text", "json"], typer.Option(help="How messages are written.")
    ] = "text",
    threads: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="Threads to compute with.")
    ] = DEFAULT_THREADS,
) -> None:
    messages.configure(quiet, log_format)
    set_threads(threads)


def as_command(name: str, function: Callable[..., None]) -> Callable[..., None]:
    """Wrap a function whose first parameter is a `Stage` as a Typer callback."""
    shared = inspect.signature(_shared).parameters
    _, *own = inspect.signature(function).parameters.values()

    def callback(**arguments: Any) -> None:
        _shared(**{option: arguments.pop(option) for option in shared})
        function(Stage(name, arguments), **arguments)

    parameters = [*own, *shared.values()]
    callback.__doc__ = function.__doc__
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback
