"""The `respcli` program: find the command, run it, and turn its end into an exit code."""

import gc
import logging
import sys
import traceback
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any

import typer

from respcli import __version__
from respcli.cli import messages
from respcli.cli.command import as_command
from respcli.cli.commands import COMMANDS
from respcli.cli.words import CommandLine, split
from respcli.errors import InputError, RespcliError

log = logging.getLogger(__name__)

#: Each group's summary and example.
GROUPS = {
    "run": (
        "Run every stage and write a report.",
        "respcli ingest quiz.csv | respcli run quiz -o results",
    ),
    "simulate": (
        "Write simulated data, with the truth beside it.",
        "respcli simulate quiz | respcli rod | respcli show",
    ),
}


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"respcli {__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn item scores, response times and response order into decisions.

    Every command also takes --config, --log-format, --quiet and --threads, before or after
    its name.

    \b
    Example:
      respcli ingest quiz.csv --items items.csv | respcli run quiz -o results
    """


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    """Return the Typer application with the named commands."""
    app = typer.Typer(callback=_program, rich_markup_mode=None, no_args_is_help=True)
    groups = {"": app}
    for name, (summary, example) in GROUPS.items():
        groups[name] = typer.Typer(
            help=f"{summary}\n\n\b\nExample:\n  {example}", no_args_is_help=True
        )
        app.add_typer(groups[name], name=name)
    for name in names:
        group, _, leaf = name.rpartition(" ")
        identifier = name.replace("-", "_").replace(" ", "_")
        function = getattr(import_module(f"respcli.cli.commands.{identifier}"), identifier)
        # Typer would cut a long first line short in the list of commands.
        summary = (function.__doc__ or "").partition("\n")[0]
        groups[group].command(leaf, short_help=summary)(as_command(name, function))
    return app


def main() -> None:
    """Run the program; every failure becomes one message and an exit code."""
    # Importing and tracing make many objects that all stay alive; looking for garbage among
    # them every 700 is wasted time.
    gc.set_threshold(200_000)
    messages.silence_libraries()
    line = split(sys.argv[1:], COMMANDS)
    messages.configure(line.command, log_format=line.log_format or "text")
    try:
        code = _run(line)
    except KeyboardInterrupt:
        code = 130
    except RespcliError as error:
        log.error("%s", error)
        code = error.exit_code
    except SystemExit:
        raise
    except BaseException as error:  # A panic in Polars is no Exception.
        log.error("%s", _unexpected(error))
        if messages.tracebacks_wanted():
            messages.write_plain(traceback.format_exc())
        code = RespcliError.exit_code
    gc.freeze()  # Nothing needs collecting on the way out.
    sys.exit(code)


def _run(line: CommandLine) -> int:
    # A settings file is checked against every command; otherwise one is enough, and quicker.
    names = [line.command] if line.command and not line.config else COMMANDS
    program = typer.main.get_command(build_app(names))
    defaults: dict[str, Any] = {}
    if line.config:
        from respcli.cli.config import ConfigFile

        config = ConfigFile(line.config)
        messages.configure(
            line.command, log_format=line.log_format or config.log_format(line.command)
        )
        defaults = config.defaults(program)
    try:
        return program.main(line.words, "respcli", standalone_mode=False, default_map=defaults)
    except typer.TyperException as error:
        if not line.words or line.words in [[group] for group in GROUPS]:
            messages.write_plain(error.format_message())
            return InputError.exit_code
        raise InputError(_usage_message(error, line)) from error


def _usage_message(error: typer.TyperException, line: CommandLine) -> str:
    text = " ".join(error.format_message().split()).replace("Value error, ", "")
    context, option = getattr(error, "ctx", None), getattr(error, "param", None)
    if context and option and option.name in (context.default_map or {}):
        source = context.get_parameter_source(option.name)
        text += f" (set in {line.config})" if source.name == "DEFAULT_MAP" else ""
    text += "" if text.endswith((".", "?")) else "."
    return f"{text} See `{' '.join(filter(None, ['respcli', line.command]))} --help`."


def _unexpected(error: BaseException) -> str:
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error):
        return "out of memory. Free some, or split the input."
    if isinstance(error, OSError) and error.strerror:
        return f"could not finish: {error}."
    reason = str(error).strip().partition("\n")[0][:300]
    return (
        f"unexpected {type(error).__name__}: {reason}. This is a fault in respcli; "
        "run it again with RESPCLI_TRACEBACK=1 and report what that prints."
    )
