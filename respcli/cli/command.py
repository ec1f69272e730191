"""What every command has in common: the shared options and a `Stage` to work on."""

import inspect
import math
import signal
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from respcli.cli import messages
from respcli.cli.config import ConfigFile
from respcli.cli.options import Use, as_option, use_of
from respcli.cli.stage import Stage
from respcli.errors import InputError
from respcli.settings import DEFAULT_THREADS, set_threads
from respcli.tables.files import Outputs


def _set_defaults(context: typer.Context, config: Path | None) -> Path | None:
    """Make defaults of the settings file, and of shared options before the command's name."""
    if hasattr(context.command, "commands") or context.resilient_parsing:
        return config
    earlier: dict[str, Any] = {}
    group = context.parent
    while group:
        sources = {name: group.get_parameter_source(name) for name in SHARED}
        typed = [name for name, each in sources.items() if each and each.name == "COMMANDLINE"]
        earlier = {name: group.params[name] for name in typed} | earlier
        group = group.parent
    config = config or earlier.pop("config", None)
    defaults = {}
    if config:
        settings = ConfigFile(Path(config))
        if settings.log_format(messages.command) == "json":  # For faults in the file itself.
            messages.configure(log_format="json")
        defaults = settings.defaults(context.find_root().command)
        for word in context.command_path.split()[1:]:
            defaults = defaults[word]
    context.default_map = defaults | earlier
    return config


def _shared(
    *,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Take options from this TOML file.",
            is_eager=True,
            callback=_set_defaults,
        ),
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Only warnings and errors.")] = False,
    log_format: Annotated[Literal["text", "json"], "How messages are written."] = "text",
    threads: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="Threads to compute with.")
    ] = DEFAULT_THREADS,
) -> None:
    """Declare, by its signature, the options that every command takes."""


SHARED = inspect.signature(_shared).parameters


def with_shared_options(callback: Any, own: list[inspect.Parameter]) -> Any:
    """Have Typer give a callback these parameters and the shared ones."""
    parameters = [*own, *map(as_option, SHARED.values())]
    callback.__signature__ = inspect.Signature(parameters)
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def as_command(name: str, function: Callable[..., None]) -> Callable[..., int]:
    """Wrap a function whose first parameter is a `Stage` as a callback giving an exit code."""
    _, *own = inspect.signature(function).parameters.values()
    uses = {parameter.name: use for parameter in own if (use := use_of(parameter))}

    def callback(typer_context: typer.Context, **arguments: Any) -> int:
        shared = {option: arguments.pop(option) for option in SHARED}
        messages.configure(shared["quiet"], shared["log_format"])
        set_threads(shared["threads"])
        _refuse_non_finite(arguments)
        for option, stored in (typer_context.default_map or {}).items():
            if uses.get(option) is Use.BY_ROLE:
                arguments[option] = _merged_roles(stored, arguments[option] or [])
        with Outputs() as outputs:
            _clean_up_on_signals(outputs)
            stage = Stage(name, arguments | {"config": shared["config"]}, uses, outputs)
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
    callback.__doc__ = function.__doc__
    return with_shared_options(callback, [context, *map(as_option, own)])


def _clean_up_on_signals(outputs: Outputs) -> None:
    """Remove the drafts when `timeout`, systemd or a closed terminal ends the run."""

    def end(number: int, _: object) -> None:
        outputs.close()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has it ignored.
            outputs.callback(signal.signal, number, signal.signal(number, end))


def _refuse_non_finite(arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"--{name.replace('_', '-')} is {value}. Give an ordinary number.")


def _merged_roles(stored: list[str], given: list[str]) -> list[str]:
    """Let `--col time=X` replace one role of the settings file's mapping, not all of them."""
    roles = {pair.partition("=")[0] for pair in given}
    return [*(pair for pair in stored if pair.partition("=")[0] not in roles), *given]
