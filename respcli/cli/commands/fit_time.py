"""`respcli fit-time`."""

from typing import Any

from respcli.cli.commands.fit_score import fit_score, run_fit
from respcli.cli.options import Source, with_options_of
from respcli.cli.stage import Stage


@with_options_of(fit_score, but=["correct_at"], outputs=True)
def fit_time(stage: Stage, source: Source = None, **_: Any) -> None:
    """Model log response time by ROD level, cognitive level and covariates.

    \b
    Example:
      respcli fit-time quiz.parquet --covariate study_time -o time.parquet
    """
    from respcli.quiz.mixed.fit import fit_time

    run_fit(stage, fit_time)
