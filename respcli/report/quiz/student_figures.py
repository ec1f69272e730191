"""Liu et al.'s Figures 3 and 4: the order in which students answered, and how marks built up.

Each figure has a ``student`` parameter, which the page sets to highlight one student.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from respcli.report.figure import (
    BLUE,
    FAINT,
    GREY,
    INK,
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
)
from respcli.report.formats import duration, percent, whole
from respcli.report.quiz.marks import Quiz

#: Responses and students that a figure can draw and still answer the mouse at once.
MAX_POINTS, MAX_LINES = 24_000, 2_000
MAX_PANELS, _PANELS_IN_ROW = 180, 15
IN_ORDER, HIGH_ROD, OTHERS = "In the order shown (ROD 0)", "Jumped around (high ROD)", "Others"
_GROUP = (
    pl.when(pl.col("rod") == 0)
    .then(pl.lit(IN_ORDER))
    .when(pl.col("rod_level") == "high")
    .then(pl.lit(HIGH_ROD))
    .otherwise(pl.lit(OTHERS))
)
_CHOSEN = [{"filter": "datum.student === student"}]


def drawn_students(quiz: Quiz, listed: Sequence[str]) -> pl.DataFrame:
    """Return the students to draw, highest ROD first.

    A large class is sampled evenly along ROD and mark, and the ``listed`` students are added.
    """
    ranked = quiz.students.sort(
        "rod",
        pl.col("mark").round(9),
        descending=[True, False],
        nulls_last=True,
        maintain_order=True,
    )
    most = min(MAX_LINES, MAX_POINTS * ranked.height // quiz.responses.height)
    kept = {*evenly(ranked, max(most, 1))["student"], *listed}
    return ranked.filter(pl.col("student").is_in(kept))


def _paths(quiz: Quiz, students: pl.DataFrame) -> pl.DataFrame:
    """Return the students' responses in the order answered; ``step`` counts them from 1.

    Without a position, items count as shown in the order of the item table.
    """
    shown = quiz.items.select("item").with_row_index("listed")
    return (
        quiz.responses.filter(pl.col("student").is_in(students["student"].implode()))
        .join(shown, on="item")
        .sort("student", "position", "listed", nulls_last=True)
        .with_columns(place=pl.int_range(1, pl.len() + 1).over("student"))
        .sort("student", "order", "place", nulls_last=True)
        .with_columns(step=pl.int_range(1, pl.len() + 1).over("student"))
    )


def _with_facts(students: pl.DataFrame) -> pl.DataFrame:
    """Return what hovering shows of each student, and the group that gives the colour."""
    return students.select(
        "student",
        rod=pl.Series(map(whole, students["rod"]), dtype=pl.String),
        mark=pl.Series(map(percent, students["mark"]), dtype=pl.String),
        total=pl.Series(map(duration, students["total_time"]), dtype=pl.String),
        group=_GROUP,
    )


def _lines(quiz: Quiz, height: int, chosen: str, *layers: Spec) -> Spec:
    """Return a chart of ``paths``, each row joined to its student's ``facts`` by ``line``."""
    facts = {"student": "Student", "rod": "ROD", "mark": "Mark", "total": "Total time"}
    needs = {"student": "person", "rod": "rod", "mark": "score", "total": "time"}
    hover = tooltip(**{field: title for field, title in facts.items() if quiz.has(needs[field])})
    source = {"data": {"name": "facts"}, "key": "line", "fields": [*facts, "group"]}
    for each in layers:
        if each["mark"]["type"] in ("line", "circle"):
            each["encoding"].setdefault("tooltip", hover)
    return chart(
        height,
        *layers,
        data={"name": "paths"},
        transform=[{"lookup": "line", "from": source}],
        params=[{"name": "student", "value": chosen}],
    )


def _numbered(paths: pl.DataFrame, students: pl.DataFrame, *fields: str) -> dict[str, pl.DataFrame]:
    """Return the figure's data with a number in place of each id, which keeps the page small."""
    facts = _with_facts(students).with_row_index("line")
    paths = paths.join(facts.select("student", "line"), on="student").sort("line", "step")
    return {"paths": paths.select("line", "step", *fields), "facts": facts}


