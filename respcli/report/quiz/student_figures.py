"""Liu et al.'s Figures 3 and 4: the order in which students answered, and how marks built up.

A line is one sitting. The highlighted student is drawn from the rows of their own record, so
anyone can be, whether or not they are among the sample behind them.
"""

from typing import Any

import polars as pl

from respcli.report import figure as draw
from respcli.report.figure import Chart, Spec, chart, layer, quantity, share_axis, tooltip
from respcli.report.labels import short_names
from respcli.report.quiz.drawing import Drawing
from respcli.report.quiz.summary import Quiz

#: Responses and sittings that a figure can draw and still answer the mouse at once.
MAX_POINTS, MAX_LINES, MAX_PANELS = 24_000, 2_000, 179
#: The pixels across a character of a panel's label, at most.
_LETTER = 6.2
#: The two kinds of student that the paper contrasts.
_KINDS = IN_ORDER, HIGH_ROD = "Kept the order (ROD 0)", "Jumped (high ROD)"
_KIND = pl.when(rod=0).then(pl.lit(IN_ORDER)).when(rod_level="high").then(pl.lit(HIGH_ROD))


def own_rows(quiz: Quiz) -> pl.DataFrame:
    """Return what the figures draw of a student who is highlighted, for every student."""
    names = quiz.quiz_names
    return quiz.responses.select(
        *("person", "item", "place", "step", "elapsed", "earned", "^group.+$"),
        name=pl.lit(names.replace(short_names(names, 30))).gather("quiz"),
    )


