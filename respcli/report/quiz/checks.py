"""How far the models can be trusted: imputation, convergence and predictive checks."""

from collections.abc import Sequence

import polars as pl

from respcli.report.quiz.fits import Model
from respcli.tables.responses import present


def imputation(responses: pl.DataFrame | None) -> pl.DataFrame | None:
    """Return the first imputed copy of these responses, with the number of ``copies``."""
    needed = ("imputation", "imputed", "time_recorded")
    if responses is None or len(present(responses, *needed)) < len(needed):
        return None
    copy = pl.col("imputation")
    return responses.with_columns(copies=copy.n_unique()).filter(copy == copy.min())


def convergence(models: Sequence[Model]) -> pl.DataFrame:
    """Return each sampled model's size, and the diagnostics of its worst parameter."""
    counts = ("rows", "rows_left_out", "imputations", "chains", "divergences")
    return pl.DataFrame(
        {"family": model.family, **{name: model.info.get(name) for name in counts}}
        | model.summary.select(pl.col("r_hat").nan_max(), pl.min("ess_bulk")).row(0, named=True)
        for model in models
        if len(present(model.summary, "r_hat", "ess_bulk")) == 2
    )


def predictive(models: Sequence[Model]) -> pl.DataFrame:
    """Return each feature of the data that the models simulated, and whether they ``match`` it."""
    return pl.DataFrame(
        check
        | {"family": model.family}
        | {"match": check["lower"] - 1e-9 <= check["observed"] <= check["upper"] + 1e-9}
        for model in models
        for check in model.info.get("checks", [])
    )
