"""`respcli impute`."""

from typing import Annotated, Literal

import typer

from respcli.cli.options import Output, Seed, Source
from respcli.cli.stage import Stage
from respcli.settings import DEFAULT_SEED


def impute(
    stage: Stage,
    source: Source = None,
    output: Output = None,
    cutoff: Annotated[
        str | None, "DURATION", "Longest plausible time for one item; else 20m."
    ] = None,
    m: Annotated[
        int, typer.Option("--imputations", "-m", metavar="N", help="Completed copies.")
    ] = 10,
    method: Annotated[
        Literal["forest", "pmm"], "miceforest, or the paper's predictive mean matching."
    ] = "forest",
    auxiliary: Annotated[
        list[str] | None, "NAME", "A further column to predict from; repeatable."
    ] = None,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Replace outlying times and missing covariates, in several completed copies.

    \b
    Example:
      respcli rod quiz.parquet | respcli impute --cutoff 20m -o imputed.parquet
    """
    from respcli.quiz.imputation.impute import impute

    copies = impute(stage.read(source, "responses").frame, **stage.keywords())
    stage.write_main(stage.table("responses", copies))
