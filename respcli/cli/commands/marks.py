"""`respcli marks`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from respcli.cli.options import Output, Source, Use
from respcli.cli.stage import Stage
from respcli.errors import InputError
from respcli.quiz.defaults import MASTERY
from respcli.tables.provenance import CARRIED

if TYPE_CHECKING:
    from respcli.tables.contents import Table

GradebookOut = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write the gradebook here with this quiz's marks filled in."),
    Use.FILE_OUT,
]


def _table_out(what: str) -> Any:
    return typer.Option(metavar="FILE", help=f"Write {what} here.")


def marks(
    stage: Stage,
    source: Source = None,
    output: Output = None,
    key: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Regrade: a table of item, key and perhaps credit; a row an accepted answer.",
        ),
    ] = None,
    drop_item: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Regrade without this item, or QUIZ:ITEM; repeatable."),
    ] = None,
    full_credit: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Regrade: everyone gets this item's points; repeatable."),
    ] = None,
    missing: Annotated[
        Literal["zero", "skip"],
        typer.Option(help="A missing response to a question set to all: 0 points, or left out."),
    ] = "zero",
    quiz_order: Annotated[
        list[str] | None,
        typer.Option(metavar="QUIZ", help="Give once for each quiz of a term in turn, or by-name."),
    ] = None,
    mastery: Annotated[
        float, typer.Option(metavar="SHARE", help="The mark a quiz aims for.")
    ] = MASTERY,
    gradebook: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Moodle's or Canvas's gradebook export: the class list."),
    ] = None,
    gradebook_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="This quiz's column in it; else found by its marks."),
    ] = None,
    gradebook_out: GradebookOut = None,
    items_out: Annotated[Path | None, _table_out("each item's statistics")] = None,
    options_out: Annotated[Path | None, _table_out("each answer's share and mean mark")] = None,
    pools_out: Annotated[Path | None, _table_out("how each pool's variants differ")] = None,
    term_out: Annotated[Path | None, _table_out("each student's term")] = None,
    contacts_out: Annotated[Path | None, _table_out("whom to contact")] = None,
    comparison_out: Annotated[Path | None, _table_out("items by year or section")] = None,
) -> None:
    """Give each student's points and mark, and analyse the items.

    \b
    Examples:
      respcli ingest quiz.csv | respcli marks -o marks.parquet --items-out items.parquet
      respcli marks quiz.parquet --key corrected.csv --drop-item Q7
      respcli marks quiz.parquet --gradebook gradebook.csv --contacts-out contacts.csv
    """
    from respcli.quiz.marks import marks

    responses = stage.read(source, "responses")
    result = marks(responses.frame, **marking_options(stage, responses))
    if result.gradebook and gradebook and gradebook_out:
        stage.write(gradebook_out, result.gradebook.filled(gradebook))
    main, *others = (
        stage.table(kind, table.frame, table.info) for kind, table in result.tables.items()
    )
    paths = (items_out, options_out, pools_out, term_out, contacts_out, comparison_out)
    stage.write(output, main, dict(zip(paths, others, strict=True)))


def marking_options(stage: Stage, responses: "Table", but: str = "") -> dict[str, Any]:
    """Return the command's keywords, with what `ingest` noted of the responses."""
    given = stage.arguments
    if (given["gradebook_out"] or given["gradebook_column"]) and not given["gradebook"]:
        raise InputError(
            "--gradebook-out and --gradebook-column need the export: --gradebook FILE."
        )
    noted = {name: responses.info[name] for name in CARRIED & responses.info.keys()}
    return stage.keywords(but) | noted
