"""`respcli marks`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from respcli.cli.options import Output, Source, Use
from respcli.cli.stage import Stage


def marks(
    stage: Stage,
    source: Source = None,
    output: Output = None,
    key: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Regrade: a table of item and key, with a row for each accepted answer.",
        ),
    ] = None,
    drop_item: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Regrade without this item, or QUIZ:ITEM; repeatable."),
    ] = None,
    missing: Annotated[
        Literal["zero", "skip"],
        typer.Option(help="A missing response to a question set to all: 0 points, or left out."),
    ] = "zero",
    items_out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each item's statistics here."),
        Use.TABLE_OUT,
    ] = None,
    options_out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each answer's share and mean mark here."),
        Use.TABLE_OUT,
    ] = None,
    pools_out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write how each random pool's variants differ here."),
        Use.TABLE_OUT,
    ] = None,
    term_out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each student's term here: trend, quizzes missed."),
        Use.TABLE_OUT,
    ] = None,
) -> None:
    """Give each student's points and mark, and analyse the items.

    \b
    Examples:
      respcli ingest quiz.csv | respcli marks -o marks.parquet --items-out items.parquet
      respcli marks quiz.parquet --key corrected.csv --drop-item Q7
    """
    from respcli.quiz.marks import marks

    responses = stage.read(source, "responses")
    result = marks(
        responses.frame,
        key=stage.read_export(key, "key"),
        drop_items=drop_item or (),
        missing=missing,
        choices=responses.info.get("choices", ()),
    )
    main, *others = (
        stage.table(kind, table.frame, table.info) for kind, table in result.tables.items()
    )
    paths = (items_out, options_out, pools_out, term_out)
    stage.write(output, main, dict(zip(paths, others, strict=True)))
