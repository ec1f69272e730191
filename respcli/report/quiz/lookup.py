"""The record of each student and each item, which a reader can look up by id."""

from dataclasses import replace

import polars as pl

from respcli.quiz.marks.keys import MIN_RESPONSES, SUPPORTED, UNDECIDED
from respcli.report import formats
from respcli.report.figure import (
    BLUE,
    GREY,
    ORANGE,
    SKY,
    Figure,
    category,
    chart,
    layer,
    quantity,
    tooltip,
    whole_axis,
)
from respcli.report.formats import duration, number, percent, points, signed, whole
from respcli.report.quiz import student_figures
from respcli.report.quiz.findings import Found
from respcli.report.quiz.item_figures import time_unit
from respcli.report.quiz.item_section import listed_options, shortened
from respcli.report.quiz.student_figures import RESPONSES
from respcli.report.quiz.summary import ITEM, STUDENT, Quiz
from respcli.report.quiz.term_section import SITTINGS, sitting_rows, term_figure
from respcli.report.records import Field, Look, Records, Rows

_BINS = 20
_CREDITS = ("Full credit", "Some credit", "No credit", "No score")
_KEY_VERDICTS = {
    SUPPORTED: "The results agree with it.",
    UNDECIDED: "The results are too few or too mixed to tell whether it is right.",
}


def student_records(quiz: Quiz, behind: pl.DataFrame, paths: pl.DataFrame, chosen: str) -> Records:
    """Return every student's record; ``paths`` are everyone's marks as they built up."""
    signs = behind.select(
        "person",
        signs=pl.concat_str(
            pl.lit("Yes"), pl.col("signs").replace("", None), separator="; ", ignore_nulls=True
        )
        + ".",
    )
    students = quiz.students.join(signs, on="person", how="left", maintain_order="left")
    each = " a quiz" if quiz.is_term else " in all"
    tiles = [
        Field("average mark" if quiz.is_term else "mark", "mark", formats.mark),
        Field("points", "points", points),
        Field("points available", "points_available", lambda most: points(most or None)),
        Field("before regrading", "mark_before", formats.mark),
        Field("class average, same items", "class_mark", percent),
        Field("percentage points from the draw", "draw_effect", signed),
        Field("percentage points gained on the class, a quiz", "trend", signed),
        Field(f"time{each}", "total_time", duration),
        Field("average ROD" if quiz.is_term else "ROD", "rod", whole),
    ]
    remarks = [Field("May need help:", "signs"), Field("Missed:", "missed")]
    parts: list[Rows | Figure] = [
        _one_each("student", students, "person", tiles, "tiles"),
        _one_each("remarks", students, "person", remarks, "text"),
    ]
    if quiz.is_term:
        fields = [
            Field("Quiz", "name"),
            Field("Points", "points", points),
            Field("Of", "points_available", points),
            Field("Mark", "mark", formats.mark),
            Field("Class average", "class_mark", percent),
            Field("Time", "total_time", duration),
            Field("ROD", "rod", whole),
        ]
        parts += [term_figure(quiz, chosen)] if quiz.has("credit") else []
        parts.append(Rows(SITTINGS, sitting_rows(quiz), fields, title="Quizzes"))
    parts += [*_student_figures(quiz, paths), _responses(quiz)]
    wanted = pl.concat([pl.Series([chosen]), behind["person"], students["person"]])
    return Records(STUDENT, wanted.unique(maintain_order=True), parts)


def _one_each(name: str, frame: pl.DataFrame, key: str, fields: list[Field], look: Look) -> Rows:
    return Rows(name, frame.select(*(each.column for each in fields), record=key), fields, look)


def _responses(quiz: Quiz) -> Rows:
    unanswered = pl.when(pl.col("status") != "answered").then("status")
    note = pl.coalesce(
        pl.when("dropped").then(pl.lit("dropped")),
        pl.when("missing").then(pl.lit("no response")),
        unanswered,
        pl.when(pl.col("credit").is_null() & quiz.has("credit")).then(pl.lit("not marked")),
    )
    counted = pl.when((pl.col("worth") > 0) | (pl.col("points") != 0))
    rows = quiz.responses.sort("quiz", maintain_order=True).select(
        *("quiz", "place", "step", "time", "easiness", "median_time"),
        counted.then(pl.col("points", "worth")),
        record="person",
        item=pl.col("item").fill_null("(a variant, never opened)"),
        answer=shortened(pl.col("answer")),
        note=note,
    )
    fields = [
        Field("Item", "item", kind=ITEM),
        Field("Answered as number", "step", whole),
        Field("Answer", "answer"),
        Field("Points", "points", points),
        Field("Of", "worth", points),
        Field("Class's easiness", "easiness", percent),
        Field("Time", "time", duration),
        Field("Class's median", "median_time", duration),
        Field("Note", "note"),
    ]
    return Rows(RESPONSES, rows, fields, title="Responses")


