"""The marks: their spread and precision, who may need help, and every student's own."""

import numpy as np
import polars as pl

from respcli.report import formats
from respcli.report.blocks import MAX_ROWS, Block, Cell, Finding, Grid, Heading, Link, Section, refs
from respcli.report.figure import (
    BLUE,
    Figure,
    Spec,
    chart,
    layer,
    quantity,
    reference_line,
    tooltip,
    whole_axis,
)
from respcli.report.formats import duration, number, percent, points, signed, whole
from respcli.report.quiz.findings import FAILING, gap_that_counts
from respcli.report.quiz.summary import STUDENT, Quiz, students_linked
from respcli.wording import count

#: Marks that lie at least this far apart get a bar each; otherwise bars are this wide.
_LEAST_STEP, _BIN = 0.025, 0.05


def help_card(quiz: Quiz, behind: pl.DataFrame, mastery: float) -> Finding:
    """Return the students who may need help, or say that nobody meets the rule."""
    if behind.is_empty():
        advice = f"Nobody has {_help_rule(quiz, mastery)}."
        return Finding("No student stands out as needing help", advice)
    thin = (
        "Ask them how it is going." if quiz.is_term else "One quiz is thin evidence, so ask them."
    )
    return Finding(
        "Students who may need help",
        [f"Each has {_help_rule(quiz, mastery)}; see ", Link("Marks", "marks"), f". {thin}"],
        [(count(behind.height, "student"), refs(STUDENT, behind["person"]))],
    )


def _help_rule(quiz: Quiz, mastery: float) -> str:
    rule = f"{'an average' if quiz.is_term else 'a'} mark under {percent(min(mastery, FAILING))}"
    if mastery <= FAILING:
        return rule
    return (
        f"{rule}, or one under {percent(mastery)} that is {100 * gap_that_counts(quiz):.0f} "
        "percentage points or more below a typical student's on the same items"
    )


def regrade_cards(quiz: Quiz) -> list[Finding]:
    """Return what regrading did to the marks."""
    changes = quiz.students.with_columns(change=(pl.col("mark") - pl.col("mark_before")).round(9))
    if not changes["change"].count():
        return []
    before, after = changes.select(pl.col("mark_before", "mark").mean()).row(0)
    subjects: list[tuple[Cell, Cell]] = [
        ("Average mark", f"{percent(before, 1)} before, and {percent(after, 1)} after.")
    ]
    for word, sign in (("rose", 1), ("fell", -1)):
        moved = changes.filter(sign * pl.col("change") > 0)
        if moved.height:
            names = moved.sort(-sign * pl.col("change"), maintain_order=True)["person"]
            subjects.append((f"{count(moved.height, 'mark')} {word}", refs(STUDENT, names)))
    return [
        Finding("The quiz was regraded", "Every figure of marks and items is after it.", subjects)
    ]


def marks_section(quiz: Quiz, behind: pl.DataFrame, mastery: float) -> Section:
    """Return the histogram and the tables of marks; a term's table is in its own section."""
    marks = quiz.students["mark"].drop_nulls()
    if marks.is_empty():
        return Section("marks", "Marks", [])
    bars = mark_bars(marks.to_frame(), mastery)
    which = "Each student's average over the quizzes taken. " if quiz.is_term else ""
    histogram = Figure(
        "marks-histogram",
        "How the marks are spread",
        f"{which}The dashed line is the target of {percent(mastery)}.",
        chart(200, bar_layer("bars", bars), reference_line("x", mastery)),
        {"bars": bars},
    )
    blocks: list[Block] = [histogram, *_precision(quiz)]
    if behind.height:
        blocks += [Heading("Who may need help"), _behind(quiz, behind, mastery)]
    if not quiz.is_term:
        blocks += [Heading("Every student's mark"), _everyone(quiz)]
    return Section("marks", "Marks", blocks)


def mark_bars(marks: pl.DataFrame, mastery: float) -> pl.DataFrame:
    """Count the students at each ``mark``, within each value of any other columns.

    Bins over few possible marks would hold one of them here and two there, so those get a bar each.
    No bar crosses the target.
    """
    mark = pl.col("mark").round(6)
    step = np.diff(marks.select(mark.unique().sort()).to_series()).min(initial=2 * _BIN)
    if step >= _LEAST_STEP:
        start, end = mark - 0.45 * step, mark + 0.45 * step
    else:
        place = pl.when(mark == 1).then(1 / _BIN - 1).otherwise((mark / _BIN).round(6).floor())
        start, end = place * _BIN, (place + 1) * _BIN
    if mastery < 1:
        start = pl.when(mark >= mastery).then(start.clip(lower_bound=mastery)).otherwise(start)
        end = pl.when(mark < mastery).then(end.clip(upper_bound=mastery)).otherwise(end)
    ends = [pl.format("{}%", (100 * each).round().cast(int)) for each in (mark, start, end)]
    shown = ends[0] if step >= _LEAST_STEP else pl.format("{} to {}", *ends[1:])
    bars = marks.with_columns(start=start, end=end, shown=shown).drop("mark")
    return bars.group_by(pl.all()).len("students").sort(pl.all())


