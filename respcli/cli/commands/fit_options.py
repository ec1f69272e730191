"""What `fit-time` and `fit-score` share: their options and their tables."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from respcli.cli.options import Use
from respcli.cli.stage import Stage
from respcli.errors import InputError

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
Priors = Annotated[
    list[str] | None,
    typer.Option(metavar="TERM=PRIOR", help="As in 'study_time=normal(0, 0.5)'; repeatable."),
]
Predict = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME[=1,2,...]", help="Average predictions at each level; repeatable."),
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
PredictionsOut = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write those of --predict here."), Use.TABLE_OUT
]
LooOut = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write each person's cross-validated fit, for compare-fits."),
    Use.TABLE_OUT,
]


def run_fit(
    stage: Stage,
    fitter: Callable[..., Fit],
    source: Path | None,
    output: Path | None,
    further: dict[str, Path | None],
    **options: Any,
) -> None:
    """Fit a model, and write its summary and those ``further`` tables that were given a path."""
    if further["predictions"] and not options["predict"]:
        raise InputError("--predictions-out has nothing to write. Add --predict NAME.")
    given = {name: value for name, value in options.items() if value is not None}
    fit = fitter(stage.read(source, "responses").frame, loo=bool(further["loo"]), **given)
    stage.write(
        output,
        stage.table(f"{fit.info['model']}_fit", fit.summary, fit.info),
        {path: stage.table(kind, getattr(fit, kind), fit.info) for kind, path in further.items()},
    )
