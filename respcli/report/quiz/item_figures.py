"""Figures of items. Liu et al.'s Figure 2 shows how hard each is, and how long it takes."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from respcli.report import figure as draw
from respcli.report.figure import Chart, Spec, chart, layer, quantity, share_axis, tooltip
from respcli.report.labels import short_names
from respcli.report.quiz.drawing import Drawing
from respcli.report.quiz.summary import ITEM, Quiz

#: Beyond this many items, panels and labels give way to one compact mark an item.
FEW_ITEMS = 42
MAX_POOLS, _MOST_NAMED, _HEIGHT, _BINS = 30, 100, 360, 28
_NO_LEVEL, _OPENS = "No level", (ITEM, "item")
_CREDITS = {
    "Full credit": draw.BLUE,
    "Some credit": draw.SKY,
    "No credit": draw.ORANGE,
    "No score": draw.GREY,
}


def _unit(quiz: Quiz) -> tuple[str, int]:
    """Return the unit that suits the items' times, and its seconds."""
    return ("minutes", 60) if (quiz.items["median_time"] > 120).any() else ("seconds", 1)


def _described(
    drawing: Drawing, items: pl.DataFrame, **looks: Sequence[str]
) -> tuple[pl.DataFrame, Spec]:
    """Return what a figure draws of each item, and the channels of its tooltip and its level."""
    texts, hover = drawing.hover(items, "item", "label", "level", "easiness", "median_time")
    levels, middle = drawing.quiz.levels, pl.col("median_time") / _unit(drawing.quiz)[1]
    level = pl.col("level").fill_null(_NO_LEVEL)
    items = items.select("item", "easiness", level, *drawing.by, *texts, middle=middle)
    domain = levels + [_NO_LEVEL] * (_NO_LEVEL in items["level"])
    if not levels or len(domain) > len(draw.COLOURS):
        return items, {"tooltip": hover, "color": {"value": draw.BLUE}}
    channels = {"color": draw.COLOURS, **looks}.items()
    return items, {"tooltip": hover} | {
        name: draw.category("level", domain, to) for name, to in channels
    }


def easiness_and_time(
    drawing: Drawing, items: pl.DataFrame, named: Collection[str] = ()
) -> Chart | None:
    """Return Figure 2A, in which the ``named`` items are labelled."""
    items, looks = _described(
        drawing, items.drop_nulls(["easiness", "median_time"]), shape=draw.SHAPES
    )
    if items.is_empty():
        return None
    right = 1.12 * items.select(pl.max("middle")).item()
    span = {"domain": [0, right], "nice": False}
    place = {
        "x": quantity("middle", f"Median time ({_unit(drawing.quiz)[0]})", span, tickCount=8),
        "y": share_axis("easiness", "Easiness"),
    }
    size = 130 if items.height <= FEW_ITEMS and not drawing.by else 55
    points = layer(
        "items", "point", {"filled": True, "size": size, "opacity": 0.9}, **place, **looks
    )
    beside = {"align": {"expr": "datum.dx < 0 ? 'right' : datum.dx > 0 ? 'left' : 'center'"}}
    beside |= {"dx": {"expr": "datum.dx"}, "dy": {"expr": "datum.dy"}}
    widths = {"labels": draw.WIDTH, "narrow": draw.NARROW_WIDTH}
    wide, narrow = (layer(each, "text", beside, **place, text={"field": "name"}) for each in widths)
    labels = {each: _place_labels(items, named, right, width) for each, width in widths.items()}
    spec = chart(_HEIGHT, points, wide, usermeta={"narrow": {"layer": [points, narrow]}})
    return Chart("easiness-and-time", spec, {"items": items, **labels}, _OPENS)


