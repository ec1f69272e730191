"""Liu et al.'s Figures 3 and 4: the order in which students answered, and how marks built up.

A line is one sitting. The highlighted student is drawn from the rows of their own record, so
anyone can be, whether or not they are among the sample behind them.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from respcli.report import formats
from respcli.report.figure import (
    BLUE,
    FAINT,
    GREY,
    INK,
    NARROW_WIDTH,
    SKY,
    VERMILION,
    WIDTH,
    Figure,
    Spec,
    category,
    chart,
    evenly,
    layer,
    quantity,
    reference_line,
    share_axis,
    time_axis,
    tooltip,
    whole_axis,
)
from respcli.report.formats import duration, percent, whole
from respcli.report.labels import short_names
from respcli.report.quiz.summary import STUDENT, Quiz

#: Responses and sittings that a figure can draw and still answer the mouse at once.
MAX_POINTS, MAX_LINES = 24_000, 2_000
MAX_PANELS, _PANELS_IN_ROW, _NARROW_IN_ROW = 179, 15, 6
#: The name of the records' rows that hold a student's responses.
RESPONSES = "responses"
IN_ORDER, HIGH_ROD, OTHERS = "Kept the order (ROD 0)", "Jumped (high ROD)", "Others"
_GROUP = (
    pl.when(pl.col("rod") == 0)
    .then(pl.lit(IN_ORDER))
    .when(pl.col("rod_level") == "high")
    .then(pl.lit(HIGH_ROD))
    .otherwise(pl.lit(OTHERS))
)
#: What a response must hold to be drawn in a plot of order, and in one of marks.
NEEDS_ORDER, NEEDS_MARKS = ("step",), ("time", "worth")
_ORDERED = [{"filter": "isValid(datum.step)"}]
#: What `built_up` does, for the rows of a record.
_BUILT_UP: list[Spec] = [
    {"calculate": "isValid(datum.step) ? datum.step : 1e9 + datum.place", "as": "turn"},
    {"joinaggregate": [{"op": "sum", "field": "worth", "as": "available"}], "groupby": ["quiz"]},
    {
        "window": [
            {"op": "sum", "field": "time", "as": "elapsed"},
            {"op": "sum", "field": "points", "as": "gathered"},
        ],
        "groupby": ["quiz"],
        "sort": [{"field": "turn"}],
    },
    {"calculate": "datum.gathered / datum.available", "as": "earned"},
    {"filter": "datum.elapsed > 0 && datum.available > 0"},
]


def own_rows(quiz: Quiz, person: str) -> dict[str, pl.DataFrame]:
    """Return the rows that a figure starts with for its highlighted student."""
    columns = ("quiz", "item", "place", "step", "time", "points", "worth")
    return {RESPONSES: quiz.responses.filter(person=person).select(columns)}


def ranked_sittings(quiz: Quiz) -> pl.DataFrame:
    """Return the sittings from the highest ROD down, and within one ROD from the lowest mark."""
    order = {"descending": [True, False], "nulls_last": True, "maintain_order": True}
    return quiz.sittings.sort("rod", "mark", **order)  # type: ignore[arg-type]


def sampled(ranked: pl.DataFrame, most: int, listed: Sequence[str] = ()) -> pl.DataFrame:
    """Return about ``most`` sittings: those of the ``listed`` students, and an even spread."""
    wanted = ranked.filter(pl.col("person").is_in(list(listed))).head(most // 2)["sitting"]
    others = evenly(ranked.filter(~pl.col("sitting").is_in(wanted.implode())), most - len(wanted))
    return ranked.filter(pl.col("sitting").is_in(pl.concat([wanted, others["sitting"]]).implode()))


def most_lines(quiz: Quiz) -> int:
    """Return how many sittings a figure has room for."""
    return max(1, min(MAX_LINES, MAX_POINTS * quiz.sittings.height // quiz.responses.height))


def built_up(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the time ``elapsed`` and the mark ``earned`` after each ``turn`` of a sitting."""
    return (
        rows.sort("sitting", "step", "place", nulls_last=True)
        .with_columns(
            turn=pl.int_range(1, pl.len() + 1).over("sitting"),
            elapsed=pl.col("time").fill_null(0).cum_sum().over("sitting"),
            earned=(pl.col("points").cum_sum() / pl.col("worth").sum()).over("sitting"),
        )
        .filter(pl.col("elapsed") > 0, pl.col("earned").is_finite())
    )


