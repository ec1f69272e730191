"""Whether the models behind the flags fit."""

from typing import Any

import polars as pl

from respcli.exam.calibration.facts import Facts
from respcli.exam.calibration.summary import misfits
from respcli.report.exam.results import Exam
from respcli.report.exam.time_charts import lognormal_fit

#: A histogram of fewer times shows nothing.
_FEWEST_TIMES = 30


def checks(exam: Exam) -> dict[str, Any]:
    """Return the calibration's facts, its rows from the worst fit on, and two items' charts."""
    items = exam.calibration.with_columns(
        times_misfit=misfits(exam.calibration, "lognormal_p"),
        scores_misfit=misfits(exam.calibration, "fit_p"),
        typical_time=pl.col("time_intensity").exp(),
    ).sort(pl.min_horizontal("lognormal_p", "fit_p"), "item", nulls_last=True)
    timed = (exam.early if exam.early.height else exam.late).select("item", "time").drop_nulls()
    enough = (pl.len() >= _FEWEST_TIMES) & (pl.n_unique("time") > 2)
    drawable = items.join(timed.group_by("item").agg(enough=enough), on="item").filter("enough")
    # A curve fitted to the times as they stand says nothing of an item with a limit.
    drawable = drawable.filter(pl.col("time_cap").is_null()).drop_nulls("time_intensity")
    ranked = drawable.sort("lognormal_p", "item", nulls_last=True)["item"]
    chosen = {ranked[0]: "worst"} if drawable["lognormal_p"].count() else {}
    chosen |= dict.fromkeys(ranked.slice(len(ranked) // 2, 1), "typical")
    charts = {
        which: (item, lognormal_fit(timed.filter(item=item)["time"], f"lognormal-fit-{which}"))
        for item, which in chosen.items()
    }
    info = exam.facts["calibration"]
    return {"fit": info.get("sampling") and Facts.of(info), "rows": items, "charts": charts}
