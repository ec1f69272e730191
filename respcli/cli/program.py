"""The tree of commands. A command's module is imported only when it is needed."""

import inspect
from collections import UserDict
from functools import cache
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from respcli import __version__
from respcli.cli import messages
from respcli.cli.command import as_command, with_shared_options
from respcli.cli.commands import COMMANDS

#: The summary and example of the program, and of each group of commands.
GROUPS = {
    "": (
        "Turn item scores, response times and response order into decisions.\n\n"
        "Every command takes --config, --log-format, --quiet and --threads, before or after "
        "its name.",
        "respcli ingest quiz.csv --items items.csv | respcli run quiz -o results",
    ),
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


_VERSION = inspect.Parameter(
    "version",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ],
)


def build_app(group: str = "") -> typer.Typer:
    """Return the Typer application, or one of its groups."""
    words = [name.removeprefix(group).split()[0] for name in COMMANDS if name.startswith(group)]
    names = {word: f"{group} {word}".strip() for word in words}

    class Group(TyperGroup):
        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings)
            self.commands = _Members(names)

        def resolve_command(self, ctx: Any, args: list[str]) -> Any:
            found = super().resolve_command(ctx, args)
            messages.command = f"{group} {found[0]}".strip()
            return found

    summary, example = GROUPS[group]
    return typer.Typer(
        name=group or "respcli",
        cls=Group,
        callback=with_shared_options(lambda **_: None, [] if group else [_VERSION]),
        help=f"{summary}\n\n\b\nExample:\n  {example}",
        add_completion=not group,
        no_args_is_help=True,
        rich_markup_mode=None,
    )


class _Members(UserDict[str, Any]):
    """Holds the full name for each next word in a group, and builds its command when asked."""

    def __getitem__(self, word: str) -> Any:
        return _built(self.data[word])


@cache
def _built(name: str) -> Any:
    if name in GROUPS:
        return typer.main.get_command(build_app(name))
    identifier = name.replace("-", "_").replace(" ", "_")
    function = getattr(import_module(f"respcli.cli.commands.{COMMANDS[name]}"), identifier)
    # Typer would cut a long first line short in the list of commands.
    summary = (function.__doc__ or "").partition("\n")[0]
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name.split()[-1], short_help=summary)(as_command(name, function))
    return typer.main.get_command(app)
