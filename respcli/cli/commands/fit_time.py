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
    sampler: shared.Sampler = "auto",
    min_ess: shared.MinEss = 1000,
    draws_out: shared.DrawsOut = None,
    effects_out: shared.EffectsOut = None,
    seed: Seed = DEFAULT_SEED,
) -> None:
    """Model log response time by ROD level, cognitive level and covariates.

    \b
    Example:
      respcli fit-time quiz.parquet --covariate study_time -o time.parquet
    """
    from respcli.quiz.mixed.fit import fit_time

    fit = fit_time(
        stage.read(source, "responses").frame,
        covariates=covariate or (),
        categorical=categorical or (),
        formula=formula,
        paper=paper,
        sampler=sampler,
        min_ess=min_ess,
        seed=seed,
    )
    shared.write_fit(stage, fit, output, draws_out, effects_out)
