"""`respcli verify`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from respcli.cli.stage import Stage
from respcli.errors import EXIT_DIFFERENT
from respcli.wording import printable

log = logging.getLogger(__name__)


def verify(
    stage: Stage,
    a: Annotated[Path, typer.Argument(metavar="A", help="A table, or a folder of results.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The one to compare it with.")],
    monte_carlo: Annotated[
        bool,
        typer.Option(
            "--monte-carlo/--exact",
            help="Allow for sampling error: for another machine, seed or JAX version.",
        ),
    ] = False,
) -> None:
    """Check that two tables or result folders agree; exit with 5 if not.

    Names what differs, and which input, option or version changed.

    \b
    Example:
      respcli verify results rerun --monte-carlo
    """
    from respcli.tables.compare import verify

    found = verify(a, b, monte_carlo=monte_carlo)
    lines = [f"differs: {difference}" for difference in found.differences]
    lines += [f"changed: {change}" for change in found.changes]
    stage.print(printable(line) + "\n" for line in lines)
    if found.agree:
        manner = "within Monte Carlo error" if monte_carlo else "exactly"
        log.info("%s and %s agree %s.", a, b, manner)
        return
    cause = found.changes[0] if found.changes else "no recorded input, option or version"
    log.error("%s (A) and %s (B) differ: %s. Changed: %s.", a, b, found.differences[0], cause)
    raise typer.Exit(EXIT_DIFFERENT)
