"""Figures of items. Liu et al.'s Figure 2 shows how hard each is, and how long it takes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from respcli.report import figure as draw
from respcli.report.figure import Chart, Spec, chart, layer, quantity, share_axis, tooltip
from respcli.report.labels import shortened
from respcli.report.quiz.drawing import hover
from respcli.report.quiz.summary import GROUPS, ITEM, Quiz
from respcli.report.quiz.views import FEW_ITEMS, View

MAX_POOLS, _MOST_NAMED, _HEIGHT, _BINS = 30, 100, 360, 28
_NO_LEVEL, _OPENS = "No level", (ITEM, "item")
_CREDITS = ("Full credit", "Some credit", "No credit", "No score")


def _unit(quiz: Quiz) -> tuple[str, int]:
    """Return the unit that suits the items' times, and its seconds."""
    return ("minutes", 60) if (quiz.items["median_time"] > 120).any() else ("seconds", 1)


def _described(view: View, items: pl.DataFrame, **by: Sequence[str]) -> tuple[pl.DataFrame, Spec]:
    """Return what a figure draws of each item, and the channels of its tooltip and its level."""
    texts, tip = hover(view, items, "item", "label", "level", "easiness", "median_time")
    levels, middle = view.quiz.levels, pl.col("median_time") / _unit(view.quiz)[1]
    level = pl.col("level").fill_null(_NO_LEVEL)
    items = items.select("item", "easiness", "named", level, GROUPS, *texts, middle=middle)
    domain = levels + [_NO_LEVEL] * (_NO_LEVEL in items["level"])
    if not levels or len(domain) > len(draw.COLOURS):
        return items, {"tooltip": tip, "color": {"value": draw.BLUE}}
    looks = {"color": draw.COLOURS, **by}.items()
    return items, {"tooltip": tip} | {on: draw.category("level", domain, to) for on, to in looks}


def easiness_and_time(view: View, items: pl.DataFrame) -> Chart | None:
    """Return Figure 2A, in which the ``named`` items are labelled."""
    timed = items.drop_nulls(["easiness", "median_time"])
    items, looks = _described(view, timed, shape=draw.SHAPES)
    if items.is_empty():
        return None
    right = 1.12 * items.select(pl.max("middle")).item()
    span = {"domain": [0, right], "nice": False}
    place = {
        "x": quantity("middle", f"Median time ({_unit(view.quiz)[0]})", span, tickCount=8),
        "y": share_axis("easiness", "Easiness"),
    }
    dots = {"filled": True, "size": 130 if items["named"].all() else 55, "opacity": 0.9}
    points = layer("items", "point", dots, **place, **looks)
    beside = {name: {"expr": f"datum.{name}"} for name in ("dx", "dy", "align")}
    widths = {"labels": draw.WIDTH, "narrow": draw.NARROW_WIDTH}
    wide, narrow = (layer(each, "text", beside, **place, text="name") for each in widths)
    labels = {each: _place_labels(items, right, width - 65) for each, width in widths.items()}
    spec = chart(_HEIGHT, points, wide, usermeta={"narrow": {"layer": [points, narrow]}})
    return Chart("easiness-and-time", spec, {"items": items, **labels}, _OPENS)


def _place_labels(items: pl.DataFrame, right: float, width: int) -> pl.DataFrame:
    """Put each name beside its point where it covers nothing; hovering finds the others."""
    across, down = items["middle"] / right * width, (1 - items["easiness"]) * _HEIGHT
    # Boxes are (centre x, centre y, half width, half height), in pixels.
    boxes = np.array([(x, y, 6.0, 6.0) for x, y in zip(across, down, strict=True)])
    names, placed = shortened(items["item"], 22), []
    for row in items["named"].arg_true()[:_MOST_NAMED]:
        half = 3.4 * len(names[row])
        for offset in ((9, 0, "left"), (-9, 0, "right"), (0, -14, "center"), (0, 14, "center")):
            dx, dy, _ = offset
            box = (across[row] + dx + np.sign(dx) * half, down[row] + dy, half, 6.0)
            apart = np.abs(boxes[:, :2] - box[:2]) >= boxes[:, 2:] + box[2:]
            if apart.any(axis=1).all() and half <= box[0] <= width - half:
                boxes = np.vstack([boxes, box])
                placed.append((*items["item", "middle", "easiness"].row(row), names[row], *offset))
                break
    columns = ["item", "middle", "easiness", "name", "dx", "dy", "align"]
    return pl.DataFrame(placed, columns, orient="row")