def _student_figures(quiz: Quiz, paths: pl.DataFrame) -> list[Figure]:
    figures = []
    if paths.height:
        place = student_figures.mark_axes(paths)
        average = student_figures.typical(paths.with_columns(group=pl.lit("")))
        line = layer("typical", "line", {"color": GREY, "strokeDash": [6, 3]}, **place)
        figures.append(
            Figure(
                "own-marks",
                "How the mark built up",
                "Each dot is an item. The dashed line is the class's average.",
                chart(200, line, *student_figures.own_marks(place)),
                {"typical": average},
                needs=student_figures.NEEDS_MARKS,
            )
        )
    if quiz.has("rod", "step"):
        caption = "A straight diagonal is the order shown."
        spec = chart(200, *student_figures.own_order(quiz))
        figures.append(
            Figure(
                "own-order", "Response order", caption, spec, {}, needs=student_figures.NEEDS_ORDER
            )
        )
    return [replace(figure, follows=[RESPONSES]) for figure in figures]


def item_records(quiz: Quiz, found: Found) -> Records:
    """Return every item's record."""
    said = [
        " ".join(
            f"This item is {check.remark}. {sentences[item]}"
            for check, sentences in found.items()
            if item in sentences
        )
        for item in quiz.items["item"]
    ]
    items = quiz.items.with_columns(
        pl.when("scored").then("max_score").otherwise(0).alias("max_score"),
        said=pl.Series(said),
        key=pl.col("key_check").replace_strict(_KEY_VERDICTS, default=None),
        thin=pl.when(pl.max_horizontal("n", "n_times") < MIN_RESPONSES).then(
            pl.lit(f"With under {MIN_RESPONSES} responses, this item is not judged.")
        ),
    )
    tiles = [
        Field("students", "shown", whole),
        Field("points available", "max_score", points),
        Field("easiness", "easiness", percent),
        Field("item-rest correlation", "item_rest", number),
        Field("median time", "median_time", duration),
        Field("unanswered", "n_unanswered", lambda number: whole(number or None)),
    ]
    remarks = [Field("", "said"), Field("", "thin"), Field("Key:", "key")]
    remarks += [Field("Level:", "level"), Field("Random pool:", "pool")]
    options = [
        Field("Answer", "answer"),
        Field("Credit", "credit", percent),
        Field("Students", "n", whole),
        Field("Share", "share", percent),
        Field("Their average mark", "mean_mark", percent),
    ]
    parts: list[Rows | Figure] = [
        _one_each("item", items, "item", tiles, "tiles"),
        _one_each("about", items, "item", remarks, "text"),
        _one_each("options", listed_options(quiz), "item", options, "table"),
    ]
    return Records(ITEM, items["item"], [*parts, *_item_figures(quiz)])


def _item_figures(quiz: Quiz) -> list[Rows | Figure]:
    """Return a histogram of each item's times, on its own scale, by the credit earned."""
    if not quiz.has("time"):
        return []
    time, credit = pl.col("time"), pl.col("credit")
    step = (time.quantile(0.98, "higher") / _BINS).over("question")
    place = (time / step).floor().clip(0, _BINS - 1)
    unit, seconds = time_unit(quiz.items["median_time"])
    earned = pl.when(credit >= 1).then(0).when(credit > 0).then(1).when(credit == 0).then(2)
    bars = (
        quiz.responses.drop_nulls("time")
        .select(
            record="item",
            start=place * step / seconds,
            end=(place + 1) * step / seconds,
            kind=earned.otherwise(3),
        )
        .group_by(pl.all())
        .len("students")
        .sort("record", "start", "kind")
        .with_columns(top=pl.col("students").cum_sum().over("record", "start"))
    )
    kinds = bars["kind"].unique().sort().to_list()
    bars = bars.with_columns(
        bottom=pl.col("top") - pl.col("students"), kind=pl.lit(pl.Series(_CREDITS)).gather("kind")
    )
    looks = [(BLUE, SKY, ORANGE, GREY)[kind] for kind in kinds]
    histogram = layer(
        "times",
        "rect",
        {"stroke": "white", "strokeWidth": 0.6},
        x=quantity("start", f"Time ({unit})", grid=False, tickCount=8),
        x2={"field": "end"},
        y=whole_axis("top", "Students", 4),
        y2={"field": "bottom"},
        fill=category("kind", [_CREDITS[kind] for kind in kinds], looks),
        tooltip=tooltip(kind="Credit", students="Students"),
    )
    caption = "Times are as recorded; the last bar also holds any beyond it."
    figure = Figure(
        "own-times", "Time spent", caption, chart(190, histogram), {}, follows=["times"]
    )
    return [Rows("times", bars), figure]
