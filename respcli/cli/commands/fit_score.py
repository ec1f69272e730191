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
    sampler: shared.Sampler = "auto",
    min_ess: shared.MinEss = 1000,
    draws_out: shared.DrawsOut = None,
    effects_out: shared.EffectsOut = None,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Model the chance of a right answer by time, cognitive level, ROD and covariates.

    \b
    Example:
      respcli fit-score quiz.parquet --covariate study_time -o score.parquet
    """
    from respcli.quiz.mixed.fit import fit_score

    fit = fit_score(
        stage.read(source, "responses").frame,
        covariates=covariate or (),
        categorical=categorical or (),
        formula=formula,
        paper=paper,
        correct_at=correct_at,
        sampler=sampler,
        min_ess=min_ess,
        seed=seed,
    )
    shared.write_fit(stage, fit, output, draws_out, effects_out)
