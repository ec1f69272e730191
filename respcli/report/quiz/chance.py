"""The chance of a right answer that the model of success predicts, by time and level."""

import numpy as np
import polars as pl
from scipy.special import expit

from respcli.report.figure import (
    COLOURS,
    DASHES,
    Figure,
    category,
    chart,
    layer,
    share_axis,
    time_axis,
    tooltip,
)
from respcli.report.formats import duration, percent
from respcli.report.quiz.fits import LEVEL, LOG_TIME, ROD, Model
from respcli.report.quiz.marks import standard_levels
from respcli.tables.responses import present

ALL_ITEMS = "All items"
_STEPS, _MOST_DRAWS = 25, 2000


def levels_of(model: Model) -> list[str]:
    """Return the model's cognitive levels, the reference first."""
    if LEVEL not in model.references:
        return [ALL_ITEMS]
    terms = map(model.term, model.coefficients["term"])
    others = [term.level for term in terms if term.kind == "level" and term.variable == LEVEL]
    return [model.references[LEVEL], *others]


def time_slope(model: Model, level: str) -> np.ndarray:
    """Return draws of the change in log odds for one unit of log time, at a cognitive level."""
    return model.values(LOG_TIME) + model.values(f"{LOG_TIME}:{LEVEL}[{level}]")


def predicted_chance(model: Model, responses: pl.DataFrame | None) -> pl.DataFrame | None:
    """Return the chance of success for a typical student and item, over the usual times.

    Factors are at their reference and numbers at their mean. None if the model has no time,
    or terms that cannot be set in this way.
    """
    centre = model.info.get("log_time_centre")
    if centre is None or not model.is_plain or LOG_TIME not in model.summary["term"]:
        return None
    start = model.values("Intercept")
    for name in model.info["linear"]:
        if name != LOG_TIME:
            if responses is None or not present(responses, name):
                return None
            mean = responses[name].cast(pl.Float64).drop_nulls().to_numpy().mean()
            start = start + mean * model.values(name)
    thinned = slice(None, None, -(-len(start) // _MOST_DRAWS))
    curves = []
    for level in levels_of(model):
        shortest, longest = _usual_log_minutes(responses, level, centre)
        log_minutes = np.linspace(shortest, longest, _STEPS)
        logit = (start + model.values(f"{LEVEL}[{level}]"))[thinned] + np.outer(
            log_minutes - centre, time_slope(model, level)[thinned]
        )
        chance = expit(logit)
        lower, upper = np.quantile(chance, [0.025, 0.975], axis=1)
        curve = {"seconds": 60 * np.exp(log_minutes), "chance": chance.mean(axis=1)}
        curves.append(pl.DataFrame({"level": level, **curve, "lower": lower, "upper": upper}))
    return pl.concat(curves)


def _usual_log_minutes(responses: pl.DataFrame | None, level: str, centre: float) -> np.ndarray:
    """Return the range that holds 90% of a level's times, so that no curve is extrapolated."""
    if responses is not None and present(responses, "time"):
        rows = responses.select(present(responses, "time", LEVEL))
        if level != ALL_ITEMS and LEVEL in rows.columns:
            rows = rows.filter(standard_levels(pl.col(LEVEL).cast(pl.String)) == level)
        if rows["time"].count():
            return np.log(np.quantile(rows["time"].drop_nulls(), [0.05, 0.95]) / 60)
    return centre + np.array([-1.0, 1.0])


def chance_figure(model: Model, curves: pl.DataFrame) -> Figure:
    """Return the predicted chance against time, with a curve for each of the first levels."""
    levels = levels_of(model)[: len(COLOURS)]
    curves = curves.filter(pl.col("level").is_in(levels))
    curves = curves.with_columns(
        time=pl.Series(map(duration, curves["seconds"])),
        shown=pl.Series(map(percent, curves["chance"])),
    )
    x = time_axis("seconds", "Time spent on the item (logarithmic scale)", curves["seconds"])
    y = share_axis("chance", "Chance of a right answer")
    legend = {"symbolType": "stroke", "symbolSize": 700, "symbolStrokeWidth": 2.5}
    colour = category("level", levels, COLOURS, legend=legend)
    hover = tooltip(level="Level", time="Time", shown="Chance")
    bands = layer(
        "curves",
        "area",
        {"opacity": 0.16},
        x=x,
        y=y | {"field": "lower"},
        y2={"field": "upper"},
        fill=colour,
    )
    dashes = category("level", levels, DASHES, legend=legend)
    lines = layer(
        "curves", "line", {"strokeWidth": 2.5}, x=x, y=y, stroke=colour, strokeDash=dashes
    )
    targets = layer("curves", "circle", {"size": 500, "opacity": 0}, x=x, y=y, tooltip=hover)
    held = [
        f"{'ROD' if name == ROD else name} {level}"
        for name, level in model.references.items()
        if name != LEVEL
    ]
    return Figure(
        "chance-of-success",
        "Chance of a right answer, by time spent",
        "For a typical student and item"
        + (f" ({', '.join(held)}). " if held else ". ")
        + (
            "Add the table of `fit-score --draws-out` for 95% bands."
            if model.draws is None
            else "Bands are 95% intervals."
        )
        + (f" The first {len(levels)} levels are drawn." if levels != levels_of(model) else ""),
        chart(300, bands, lines, targets),
        {"curves": curves},
    )
