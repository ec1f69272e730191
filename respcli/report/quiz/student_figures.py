"""Liu et al.'s Figures 3 and 4: the order in which students answered, and how marks built up.

A line is one sitting. The highlighted student is drawn from the rows of their own record, so
anyone can be, whether or not they are among the sample behind them.
"""

from dataclasses import replace

import polars as pl

from respcli.report import figure as draw
from respcli.report.figure import Chart, Spec, chart, layer, quantity, share_axis, tooltip
from respcli.report.labels import shortened
from respcli.report.quiz.drawing import following, hover
from respcli.report.quiz.summary import GROUPS, Quiz, one_row_for
from respcli.report.quiz.views import View

#: Responses and sittings that a figure can draw and still answer the mouse at once.
MAX_POINTS, MAX_LINES, MAX_PANELS = 24_000, 2_000, 179
#: The pixels across a character of a panel's label, at most.
_LETTER = 6.2
#: The two kinds of student that the paper contrasts.
_KINDS = IN_ORDER, HIGH_ROD = "Kept the order (ROD 0)", "Jumped (high ROD)"
_KIND = pl.when(rod=0).then(pl.lit(IN_ORDER)).when(rod_level="high").then(pl.lit(HIGH_ROD))


def sample(view: View, sittings: pl.DataFrame, most: int | None = None) -> pl.DataFrame:
    """Return the sittings that a figure has room for, from the highest ROD down.

    They are those of the picked and the listed students, and an even spread over ROD and mark.
    """
    quiz = view.quiz
    most = most or max(1, min(MAX_LINES, MAX_POINTS * len(quiz.sittings) // len(quiz.responses)))
    ranked = sittings.sort(-pl.col("rod"), "mark", nulls_last=True, maintain_order=True)
    ranked = ranked.with_row_index("rank")
    wanted = ranked.filter(pl.col("person").is_in(view.listed)).head(most // 2)
    others = ranked.join(wanted, "rank", "anti", maintain_order="left")
    return pl.concat([wanted, draw.evenly(others, most - len(wanted))]).sort("rank")


def _crowd(
    view: View, sittings: pl.DataFrame, rows: pl.DataFrame, style: Spec, **encoding: Spec
) -> tuple[Spec, dict[str, pl.DataFrame]]:
    """Return a layer with a line for each sitting, and its data.

    What is the same along a line is stored once, in ``facts``, which keeps the page small.
    """
    term = ["assessment"] * view.quiz.is_term
    texts, tip = hover(view, sittings, "person", *term, "rod", "mark", "total_time")
    facts = sittings.select("sitting", "person", "^kind$", *texts).with_row_index("line")
    paths = rows.drop_nulls().join(facts.select("sitting", "line"), on="sitting")
    paths = paths.sort("line", *rows.columns[1:]).drop("sitting")
    source = {"data": {"name": "facts"}, "key": "line", "fields": facts.columns[2:]}
    joined, thin = {"lookup": "line", "from": source}, {"strokeWidth": 1.2, **style}
    lines = layer("paths", "line", thin, joined, **encoding, detail="line", tooltip=tip)
    return lines, {"paths": paths, "facts": facts.drop("sitting")}


def _own(quiz: Quiz, colour: str, tip: list[Spec], **place: Spec) -> list[Spec]:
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
    dots, known = {"filled": True, "size": 50, "opacity": 1}, draw.known(place["x"]["field"])
    return [
        layer("responses", "line", {"strokeWidth": 2.5}, known, **place, **looks),
        layer("responses", "point", dots, known, **place, **looks, **shapes, tooltip=tip),
    ]


def alone(whole: Chart | None) -> Chart | None:
    """Return a figure without the lines of the class, for the highlighted student's record."""
    if whole is None:
        return None
    data = {name: rows for name, rows in whole.data.items() if name not in ("paths", "facts")}
    return replace(whole, spec=whole.spec | chart(200, *whole.spec["layer"][1:]), data=data)


def _opacity(lines: int) -> float:
    return round(min(0.7, 3 / max(lines, 1) ** 0.5), 2)


def order_panels(view: View) -> Chart | None:
    """Return Figure 3A: a small panel for each sitting's order, under the highlighted student's."""
    quiz = view.quiz
    if not quiz.has("rod", "step"):
        return None
    sittings = sample(view, quiz.sittings.drop_nulls("rod"), MAX_PANELS)
    rows = quiz.responses.select("sitting", "step", "place")
    lines, data = _crowd(view, sittings, rows, {})
    names = [sittings["person"], *[quiz.quiz_names.gather(sittings["quiz"])] * quiz.is_term]
    longest = max(len(name) for each in names for name in each)

    def panels(label: str, width: int, least: int, most: int) -> Spec:
        room = int(0.92 * width / _LETTER)
        in_row = max(least, min(most, room // longest, round(1.4 * sittings.height**0.5) + 3))
        short = pl.concat_str([shortened(each, room // in_row) for each in names], separator="\n")
        data["facts"] = data["facts"].with_columns(short.alias(label))
        return _panels(lines, sittings.height, in_row, len(names), label)

    narrow = {"usermeta": {"narrow": panels("narrow", draw.NARROW_WIDTH, 3, 6)}}
    spec = panels("wide", draw.WIDTH, 7, 15) | narrow
    return following(view, Chart("order-by-student", spec, data, needs=["step"]), "responses")


def _panels(lines: Spec, panels: int, in_row: int, label_lines: int, label: str) -> Spec:
    """One view with computed places draws many times faster than a facet for each student."""
    rows, height = -(-panels // in_row), 50 + 12 * label_lines
    top = (12 * label_lines + 4) / height

    def placed(**offsets: object) -> list[Spec]:
        # The highlighted student's panels lie above the plot, which grows when there are any.
        above = f"(datum.lines ? ceil(datum.lines / {in_row}) + 0.2 : 0)"
        corner = {"x": f"datum.line % {in_row}", "y": f"floor(datum.line / {in_row}) - {above}"}
        return [{"calculate": f"{corner[n[0]]} + {to}", "as": n} for n, to in offsets.items()]

    ends = [{"op": "max", "field": name, "as": f"last_{name}"} for name in ("step", "place")]
    within = "(datum.{0} - 1) / max(datum.last_{0} - 1, 1)".format
    path = placed(x=f"0.1 + 0.8 * {within('step')}", y=f"0.92 - {0.86 - top} * {within('place')}")
    path.insert(0, {"joinaggregate": ends, "groupby": ["line"]})
    edges = placed(x=0.04, x2=0.96, y=top, y2=0.98)
    own = [
        draw.known("step"),
        {"window": [{"op": "dense_rank", "as": "rank"}], "sort": [{"field": "name"}]},
        {"joinaggregate": [{"op": "max", "field": "rank", "as": "lines"}]},
        {"calculate": "datum.rank - 1", "as": "line"},
    ]
    first = [*own, {"filter": "datum.step == 1"}, *edges]
    at = {
        "x": quantity("x", None, {"domain": [0, in_row], "nice": False}) | {"axis": None},
        "y": quantity("y", None, {"domain": [rows, 0], "nice": False}) | {"axis": None},
    }
    box, line = {**at, "x2": "x2", "y2": "y2"}, lines["encoding"] | at
    text = {"align": "left", "baseline": "bottom", "fontSize": 10, "lineBreak": "\n"}
    limited = text | {"limit": {"expr": f"0.92 * width / {in_row}"}}
    title = "name" if label_lines > 1 else {"value": "Chosen"}
    ground = {"cursor": "pointer", "fill": draw.FAINT}
    return chart(
        rows * height,
        layer("responses", "rect", {"fill": "#ffd9b8"}, *first, **box),
        layer("responses", "text", limited, *first, **at, text=title),
        layer("responses", "line", {"color": draw.VERMILION}, *own, *path, **at, detail="line"),
        layer("facts", "rect", ground, *edges, **box, tooltip=line["tooltip"]),
        layer("facts", "text", text | {"dy": 12 - 12 * label_lines}, *edges, **at, text=label),
        layer(
            "paths",
            "line",
            lines["mark"] | {"color": draw.BLUE},
            *lines["transform"],
            *path,
            **line,
        ),
    )


def order_together(view: View) -> Chart | None:
    """Return Figure 3B: everyone's response order in one plot."""
    quiz = view.quiz
    if not quiz.has("rod", "step"):
        return None
    span = {"domain": [1, quiz.responses["place"].max()], "nice": False, "padding": 8}
    place = {
        "x": draw.whole_axis("step", "Answered first, second, third…", 15, span, labelOverlap=True),
        "y": draw.whole_axis("place", "Position in the quiz", 15, span, labelOverlap=True),
    }
    sittings = sample(view, quiz.sittings.drop_nulls("rod"))
    style = {"color": draw.GREY, "strokeOpacity": _opacity(sittings.height)}
    rows = quiz.responses.select("sitting", "step", "place", GROUPS)
    lines, data = _crowd(view, sittings, rows, style, **place)
    tip = tooltip(item="Item", place="Position", step="Answered as number")
    spec = chart(380, lines, *_own(quiz, draw.VERMILION, tip, **place))
    return following(view, Chart("order-together", spec, data, needs=["step"]), "responses")


def built_up(view: View, *by: str) -> Chart | None:
    """Return Figure 4: marks against time. In groups, or without its kinds, everyone is drawn."""
    quiz = view.quiz
    if not quiz.has("elapsed"):
        return None
    rows = quiz.responses.drop_nulls("elapsed")
    contrast = not by and rows.select(_KIND.count()).item() > 0
    kind, kinds = (_KIND, _KINDS) if contrast else (pl.lit("All students"), ["All students"])
    # The few earliest points would take half the width, so they are cut off. No line's end is.
    elapsed, earned = pl.col("elapsed"), pl.col("earned")
    start = pl.min_horizontal(elapsed.quantile(0.005, "lower"), elapsed.max().over("sitting").min())
    first, last, low, high = rows.select(
        a=start, b=elapsed.max(), c=earned.min(), d=earned.max()
    ).row(0)
    # The time axis grows to hold the highlighted student.
    own_span = "extent(pluck(data('responses'), 'elapsed'))"
    span = {"expr": f"extent([{first:.4g}, {last:.4g}, {own_span}[0], {own_span}[1]])"}
    place = {
        "x": draw.time_axis("elapsed", "Time used so far (logarithmic scale)", rows["elapsed"], 14)
        | {"scale": {"type": "log", "nice": False, "padding": 10, "domain": span}},
        "y": share_axis("earned", "Mark so far")
        | {"scale": {"domain": [round(min(low, 0), 2), round(max(high, 1), 2)]}},
    }
    looks = {
        "stroke": draw.category("kind", kinds, [draw.BLUE, draw.VERMILION]),
        "strokeDash": draw.category("kind", kinds, [[1, 0], [6, 1.5]], legend={"symbolSize": 500}),
    }
    # From the lowest ROD, so that those who jumped around are drawn on top.
    sittings = sample(view, quiz.sittings).reverse().with_columns(kind=kind)
    faint = [_opacity(sittings.filter(kind=each).height) for each in kinds]
    opacity = draw.category("kind", kinds, faint, type="ordinal", legend=None)
    paths, cut = rows.select("sitting", "elapsed", "earned", GROUPS), {"clip": True}
    lines, data = _crowd(view, sittings, paths, cut, **place, **looks, strokeOpacity=opacity)
    lines["transform"].append(draw.known("kind"))
    data["typical"] = _typical(
        rows.select("turn", "elapsed", "earned", *by, kind=kind), "kind", *by
    )
    mean = {**place, "detail": "kind", "tooltip": tooltip(kind="Average of")}
    tip: list[Spec] = [
        *tooltip(item="Item"),
        {"field": "elapsed", "title": "Seconds so far", "format": ",.0f"},
        {"field": "earned", "title": "Mark so far", "format": ".2~%"},
    ]
    spec = chart(
        380,
        lines,
        layer("typical", "line", cut | {"strokeWidth": 7, "color": "white"}, **mean),
        layer("typical", "line", cut | {"strokeWidth": 4}, **mean, **looks),
        *_own(quiz, draw.INK, tip, **place),
        draw.reference_line("y", view.mastery),
        usermeta={"narrow": {"config": {"legend": {"columns": 1}}}},
    )
    drawn = Chart("marks-and-time", spec, data, needs=["elapsed"], facts={"contrast": contrast})
    return following(view, drawn, "responses")


def _typical(rows: pl.DataFrame, *kind: str) -> pl.DataFrame:
    """Return each kind's mean mark and geometric mean time, while most are still answering."""
    means = {"earned": pl.mean("earned"), "elapsed": pl.col("elapsed").log().mean().exp()}
    turns = one_row_for(rows.drop_nulls(), [*kind, "turn"], n=pl.len(), **means)
    return turns.filter(2 * pl.col("n") > pl.max("n").over(kind))