def bar_layer(data: str | None, bars: pl.DataFrame) -> Spec:
    """Return the layer that draws `mark_bars`."""
    low, high = bars.select(pl.min("start"), pl.max("end")).row(0)
    span = {"domain": [round(min(low, 0), 3), round(max(high, 1), 3)], "nice": False}
    return layer(
        data,
        "rect",
        {"fill": BLUE, "stroke": "white", "strokeWidth": 1},
        x=quantity("start", "Mark", span, format="%", tickCount=5, grid=False),
        x2={"field": "end"},
        y=whole_axis("students", "Students", 4),
        y2={"datum": 0},
        tooltip=tooltip(shown="Mark", students="Students"),
    )


def _precision(quiz: Quiz) -> list[Block]:
    quizzes = quiz.analysis.quizzes
    alpha, error = quizzes.select("alpha", "standard_error").row(0)
    several = quizzes.height > 1
    if not quizzes["alpha"].count():
        note = (
            "Alpha and the standard error of a mark are not given: they need two questions that "
            "most students had, and three students whose marks are not all alike."
        )
    else:
        note = (
            "Cronbach's alpha is the share of the differences between marks that another quiz like "
            "this would repeat; from about 0.7, marks rank students fairly well. The standard "
            "error is how far a mark typically lies from the student's average on many such quizzes"
        )
        doubt = "" if several else f": here {100 * error:.1f} percentage points"
        note += f"{doubt}."
        if (quizzes["alpha"] < 0).any():
            note += " An alpha below 0 means that the items did not pull together."
    table = Grid.of(
        [
            ("Quiz", "l", quiz.quiz_names.to_list() if several else [""]),
            ("Students", "r", [*map(whole, quizzes["n"])]),
            ("Average mark", "r", [*map(percent, quizzes["mean"])]),
            ("Median", "r", [*map(percent, quizzes["median"])]),
            ("Standard deviation", "r", [*map(percent, quizzes["sd"])]),
            ("Alpha", "r", [number(alpha, 3) for alpha in quizzes["alpha"]]),
            (
                "Standard error of a mark",
                "r",
                [percent(each, 1) for each in quizzes["standard_error"]],
            ),
        ],
        note,
    )
    return [table]


def _points(students: pl.DataFrame) -> list[str]:
    return [
        "" if earned is None else f"{points(earned)} of {points(available)}"
        for earned, available in students.select("points", "points_available").iter_rows()
    ]


def _behind(quiz: Quiz, behind: pl.DataFrame, mastery: float) -> Grid:
    total, behind = behind.height, behind.head(MAX_ROWS)
    return Grid.of(
        [
            ("Student", "l", students_linked(behind["person"])),
            ("Points", "r", [""] * behind.height if quiz.is_term else _points(behind)),
            ("Mark", "r", [*map(formats.mark, behind["mark"])]),
            ("Typical student", "r", [*map(percent, behind["typical_mark"])]),
            (
                "Time a quiz" if quiz.is_term else "Time in all",
                "r",
                [*map(duration, behind["total_time"])],
            ),
            ("Also", "w", behind["signs"].to_list()),
        ],
        f"Each has {_help_rule(quiz, mastery)}. The lowest marks are first.",
        shown=15,
        total=total,
    )


def _everyone(quiz: Quiz) -> Grid:
    students = quiz.students.head(MAX_ROWS)
    quizzes = quiz.sittings["assessment"].head(MAX_ROWS).fill_null("")
    return Grid.of(
        [
            ("Student", "l", students_linked(students["person"])),
            ("Quiz", "l", quizzes.to_list() if quizzes.n_unique() > 1 else [""] * len(quizzes)),
            ("Points", "r", _points(students)),
            ("Mark", "r", [*map(formats.mark, students["mark"])]),
            ("Before regrading", "r", [*map(formats.mark, students["mark_before"])]),
            ("Luck of the draw", "r", [*map(signed, students["draw_effect"])]),
            ("Unanswered", "r", [whole(each or None) for each in students["n_unanswered"]]),
            ("Not yet marked", "r", [whole(each or None) for each in students["n_unmarked"]]),
            ("Time in all", "r", [*map(duration, students["total_time"])]),
            ("ROD", "r", [*map(whole, students["rod"])]),
        ],
        "Luck of the draw is how many percentage points the student's variants added to the mark."
        if students["draw_effect"].count()
        else None,
        shown=15,
        total=quiz.students.height,
    )
