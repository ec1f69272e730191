"""The quiz's figures again, with a panel for each group, on common scales."""

from collections.abc import Iterator

import polars as pl

from respcli.quiz.marks.grouped import one_row_each
from respcli.report.figure import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    SHAPES,
    WIDTH,
    Figure,
    Spec,
    layer,
    quantity,
    share_axis,
    tooltip,
    whole_axis,
)
from respcli.report.labels import short_names
from respcli.report.quiz import student_figures
from respcli.report.quiz.item_figures import by_level, described, item_hover, time_unit
from respcli.report.quiz.mark_section import bar_layer, mark_bars
from respcli.report.quiz.summary import ITEM, STUDENT, Quiz

MAX_PANELS, _IN_ROW = 6, 3
#: A figure's name, title and caption; its rows, each with its group's ``label``; and its layers.
_Plan = tuple[str, str, str, pl.DataFrame, list[Spec]]


def split_figures(
    quiz: Quiz, name: str, place: int, members: pl.DataFrame, paths: pl.DataFrame, mastery: float
) -> list[Figure]:
    """Return the figures for one column of ``by``; ``paths`` are marks as they built up."""
    sizes = one_row_each(members, "group", "label", students=pl.len())
    labels = sizes.filter(pl.col("students").rank("ordinal", descending=True) <= MAX_PANELS)[
        "label"
    ]
    if len(labels) < 2:
        return []

    def drawn(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(label=f"group {place}").filter(
            pl.col("label").is_in(labels.implode())
        )

    rows = drawn(quiz.responses)
    members = members.filter(pl.col("label").is_in(labels.implode())).drop_nulls("mark")
    plans = [
        *_marks(members, mastery),
        *_items(quiz, rows),
        *_students(quiz, rows, drawn(paths), mastery),
    ]
    columns = 2 if len(labels) in (2, 4) else _IN_ROW
    short = short_names(labels, 32)
    largest = f" The {MAX_PANELS} largest groups are drawn." if sizes.height > MAX_PANELS else ""
    return [
        Figure(
            f"{file}-by-group-{place + 1}",
            f"{title}, by {name}",
            caption + largest,
            {
                "data": {"name": "rows"},
                "facet": {"field": "label", "type": "nominal", "sort": list(short.values())},
                "columns": columns,
                "spacing": 22,
                "spec": {"width": (WIDTH - 45) // columns - 22, "height": 170, "layer": layers},
            },
            {"rows": data.with_columns(pl.col("label").replace(short))},
            marks_are=(ITEM, "item") if "item" in data.columns else (STUDENT, "person"),
        )
        for file, title, caption, data, layers in plans
        if data.height
    ]


def _marks(members: pl.DataFrame, mastery: float) -> Iterator[_Plan]:
    if members.height:
        bars = mark_bars(members.select("label", "mark"), mastery)
        caption = "Bars count students, so a larger group has taller ones."
        yield "marks-histogram", "How the marks are spread", caption, bars, [bar_layer(None, bars)]


def _items(quiz: Quiz, rows: pl.DataFrame) -> Iterator[_Plan]:
    if not quiz.has("time"):
        return
    time = pl.col("time")
    items = one_row_each(
        rows.drop_nulls("question").with_columns(cell=pl.struct("label", "question").rank("dense")),
        "cell",
        *("label", "item", "question"),
        level=pl.col("level").drop_nulls().first(),
        easiness=pl.col("credit").mean(),
        median_time=time.median(),
        low=time.quantile(0.25, "linear"),
        high=time.quantile(0.75, "linear"),
    ).drop_nulls("median_time")
    unit, seconds = time_unit(quiz.items["median_time"])
    items = described(items).hstack(
        items.select(
            "label",
            pl.col("low", "high") / seconds,
            number=pl.col("question") + 1,
            x=pl.col("median_time") / seconds,
        )
    )
    hover = item_hover(quiz)
    dots = layer(
        None,
        "point",
        {"filled": True, "size": 60, "opacity": 0.85},
        x=quantity("x", f"Median time ({unit})", tickCount=5),
        y=share_axis("easiness", "Easiness"),
        **by_level(quiz, items, color=COLOURS, shape=SHAPES),
        tooltip=hover,
    )
    scored = items.drop_nulls("easiness")
    yield "easiness-and-time", "Easiness and time", "Each point is an item.", scored, [dots]

    span = {"zero": False, "nice": False, "padding": 8}
    x = whole_axis("number", "Items, in order of id", 6, span, grid=False)
    y = quantity("low", f"Time ({unit})", tickCount=4)
    layers = [
        layer(None, "rule", {"color": BLUE, "strokeWidth": 2}, x=x, y=y, y2={"field": "high"}),
        layer(None, "circle", {"color": INK}, x=x, y=y | {"field": "x"}, tooltip=hover),
    ]
    caption = "Each line holds the middle half of an item's recorded times; the dot is the median."
    yield "item-times", "Time spent on each item", caption, items, layers


def _students(
    quiz: Quiz, rows: pl.DataFrame, paths: pl.DataFrame, mastery: float
) -> Iterator[_Plan]:
    # These figures come on top of the whole class's, and so get half the room.
    most = max(1, student_figures.most_lines(quiz) // 2)
    sittings = student_figures.sampled(student_figures.ranked_sittings(quiz), most)
    kept = pl.col("sitting").is_in(sittings["sitting"].implode())
    caption = f"Each line is a student{' on one quiz' * quiz.is_term}."
    if sittings.height < quiz.sittings.height:
        caption += f" An even sample of {sittings.height / quiz.sittings.height:.0%} is drawn."
    faint = student_figures.opacity(sittings.height // max(rows["label"].n_unique(), 1))
    style = {"color": BLUE, "strokeWidth": 1.2, "strokeOpacity": faint}
    shared = {"detail": {"field": "sitting"}, "tooltip": tooltip(person="Student")}
    ids = ("label", "sitting", "person")

    orders = rows.filter(kept).drop_nulls(["step", "rod"]).select(*ids, "step", "place")
    lines = layer(None, "line", style, **student_figures.order_axes(quiz, 7), **shared)
    yield "order-together", "Response orders", caption, orders, [lines]
    if paths.height:
        axes = student_figures.mark_axes(paths, ticks=7)
        paths = student_figures.without_first_seconds(paths).filter(kept)
        target = layer(None, "rule", {"color": GREY, "strokeDash": [5, 4]}, y={"datum": mastery})
        target["transform"] = [{"aggregate": [{"op": "count", "as": "points"}]}]
        layers = [layer(None, "line", style, **axes, **shared), target]
        yield (
            "marks-and-time",
            "How marks built up",
            caption,
            paths.select(*ids, "elapsed", "earned"),
            layers,
        )
