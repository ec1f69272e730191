"""`respcli fit-score`, whose options and tables `fit-time` shares."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from respcli.cli.options import CorrectAt, Formula, Output, Sampler, Seed, Source
from respcli.cli.stage import Stage
from respcli.errors import InputError
from respcli.settings import DEFAULT_SEED

if TYPE_CHECKING:
    from respcli.quiz.mixed.fit import Fit


def fit_score(
    stage: Stage,
    source: Source = None,
    output: Output = None,
    covariate: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column to add as a predictor; repeatable."),
    ] = None,
    categorical: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=REFERENCE]", help="Treat a column as levels; repeatable."),
    ] = None,
    formula: Formula = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="The model and priors of Liu et al.: no item effects.")
    ] = False,
    correct_at: CorrectAt = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(metavar="TERM=PRIOR", help="As in 'study_time=normal(0, 0.5)'; repeatable."),
    ] = None,
    predict: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=1,2,...]", help="Average predictions at each level; repeatable."
        ),
    ] = None,
    sampler: Sampler = "auto",
    min_ess: Annotated[
        int, typer.Option(metavar="N", help="Effective draws of each parameter, over all copies.")
    ] = 1000,
    draws_out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the posterior draws here.")
    ] = None,
    effects_out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write persons' and items' effects here.")
    ] = None,
    predictions_out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write those of --predict here.")
    ] = None,
    loo_out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write each person's cross-validated fit, for compare-fits."
        ),
    ] = None,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Model the chance of a right answer by time, cognitive level, ROD and covariates.

    \b
    Example:
      respcli fit-score quiz.parquet --covariate study_time -o score.parquet
    """
    from respcli.quiz.mixed.fit import fit_score

    run_fit(stage, fit_score)


def run_fit(stage: Stage, fitter: Callable[..., "Fit"]) -> None:
    """Fit a model, and write its summary and the further tables that were given a path."""
    options = stage.arguments
    further = {kind: options[f"{kind}_out"] for kind in ("draws", "effects", "predictions", "loo")}
    if further["predictions"] and not options["predict"]:
        raise InputError("--predictions-out has nothing to write. Add --predict NAME.")
    responses = stage.read(options["source"], "responses").frame
    fit = fitter(responses, loo=bool(further["loo"]), **stage.keywords())
    stage.write(
        options["output"],
        stage.table(f"{fit.info['model']}_fit", fit.summary, fit.info),
        {path: stage.table(kind, getattr(fit, kind), fit.info) for kind, path in further.items()},
    )
