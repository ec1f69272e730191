"""`respcli fit-score`."""

from respcli.cli.commands import fit_options as shared
from respcli.cli.options import CorrectAt, Output, Seed, Source
from respcli.cli.stage import Stage
from respcli.settings import DEFAULT_SEED


def fit_score(
    stage: Stage,
    source: Source = None,
    output: Output = None,
    covariate: shared.Covariates = None,
    categorical: shared.Categorical = None,
    formula: shared.Formula = None,
    paper: shared.Paper = False,
    correct_at: CorrectAt = None,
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
    """Model the chance of a right answer by time, cognitive level, ROD and covariates.

    \b
    Example:
      respcli fit-score quiz.parquet --covariate study_time -o score.parquet
    """
    from respcli.quiz.mixed.fit import fit_score

    shared.run_fit(
        stage,
        fit_score,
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
        correct_at=correct_at,
        priors=prior,
        predict=predict,
        sampler=sampler,
        min_ess=min_ess,
        seed=seed,
    )
