"""The chance of success that the model predicts. Its sentences and its plot both read it here."""

from dataclasses import dataclass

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
    reference_line,
    share_axis,
    time_axis,
    tooltip,
)
from respcli.report.formats import duration, percent
from respcli.report.quiz.fits import LEVEL, LOG_TIME, ROD, Model, Term
from respcli.report.quiz.summary import standard_levels
from respcli.tables.responses import present

ALL_ITEMS = "All items"
_STEPS = 25


@dataclass(frozen=True)
class Chances:
    """For a student and an item with effects of 0, factors at their reference and numbers at
    their mean. ``start`` holds draws of those log odds, without the level and the time."""

    model: Model
    start: np.ndarray

    @classmethod
    def of(cls, model: Model) -> "Chances | None":
        """Return None if the model is not of success, or has terms that cannot be set so."""
        unplaced = model.has_time and model.info.get("log_time_centre") is None
        if model.family != "score" or not model.is_plain or unplaced:
            return None
        start = model.values(Term("intercept"))
        for name, level in model.references.items():
            if name != LEVEL:
                start = start + model.values(Term("level", name, level))
        for term in model.names:
            if term.kind == "number" and term.variable != LOG_TIME:
                if (values := model.covariate(term.variable)) is None:
                    return None
                start = start + values.mean() * model.values(term)
        return cls(model, start)

    @property
    def levels(self) -> list[str]:
        """The cognitive levels, the reference first."""
        return self.model.levels or [ALL_ITEMS]

    @property
    def usual_seconds(self) -> float:
        """The time at which the model compares levels: the geometric mean of all."""
        return 60 * float(np.exp(self.model.info.get("log_time_centre") or 0))

    def draws(self, level: str, seconds: float, change: np.ndarray | float = 0) -> np.ndarray:
        """Return draws of the chance, with ``change`` added to the log odds."""
        time = np.log(seconds / self.usual_seconds) * self.model.time_slope(level)
        return expit(self.start + self.model.values(Term("level", LEVEL, level)) + time + change)

    def at(self, level: str, seconds: float, change: np.ndarray | float = 0) -> float:
        """Return the posterior mean of the chance."""
        return float(self.draws(level, seconds, change).mean())

    def span(self, level: str) -> np.ndarray:
        """Return the times that hold 90% of a level's, so that no curve is extrapolated far."""
        responses = self.model.responses
        if responses is not None and present(responses, "time"):
            rows = responses.select(present(responses, "time", LEVEL))
            if level != ALL_ITEMS and LEVEL in rows.columns:
                rows = rows.filter(standard_levels(pl.col(LEVEL).cast(pl.String)) == level)
            if rows["time"].count():
                return np.quantile(rows["time"].drop_nulls(), [0.05, 0.95])
        return self.usual_seconds * np.exp([-1.0, 1.0])

    def doubled_from(self, level: str) -> float:
        """Return a round time which, with its double, straddles the middle of a level's."""
        middle = np.sqrt(self.span(level).prod() / 2)
        unit = 60 if middle > 55 else 1
        return unit * float(f"{middle / unit:.1g}")

    def curves(self) -> pl.DataFrame:
        """Return each level's chance over its usual times, and over those that sentences quote."""
        curves = []
        for level in self.levels[: len(COLOURS)]:
            quoted = [self.usual_seconds, *(self.doubled_from(level) * np.array([1, 2]))]
            shortest, longest = self.span(level)
            seconds = np.unique([*np.geomspace(shortest, longest, _STEPS), *quoted])
            draws = np.array([self.draws(level, each) for each in seconds])
            lower, upper = np.quantile(draws, [0.025, 0.975], axis=1)
            curve = {
                "seconds": seconds,
                "chance": draws.mean(axis=1),
                "lower": lower,
                "upper": upper,
            }
            curves.append(pl.DataFrame({"level": level, **curve}))
        return pl.concat(curves)


def chance_figure(chances: Chances) -> Figure:
    """Return the predicted chance against time, with a curve for each of the first levels."""
    model, curves = chances.model, chances.curves()
    levels = chances.levels[: len(COLOURS)]
    curves = curves.with_columns(
        time=pl.Series(map(duration, curves["seconds"])),
        shown=pl.Series(map(percent, curves["chance"])),
    )
    x = time_axis("seconds", "Time spent on the item (logarithmic scale)", curves["seconds"])
    y = share_axis("chance", f"Chance of {model.success}")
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
        f"Chance of {model.success}, by time spent",
        "For a typical student and item"
        + (f" ({', '.join(held)}). " if held else ". ")
        + f"The upright line is the usual time, {duration(chances.usual_seconds)}. "
        + (
            "Add the table of `fit-score --draws-out` for 95% bands."
            if model.draws is None
            else "Bands are 95% intervals."
        )
        + (f" The first {len(levels)} levels are drawn." if levels != chances.levels else ""),
        chart(300, bands, reference_line("x", round(chances.usual_seconds, 2)), lines, targets),
        {"curves": curves},
    )
