"""What `fit-time` and `fit-score` share: their options and their three tables."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from respcli.cli.options import Use
from respcli.cli.stage import Stage

if TYPE_CHECKING:
    from respcli.quiz.mixed.fit import Fit

Covariates = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A column to add as a predictor; repeatable."),
]
Categorical = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME[=REFERENCE]", help="Treat a column as levels; repeatable."),
]
Formula = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="Your own model, written as for lme4."),
]
Paper = Annotated[
    bool, typer.Option("--paper", help="The model and priors of Liu et al.: no item effects.")
]
Sampler = Annotated[
    Literal["auto", "nuts"],
    typer.Option(help="The tuned sampler, or NumPyro's NUTS on the same model (far slower)."),
]
MinEss = Annotated[
    int, typer.Option(metavar="N", help="Effective draws of each parameter, over all copies.")
]
DrawsOut = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the posterior draws here."), Use.TABLE_OUT
]
EffectsOut = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write persons' and items' effects here."),
    Use.TABLE_OUT,
]


def write_fit(
    stage: Stage, fit: Fit, output: Path | None, draws_out: Path | None, effects_out: Path | None
) -> None:
    """Write a fit's summary, and its draws and effects where they were asked for."""
    stage.write(
        output,
        stage.table(f"{fit.info['model']}_fit", fit.summary, fit.info),
        {
            draws_out: stage.table("draws", fit.draws, fit.info),
            effects_out: stage.table("effects", fit.effects, fit.info),
        },
    )