def easiness(view: View) -> Chart | None:
    """Return what remains of Figure 2A when no times were recorded."""
    items, looks = _described(view, view.items.drop_nulls("easiness"))
    items = items.with_columns(name=shortened(items["item"], 22))
    few = items.height <= FEW_ITEMS
    names = {"labelAngle": -90, "labelOverlap": True} if few else {"labels": False, "ticks": False}
    axis = {"title": "Items, from easiest to hardest", "labelSeparation": 0, **names}
    x = {"field": "name", "type": "nominal", "sort": "-y", "axis": axis}
    bars = layer("items", "bar", x=x, y=share_axis("easiness", "Easiness"), **looks)
    return Chart("easiness", chart(280, bars), {"items": items}, _OPENS) if items.height else None


def item_times(view: View, items: pl.DataFrame, *by: str) -> Chart | None:
    """Return Figure 2B: a histogram an item, or among many items or in groups a bar an item.

    As in the paper's footnote 1, the scale is plain, and outlying times are the imputed ones.
    """
    items, looks = _described(view, items.drop_nulls("median_time"))
    if items.is_empty():
        return None
    quiz, (unit, seconds) = view.quiz, _unit(view.quiz)
    times = quiz.responses.select("item", *by, time=pl.coalesce("model_time", "time") / seconds)
    few = items.height <= FEW_ITEMS and not by
    spec, data = (_histograms if few else _ranges)(quiz, times.drop_nulls(), items, looks)
    facts = {"unit": unit, "few": few, "imputed": (quiz.items["replaced"] > 0).any()}
    return Chart("item-times", spec, {"times": data}, _OPENS, facts=facts)


def _binned(times: pl.DataFrame, step: pl.Expr | float) -> pl.DataFrame:
    """Count the rows of each ``time``'s bin. The last also holds any beyond it."""
    place = (pl.col("time") / step).floor().clip(0, _BINS - 1)
    bins = times.select(pl.exclude("time"), start=place * step, end=(place + 1) * step)
    return bins.group_by(pl.all()).len("students").sort(pl.all())