def sample(drawing: Drawing, sittings: pl.DataFrame, most: int | None = None) -> pl.DataFrame:
    """Return the sittings that a figure has room for, from the highest ROD down.

    They are those of the picked and the listed students, and an even spread over ROD and mark.
    """
    quiz = drawing.quiz
    most = most or max(1, min(MAX_LINES, MAX_POINTS * len(quiz.sittings) // len(quiz.responses)))
    ranked = sittings.sort(-pl.col("rod"), "mark", nulls_last=True, maintain_order=True)
    ranked = ranked.with_row_index("rank")
    wanted = ranked.filter(pl.col("person").is_in(drawing.listed)).head(most // 2)
    others = draw.evenly(
        ranked.join(wanted, "rank", "anti", maintain_order="left"), most - len(wanted)
    )
    return pl.concat([wanted, others]).sort("rank")


def _crowd(
    drawing: Drawing, sittings: pl.DataFrame, rows: pl.DataFrame, style: Spec, **encoding: Spec
) -> tuple[Spec, dict[str, pl.DataFrame]]:
    """Return a layer with a line for each sitting, and its data.

    What is the same along a line is stored once, in ``facts``, which keeps the page small.
    """
    term = ["assessment"] * drawing.quiz.is_term
    texts, hover = drawing.hover(sittings, "person", *term, "rod", "mark", "total_time")
    facts = sittings.select("sitting", "person", *texts, kind=_KIND).with_row_index("line")
    paths = rows.drop_nulls().join(facts.select("sitting", "line"), on="sitting")
    paths = paths.sort("line", rows.columns[1]).drop("sitting")
    source = {"data": {"name": "facts"}, "key": "line", "fields": facts.columns[2:]}
    lines = layer("paths", "line", style, **encoding, detail={"field": "line"}, tooltip=hover)
    lines |= {"name": "students", "transform": [{"lookup": "line", "from": source}]}
    return lines, {"paths": paths, "facts": facts.drop("sitting")}


def _own(quiz: Quiz, colour: str, hover: list[Spec], **place: Spec) -> list[Spec]:
    """Return the layers of the highlighted student. Over a term, a legend names each line."""
    looks: Spec = {"color": {"value": colour}}
    shapes: Spec = {}
    if quiz.is_term:
        legend = {"orient": "bottom", "columns": {"expr": "width < 400 ? 1 : 3"}}
        # Vega cannot lay out an empty legend, so until a student is picked it has a blank entry.
        legend["symbolOpacity"] = {"expr": "datum.value ? 1 : 0"}
        names = "pluck(data('responses'), 'name')"
        named = {"field": "name", "type": "nominal", "legend": legend}
        taken = {"domain": {"expr": f"length({names}) ? {names} : ['']"}}
        colours = [draw.INK, draw.GREEN, draw.PURPLE, draw.ORANGE, "#5b2a86"]
        looks = {"color": named | {"scale": taken | {"range": colours}}}
        shapes = {"shape": named | {"scale": taken | {"range": draw.SHAPES}}}
    dots = {"filled": True, "size": 50, "opacity": 1}
    layers = [
        layer("responses", "line", {"strokeWidth": 2.5}, **place, **looks),
        layer("responses", "point", dots, **place, **looks, **shapes, tooltip=hover),
    ]
    return [each | {"transform": [_known(place["x"]["field"])]} for each in layers]


def _known(field: str) -> Spec:
    return {"filter": f"isValid(datum.{field})"}


def _following(drawing: Drawing, name: str, spec: Spec, data: Any, **facts: Any) -> Chart:
    drawn = Chart(name, spec, data, needs=["step" if "order" in name else "elapsed"])
    return drawing.following(drawn, "responses", own_rows(drawing.quiz), **facts)


def _opacity(drawing: Drawing, lines: int) -> float:
    """Return how strongly to draw each of so many lines; a group's panel holds fewer."""
    return round(min(0.7, (4 if drawing.by else 2.4) / max(lines, 1) ** 0.5), 2)


def order_panels(drawing: Drawing) -> Chart | None:
    """Return Figure 3A: a small panel for each sitting's order, under the highlighted student's."""
    quiz = drawing.quiz
    if not quiz.has("rod", "step"):
        return None
    ordered = quiz.sittings.drop_nulls("rod")
    sittings = sample(drawing, ordered, MAX_PANELS)
    rows = quiz.responses.select("sitting", "step", "place")
    lines, data = _crowd(drawing, sittings, rows, {"strokeWidth": 1.3, "color": draw.BLUE})
    names = [sittings["person"], *[quiz.quiz_names.gather(sittings["quiz"])] * quiz.is_term]
    longest = max(len(name) for each in names for name in each)
    specs = {}
    for label, width, least, most in (
        ("wide", draw.WIDTH, 7, 15),
        ("narrow", draw.NARROW_WIDTH, 3, 6),
    ):
        room = int(0.92 * width / _LETTER)
        in_row = max(least, min(most, room // longest, round(1.4 * sittings.height**0.5) + 3))
        short = [each.replace(short_names(each, room // in_row)) for each in names]
        data["facts"] = data["facts"].with_columns(
            pl.concat_str(short, separator="\n").alias(label)
        )
        specs[label] = _panels(lines, sittings.height, in_row, len(names), label)
    spec = specs["wide"] | {"usermeta": {"narrow": specs["narrow"]}}
    sizes = {"drawn": sittings.height, "total": ordered.height}
    return _following(drawing, "order-by-student", spec, data, **sizes)


def _panels(lines: Spec, panels: int, in_row: int, label_lines: int, label: str) -> Spec:
    """One view with computed places draws many times faster than a facet for each student."""
    rows, height = -(-panels // in_row), 50 + 12 * label_lines
    top = (12 * label_lines + 4) / height
    # The highlighted student's panels lie above the plot, which grows when there are any.
    crowd = (f"datum.line % {in_row}", f"floor(datum.line / {in_row})")
    above = f"ceil(datum.panel / {in_row}) - ceil(datum.panels / {in_row}) - 1.2"
    own = (f"(datum.panel - 1) % {in_row}", above)

    def placed(corner: tuple[str, str], **offsets: object) -> list[Spec]:
        return [
            {"calculate": f"{corner[name[0] == 'y']} + {to}", "as": name}
            for name, to in offsets.items()
        ]

    def path(corner: tuple[str, str], each: str) -> list[Spec]:
        ends = [{"op": "max", "field": name, "as": f"last_{name}"} for name in ("step", "place")]
        within = "(datum.{0} - 1) / max(datum.last_{0} - 1, 1)".format
        x, y = f"0.1 + 0.8 * {within('step')}", f"0.92 - {0.86 - top} * {within('place')}"
        return [{"joinaggregate": ends, "groupby": [each]}, *placed(corner, x=x, y=y)]

    place = {
        "x": quantity("x", None, {"domain": [0, in_row], "nice": False}) | {"axis": None},
        "y": quantity("y", None, {"domain": [rows, 0], "nice": False}) | {"axis": None},
    }
    box = {**place, "x2": {"field": "x2"}, "y2": {"field": "y2"}}
    edges = {"x": 0.04, "x2": 0.96, "y": top, "y2": 0.98}
    name = {"align": "left", "baseline": "bottom", "fontSize": 10, "lineBreak": "\n"}
    name |= {"dy": 12 - 12 * label_lines}
    limited = name | {"dy": 0, "limit": {"expr": f"0.92 * width / {in_row}"}}
    rank = {"window": [{"op": "dense_rank", "as": "panel"}], "sort": [{"field": "name"}]}
    last = {"joinaggregate": [{"op": "max", "field": "panel", "as": "panels"}]}
    picked = [_known("step"), rank, last]
    first = {"transform": [*picked, {"filter": "datum.step == 1"}, *placed(own, **edges)]}
    title = {"field": "name"} if label_lines > 1 else {"value": "Chosen"}
    facts = {"transform": placed(crowd, **edges)}
    hover = lines["encoding"]["tooltip"]
    return chart(
        rows * height,
        layer("responses", "rect", {"fill": "#ffd9b8"}, **box) | first,
        layer("responses", "text", limited, **place, text=title) | first,
        layer("responses", "line", {"color": draw.VERMILION}, **place, detail={"field": "name"})
        | {"transform": [*picked, *path(own, "name")]},
        layer("facts", "rect", {"cursor": "pointer", "fill": draw.FAINT}, **box, tooltip=hover)
        | facts,
        layer("facts", "text", name, **place, text={"field": label}) | facts,
        lines
        | {"transform": [*lines["transform"], *path(crowd, "line")]}
        | {"encoding": lines["encoding"] | place},
    )


def order_together(drawing: Drawing, alone: bool = False) -> Chart | None:
    """Return Figure 3B: everyone's response order in one plot, or one student's ``alone``."""
    quiz = drawing.quiz
    if not quiz.has("rod", "step"):
        return None
    span = {"domain": [1, quiz.responses["place"].max()], "nice": False, "padding": 8}
    place = {
        "x": draw.whole_axis("step", "Answered first, second, third…", 15, span, labelOverlap=True),
        "y": draw.whole_axis("place", "Position in the quiz", 15, span, labelOverlap=True),
    }
    hover = tooltip(item="Item", place="Position", step="Answered as number")
    own = _own(quiz, draw.VERMILION, hover, **place)
    if alone:
        return _following(drawing, "own-order", chart(200, *own), {})
    sittings = sample(drawing, quiz.sittings.drop_nulls("rod"))
    faint = 1.3 * _opacity(drawing, sittings.height)
    style = {"color": draw.GREY, "strokeWidth": 1.2, "strokeOpacity": faint}
    rows = quiz.responses.select("sitting", "step", "place", *drawing.by)
    lines, data = _crowd(drawing, sittings, rows, style, **place)
    return _following(drawing, "order-together", chart(380, lines, *own), data)


def built_up(drawing: Drawing, alone: bool = False) -> Chart | None:
    """Return Figure 4: everyone's marks against time, or one student's ``alone``."""
    quiz, by = drawing.quiz, drawing.by
    if not quiz.has("elapsed"):
        return None
    rows = quiz.responses.drop_nulls("elapsed")
    rows = rows.select("sitting", "turn", "elapsed", "earned", *by, kind=_KIND)
    # The few earliest points would take half the width. No line loses its end.
    late = pl.col("elapsed") >= pl.col("elapsed").quantile(0.005, "lower")
    late |= pl.col("turn") == pl.max("turn").over("sitting")
    paths = _typical(rows.with_columns(kind=0)) if alone else rows.drop("kind").filter(late)
    # The time axis grows to hold the highlighted student.
    own_span = "extent(pluck(data('responses'), 'elapsed'))"
    first, last = paths.select(pl.min("elapsed"), last=pl.max("elapsed")).row(0)
    span = {"expr": f"extent([{first:.4g}, {last:.4g}, {own_span}[0], {own_span}[1]])"}
    low, high = rows.select(low=pl.min("earned"), high=pl.max("earned")).row(0)
    place = {
        "x": draw.time_axis("elapsed", "Time used so far (logarithmic scale)", rows["elapsed"], 14)
        | {"scale": {"type": "log", "nice": False, "padding": 10, "domain": span}},
        "y": share_axis("earned", "Mark so far")
        | {"scale": {"domain": [round(min(low, 0), 2), round(max(high, 1), 2)]}},
    }
    hover: list[Spec] = [
        *tooltip(item="Item"),
        {"field": "elapsed", "title": "Seconds so far", "format": ",.0f"},
        {"field": "earned", "title": "Mark so far", "format": ".2~%"},
    ]
    own = _own(quiz, draw.INK, hover, **place)
    if alone:
        average = layer("typical", "line", {"color": draw.GREY, "strokeDash": [6, 3]}, **place)
        return _following(drawing, "own-marks", chart(200, average, *own), {"typical": paths})
    # From the lowest ROD, so that those who jumped around are drawn on top.
    sittings = sample(drawing, quiz.sittings).reverse()
    style = {
        "color": draw.SKY,
        "strokeWidth": 1.2,
        "strokeOpacity": _opacity(drawing, sittings.height),
    }
    lines, data = _crowd(drawing, sittings, paths, style, **place)
    layers = [lines]
    if contrast := not by and data["facts"]["kind"].count() > 0:
        data["typical"] = _typical(rows.drop_nulls("kind"))
        jumped, kept = (_opacity(drawing, len(data["facts"].filter(kind=k))) for k in _KINDS[::-1])
        looks = {
            "stroke": draw.category("kind", _KINDS, [draw.BLUE, draw.VERMILION]),
            "strokeDash": draw.category(
                "kind", _KINDS, [[1, 0], [6, 1.5]], legend={"symbolSize": 500}
            ),
        }
        faint = {"condition": {"test": {"field": "kind", "equal": HIGH_ROD}, "value": jumped}}
        lines["encoding"] |= looks | {"strokeOpacity": faint | {"value": kept}}
        lines["transform"].append({"filter": {"field": "kind", "oneOf": _KINDS}})
        mean = {**place, "detail": {"field": "kind"}, "tooltip": tooltip(kind="Average of")}
        layers.append(layer("typical", "line", {"strokeWidth": 7, "color": "white"}, **mean))
        layers.append(layer("typical", "line", {"strokeWidth": 4}, **mean, **looks))
    narrow = {"narrow": {"config": {"legend": {"columns": 1}}}}
    spec = chart(380, *layers, *own, draw.reference_line("y", drawing.mastery), usermeta=narrow)
    facts = {"contrast": contrast, "trimmed": paths.height < rows.height}
    return _following(drawing, "marks-and-time", spec, data, **facts)


def _typical(rows: pl.DataFrame) -> pl.DataFrame:
    """Return each kind's mean mark and geometric mean time, while most are still answering."""
    together = ("kind", "turn")
    return (
        rows.with_columns(n=pl.len().over(together))
        .filter(2 * pl.col("n") > pl.max("n").over("kind"))
        .select(
            *together,
            pl.col("earned").mean().over(together),
            pl.col("elapsed").log().mean().over(together).exp(),
        )
        .unique(together)
        .sort(together)
    )
