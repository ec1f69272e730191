"""`respcli rod`."""

from typing import Annotated, Literal

from respcli.cli.options import Output, Source
from respcli.cli.stage import Stage


def rod(
    stage: Stage,
    source: Source = None,
    output: Output = None,
    reading: Annotated[
        Literal["rank", "path"], "Put each item's rank, or the sequence visited, into the formula."
    ] = "rank",
    high_cut: Annotated[
        float | None, "N", "ROD from which the level is high; else 50 at 14 items."
    ] = None,
) -> None:
    """Add each person's response order deviation (ROD) and its level.

    \b
    Example:
      respcli ingest quiz.csv --items items.csv | respcli rod -o quiz.parquet
    """
    from respcli.quiz.rod import add_rod

    responses = add_rod(stage.read(source, "responses").frame, reading=reading, high_cut=high_cut)
    stage.write_main(stage.table("responses", responses))
