"""`respcli fit-score` and `fit-time`, which share their options and tables."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from respcli.cli.options import CorrectAt, Formula, Output, Sampler, Seed, Source, with_options_of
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
        list[str] | None, "NAME", "A column to add as a predictor; repeatable."
    ] = None,
    categorical: Annotated[
        list[str] | None, "NAME[=REFERENCE]", "Treat a column as levels; repeatable."
    ] = None,
    formula: Formula = None,
    paper: Annotated[bool, "The model and priors of Liu et al.: no item effects."] = False,
    correct_at: CorrectAt = None,
    prior: Annotated[
        list[str] | None, "TERM=PRIOR", "As in 'study_time=normal(0, 0.5)'; repeatable."
    ] = None,
    predict: Annotated[
        list[str] | None, "NAME[=1,2,...]", "Average predictions at each level; repeatable."
    ] = None,
    sampler: Sampler = "auto",
    min_ess: Annotated[int, "N", "Effective draws of each parameter, over all copies."] = 1000,
    draws_out: Annotated[Path | None, "Write the posterior draws here."] = None,
    effects_out: Annotated[Path | None, "Write persons' and items' effects here."] = None,
    predictions_out: Annotated[Path | None, "Write those of --predict here."] = None,
    loo_out: Annotated[
        Path | None, "Write each person's cross-validated fit, for compare-fits."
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


@with_options_of(fit_score, but=["correct_at"], outputs=True)
def fit_time(stage: Stage, source: Source = None, **_: Any) -> None:
    """Model log response time by ROD level, cognitive level and covariates.

    \b
    Example:
      respcli fit-time quiz.parquet --covariate study_time -o time.parquet
    """
    from respcli.quiz.mixed.fit import fit_time

    run_fit(stage, fit_time)


def run_fit(stage: Stage, fitter: Callable[..., "Fit"]) -> None:
    """Fit a model, and write its summary and the further tables that were given a path."""
    options = stage.arguments
    if options["predictions_out"] and not options["predict"]:
        raise InputError("--predictions-out has nothing to write. Add --predict NAME.")
    responses = stage.read(options["source"], "responses").frame
    fit = fitter(responses, loo=bool(options["loo_out"]), **stage.keywords())
    for kind in ("draws", "effects", "predictions", "loo"):
        stage.write(options[f"{kind}_out"], stage.table(kind, getattr(fit, kind), fit.info))
    stage.write_main(stage.table(f"{fit.info['model']}_fit", fit.summary, fit.info))
