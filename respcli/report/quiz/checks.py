"""How far the models can be trusted: imputation, convergence and predictive checks."""

from collections.abc import Sequence

import polars as pl

from respcli.quiz.imputation.impute import MAX_ITEM_SHARE
from respcli.report.blocks import Block, Grid, Heading, Section, Text
from respcli.report.figure import (
    GREY,
    VERMILION,
    Figure,
    category,
    chart,
    layer,
    log_bins,
    quantity,
    time_axis,
    tooltip,
)
from respcli.report.formats import duration, interval, number, percent, whole
from respcli.report.quiz.fits import Model
from respcli.report.quiz.summary import Quiz
from respcli.sampling.convergence import R_HAT
from respcli.tables.responses import present
from respcli.wording import count, listing

_NAMES = {"time": "Time", "score": "Success"}
_KEPT, _IMPUTED = "Recorded and kept", "Imputed"


def checks_section(responses: pl.DataFrame | None, models: Sequence[Model]) -> Section:
    """Return the checks that the tables allow; the section may be empty."""
    blocks = [*_imputation(responses), *_convergence(models), *_predictive(models)]
    return Section("checks", "Checks", blocks)


def imputation_choices(quiz: Quiz) -> list[str]:
    """Return the items with many of their times replaced."""
    items = quiz.items.filter(pl.col("replaced") > MAX_ITEM_SHARE)
    if items.is_empty():
        return []
    shares = [f"{item} ({percent(share)})" for item, share in items["item", "replaced"].rows()]
    return [f"Items with many times replaced by imputed ones: {listing(shares, 10)}."]


def _imputation(responses: pl.DataFrame | None) -> list[Block]:
    needed = ("imputation", "imputed", "time_recorded")
    if responses is None or len(present(responses, *needed)) < len(needed):
        return []
    first = responses.filter(pl.col("imputation") == pl.col("imputation").min())
    replaced = first.filter("imputed")
    if replaced.is_empty():
        return [Heading("Outlying times"), Text("No time was replaced.")]
    outlying = replaced["time_recorded"].drop_nulls()
    kinds = []
    if len(outlying):
        span = dict.fromkeys([duration(outlying.min()), duration(outlying.max())])
        kinds.append(f"{len(outlying):,} too long to be working time ({' to '.join(span)})")
    if unknown := replaced.height - len(outlying):
        kinds.append(f"{unknown:,} unknown")
    account = (
        f"For the models, {count(replaced.height, 'time')} "
        f"({percent(replaced.height / first.height, 1)} of responses, from "
        f"{count(replaced['person'].n_unique(), 'student')}) had to be replaced: "
        f"{' and '.join(kinds)}. Each got a plausible time from a similar response, in "
        f"{count(responses['imputation'].n_unique(), 'separate draw')}, so that the intervals "
        "include this uncertainty. The figure of time spent on each item has the first of these "
        "draws; all else shows times as recorded."
    )
    times = pl.concat(
        [
            first.filter(~pl.col("imputed")).select("time", kind=pl.lit(_KEPT)),
            responses.select("time", "imputed")
            .filter("imputed")
            .select("time", kind=pl.lit(_IMPUTED)),
        ]
    )
    return [Heading("Outlying times"), Text(account), _imputed_figure(times.drop_nulls())]


def _imputed_figure(times: pl.DataFrame) -> Figure:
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
    caption = "The two should cover a like range; imputed times may lean to the slow side."
    title = "Imputed times against recorded ones"
    return Figure("imputed-times", title, caption, chart(170, lines), {"shares": shares})


def _convergence(models: Sequence[Model]) -> list[Block]:
    models = [model for model in models if len(present(model.summary, "r_hat", "ess_bulk")) == 2]
    if not models:
        return []
    worst = [model.summary["r_hat"].to_numpy().max() for model in models]

    def counts(key: str) -> list[str]:
        return [whole(model.info.get(key)) for model in models]

    table = Grid.of(
        [
            ("Model", "l", [_NAMES[model.family] for model in models]),
            ("Responses", "r", counts("rows")),
            ("Left out", "r", counts("rows_left_out")),
            ("Copies", "r", counts("imputations")),
            ("Chains a copy", "r", counts("chains")),
            ("Largest R-hat", "r", [number(value, 3) for value in worst]),
            (
                "Effective draws",
                "r",
                [whole(model.summary["ess_bulk"].to_numpy().min()) for model in models],
            ),
            ("Divergences", "r", counts("divergences")),
        ],
        f"R-hat is at most {R_HAT} when chains agree. Effective draws are those of the parameter "
        "with the fewest. Responses with a missing value are left out.",
    )
    verdict = (
        "The computation settled: independent runs reached the same answer."
        if max(worst) <= R_HAT
        else "Independent runs of the computation disagree, so do not rely on the models."
    )
    return [Heading("Convergence"), Text(verdict), table]


def _predictive(models: Sequence[Model]) -> list[Block]:
    rows = [
        (
            _NAMES[model.family],
            check["statistic"],
            number(check["observed"], 3),
            interval(number(check["lower"], 3), number(check["upper"], 3)),
            "yes" if check["lower"] - 1e-9 <= check["observed"] <= check["upper"] + 1e-9 else "no",
        )
        for model in models
        for check in model.info.get("checks", [])
    ]
    if not rows:
        return []
    misses = sum(row[-1] == "no" for row in rows)
    verdict = (
        f"The models reproduce {len(rows) - misses} of these {len(rows)} features of the real data."
        + (" Where one does not, take its intervals as approximate." if misses else "")
    )
    headers = ("Model", "Feature", "Observed", "95% of simulations", "Reproduced")
    return [
        Heading("Posterior predictive checks"),
        Text(f"Each model was made to simulate the quiz many times over. {verdict}"),
        Grid(headers, "lwrrl", rows),
    ]
