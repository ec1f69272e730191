"""The figures of Qian et al. (2016), for one candidate or one item."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy.special import ndtr

from respcli.report import figure
from respcli.report.exam.answer_charts import place_title
from respcli.report.exam.results import RIGHT, UNSCORED, WRONG
from respcli.report.figure import Chart, Spec, chart, layer, quantity, time_axis, tooltip

_COLOUR = {RIGHT: figure.BLUE, WRONG: figure.ORANGE, UNSCORED: figure.GREY}
_SHAPE = {RIGHT: "circle", WRONG: "triangle-up", UNSCORED: "square"}
_SPAN = {"zero": False, "nice": False, "padding": 10}
_EDGED = {"stroke": "white", "strokeWidth": 0.6}


def _by_outcome(rows: pl.DataFrame, looks: Mapping[str, object]) -> Spec:
    found = [outcome for outcome in looks if outcome in rows["outcome"]]
    return figure.category("outcome", found, [looks[outcome] for outcome in found])


def _points(rows: pl.DataFrame, size: int, key: str, **place: Spec) -> list[Spec]:
    """Return a point for each response, and a ring around each suspect one."""
    titles = {key: key.title(), "outcome": "Answer", "time": "Seconds", "residual": "Residual"}
    shared = {**place, "tooltip": tooltip(**titles)}
    look = {"filled": True, "size": size, "opacity": 1, "fillOpacity": 0.85}
    kinds = {"fill": _by_outcome(rows, _COLOUR), "shape": _by_outcome(rows, _SHAPE)}
    ring = {"size": 150, "opacity": 1, "stroke": figure.INK, "strokeWidth": 1.2}
    rings = layer("responses", "point", ring, **shared)
    rings["transform"] = [{"filter": "datum.suspect"}]
    points = layer("responses", "point", look, **shared, **kinds)
    # Rings around nearly every response would point at nothing.
    return [rings, points] if 0 < rows["suspect"].sum() <= 0.75 * rows.height else [points]


def _drawn(rows: pl.DataFrame, *fields: str) -> dict[str, pl.DataFrame]:
    time, residual = pl.col("time").round(1).clip(0.1), pl.col("residual").round(2)
    suspect = pl.col("suspect").cast(pl.Int8)
    return {"responses": rows.select(*fields, "outcome", suspect, time, residual)}


def residuals(
    rows: pl.DataFrame, key: str, sheet: str, threshold: float, most: int
) -> Chart | None:
    """Return Figures 5 to 8: the residual of each item or each candidate, by its ``place``.

    Beyond ``most`` responses, the fast and the others are sampled apart.
    """
    rows = rows.drop_nulls("residual")
    if rows.is_empty():
        return None
    if (total := rows.height) > most:
        notable = pl.col("fast") | pl.col("suspect")
        first = figure.evenly(rows.filter(notable), most // 2)
        rows = pl.concat([figure.evenly(rows.filter(~notable), most - first.height), first])
    along = place_title(rows) if key == "item" else "Candidates, in order of id"
    x = quantity("place", along, _SPAN, grid=False, tickMinStep=1, tickCount=10)
    y = quantity("residual", "Residual (below 0 is faster)", _SPAN, tickCount=6)
    lines = [figure.reference_line("y", 0, dashed=False), figure.reference_line("y", -threshold)]
    spec = chart(200, *lines, *_points(rows, 36 if key == "item" else 20, key, x=x, y=y))
    data = _drawn(rows, key, "place")
    return Chart(f"{sheet}-residuals", spec, data, (key.title(), key), facts={"of": total})


def against_medians(rows: pl.DataFrame, name: str) -> Chart | None:
    """Return Figure 4: a candidate's times against each item's ``median``."""
    rows = rows.drop_nulls(["median", "time"])
    if rows.is_empty():
        return None
    pace = (rows["expected_time"].fill_null(rows["time"]) / rows["median"]).to_numpy()
    ends = np.quantile(rows["median"], [0, 1])
    guides = pl.DataFrame({"median": ends, "typical": ends, "own": ends * np.median(pace)})
    x = time_axis("median", "Median time of the examined candidates", rows["median"])
    times = pl.concat([rows["time"], guides["own"], guides["typical"]]).clip(0.1)
    y = time_axis("time", "This candidate's time", times, ticks=7)
    guide = {"color": figure.GREY, "strokeWidth": 1.2}
    spec = chart(
        200,
        layer("guides", "line", guide, x=x, y=y | {"field": "typical"}),
        layer("guides", "line", guide | {"strokeDash": [5, 4]}, x=x, y=y | {"field": "own"}),
        *_points(rows, 34, "item", x=x, y=y),
    )
    return Chart(name, spec, _drawn(rows, "item", "median") | {"guides": guides})


def early_against_late(samples: Mapping[str, pl.DataFrame], name: str) -> Chart | None:
    """Return Figures 2 and 3: each sample's times on an item, split by right and wrong."""
    rows = pl.concat(
        each.select("time", "outcome", sample=pl.lit(f"{label} (n = {each['time'].count():,})"))
        for label, each in samples.items()
    ).drop_nulls("time")
    if rows.is_empty():
        return None
    order = rows["sample"].unique(maintain_order=True).to_list()
    above = pl.col("candidates").cum_sum().over("sample", "start")
    total = pl.sum("candidates").over("sample")
    bars = (
        rows.hstack(figure.log_bins(rows["time"], 30, (0, 0.998)))
        .group_by("sample", "start", "end", "outcome")
        .len("candidates")
        .sort("sample", "start", "outcome")
        .with_columns(top=above / total, bottom=(above - pl.col("candidates")) / total)
    )
    panel = layer(
        None,
        "rect",
        _EDGED,
        x=time_axis("start", "Time", pl.concat([bars["start"], bars["end"]]), 7),
        x2={"field": "end"},
        y=quantity("top", "Share of candidates", format="%", tickCount=4),
        y2={"field": "bottom"},
        fill=_by_outcome(rows, _COLOUR),
        tooltip=tooltip(outcome="Answer", candidates="Candidates"),
    )
    spec = {
        "data": {"name": "bars"},
        "facet": {"column": {"field": "sample", "type": "nominal", "sort": order}},
        "spacing": 24,
        "spec": {"width": (figure.WIDTH - 90) // len(order), "height": 170} | panel,
    }
    return Chart(name, spec, {"bars": bars})


def lognormal_fit(seconds: pl.Series, name: str) -> Chart:
    """Return Figure 1: a histogram of times, with the counts that a lognormal predicts."""
    times = seconds.sort().to_numpy()
    edges = np.linspace(0, np.quantile(times, 0.99), 41)
    logs = np.log(times)
    below = np.append(0, ndtr((np.log(edges[1:]) - logs.mean()) / logs.std(ddof=1)))
    counts = {"observed": np.histogram(times, edges)[0], "expected": len(times) * np.diff(below)}
    bars = pl.DataFrame({"start": edges[:-1], "end": edges[1:], **counts})
    x = quantity("start", "Seconds", {"nice": False}, grid=False, tickCount=10)
    y = quantity("observed", "Candidates", tickCount=4)
    corners = {"x": x, "x2": {"field": "end"}, "y": y, "y2": {"datum": 0}}
    hover = tooltip(observed="Candidates", expected="Expected")
    curve = {"color": figure.INK, "interpolate": "monotone"}
    spec = chart(
        180,
        layer("bars", "rect", {"fill": figure.SKY, **_EDGED}, **corners, tooltip=hover),
        layer("bars", "line", curve, x=x | {"field": "middle"}, y=y | {"field": "expected"}),
    )
    return Chart(name, spec, {"bars": bars.with_columns(middle=pl.mean_horizontal("start", "end"))})
