"""Liu et al.'s Figure 2: how hard each item is, and how long it takes."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from respcli.report.figure import (
    BLUE,
    COLOURS,
    INK,
    SHAPES,
    WIDTH,
    Figure,
    Spec,
    category,
    chart,
    layer,
    log_bins,
    quantity,
    share_axis,
    time_axis,
    tooltip,
)
from respcli.report.formats import duration, percent
from respcli.report.quiz.marks import NO_LEVEL, Quiz, one_row_each

#: Beyond this many items, panels and labels give way to one compact mark an item.
FEW_ITEMS = 42
_HEIGHT = 360
_BINS = 28


def easiness_against_time(quiz: Quiz, notable: Collection[str]) -> Figure:
    """Return Figure 2A. Among many items, only the ``notable`` ones are named."""
    items = _described(quiz.items.drop_nulls(["easiness", "median_time"]))
    longest = float(np.max(items["median_time"].to_numpy()))
    unit, seconds = ("minutes", 60) if longest > 120 else ("seconds", 1)
    items = items.with_columns(x=pl.col("median_time") / seconds)
    right = 1.12 * longest / seconds
    named = (items.height <= FEW_ITEMS) | items["item"].is_in(list(notable))
    labels = _place_labels(items, named, right)
    place = {
        "x": quantity("x", f"Median time ({unit})", {"domain": [0, right], "nice": False}),
        "y": share_axis("easiness", "Easiness (share correct)"),
    }
    place["x"]["axis"]["tickCount"] = 8
    points = layer(
        "items",
        "point",
        {"filled": True, "size": 130 if items.height <= FEW_ITEMS else 55, "opacity": 0.9},
        **place,
        **_by_level(quiz, items, color=COLOURS, shape=SHAPES),
        tooltip=_hover(quiz),
    )
    names = layer(
        "labels",
        "text",
        {"align": {"expr": "datum.dx < 0 ? 'right' : datum.dx > 0 ? 'left' : 'center'"}}
        | {"dx": {"expr": "datum.dx"}, "dy": {"expr": "datum.dy"}, "limit": 140},
        **place,
        text={"field": "item"},
    )
    return Figure(
        "easiness-and-time",
        "How hard each item is, and how long it takes",
        "Each point is an item: easy ones lie high, slow ones to the right."
        + (" Expect higher cognitive levels lower and further right." if quiz.levels else "")
        + " After Liu et al. (2021), Figure 2A.",
        chart(_HEIGHT, points, names),
        {"items": items, "labels": labels},
    )


def easiness_alone(quiz: Quiz) -> Figure:
    """Return what remains of Figure 2A when no times were recorded."""
    items = _described(quiz.items.drop_nulls("easiness"))
    few = items.height <= FEW_ITEMS
    names = {"labelAngle": -45, "labelLimit": 120} if few else {"labels": False, "ticks": False}
    bars = layer(
        "items",
        "bar",
        x={
            "field": "item",
            "type": "nominal",
            "sort": "-y",
            "axis": {"title": "Items, from easiest to hardest", **names},
        },
        y=share_axis("easiness", "Easiness (share correct)"),
        **_by_level(quiz, items, color=COLOURS),
        tooltip=_hover(quiz),
    )
    caption = "Each bar is an item; the taller, the easier."
    return Figure("easiness", "How hard each item is", caption, chart(280, bars), {"items": items})


def _place_labels(items: pl.DataFrame, named: pl.Series, right: float) -> pl.DataFrame:
    """Put each name beside its point where it covers nothing; hovering finds the others."""
    across = items["x"].to_numpy() / right * (WIDTH - 65)
    down = (1 - items["easiness"].to_numpy()) * _HEIGHT
    # Boxes are (centre x, centre y, half width, half height), in pixels.
    boxes = [(x, y, 6.0, 6.0) for x, y in zip(across, down, strict=True)]
    placed = []
    for row in np.flatnonzero(named).tolist():
        half = min(3.4 * len(items["item"][row]), 70)
        for dx, dy in ((9, 0), (-9, 0), (0, -14), (0, 14)):
            box = (across[row] + dx + np.sign(dx) * half, down[row] + dy, half, 6.0)
            taken = np.array(boxes)
            apart = np.abs(taken[:, :2] - box[:2]) >= taken[:, 2:] + box[2:]
            if apart.any(axis=1).all() and half <= box[0] <= WIDTH - 65 - half:
                boxes.append(box)
                placed.append((row, dx, dy))
                break
    offsets = pl.DataFrame(placed, {"row": pl.Int64, "dx": pl.Int64, "dy": pl.Int64}, orient="row")
    return items.select("item", "x", "easiness")[offsets["row"]].hstack(offsets.drop("row"))


def time_distributions(quiz: Quiz) -> Figure:
    """Return Figure 2B: a histogram an item, or among many items a bar an item."""
    timed = quiz.responses.drop_nulls("time")
    items = _described(quiz.items.drop_nulls("median_time"))
    spec, data, caption = (_histograms if items.height <= FEW_ITEMS else _ranges)(
        quiz, timed, items
    )
    caption += " The time scale is logarithmic. After Liu et al. (2021), Figure 2B."
    return Figure("item-times", "Time spent on each item", caption, spec, {"times": data})


def _histograms(
    quiz: Quiz, timed: pl.DataFrame, items: pl.DataFrame
) -> tuple[Spec, pl.DataFrame, str]:
    bars = (
        timed.hstack(log_bins(timed["time"], _BINS, (0.002, 0.995)))
        .group_by("item", "start", "end")
        .len("students")
        .join(items.with_row_index("panel"), on="item")
        .sort("panel", "start")
        .with_columns(
            heading=pl.concat_str("item", "level", separator=" · ") if quiz.levels else "item"
        )
    )
    x = time_axis("start", None, pl.concat([bars["start"], bars["end"]]), ticks=4)
    x["axis"] |= {"grid": False, "labelFontSize": 10.5}
    columns = min(items.height, 4 if items.height in (4, 7, 8, 11, 12, 16) else 5)
    panel = {
        "width": (WIDTH - 55) // max(columns, 2) - 18,
        "height": 74,
        "layer": [
            layer(
                None,
                "rect",
                x=x,
                x2={"field": "end"},
                y=quantity("students", "Students", tickCount=3, tickMinStep=1, format=",d"),
                y2={"datum": 0},
                **_by_level(quiz, items, color=COLOURS),
                tooltip=[*_hover(quiz), *tooltip(students="Students in this bar")],
            ),
            layer(None, "rule", {"color": INK}, x=x | {"field": "median_time"}),
        ],
    }
    spec = {
        "data": {"name": "times"},
        "facet": {
            "field": "heading",
            "type": "nominal",
            "sort": {"field": "panel", "op": "min"},
            "header": {"labelLimit": panel["width"], "labelPadding": 3},
        },
        "columns": columns,
        "spacing": {"row": 10, "column": 18},
        "resolve": {"axis": {"x": "independent"}},
        "spec": panel,
    }
    return spec, bars, "The line marks the median; the end bars also hold any times beyond them."


def _ranges(quiz: Quiz, timed: pl.DataFrame, items: pl.DataFrame) -> tuple[Spec, pl.DataFrame, str]:
    cuts = {f"q{cut}": pl.col("time").quantile(cut / 100, "linear") for cut in (5, 25, 75, 95)}
    ranges = (
        items.join(one_row_each(timed, "item", **cuts), on="item", maintain_order="left")
        .sort("median_time", maintain_order=True)
        .with_row_index("rank", 1)
    )
    span = {"domain": [0, ranges.height + 1], "nice": False}
    x = quantity("rank", "Items, from quickest to slowest", span, grid=False, tickCount=8)
    y = time_axis("q5", "Time", pl.concat([ranges["q5"], ranges["q95"]]))
    shared = {"x": x, "tooltip": _hover(quiz), **_by_level(quiz, items, color=COLOURS)}
    thick = float(np.clip(0.65 * WIDTH / ranges.height, 1, 9))
    spec = chart(
        320,
        layer("times", "rule", {"opacity": 0.45}, y=y, y2={"field": "q95"}, **shared),
        layer(
            "times",
            "rule",
            {"strokeWidth": thick},
            y=y | {"field": "q25"},
            y2={"field": "q75"},
            **shared,
        ),
        layer("times", "circle", {"color": INK, "size": 12}, x=x, y=y | {"field": "median_time"}),
    )
    return spec, ranges, "Each bar holds the middle half of an item's times, and its line 90%."


def _described(items: pl.DataFrame) -> pl.DataFrame:
    return items.select(
        "item",
        "easiness",
        "median_time",
        pl.col("level").fill_null(NO_LEVEL),
        correct=pl.Series([percent(share) for share in items["easiness"]], dtype=pl.String),
        median=pl.Series([duration(time) for time in items["median_time"]], dtype=pl.String),
    )


def _hover(quiz: Quiz) -> list[Spec]:
    level = {"level": "Level"} if quiz.levels else {}
    correct = {"correct": "Correct"} if quiz.has("score") else {}
    median = {"median": "Median time"} if quiz.has("time") else {}
    return tooltip(item="Item", **level, **correct, **median)


def _by_level(quiz: Quiz, items: pl.DataFrame, **looks: Sequence[str]) -> Spec:
    """Return channels that tell levels apart, unless there are none or too many to tell."""
    domain = quiz.levels + [NO_LEVEL] * (NO_LEVEL in items["level"])
    if not quiz.levels or len(domain) > len(COLOURS):
        return {"color": {"value": BLUE}}
    return {channel: category("level", domain, each) for channel, each in looks.items()}
