"""A term: students by quizzes, trends, and missed quizzes."""

from collections.abc import Sequence

import polars as pl

from respcli.quiz.marks.grouped import one_row_each
from respcli.quiz.marks.term import FALLING, FALSE_TREND, MIN_QUIZZES, RISING
from respcli.report import formats
from respcli.report.blocks import MAX_ROWS, Cell, Finding, Grid, Link, Section, refs
from respcli.report.figure import BLUE, INK, Figure, chart, layer, share_axis, tooltip
from respcli.report.formats import percent, signed, whole
from respcli.report.labels import short_names
from respcli.report.quiz.summary import STUDENT, Quiz, students_linked
from respcli.wording import count

#: Quizzes that get a column of the page's table; a student's record lists them all.
MAX_COLUMNS = 20
#: The name of the records' rows that hold a student's sittings.
SITTINGS = "sittings"


def term_cards(quiz: Quiz) -> list[Finding]:
    """Return who missed quizzes, and whose marks clearly fall or rise against the class's."""
    if not quiz.is_term:
        return []
    students = quiz.students
    missed = students.filter(pl.col("n_missed") > 0).sort(
        -pl.col("n_missed").cast(int), maintain_order=True
    )
    groups = {
        "missed a quiz": missed,
        "falling behind": students.filter(direction=FALLING).sort("trend", maintain_order=True),
        "gaining": students.filter(direction=RISING).sort(-pl.col("trend"), maintain_order=True),
    }
    subjects: list[tuple[Cell, Cell]] = [
        (f"{count(rows.height, 'student')} {what}", refs(STUDENT, rows["person"]))
        for what, rows in groups.items()
        if rows.height
    ]
    if not students["trend"].count():
        trends = f"A trend needs {MIN_QUIZZES} quizzes."
    elif students["direction"].count():
        trends = (
            f"Trends are measured against the class; {percent(FALSE_TREND)} of steady students "
            "show one by chance."
        )
    else:
        trends = "Nobody's marks clearly fall or rise against the class's."
    absences = "Marks average the quizzes taken." if missed.height else "Nobody missed a quiz."
    advice: Cell = [f"{absences} {trends} See ", Link("The term", "term"), "."]
    return [Finding("Over the term", advice, subjects)]


def marks_by_quiz(quiz: Quiz, quizzes: Sequence[int]) -> list[pl.Series]:
    """Return each student's mark on each of these quizzes; null where there is none."""
    empty = pl.Series([None] * quiz.students.height, dtype=pl.Float64)
    parts = quiz.sittings.select("quiz", "student", "mark").partition_by("quiz", as_dict=True)
    return [
        empty.clone().scatter(parts[each,]["student"], parts[each,]["mark"]) for each in quizzes
    ]


def sitting_rows(quiz: Quiz) -> pl.DataFrame:
    """Return the sittings as a student's record holds them."""
    return quiz.sittings.sort("student", "quiz").select(
        *("quiz", "points", "points_available", "mark", "class_mark", "total_time", "rod"),
        record="person",
        name=pl.lit(quiz.quiz_names).gather("quiz"),
    )


def term_section(quiz: Quiz, chosen: str) -> Section:
    """Return the class's marks from quiz to quiz, and the table of students by quizzes."""
    if not quiz.is_term or not quiz.has("credit"):
        return Section("term", "The term", [])
    students, names = quiz.students.head(MAX_ROWS), quiz.quiz_names
    shown = range(len(names))[-MAX_COLUMNS:]
    columns = [
        (names[place], "r", [formats.mark(mark) or "–" for mark in marks.head(MAX_ROWS)])
        for place, marks in zip(shown, marks_by_quiz(quiz, shown), strict=True)
    ]
    trends = [
        f"{signed(trend)} {direction or ''}".strip()
        for trend, direction in students.select("trend", "direction").iter_rows()
    ]
    table = Grid.of(
        [
            ("Student", "l", students_linked(students["person"])),
            *columns,
            ("Average mark", "r", [*map(formats.mark, students["mark"])]),
            ("Before regrading", "r", [*map(formats.mark, students["mark_before"])]),
            ("Trend", "r", trends),
            ("Missed", "r", [whole(each or None) for each in students["n_missed"]]),
        ],
        "A dash is a quiz without a mark; it was missed if most classmates took it. The trend is "
        "the percentage points gained on the class from one quiz to the next."
        + (f" The last {MAX_COLUMNS} quizzes are shown." if len(names) > MAX_COLUMNS else ""),
        total=quiz.students.height,
    )
    return Section("term", "The term", [term_figure(quiz, chosen), table])


def term_figure(quiz: Quiz, chosen: str) -> Figure:
    """Return the class's marks on each quiz, and one student's."""
    mark = pl.col("mark")
    cuts = {name: mark.quantile(cut, "linear") for name, cut in (("low", 0.25), ("high", 0.75))}
    names = quiz.quiz_names
    spread = one_row_each(quiz.sittings, "quiz", mark=mark.mean(), **cuts)
    spread = spread.with_columns(
        name=names,
        label=names.replace(short_names(names, 20)),
        shown=pl.Series(map(percent, spread["mark"])),
    )
    axis = {"title": None, "labelExpr": "data('spread')[datum.value].label", "labelOverlap": True}
    x = {"field": "quiz", "type": "ordinal", "axis": axis | {"labelAngle": -35}}
    y = share_axis("mark", "Mark")
    hover = tooltip(name="Quiz", shown="Class average")
    own = [*tooltip(name="Quiz"), {"field": "mark", "title": "Mark", "format": ".0%"}]
    band = {"opacity": 0.16, "fill": BLUE}
    return Figure(
        "marks-over-term",
        "Marks from quiz to quiz",
        "The dashed blue line is the class's average, and the band holds the middle half of its "
        "marks. The black line is one student.",
        chart(
            240,
            layer("spread", "area", band, x=x, y=y | {"field": "low"}, y2={"field": "high"}),
            layer("spread", "line", {"color": BLUE, "strokeDash": [6, 3]}, x=x, y=y),
            layer("spread", "square", {"color": BLUE, "size": 50}, x=x, y=y, tooltip=hover),
            layer(SITTINGS, "line", {"color": INK}, x=x, y=y),
            layer(
                SITTINGS, "circle", {"color": INK, "size": 60, "opacity": 1}, x=x, y=y, tooltip=own
            ),
        ),
        {"spread": spread, SITTINGS: sitting_rows(quiz).filter(record=chosen)},
        marks_are=(STUDENT, "person"),
        follows=[SITTINGS],
        highlighted=chosen,
    )
