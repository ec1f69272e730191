"""How far the models can be trusted: imputation, convergence and predictive checks."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from respcli.report.figure import (
    GREY,
    VERMILION,
    Chart,
    category,
    chart,
    layer,
    log_bins,
    quantity,
    time_axis,
    tooltip,
)
from respcli.report.quiz.fits import Model
from respcli.tables.responses import present

_KEPT, _IMPUTED = "Recorded and kept", "Imputed"


class Imputation(NamedTuple):
    """The rows of one copy whose times were ``replaced``, among so many ``responses``."""

    replaced: pl.DataFrame
    responses: int
    copies: int
    chart: Chart | None


def imputation(responses: pl.DataFrame | None) -> Imputation | None:
    """Return what `impute` did to these responses, if it has seen them."""
    needed = ("imputation", "imputed", "time_recorded")
    if responses is None or len(present(responses, *needed)) < len(needed):
        return None
    first = pl.col("imputation") == pl.col("imputation").min()
    kind = pl.when("imputed").then(pl.lit(_IMPUTED)).when(first).then(pl.lit(_KEPT))
    times = responses.select("time", kind=kind).drop_nulls()
    replaced = responses.filter(first, "imputed")
    drawn = _imputed_figure(times) if replaced.height else None
    size, copies = responses.select(first.sum(), copies=pl.n_unique("imputation")).row(0)
    return Imputation(replaced, size, copies, drawn)


def _imputed_figure(times: pl.DataFrame) -> Chart:
    counted = (
        times.hstack(log_bins(times["time"], 20, (0.001, 1))).group_by("kind", "start", "end").len()
    )
    bins = (
        counted.select("start", "end").unique().join(counted.select("kind").unique(), how="cross")
    )
    shares = (
        bins.join(counted, on=["kind", "start", "end"], how="left")
        .select(
            "kind",
            time=(pl.col("start") * pl.col("end")).sqrt(),
            share=pl.col("len").fill_null(0) / pl.col("len").sum().over("kind"),
        )
        .sort("kind", "time")
    )
    kinds = [_KEPT, _IMPUTED]
    lines = layer(
        "shares",
        "line",
        {"strokeWidth": 2, "interpolate": "step"},
        x=time_axis("time", "Time on an item (logarithmic scale)", shares["time"]),
        y=quantity("share", "Share of times", format="%", tickCount=4),
        stroke=category("kind", kinds, [GREY, VERMILION]),
        strokeDash=category("kind", kinds, [[1, 0], [5, 2]], legend={"symbolSize": 500}),
        tooltip=tooltip(kind="Times"),
    )
    return Chart("imputed-times", chart(170, lines), {"shares": shares})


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