def _crowd(style: Spec, **encoding: Spec) -> Spec:
    crowd = layer(None, "line", style, **encoding, detail={"field": "line"})
    return crowd | {"name": "students"}


def _highlight(colour: str, hover: Sequence[Spec], **place: Spec) -> list[Spec]:
    dots = {"color": colour, "size": 46, "opacity": 1}
    layers = [
        layer(None, "line", {"color": colour, "strokeWidth": 2.5}, **place),
        layer(None, "circle", dots, **place, tooltip=[*tooltip(student="Student"), *hover]),
    ]
    return [each | {"transform": _CHOSEN} for each in layers]


def order_panels(quiz: Quiz, students: pl.DataFrame, chosen: str) -> Figure:
    """Return Figure 3A: a small panel for each student's response order."""
    ordered = students.drop_nulls("rod")
    panels = evenly(ordered, MAX_PANELS)
    in_row = min(_PANELS_IN_ROW, max(8, round(1.4 * panels.height**0.5)))
    rows, side = -(-panels.height // in_row), WIDTH / in_row
    data = _numbered(_paths(quiz, panels).drop_nulls("order"), panels, "place")

    # One view with computed places draws many times faster than a facet for each student.
    def within(field: str) -> pl.Expr:
        return (pl.col(field) - 1) / (pl.col(field).max().over("line") - 1).clip(1)

    left, top = pl.col("line") % in_row, pl.col("line") // in_row
    data["paths"] = data["paths"].select(
        "line", "step", x=left + 0.1 + 0.8 * within("step"), y=top + 0.92 - 0.6 * within("place")
    )
    data["facts"] = data["facts"].with_columns(
        x=left + 0.04, x2=left + 0.96, y=top + 0.26, y2=top + 0.98
    )
    place = {
        "x": quantity("x", None, {"domain": [0, in_row], "nice": False}) | {"axis": None},
        "y": quantity("y", None, {"domain": [rows, 0], "nice": False}) | {"axis": None},
    }
    lines = layer(
        None,
        "line",
        {"strokeWidth": 1.3, "color": BLUE},
        **place,
        order={"field": "step"},
        detail={"field": "line"},
    )
    fill = {"condition": {"test": "datum.student === student", "value": "#ffd9b8"}, "value": FAINT}
    spec = _lines(quiz, round(rows * side), chosen, lines)
    corners = {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
    hover = lines["encoding"]["tooltip"]
    name = {"align": "left", "baseline": "bottom", "fontSize": 10, "limit": round(0.9 * side)}
    spec["layer"][:0] = [
        layer("facts", "rect", {"cursor": "pointer"}, **place, **corners, fill=fill, tooltip=hover),
        layer("facts", "text", name, **place, text={"field": "student"}),
    ]
    sampled = panels.height < quiz.students["rod"].count()
    return Figure(
        "order-by-student",
        "Each student's response order",
        "A straight diagonal is a student who answered in the order shown; zigzags are jumps. "
        + (f"{panels.height} students are drawn, evenly spaced from " if sampled else "From ")
        + "the largest deviation to the smallest. After Liu et al. (2021), Figure 3A.",
        spec,
        data,
    )


def order_together(quiz: Quiz, students: pl.DataFrame, chosen: str) -> Figure:
    """Return Figure 3B: everyone's response order in one plot."""
    students = students.drop_nulls("rod")
    data = _numbered(_paths(quiz, students).drop_nulls("order"), students, "place", "item")
    whole_numbers = {"tickMinStep": 1, "format": "d", "tickCount": 15}
    last = data["paths"].select(pl.max_horizontal("step", "place").max()).item()
    span = {"domain": [0.8, last + 0.2], "zero": False, "nice": False}
    place = {
        "x": quantity("step", "Answered first, second, third…", span, **whole_numbers),
        "y": quantity("place", "Position in the quiz", span, **whole_numbers),
    }
    style = {"color": GREY, "strokeWidth": 1.2, "strokeOpacity": _opacity(students.height) * 1.3}
    hover = tooltip(item="Item", place="Position", step="Answered as number")
    return Figure(
        "order-together",
        "All response orders in one plot",
        "Each line is a student, and the highlighted one is orange. Those who kept to the order "
        "shown share the diagonal. After Liu et al. (2021), Figure 3B.",
        _lines(quiz, 380, chosen, _crowd(style, **place), *_highlight(VERMILION, hover, **place)),
        data,
    )


def cumulative_marks(quiz: Quiz, students: pl.DataFrame, chosen: str, mastery: float) -> Figure:
    """Return Figure 4: marks against time, as both add up over the quiz."""
    everyone = (
        _paths(quiz, quiz.students)
        .with_columns(
            elapsed=pl.col("time").fill_null(0).cum_sum().over("student"),
            earned=(pl.col("score").fill_null(0).cum_sum() / pl.len()).over("student"),
        )
        .filter(pl.col("elapsed") > 0)
    )
    # Numbered from the lowest ROD, so that those who jumped around are drawn on top.
    data = _numbered(everyone, students.reverse(), "elapsed", "earned", "item")
    # The first few seconds of a handful of students would take half the width.
    span = pl.Series(np.quantile(everyone["elapsed"], [0.005, 1]))
    x = time_axis("elapsed", "Time used so far (logarithmic scale)", span)
    place = {"x": x, "y": share_axis("earned", "Mark so far")}
    x["scale"]["clamp"] = True
    sizes = {name: int((data["facts"]["group"] == name).sum()) for name in (IN_ORDER, HIGH_ROD)}
    if any(sizes.values()):
        data["typical"] = _typical(everyone)
        layers = _contrast(sizes, place)
        about = " Students with a medium ROD are left out; thick lines are each group's average."
    else:
        layers = [_crowd({"color": SKY, "strokeOpacity": _opacity(students.height)}, **place)]
        about = "" if quiz.has("order") else " Items are added in the order shown."
    if quiz.responses["time"].has_nulls():
        about += " Unknown times add nothing."
    layers += _highlight(INK, tooltip(item="Item"), **place)
    return Figure(
        "marks-and-time",
        "How marks built up over time",
        "Each line is a student, and the highlighted one is black, with a dot for each item. "
        f"The dashed level is a mark of {percent(mastery)}.{about} "
        "After Liu et al. (2021), Figure 4.",
        _lines(quiz, 380, chosen, *layers, reference_line("y", mastery)),
        data,
    )


def _typical(paths: pl.DataFrame) -> pl.DataFrame:
    """Return each group's mean mark and geometric mean time, while most are still answering."""
    together = ("group", "step")
    return (
        paths.with_columns(group=_GROUP)
        .filter(pl.col("group") != OTHERS)
        .sort(*together, "student")
        .filter(2 * pl.len().over(together) > pl.col("student").n_unique().over("group"))
        .select(
            *together,
            pl.col("earned").mean().over(together),
            pl.col("elapsed").log().mean().over(together).exp(),
        )
        .unique(together, maintain_order=True)
    )


def _contrast(sizes: dict[str, int], place: dict[str, Spec]) -> list[Spec]:
    """Return the lines of the two groups that the paper contrasts, and of their averages."""
    groups = list(sizes)
    dashes = category("group", groups, [[1, 0], [6, 1.5]], legend={"symbolSize": 500})
    looks = {"stroke": category("group", groups, [BLUE, VERMILION]), "strokeDash": dashes}
    jumped = {"test": {"field": "group", "equal": HIGH_ROD}, "value": _opacity(sizes[HIGH_ROD])}
    opacity = {"condition": jumped, "value": _opacity(sizes[IN_ORDER])}
    crowd = _crowd({"strokeWidth": 1.2}, **place, **looks, strokeOpacity=opacity)
    average = {**place, "detail": {"field": "group"}, "tooltip": tooltip(group="Average of")}
    return [
        crowd | {"transform": [{"filter": {"field": "group", "oneOf": groups}}]},
        layer("typical", "line", {"strokeWidth": 7, "color": "white"}, **average),
        layer("typical", "line", {"strokeWidth": 4}, **average, **looks),
    ]


def _opacity(lines: int) -> float:
    return round(min(0.7, 2.4 / max(lines, 1) ** 0.5), 2)