def _place_labels(
    items: pl.DataFrame, named: Collection[str], right: float, width: int
) -> pl.DataFrame:
    """Put each name beside its point where it covers nothing; hovering finds the others."""
    across = items["middle"].to_numpy() / right * (width - 65)
    down = (1 - items["easiness"].to_numpy()) * _HEIGHT
    # Boxes are (centre x, centre y, half width, half height), in pixels.
    boxes = [(x, y, 6.0, 6.0) for x, y in zip(across, down, strict=True)]
    names = items["item"].replace(short_names(items["item"], 22))
    placed = []
    for row in np.flatnonzero(items["item"].is_in(list(named)))[:_MOST_NAMED].tolist():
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
    return items.select("item", "middle", "easiness", name=names)[offsets["row"]].hstack(offsets)


def easiness(drawing: Drawing) -> Chart | None:
    """Return what remains of Figure 2A when no times were recorded."""
    items, looks = _described(drawing, drawing.quiz.items.drop_nulls("easiness"))
    items = items.with_columns(name=pl.col("item").replace(short_names(items["item"], 22)))
    few = items.height <= FEW_ITEMS
    names = {"labelAngle": -90, "labelOverlap": True} if few else {"labels": False, "ticks": False}
    axis = {"title": "Items, from easiest to hardest", "labelSeparation": 0, **names}
    x = {"field": "name", "type": "nominal", "sort": "-y", "axis": axis}
    bars = layer("items", "bar", x=x, y=share_axis("easiness", "Easiness"), **looks)
    return Chart("easiness", chart(280, bars), {"items": items}, _OPENS) if items.height else None


def item_times(drawing: Drawing, items: pl.DataFrame) -> Chart | None:
    """Return Figure 2B: a histogram an item, or among many items or in groups a bar an item.

    As in the paper's footnote 1, the scale is plain, and outlying times are the imputed ones.
    """
    quiz = drawing.quiz
    if not quiz.has("time"):
        return None
    unit, seconds = _unit(quiz)
    time = pl.coalesce("model_time", "time") / seconds
    times = quiz.responses.select("item", *drawing.by, time=time).drop_nulls()
    items, looks = _described(drawing, items.drop_nulls("median_time"))
    few = items.height <= FEW_ITEMS and not drawing.by
    spec, data = (_histograms if few else _ranges)(drawing, times, items, looks)
    facts = {"unit": unit, "few": few, "imputed": (quiz.items["replaced"] > 0).any()}
    return Chart("item-times", spec, {"times": data}, _OPENS, facts=facts)


def _histograms(
    drawing: Drawing, times: pl.DataFrame, items: pl.DataFrame, looks: Spec
) -> tuple[Spec, pl.DataFrame]:
    # One tab left open for days would otherwise squeeze everyone else into the first bar.
    slowest = items.select(pl.max("middle")).item()
    step = np.clip(np.quantile(times["time"], 0.99), 1.5 * slowest, 6 * slowest) / _BINS
    place = (pl.col("time") / step).floor().clip(0, _BINS - 1)
    columns = min(items.height, 4 if items.height in (4, 7, 8, 11, 12, 16) else 5)
    headings = items["item"] + " · " + items["level"]
    if not drawing.quiz.levels or (headings.str.len_chars() > 19).any():
        headings = items["item"].replace(short_names(items["item"], 19))
    bars = (
        times.group_by("item", start=place * step, end=(place + 1) * step)
        .len("students")
        .join(items.with_columns(heading=headings).with_row_index("panel"), on="item")
        .sort("panel", "start")
    )
    span = {"domain": [0, float(f"{_BINS * step:.4g}")], "nice": False}
    x = quantity("start", None, span, grid=False, labelFontSize=10.5, tickCount=4)
    heights = {"y": draw.whole_axis("students", "Students", 3), "y2": {"datum": 0}}
    looks["tooltip"] += tooltip(students="Students in this bar")
    layers = [
        layer(None, "rect", x=x, x2={"field": "end"}, **heights, **looks),
        layer(None, "rule", {"color": draw.INK}, x=x | {"field": "middle"}),
    ]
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
    drawing: Drawing, times: pl.DataFrame, items: pl.DataFrame, looks: Spec
) -> tuple[Spec, pl.DataFrame]:
    quiz, cell = drawing.quiz, ["item", *drawing.by]
    cuts = {f"q{cut}": pl.col("time").quantile(cut / 100, "linear") for cut in (5, 25, 75, 95)}
    ranks = quiz.items.select("item", rank=pl.col("median_time").rank("ordinal"))
    ranges = items.join(times.group_by(cell).agg(**cuts), cell).join(ranks, "item").sort(cell)
    span = {"domain": [0, ranks["rank"].count() + 1], "nice": False}
    x = draw.whole_axis("rank", "Items, from quickest to slowest", 8, span, grid=False)
    top = ranges.select(pl.col("q95").clip("middle", 6 * pl.max("middle")).max()).item()
    y = quantity("q5", f"Time ({_unit(quiz)[0]})", {"domain": [0, float(f"{1.05 * top:.3g}")]})
    width = np.clip((150 if drawing.by else 230) / ranks.height, 1.5, 6).item()
    thin, thick = {"opacity": 0.45, "clip": True}, {"strokeWidth": width, "clip": True}
    return chart(
        320,
        layer("times", "rule", thin, x=x, y=y, y2={"field": "q95"}, **looks),
        layer("times", "rule", thick, x=x, y=y | {"field": "q25"}, y2={"field": "q75"}, **looks),
        layer("times", "circle", {"color": draw.INK, "size": 12}, x=x, y=y | {"field": "middle"}),
    ), ranges


