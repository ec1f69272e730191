"""`respcli compare-fits`."""

from pathlib import Path
from typing import Annotated

import typer

from respcli.cli.options import Output
from respcli.cli.stage import Stage


def compare_fits(
    stage: Stage,
    fits: Annotated[list[Path], typer.Argument(metavar="LOO...", help="Tables of --loo-out.")],
    output: Output = None,
) -> None:
    """Rank models by how well they predict persons who were left out.

    \b
    Example:
      respcli compare-fits plain.parquet with_study.parquet | respcli show
    """
    from respcli.quiz.mixed.comparison import compare_fits, model_names

    tables = [stage.read(path, "loo", "model") for path in fits]
    ranked = compare_fits(dict(zip(model_names(fits), tables, strict=True)))
    stage.write_main(stage.table("comparison", ranked))
