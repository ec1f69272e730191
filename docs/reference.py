"""Rewrite the reference in commands.md from each command's `--help`. Run by `make reference`."""

import inspect
import re
from pathlib import Path
from typing import Any

import typer

from respcli.cli.command import SHARED
from respcli.cli.commands import COMMANDS
from respcli.cli.program import build_app

PAGE = Path(__file__).with_name("commands.md")
MARK = "<!-- `make reference` writes the rest of this page from --help. -->\n"


def current_page() -> str:
    """Return the page's own introduction, followed by today's help."""
    introduction, _ = PAGE.read_text("utf-8").split(MARK)
    return introduction + MARK + "".join(map(_section, COMMANDS))


def command_named(name: str) -> Any:
    """Return a command such as `run quiz`, as Typer built it."""
    command: Any = typer.main.get_command(build_app())
    for word in name.split():
        command = command.commands[word]
    return command


def _section(name: str) -> str:
    command = command_named(name)
    context = command.context_class(command)
    about, example = re.split("\b\nExamples?:\n", command.help)
    usage = " ".join(["respcli", name, *command.collect_usage_pieces(context)])
    own = [each for each in command.params if each.name not in SHARED]
    lines = [
        f"\n## `{name}`\n\n{_prose(about.strip())}\n",
        f"```text\n{usage}\n\n{inspect.cleandoc(example)}\n```\n",
        "| Argument or option | Meaning |\n|---|---|",
        *(_row(each, context) for each in own),
    ]
    return "\n".join(lines) + "\n"


def _prose(text: str) -> str:
    """Set options as code, and keep Markdown from acting on the signs outside code."""

    def marked(found: re.Match[str]) -> str:
        return found["code"] or (f"`{found[0]}`" if found["option"] else f"\\{found[0]}")

    return re.sub(
        r"(?P<code>`[^`]*`)|(?P<option>(?<![\w-])--?[a-z][a-z-]*)|[*~]|<(?!=)", marked, text
    )


def _row(parameter: Any, context: Any) -> str:
    words, meaning = parameter.get_help_record(context)
    # An argument's help also names its type in Python, which tells a reader nothing.
    cells = f"`{words if words.startswith('-') else parameter.metavar}`", _prose(meaning)
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
