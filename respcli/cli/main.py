"""The `respcli` program."""

import logging
import sys
from importlib import import_module

import typer

from respcli.cli import messages
from respcli.cli.command import as_command
from respcli.errors import RespcliError

log = logging.getLogger(__name__)

#: Each is the function of that name in the module of that name: `fit_time`, `run_quiz`.
COMMANDS = (
    "ingest",
    "rod",
    "impute",
    "fit-time",
    "fit-score",
    "calibrate-rt",
    "flag",
    "report",
    "run quiz",
    "run exam",
    "simulate quiz",
    "simulate exam",
    "simulate cat",
    "power",
    "show",
    "verify",
)
GROUPS = {
    "run": "Run every stage and write a report.",
    "simulate": "Write simulated data, with the truth beside it.",
}


def build_app() -> typer.Typer:
    """Return the Typer application."""
    app = typer.Typer(
        help="Turn item scores, response times and response order into decisions.",
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
    )
    groups = {"": app}
    for name, summary in GROUPS.items():
        groups[name] = typer.Typer(help=summary, no_args_is_help=True)
        app.add_typer(groups[name], name=name)
    for name in COMMANDS:
        group, _, leaf = name.rpartition(" ")
        identifier = name.replace("-", "_").replace(" ", "_")
        try:
            command = as_command(
                name, getattr(import_module(f"respcli.cli.{identifier}"), identifier)
            )
        except ImportError:
            continue
        groups[group].command(leaf)(command)
    return app


def main() -> None:
    """Run the program, turning known failures into one message and an exit code."""
    messages.configure()
    try:
        build_app()(prog_name="respcli")
    except RespcliError as error:
        log.error("%s", error)
        sys.exit(error.exit_code)
