"""`respcli marks`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from respcli.cli.options import Mastery, Output, Source, Use
from respcli.cli.stage import Stage
from respcli.errors import InputError
from respcli.quiz.defaults import MASTERY
from respcli.tables.provenance import CARRIED

if TYPE_CHECKING:
    from respcli.tables.contents import Table

GradebookOut = Annotated[
    Path | None, "Write the gradebook here with this quiz's marks filled in.", Use.FILE_OUT
]


def marks(
    stage: Stage,
    source: Source = None,
    output: Output = None,
    key: Annotated[
        Path | None, "Regrade: a table of item, key and perhaps credit; a row an accepted answer."
    ] = None,
    drop_item: Annotated[
        list[str] | None, "ID", "Regrade without this item, or QUIZ:ITEM; repeatable."
    ] = None,
    full_credit: Annotated[
        list[str] | None, "ID", "Regrade: everyone gets this item's points; repeatable."
    ] = None,
    missing: Annotated[
        Literal["zero", "skip"],
        "A missing response to a question set to all: 0 points, or left out.",
    ] = "zero",
    quiz_order: Annotated[
        list[str] | None, "QUIZ", "Give once for each quiz of a term in turn, or by-name."
    ] = None,
    mastery: Mastery = MASTERY,
    gradebook: Annotated[
        Path | None, "Moodle's or Canvas's gradebook export: the class list."
    ] = None,
    gradebook_column: Annotated[
        str | None, "NAME", "This quiz's column in it; else found by its marks."
    ] = None,
    gradebook_out: GradebookOut = None,
    items_out: Annotated[Path | None, "Write each item's statistics here."] = None,
    options_out: Annotated[Path | None, "Write each answer's share and mean mark here."] = None,
    pools_out: Annotated[Path | None, "Write how each pool's variants differ here."] = None,
    term_out: Annotated[Path | None, "Write each student's term here."] = None,
    contacts_out: Annotated[Path | None, "Write whom to contact here."] = None,
    comparison_out: Annotated[Path | None, "Write items by year or section here."] = None,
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
    paths = (items_out, options_out, pools_out, term_out, contacts_out, comparison_out)
    for path, table in zip(paths, list(result.tables.values())[1:], strict=True):
        stage.write(path, stage.table(str(table.kind), table.frame, table.info))
    stage.write_main(stage.table("marks", result.main.frame, result.main.info))


def marking_options(stage: Stage, responses: "Table", but: str = "") -> dict[str, Any]:
    """Return the command's keywords, with what `ingest` noted of the responses."""
    given = stage.arguments
    if (given["gradebook_out"] or given["gradebook_column"]) and not given["gradebook"]:
        raise InputError(
            "--gradebook-out and --gradebook-column need the export: --gradebook FILE."
        )
    noted = {name: responses.info[name] for name in CARRIED & responses.info.keys()}
    return stage.keywords(but) | noted
