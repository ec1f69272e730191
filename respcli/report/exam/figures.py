"""The figures of Qian et al. (2016), for one candidate or one item."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy.special import ndtr

from respcli.report.exam.answer_figures import place_title
from respcli.report.exam.results import CANDIDATE, RIGHT, UNSCORED, WRONG
from respcli.report.figure import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SKY,
    WIDTH,
    Figure,
    Spec,
    category,
    chart,
    evenly,
    layer,
    log_bins,
    quantity,
    reference_line,
    time_axis,
    tooltip,
)

_COLOUR = {RIGHT: BLUE, WRONG: ORANGE, UNSCORED: GREY}
_SHAPE = {RIGHT: "circle", WRONG: "triangle-up", UNSCORED: "square"}
_DASH = {RIGHT: [1, 0], WRONG: [3, 2], UNSCORED: [1, 2]}
_RESIDUAL = "Residual (below 0 is faster)"
_MOST_RINGED = 0.75


def _by_outcome(rows: pl.DataFrame, looks: Mapping[str, object], **more: object) -> Spec:
    found = [outcome for outcome in looks if outcome in rows["outcome"]]
    return category("outcome", found, [looks[outcome] for outcome in found], **more)


def _points(rows: pl.DataFrame, size: int, hover: list[Spec], **place: Spec) -> list[Spec]:
    """Return a point for each response, and a ring around each suspect one."""
    points = layer(
        "responses",
        "point",
        {"filled": True, "size": size, "opacity": 1, "fillOpacity": 0.85},
        **place,
        fill=_by_outcome(rows, _COLOUR),
        shape=_by_outcome(rows, _SHAPE),
        tooltip=hover,
    )
    rings = layer(
        "responses",
        "point",
        {"size": 150, "opacity": 1, "stroke": INK, "strokeWidth": 1.2},
        **place,
        tooltip=hover,
    )
    rings["transform"] = [{"filter": "datum.suspect"}]
    return [rings, points] if rows["suspect"].any() else [points]


def _for_drawing(rows: pl.DataFrame, *fields: str) -> pl.DataFrame:
    return rows.select(
        *fields,
        "outcome",
        pl.col("suspect").cast(pl.Int8),
        pl.col("time", "expected_time").round(1).clip(0.1),
        pl.col("residual").round(2),
    )


def candidate_figures(rows: pl.DataFrame, name: str, threshold: float) -> list[Figure]:
    """Return a candidate's residuals (Figures 5, 6, 8) and times against the medians (4).

    ``rows`` are their responses with a residual, each with its ``place`` and item ``median``.
    """
    who = rows["candidate"][0]
    # Rings around nearly every response would point at nothing.
    widespread = rows["suspect"].sum() > _MOST_RINGED * rows.height
    rows = rows.with_columns(pl.col("suspect") & (not widespread))
    data = {"responses": _for_drawing(rows, "item", "place", "median")}
    hover = tooltip(
        item="Item",
        outcome="Answer",
        time="Seconds taken",
        expected_time="Seconds expected",
        residual="Residual",
    )
    ringed = " Ringed responses are the suspect ones." if rows["suspect"].any() else ""
    span = {"zero": False, "nice": False, "padding": 10}
    place = {
        "x": quantity("place", place_title(rows), span, grid=False, tickMinStep=1, tickCount=12),
        "y": quantity("residual", _RESIDUAL, {"padding": 10, "nice": False}, tickCount=6),
    }
    stems = layer(
        "responses",
        "rule",
        **place,
        y2={"datum": 0},
        stroke=_by_outcome(rows, _COLOUR, legend=None),
        strokeDash=_by_outcome(rows, _DASH, legend=None),
    )
    lines = [reference_line("y", 0, dashed=False), reference_line("y", -threshold)]
    residuals = Figure(
        f"{name}-residuals",
        f"Residual times of candidate {who}",
        "A residual compares a time with what the item and this candidate's own pace predict. "
        f"Below the dashed line a response counts as fast; some always do by chance.{ringed}",
        chart(190, *lines, stems, *_points(rows, 36, hover, **place))
        | {"resolve": {"scale": {"stroke": "independent", "strokeDash": "independent"}}},
        data,
    )

    rows = rows.drop_nulls("median")
    if rows.is_empty():
        return [residuals]
    pace = float(np.median(rows["expected_time"] / rows["median"]))
    ends = np.quantile(rows["median"], [0, 1])
    guides = pl.DataFrame({"median": ends, "typical": ends, "own": ends * pace})
    place = {
        "x": time_axis("median", "Median time of the examined candidates", rows["median"]),
        "y": time_axis(
            "time",
            "This candidate's time",
            pl.concat([rows["time"], guides["own"], guides["typical"]]),
            ticks=7,
        ),
    }
    guide = {"color": GREY, "strokeWidth": 1.2}
    times = Figure(
        f"{name}-times",
        f"Times of candidate {who} against the medians",
        "Each point is an item. A point on the solid line took the median time. The dashed line "
        "is what this candidate's overall pace predicts.",
        chart(
            190,
            layer("guides", "line", guide, x=place["x"], y=place["y"] | {"field": "typical"}),
            layer(
                "guides",
                "line",
                guide | {"strokeDash": [5, 4]},
                x=place["x"],
                y=place["y"] | {"field": "own"},
            ),
            *_points(rows, 34, hover, **place),
        ),
        data | {"guides": guides},
    )
    return [times, residuals] if widespread else [residuals, times]


def item_residuals(rows: pl.DataFrame, name: str, threshold: float, most: int) -> Figure:
    """Return Figure 7. Beyond ``most`` responses, the fast and the others are sampled apart."""
    rows = rows.sort("candidate").with_row_index("place", 1)
    notable = evenly(rows.filter(pl.col("fast") | pl.col("suspect")), most // 2)
    others = evenly(rows.filter(~pl.col("fast"), ~pl.col("suspect")), most - notable.height)
    drawn = rows if rows.height <= most else pl.concat([others, notable])
    span = {"zero": False, "nice": False, "padding": 10}
    place = {
        "x": quantity("place", "Candidates, in order of id", span, grid=False, tickCount=10),
        "y": quantity("residual", _RESIDUAL, {"padding": 10, "nice": False}, tickCount=6),
    }
    hover = tooltip(candidate="Candidate", outcome="Answer", time="Seconds", residual="Residual")
    lines = [reference_line("y", 0, dashed=False), reference_line("y", -threshold)]
    data = _for_drawing(drawn, "candidate", "place").drop("expected_time")
    return Figure(
        f"{name}-residuals",
        f"Residual times on item {rows['item'][0]}",
        "Each point is a candidate. If many right answers lie far below the dashed line, the item "
        "may be known; wrong ones there suggest guessing."
        + (
            " Ringed responses are suspect ones of flagged candidates."
            if drawn["suspect"].any()
            else ""
        )
        + (
            f" A sample is drawn: {notable.height:,} fast or suspect responses and "
            f"{others.height:,} others, of {rows.height:,} in all."
            if drawn.height < rows.height
            else ""
        ),
        chart(220, *lines, *_points(drawn, 20, hover, **place)),
        {"responses": data},
        (CANDIDATE, "candidate"),
    )


def early_against_late(samples: Mapping[str, pl.DataFrame], item: str, name: str) -> Figure:
    """Return Figures 2 and 3: each sample's times on an item, split by right and wrong."""
    rows = pl.concat(
        each.select("time", "outcome", sample=pl.lit(f"{label} (n = {each.height:,})"))
        for label, each in samples.items()
    )
    order = rows["sample"].unique(maintain_order=True).to_list()
    bars = (
        rows.hstack(log_bins(rows["time"], 30, (0, 0.998)))
        .with_columns(total=pl.len().over("sample"))
        .group_by("sample", "start", "end", "outcome", "total")
        .len("candidates")
        .sort("sample", "start", "outcome")
        .with_columns(above=pl.col("candidates").cum_sum().over("sample", "start"))
        .with_columns(
            top=pl.col("above") / pl.col("total"),
            bottom=(pl.col("above") - pl.col("candidates")) / pl.col("total"),
        )
        .drop("above", "total")
    )
    spec = {
        "data": {"name": "bars"},
        "facet": {"column": {"field": "sample", "type": "nominal", "sort": order}},
        "spacing": 24,
        "spec": {"width": (WIDTH - 90) // len(samples), "height": 170}
        | layer(
            None,
            "rect",
            {"stroke": "white", "strokeWidth": 0.6},
            x=time_axis("start", "Time", pl.concat([bars["start"], bars["end"]]), 7),
            x2={"field": "end"},
            y=quantity("top", "Share of candidates", format="%", tickCount=4),
            y2={"field": "bottom"},
            fill=_by_outcome(rows, _COLOUR),
            tooltip=tooltip(outcome="Answer", candidates="Candidates"),
        ),
    }
    return Figure(
        f"{name}-times",
        f"Times on item {item}" + (", early and late" if len(samples) > 1 else ""),
        "A bump of right answers at the far left would be a sign of an exposed item"
        + (", if the baseline lacks it." if len(samples) > 1 else ".")
        + " The time scale is logarithmic.",
        spec,
        {"bars": bars},
    )


def lognormal_fit(seconds: pl.Series, name: str, title: str) -> Figure:
    """Return Figure 1: a histogram of times, with the counts that a lognormal predicts."""
    times = seconds.sort().to_numpy()
    edges = np.linspace(0, np.quantile(times, 0.99), 41)
    logs = np.log(times)
    below = np.append(0, ndtr((np.log(edges[1:]) - logs.mean()) / logs.std(ddof=1)))
    bars = pl.DataFrame(
        {
            "start": edges[:-1],
            "end": edges[1:],
            "middle": (edges[:-1] + edges[1:]) / 2,
            "observed": np.histogram(times, edges)[0],
            "expected": len(times) * np.diff(below),
        }
    )
    x = quantity("start", "Seconds", {"nice": False}, grid=False, tickCount=10)
    y = quantity("observed", "Candidates", tickCount=4)
    return Figure(
        name,
        title,
        "The curve is the lognormal distribution that fits these times best. The slowest 1% of "
        "times lie beyond the right edge.",
        chart(
            180,
            layer(
                "bars",
                "rect",
                {"fill": SKY, "stroke": "white", "strokeWidth": 0.6},
                x=x,
                x2={"field": "end"},
                y=y,
                y2={"datum": 0},
                tooltip=tooltip(observed="Candidates", expected="Expected"),
            ),
            layer(
                "bars",
                "line",
                {"color": INK, "interpolate": "monotone"},
                x=x | {"field": "middle"},
                y=y | {"field": "expected"},
            ),
        ),
        {"bars": bars},
    )