def _histograms(
    quiz: Quiz, times: pl.DataFrame, items: pl.DataFrame, looks: Spec
) -> tuple[Spec, pl.DataFrame]:
    # One tab left open for days would otherwise squeeze everyone else into the first bar.
    slowest = items.select(pl.max("middle")).item()
    end = np.clip(np.quantile(times["time"], 0.99), 1.5 * slowest, 6 * slowest)
    columns = min(items.height, 4 if items.height in (4, 7, 8, 11, 12, 16) else 5)
    headings = items["item"] + " · " + items["level"]
    if not quiz.levels or (headings.str.len_chars() > 19).any():
        headings = shortened(items["item"], 19)
    items = items.with_columns(heading=headings).with_row_index("panel")
    bars = _binned(times, end / _BINS).join(items, on="item", maintain_order="left")
    span = {"domain": [0, float(f"{end:.4g}")], "nice": False}
    x = quantity("start", None, span, grid=False, labelFontSize=10.5, tickCount=4)
    looks["tooltip"] += tooltip(students="Students in this bar")
    median = layer(None, "rule", {"color": draw.INK}, x=x | {"field": "middle"})
    layers = [draw.count_bars(None, x, **looks), median]
    order = {"sort": {"field": "panel", "op": "min"}, "header": {"labelPadding": 3}}
    return {
        "data": {"name": "times"},
        "facet": {"field": "heading", "type": "nominal", **order},
        "columns": columns,
        "spacing": {"row": 10, "column": 18},
        "resolve": {"axis": {"x": "independent"}},
        "spec": {"width": (draw.WIDTH - 55) // max(columns, 2) - 18, "height": 74, "layer": layers},
    }, bars


def _ranges(
    quiz: Quiz, times: pl.DataFrame, items: pl.DataFrame, looks: Spec
) -> tuple[Spec, pl.DataFrame]:
    cell = times.drop("time").columns
    cuts = {f"q{cut}": pl.col("time").quantile(cut / 100, "linear") for cut in (5, 25, 75, 95)}
    ranks = quiz.items.select("item", rank=pl.col("median_time").rank("ordinal"))
    ranges = items.join(times.group_by(cell).agg(**cuts), cell).join(ranks, "item").sort(cell)
    span = {"domain": [0, ranks["rank"].count() + 1], "nice": False}
    x = draw.whole_axis("rank", "Items, from quickest to slowest", 8, span, grid=False)
    top = ranges.select(pl.col("q95").clip("middle", 6 * pl.max("middle")).max()).item()
    y = quantity("q5", f"Time ({_unit(quiz)[0]})", {"domain": [0, float(f"{1.05 * top:.3g}")]})
    width = np.clip(180 / ranks.height, 1.5, 6).item()
    thin, thick = {"opacity": 0.45, "clip": True}, {"strokeWidth": width, "clip": True}
    return chart(
        320,
        layer("times", "rule", thin, x=x, y=y, y2="q95", **looks),
        layer("times", "rule", thick, x=x, y=y | {"field": "q25"}, y2="q75", **looks),
        layer("times", "circle", {"color": draw.INK, "size": 12}, x=x, y=y | {"field": "middle"}),
    ), ranges


def own_times(quiz: Quiz) -> tuple[Chart, pl.DataFrame]:
    """Return a histogram of one item's times by the credit earned, and every item's bars."""
    time, credit, (unit, seconds) = pl.col("time"), pl.col("credit"), _unit(quiz)
    earned = pl.when(credit >= 1).then(0).when(credit > 0).then(1).when(credit == 0).then(2)
    times = quiz.responses.drop_nulls("time").select(
        "item", time / seconds, kind=earned.otherwise(3)
    )
    bars = _binned(times, (pl.min_horizontal(time.max(), 6 * time.median()) / _BINS).over("item"))
    bars = bars.with_columns(kind=pl.lit(pl.Series(_CREDITS)).gather("kind"))
    x = quantity("start", f"Time ({unit})", grid=False, tickCount=8)
    fill = draw.category("kind", _CREDITS, [draw.BLUE, draw.SKY, draw.ORANGE, draw.GREY])
    tip = tooltip(kind="Credit", students="Students")
    spec = chart(190, draw.count_bars("times", x, fill=fill, tooltip=tip))
    return Chart("own-times", spec, {}, follows=["times"]), bars


def pool_variants(view: View) -> Chart:
    """Return the easiness of each variant of the first pools."""
    pools = view.pools.head(MAX_POOLS).select("differ", "pool")
    variants = pools.join(view.items.filter("scored"), on="pool", maintain_order="left_right")
    texts, tip = hover(view, variants, "item", "label", "easiness", "n")
    first, label = pl.col("pool").is_first_distinct(), shortened(variants["pool"], 22)
    row = pl.when(first).then(pl.int_range(pl.len())).forward_fill()
    variants = variants.select("item", "differ", "easiness", *texts, row=row, label=label)
    y = draw.labelled("row", "variants", ticks=False, domain=False, grid=True)
    colour = {"condition": {"test": "datum.differ", "value": draw.BLUE}, "value": draw.GREY}
    looks = {"x": share_axis("easiness", "Easiness"), "y": y, "color": colour, "tooltip": tip}
    dots = layer("variants", "circle", {"opacity": 0.6, "size": 70, "cursor": "pointer"}, **looks)
    return Chart("pool-variants", chart(28 * pools.height, dots), {"variants": variants}, _OPENS)
