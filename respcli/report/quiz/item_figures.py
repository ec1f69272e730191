"""Liu et al.'s Figure 2: how hard each item is, and how long it takes."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from respcli.report.figure import (
    BLUE,
    COLOURS,
    INK,
    NARROW_WIDTH,
    SHAPES,
    WIDTH,
    Figure,
    Spec,
    category,
    chart,
    layer,
    quantity,
    share_axis,
    tooltip,
    whole_axis,
)
from respcli.report.formats import duration, percent
from respcli.report.labels import short_names
from respcli.report.quiz.summary import ITEM, NO_LEVEL, Quiz

#: Beyond this many items, panels and labels give way to one compact mark an item.
FEW_ITEMS = 42
_MOST_NAMED = 100
_HEIGHT = 360
_BINS = 28
_EASINESS = "Easiness (share of credit earned)"


def easiness_against_time(quiz: Quiz, notable: Collection[str]) -> Figure:
    """Return Figure 2A. Among many items, only the ``notable`` ones are named."""
    items = described(quiz.items.drop_nulls(["easiness", "median_time"]))
    unit, seconds = time_unit(items["median_time"])
    items = items.with_columns(x=pl.col("median_time") / seconds)
    right = 1.12 * items.select(pl.max("x")).item()
    named = (items.height <= FEW_ITEMS) | items["item"].is_in(list(notable))
    place = {
        "x": quantity("x", f"Median time ({unit})", {"domain": [0, right], "nice": False}),
        "y": share_axis("easiness", _EASINESS),
    }
    place["x"]["axis"]["tickCount"] = 8
    points = layer(
        "items",
        "point",
        {"filled": True, "size": 130 if items.height <= FEW_ITEMS else 55, "opacity": 0.9},
        **place,
        **by_level(quiz, items, color=COLOURS, shape=SHAPES),
        tooltip=item_hover(quiz),
    )
    beside = {"align": {"expr": "datum.dx < 0 ? 'right' : datum.dx > 0 ? 'left' : 'center'"}}
    beside |= {"dx": {"expr": "datum.dx"}, "dy": {"expr": "datum.dy"}}
    widths = {"labels": WIDTH, "narrow": NARROW_WIDTH}
    wide, narrow = (layer(each, "text", beside, **place, text={"field": "name"}) for each in widths)
    labels = {each: _place_labels(items, named, right, width) for each, width in widths.items()}
    return Figure(
        "easiness-and-time",
        "How hard each item is, and how long it takes",
        "Each point is an item: easy ones lie high, slow ones to the right."
        + (" Expect higher cognitive levels lower and further right." if quiz.levels else "")
        + " After Liu et al. (2021), Figure 2A.",
        chart(_HEIGHT, points, wide, usermeta={"narrow": {"layer": [points, narrow]}}),
        {"items": items, **labels},
        marks_are=(ITEM, "item"),
    )


def easiness_alone(quiz: Quiz) -> Figure:
    """Return what remains of Figure 2A when no times were recorded."""
    items = described(quiz.items.drop_nulls("easiness"))
    items = items.with_columns(name=pl.col("item").replace(short_names(items["item"], 22)))
    few = items.height <= FEW_ITEMS
    names = {"labelAngle": -90, "labelOverlap": True} if few else {"labels": False, "ticks": False}
    bars = layer(
        "items",
        "bar",
        x={
            "field": "name",
            "type": "nominal",
            "sort": "-y",
            "axis": {"title": "Items, from easiest to hardest", **names},
        },
        y=share_axis("easiness", _EASINESS),
        **by_level(quiz, items, color=COLOURS),
        tooltip=item_hover(quiz),
    )
    caption = "Each bar is an item; the taller, the easier."
    title = "How hard each item is"
    return Figure("easiness", title, caption, chart(280, bars), {"items": items}, (ITEM, "item"))


def _place_labels(items: pl.DataFrame, named: pl.Series, right: float, width: int) -> pl.DataFrame:
    """Put each name beside its point where it covers nothing; hovering finds the others."""
    across = items["x"].to_numpy() / right * (width - 65)
    down = (1 - items["easiness"].to_numpy()) * _HEIGHT
    # Boxes are (centre x, centre y, half width, half height), in pixels.
    boxes = [(x, y, 6.0, 6.0) for x, y in zip(across, down, strict=True)]
    names = items["item"].replace(short_names(items["item"], 22))
    placed = []
    for row in np.flatnonzero(named)[:_MOST_NAMED].tolist():
        half = 3.4 * len(names[row])
        for dx, dy in ((9, 0), (-9, 0), (0, -14), (0, 14)):
            box = (across[row] + dx + np.sign(dx) * half, down[row] + dy, half, 6.0)
            taken = np.array(boxes)
            apart = np.abs(taken[:, :2] - box[:2]) >= taken[:, 2:] + box[2:]
            if apart.any(axis=1).all() and half <= box[0] <= width - 65 - half:
                boxes.append(box)
                placed.append((row, dx, dy))
                break
    offsets = pl.DataFrame(placed, {"row": pl.Int64, "dx": pl.Int64, "dy": pl.Int64}, orient="row")
    return items.select("item", "x", "easiness", name=names)[offsets["row"]].hstack(
        offsets.drop("row")
    )


def time_distributions(quiz: Quiz) -> Figure:
    """Return Figure 2B: a histogram an item, or among many items a bar an item.

    As in the paper's footnote 1, the scale is plain, and outlying times are the imputed ones.
    """
    imputed = quiz.items.select((pl.col("replaced") > 0).any()).item()
    unit, seconds = time_unit(quiz.items["median_time"])
    times = quiz.responses.select("item", time=pl.coalesce("model_time", "time") / seconds)
    items = described(quiz.items.drop_nulls("median_time"))
    items = items.with_columns(middle=pl.col("median_time") / seconds)
    draw = _histograms if items.height <= FEW_ITEMS else _ranges
    spec, data, caption = draw(quiz, times.drop_nulls(), items, unit)
    caption += (
        " Outlying and unknown times are replaced by imputed ones, but not in the medians."
        if imputed
        else " Times are as recorded."
    )
    caption += " After Liu et al. (2021), Figure 2B."
    title = f"Time spent on each item, in {unit}"
    return Figure("item-times", title, caption, spec, {"times": data}, (ITEM, "item"))


def _histograms(
    quiz: Quiz, times: pl.DataFrame, items: pl.DataFrame, unit: str
) -> tuple[Spec, pl.DataFrame, str]:
    # One tab left open for days would otherwise squeeze everyone else into the first bar.
    slowest = items.select(pl.max("middle")).item()
    step = np.clip(np.quantile(times["time"], 0.99), 1.5 * slowest, 6 * slowest) / _BINS
    place = (pl.col("time") / step).floor().clip(0, _BINS - 1)
    columns = min(items.height, 4 if items.height in (4, 7, 8, 11, 12, 16) else 5)
    headings = items["item"].replace(short_names(items["item"], 19))
    with_level = items["item"] + " · " + items["level"]
    if quiz.levels and (with_level.str.len_chars() <= 19).all():
        headings = with_level
    bars = (
        times.group_by("item", start=place * step, end=(place + 1) * step)
        .len("students")
        .join(items.with_columns(heading=headings).with_row_index("panel"), on="item")
        .sort("panel", "start")
    )
    span = {"domain": [0, float(f"{_BINS * step:.4g}")], "nice": False}
    x = quantity("start", None, span, grid=False, labelFontSize=10.5, tickCount=4)
    panel = {
        "width": (WIDTH - 55) // max(columns, 2) - 18,
        "height": 74,
        "layer": [
            layer(
                None,
                "rect",
                x=x,
                x2={"field": "end"},
                y=whole_axis("students", "Students", 3),
                y2={"datum": 0},
                **by_level(quiz, items, color=COLOURS),
                tooltip=[*item_hover(quiz), *tooltip(students="Students in this bar")],
            ),
            layer(None, "rule", {"color": INK}, x=x | {"field": "middle"}),
        ],
    }
    spec = {
        "data": {"name": "times"},
        "facet": {
            "field": "heading",
            "type": "nominal",
            "sort": {"field": "panel", "op": "min"},
            "header": {"labelPadding": 3},
        },
        "columns": columns,
        "spacing": {"row": 10, "column": 18},
        "resolve": {"axis": {"x": "independent"}},
        "spec": panel,
    }
    caption = "The line marks the median; the last bar also holds any beyond it."
    return spec, bars, caption


def _ranges(
    quiz: Quiz, times: pl.DataFrame, items: pl.DataFrame, unit: str
) -> tuple[Spec, pl.DataFrame, str]:
    cuts = {f"q{cut}": pl.col("time").quantile(cut / 100, "linear") for cut in (5, 25, 75, 95)}
    ranges = (
        items.join(times.group_by("item").agg(**cuts), on="item", maintain_order="left")
        .sort("median_time", maintain_order=True)
        .with_row_index("rank", 1)
    )
    span = {"domain": [0, ranges.height + 1], "nice": False}
    x = quantity("rank", "Items, from quickest to slowest", span, grid=False, tickCount=8)
    top = ranges.select(pl.col("q95").clip("middle", 6 * pl.max("middle")).max()).item()
    y = quantity("q5", f"Time ({unit})", {"domain": [0, float(f"{1.05 * top:.3g}")]})
    shared = {"x": x, "tooltip": item_hover(quiz), **by_level(quiz, items, color=COLOURS)}
    thick = {"strokeWidth": {"expr": f"clamp(0.65 * width / {ranges.height}, 1, 9)"}, "clip": True}
    spec = chart(
        320,
        layer("times", "rule", {"opacity": 0.45, "clip": True}, y=y, y2={"field": "q95"}, **shared),
        layer("times", "rule", thick, y=y | {"field": "q25"}, y2={"field": "q75"}, **shared),
        layer("times", "circle", {"color": INK, "size": 12}, x=x, y=y | {"field": "middle"}),
    )
    caption = (
        "Each bar holds the middle half of an item's times, and its line 90%; dots are medians."
    )
    return spec, ranges, caption


def time_unit(medians: pl.Series) -> tuple[str, int]:
    """Return the unit that suits items with these median times, and its seconds."""
    return ("minutes", 60) if (medians > 120).any() else ("seconds", 1)


def described(items: pl.DataFrame) -> pl.DataFrame:
    """Return what a figure draws of each item, and what hovering says."""
    return items.select(
        "item",
        "easiness",
        "median_time",
        pl.col("level").fill_null(NO_LEVEL),
        shown=pl.Series([percent(share) for share in items["easiness"]], dtype=pl.String),
        median=pl.Series([duration(time) for time in items["median_time"]], dtype=pl.String),
    )


def item_hover(quiz: Quiz) -> list[Spec]:
    """Return what hovering shows of a `described` item."""
    level = {"level": "Level"} if quiz.levels else {}
    easiness = {"shown": "Easiness"} if quiz.has("credit") else {}
    median = {"median": "Median time"} if quiz.has("time") else {}
    return tooltip(item="Item", **level, **easiness, **median)


def by_level(quiz: Quiz, items: pl.DataFrame, **looks: Sequence[str]) -> Spec:
    """Return channels that tell levels apart, unless there are none or too many to tell."""
    domain = quiz.levels + [NO_LEVEL] * (NO_LEVEL in items["level"])
    if not quiz.levels or len(domain) > len(COLOURS):
        return {"color": {"value": BLUE}}
    return {channel: category("level", domain, each) for channel, each in looks.items()}