def _numbered(rows: pl.DataFrame, sittings: pl.DataFrame, *fields: str) -> dict[str, pl.DataFrame]:
    """Return the figure's data with a number in place of each id, which keeps the page small."""
    facts = sittings.select(
        "sitting",
        "person",
        "label",
        rod=pl.Series(map(whole, sittings["rod"]), dtype=pl.String),
        mark=pl.Series(map(formats.mark, sittings["mark"]), dtype=pl.String),
        total=pl.Series(map(duration, sittings["total_time"]), dtype=pl.String),
        group=_GROUP,
    ).with_row_index("line")
    paths = rows.select("sitting", *fields).join(facts.select("sitting", "line"), on="sitting")
    return {"paths": paths.drop("sitting").sort("line", fields[0]), "facts": facts.drop("sitting")}


def _hover(quiz: Quiz) -> list[Spec]:
    facts = {"rod": ("rod", "ROD"), "credit": ("mark", "Mark"), "time": ("total", "Time in all")}
    return tooltip(label="Student", **dict(each for name, each in facts.items() if quiz.has(name)))


def _crowd(quiz: Quiz, style: Spec, *transforms: Spec, **encoding: Spec) -> Spec:
    """Return a line for each sitting in ``paths``, joined to its ``facts``."""
    fields = ["person", "label", "rod", "mark", "total", "group"]
    facts = {"lookup": "line", "from": {"data": {"name": "facts"}, "key": "line", "fields": fields}}
    crowd = layer(
        "paths", "line", style, **encoding, detail={"field": "line"}, tooltip=_hover(quiz)
    )
    return crowd | {"name": "students", "transform": [facts, *transforms]}


def _own(
    colour: str, transforms: list[Spec], hover: list[Spec], turn: str, **place: Spec
) -> list[Spec]:
    path = {"detail": {"field": "quiz"}, "order": {"field": turn}}
    layers = [
        layer(RESPONSES, "line", {"color": colour, "strokeWidth": 2.5}, **place, **path),
        layer(
            RESPONSES, "circle", {"color": colour, "size": 46, "opacity": 1}, **place, tooltip=hover
        ),
    ]
    return [each | {"transform": transforms} for each in layers]


def _following(
    quiz: Quiz,
    chosen: str,
    words: Sequence[str],
    spec: Spec,
    data: dict[str, pl.DataFrame],
    needs: Sequence[str] = NEEDS_ORDER,
) -> Figure:
    name, title, caption = words
    data = data | own_rows(quiz, chosen)
    return Figure(name, title, caption, spec, data, (STUDENT, "person"), [RESPONSES], chosen, needs)


def order_panels(quiz: Quiz, listed: Sequence[str], chosen: str) -> Figure:
    """Return Figure 3A: a small panel for each sitting's order, after one for the highlighted."""
    ordered = ranked_sittings(quiz).drop_nulls("rod")
    panels = sampled(ordered, MAX_PANELS, listed)
    data = _numbered(quiz.responses.drop_nulls("step"), panels, "step", "place")
    in_row = min(_PANELS_IN_ROW, max(8, round(1.4 * panels.height**0.5)))
    labels = data["facts"]["label"]
    # A figure of 10-pixel text is up to 6.2 pixels wide.
    short = [int(0.92 * side / 6.2) for side in (WIDTH / in_row, NARROW_WIDTH / _NARROW_IN_ROW)]
    data["facts"] = data["facts"].with_columns(
        wide=labels.replace(short_names(labels, short[0])),
        narrow=labels.replace(short_names(labels, short[1])),
    )
    spec = _panels(quiz, panels.height + 1, in_row, WIDTH, "wide")
    narrow = _panels(quiz, panels.height + 1, _NARROW_IN_ROW, NARROW_WIDTH, "narrow")
    extent = "The others run"
    if panels.height < ordered.height:
        extent = f"The others are {panels.height} of {ordered.height:,}, and run"
    words = (
        "order-by-student",
        "Each student's response order",
        "A straight diagonal is a student who answered in the order shown; zigzags are jumps. "
        f"The first panel is the highlighted student. {extent} from the largest deviation to the "
        "smallest. After Liu et al. (2021), Figure 3A.",
    )
    return _following(quiz, chosen, words, spec | {"usermeta": {"narrow": narrow}}, data)


