"""`respcli fit-time`."""

from respcli.cli.commands import fit_options as shared
from respcli.cli.options import Output, Seed, Source
from respcli.cli.stage import Stage
from respcli.settings import DEFAULT_SEED


def fit_time(
    stage: Stage,
    source: Source = None,
    output: Output = None,
    covariate: shared.Covariates = None,
    categorical: shared.Categorical = None,
    formula: shared.Formula = None,
    paper: shared.Paper = False,
    prior: shared.Priors = None,
    predict: shared.Predict = None,
    sampler: shared.Sampler = "auto",
    min_ess: shared.MinEss = 1000,
    draws_out: shared.DrawsOut = None,
    effects_out: shared.EffectsOut = None,
    predictions_out: shared.PredictionsOut = None,
    loo_out: shared.LooOut = None,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Model log response time by ROD level, cognitive level and covariates.

    \b
    Example:
      respcli fit-time quiz.parquet --covariate study_time -o time.parquet
    """
    from respcli.quiz.mixed.fit import fit_time

    shared.run_fit(
        stage,
        fit_time,
        source,
        output,
        {
            "draws": draws_out,
            "effects": effects_out,
            "predictions": predictions_out,
            "loo": loo_out,
        },
        covariates=covariate,
        categorical=categorical,
        formula=formula,
        paper=paper,
        priors=prior,
        predict=predict,
        sampler=sampler,
        min_ess=min_ess,
        seed=seed,
    )