def own_times(quiz: Quiz) -> tuple[Chart, pl.DataFrame]:
    """Return a histogram of one item's times by the credit earned, and every item's bars."""
    time, credit, (unit, seconds) = pl.col("time"), pl.col("credit"), _unit(quiz)
    step = (pl.min_horizontal(time.max(), 6 * time.median()) / 20).over("question")
    place = (time / step).floor().clip(0, 19)
    earned = pl.when(credit >= 1).then(0).when(credit > 0).then(1).when(credit == 0).then(2)
    ends = {"start": place * step / seconds, "end": (place + 1) * step / seconds}
    bars = (
        quiz.responses.drop_nulls("time")
        .select("item", **ends, kind=earned.otherwise(3))
        .group_by(pl.all())
        .len("students")
        .sort("item", "start", "kind")
        .with_columns(kind=pl.lit(pl.Series(list(_CREDITS))).gather("kind"))
    )
    kinds = [kind for kind in _CREDITS if kind in bars["kind"]]
    histogram = layer(
        "times",
        "bar",
        x=quantity("start", f"Time ({unit})", grid=False, tickCount=8) | {"bin": "binned"},
        x2={"field": "end"},
        y=draw.whole_axis("students", "Students", 4),
        fill=draw.category("kind", kinds, [_CREDITS[kind] for kind in kinds]),
        tooltip=tooltip(kind="Credit", students="Students"),
    )
    return Chart("own-times", chart(190, histogram), {}, follows=["times"]), bars


def pool_variants(drawing: Drawing, pools: pl.DataFrame, items: pl.DataFrame) -> Chart:
    """Return the easiness of each variant of the first pools."""
    drawn = pools.head(MAX_POOLS).select("pool", "differ")
    variants = items.filter("scored").join(drawn, on="pool", maintain_order="left")
    texts, hover = drawing.hover(variants, "item", "label", "easiness", "n")
    variants = variants.select("item", "pool", "differ", "easiness", *texts)
    axis = {"title": None, "ticks": False, "domain": False, "grid": True, "labelLimit": 150}
    dots = layer(
        "variants",
        "circle",
        {"opacity": 0.6, "size": 70, "cursor": "pointer"},
        x=share_axis("easiness", "Easiness"),
        y={"field": "pool", "type": "nominal", "sort": drawn["pool"].to_list(), "axis": axis},
        color={"condition": {"test": "datum.differ", "value": draw.BLUE}, "value": draw.GREY},
        tooltip=hover,
    )
    spec = chart(28 * drawn.height, dots)
    return Chart("pool-variants", spec, {"variants": variants}, _OPENS)