def _panels(quiz: Quiz, panels: int, in_row: int, width: int, label: str) -> Spec:
    """One view with computed places draws many times faster than a facet for each student."""
    rows = -(-panels // in_row)

    def placed(panel: str, **offsets: str) -> list[Spec]:
        corner = {"x": f"{panel} % {in_row}", "y": f"floor({panel} / {in_row})"}
        return [
            {"calculate": f"{corner[name[0]]} + {to}", "as": name} for name, to in offsets.items()
        ]

    def path(panel: str, each: str) -> list[Spec]:
        ends = [{"op": "max", "field": name, "as": f"last_{name}"} for name in ("step", "place")]
        within = "(datum.{0} - 1) / max(datum.last_{0} - 1, 1)".format
        offsets = {"x": f"0.1 + 0.8 * {within('step')}", "y": f"0.92 - 0.6 * {within('place')}"}
        return [{"joinaggregate": ends, "groupby": [each]}, *placed(panel, **offsets)]

    place = {
        "x": quantity("x", None, {"domain": [0, in_row], "nice": False}) | {"axis": None},
        "y": quantity("y", None, {"domain": [rows, 0], "nice": False}) | {"axis": None},
    }
    box = {**place, "x2": {"field": "x2"}, "y2": {"field": "y2"}}
    edges = {"x": "0.04", "x2": "0.96", "y": "0.26", "y2": "0.98"}
    name = {"align": "left", "baseline": "bottom", "fontSize": 10}
    own = "(datum.line + 1)"
    first = {"data": {"values": [{}]}, "transform": placed("0", **edges)}
    facts = {"transform": placed(own, **edges)}
    turns = {"order": {"field": "step"}}
    return chart(
        round(rows * width / in_row),
        layer(None, "rect", {"fill": "#ffd9b8"}, **box) | first,
        layer(None, "text", name | {"text": "Chosen"}, **place) | first,
        layer(RESPONSES, "line", {"color": VERMILION}, **place, **turns, detail={"field": "quiz"})
        | {"transform": [*_ORDERED, *path("0", "quiz")]},
        layer("facts", "rect", {"cursor": "pointer", "fill": FAINT}, **box, tooltip=_hover(quiz))
        | facts,
        layer("facts", "text", name, **place, text={"field": label}) | facts,
        _crowd(quiz, {"strokeWidth": 1.3, "color": BLUE}, *path(own, "line"), **place, **turns),
    )


def order_axes(quiz: Quiz, ticks: int = 15) -> dict[str, Spec]:
    """Return the channels of a plot of response order."""
    span = {"domain": [1, quiz.responses["place"].max()], "nice": False, "padding": 8}
    return {
        "x": whole_axis("step", "Answered first, second, third…", ticks, span, labelOverlap=True),
        "y": whole_axis("place", "Position in the quiz", ticks, span, labelOverlap=True),
    }


def own_order(quiz: Quiz) -> list[Spec]:
    """Return the layers of the highlighted student's response order."""
    hover = tooltip(item="Item", place="Position", step="Answered as number")
    return _own(VERMILION, _ORDERED, hover, "step", **order_axes(quiz))


def order_together(quiz: Quiz, sittings: pl.DataFrame, chosen: str) -> Figure:
    """Return Figure 3B: everyone's response order in one plot."""
    sittings = sittings.drop_nulls("rod")
    data = _numbered(quiz.responses.drop_nulls("step"), sittings, "step", "place")
    style = {"color": GREY, "strokeWidth": 1.2, "strokeOpacity": opacity(sittings.height) * 1.3}
    words = (
        "order-together",
        "All response orders in one plot",
        "Each line is a student, and the highlighted one is orange. Those who kept to the order "
        "shown share the diagonal. After Liu et al. (2021), Figure 3B.",
    )
    spec = chart(380, _crowd(quiz, style, **order_axes(quiz)), *own_order(quiz))
    return _following(quiz, chosen, words, spec, data)


def mark_axes(paths: pl.DataFrame, ticks: int = 14) -> dict[str, Spec]:
    """Return the channels of marks against time. The time axis grows to hold what is drawn."""
    x = time_axis("elapsed", "Time used so far (logarithmic scale)", paths["elapsed"], ticks)
    x["scale"] = {"type": "log", "nice": False, "padding": 10}
    y = share_axis("earned", "Mark so far")
    low, high = paths.select(low=pl.min("earned"), high=pl.max("earned")).row(0)
    y["scale"] = {"domain": [round(min(low, 0), 2), round(max(high, 1), 2)]}
    return {"x": x, "y": y}


def own_marks(place: dict[str, Spec]) -> list[Spec]:
    """Return the layers of the highlighted student's marks over time."""
    hover: list[Spec] = [
        *tooltip(item="Item"),
        {"field": "elapsed", "title": "Seconds so far", "format": ",.0f"},
        {"field": "earned", "title": "Mark so far", "format": ".0%"},
    ]
    return _own(INK, _BUILT_UP, hover, "turn", **place)


def without_first_seconds(paths: pl.DataFrame) -> pl.DataFrame:
    """Leave out the few earliest points, which would take half the width; no line loses its end."""
    last = pl.col("turn") == pl.col("turn").max().over("sitting")
    return paths.filter(
        (pl.col("elapsed") >= np.quantile(paths["elapsed"], 0.005, method="lower")) | last
    )


def cumulative_marks(
    quiz: Quiz, everyone: pl.DataFrame, sittings: pl.DataFrame, chosen: str, mastery: float
) -> Figure:
    """Return Figure 4: marks against time, from everyone's `built_up` rows."""
    # Numbered from the lowest ROD, so that those who jumped around are drawn on top.
    paths = without_first_seconds(everyone.select("sitting", "turn", "elapsed", "earned"))
    data = _numbered(paths, sittings.reverse(), "turn", "elapsed", "earned")
    place = mark_axes(everyone)
    sizes = {name: int((data["facts"]["group"] == name).sum()) for name in (IN_ORDER, HIGH_ROD)}
    if any(sizes.values()):
        data["typical"] = typical(everyone.with_columns(group=_GROUP).filter(_GROUP != OTHERS))
        layers = _contrast(quiz, sizes, place)
        about = " Thick lines are each group's average; a medium or unknown ROD is left out."
    else:
        layers = [_crowd(quiz, {"color": SKY, "strokeOpacity": opacity(sittings.height)}, **place)]
        about = "" if quiz.has("order") else " Items are added in the order shown."
    if paths.height < everyone.height:
        about += " A few lines lack their earliest answers."
    if quiz.responses["time"].has_nulls():
        about += " Unknown times add nothing."
    words = (
        "marks-and-time",
        "How marks built up over time",
        "Each line is a student, and the highlighted one is black, with a dot for each item. "
        f"The dashed level is a mark of {percent(mastery)}.{about} "
        "After Liu et al. (2021), Figure 4.",
    )
    narrow = {"narrow": {"config": {"legend": {"columns": 1}}}}
    spec = chart(380, *layers, *own_marks(place), reference_line("y", mastery), usermeta=narrow)
    return _following(quiz, chosen, words, spec, data, NEEDS_MARKS)


def typical(paths: pl.DataFrame) -> pl.DataFrame:
    """Return each ``group``'s mean mark and geometric mean time, while most are still answering."""
    together = ("group", "turn")
    return (
        paths.select(*together, "sitting", "earned", "elapsed")
        .filter(2 * pl.len().over(together) > pl.col("sitting").n_unique().over("group"))
        .select(
            *together,
            pl.col("earned").mean().over(together),
            pl.col("elapsed").log().mean().over(together).exp(),
        )
        .unique(together)
        .sort(together)
    )


def _contrast(quiz: Quiz, sizes: dict[str, int], place: dict[str, Spec]) -> list[Spec]:
    """Return the lines of the two groups that the paper contrasts, and of their averages."""
    groups = list(sizes)
    dashes = category("group", groups, [[1, 0], [6, 1.5]], legend={"symbolSize": 500})
    looks = {"stroke": category("group", groups, [BLUE, VERMILION]), "strokeDash": dashes}
    jumped = {"test": {"field": "group", "equal": HIGH_ROD}, "value": opacity(sizes[HIGH_ROD])}
    faint = {"condition": jumped, "value": opacity(sizes[IN_ORDER])}
    both = {"filter": {"field": "group", "oneOf": groups}}
    average = {**place, "detail": {"field": "group"}, "tooltip": tooltip(group="Average of")}
    return [
        _crowd(quiz, {"strokeWidth": 1.2}, both, **place, **looks, strokeOpacity=faint),
        layer("typical", "line", {"strokeWidth": 7, "color": "white"}, **average),
        layer("typical", "line", {"strokeWidth": 4}, **average, **looks),
    ]


def opacity(lines: int) -> float:
    """Return how strongly to draw each of so many lines."""
    return round(min(0.7, 2.4 / max(lines, 1) ** 0.5), 2)
