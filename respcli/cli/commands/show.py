"""`respcli show`"""

import json
from typing import Annotated, Literal

import typer

from respcli.cli.options import Source
from respcli.cli.stage import Stage


def show(
    stage: Stage,
    source: Source = None,
    format: Annotated[
        Literal["table", "csv", "json", "markdown", "latex"],
        "CSV and JSON are exact; the others are rounded for reading.",
    ] = "table",
    rows: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Only the first N; a terminal's table stops at 40."),
    ] = None,
    provenance: Annotated[bool, "How the table was made: options, inputs and versions."] = False,
) -> None:
    """Print a table as text, CSV, JSON, Markdown or LaTeX.

    In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.

    \b
    Example:
      respcli show persons.parquet --format csv > persons.csv
    """
    import polars as pl

    from respcli.cli.manuscript import to_latex, to_markdown
    from respcli.tables.provenance import facts
    from respcli.tables.text import to_csv, to_json

    table = stage.load(source)
    frame = table.frame
    if provenance:
        if format == "json":
            stage.print([json.dumps(table.header, indent=2), "\n"])
            return
        schema = dict.fromkeys(("step", "setting", "value"), pl.String)
        frame = pl.DataFrame(list(facts(table.steps)), schema, orient="row")
        rows = frame.height if rows is None else rows
    if format == "table":
        stage.print_table(frame, rows)
    else:
        writers = {"csv": to_csv, "json": to_json, "markdown": to_markdown, "latex": to_latex}
        stage.print(writers[format](frame.slice(0, rows)))
