"""The marks and the item analysis as one Excel workbook, in which text stays text."""

import io
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from respcli.quiz.marks.contacts import may_need_help, whom_to_contact
from respcli.quiz.marks.roster import ABOUT
from respcli.report.quiz.findings import item_findings, item_remarks
from respcli.report.quiz.summary import Quiz, marks_by_quiz
from respcli.tables.contents import Table
from respcli.tables.ids import encode
from respcli.tables.responses import present

#: Excel's own limits: rows under the headings, columns, and the characters of a cell.
MAX_ROWS, MAX_COLUMNS, MAX_TEXT = 1_048_575, 16_000, 32_767
#: Cells of a sheet of students by items or by quizzes; each 100,000 take about a second.
MAX_CELLS = 300_000
_TEXT, _WHOLE, _NUMBER, _SHARE, _TWO, _SECONDS = "@", "0", "General", "0.0%", "0.00", "0.0"

_STUDENT = {
    "person": ("Student", _TEXT),
    "name": ("Name", _TEXT),
    "email": ("E-mail", _TEXT),
    "section": ("Section", _TEXT),
}


class _Column(NamedTuple):
    header: str
    values: pl.Series
    style: str


def workbook(quiz: Quiz, mastery: float, notes: Sequence[str], named: Sequence[Table]) -> bytes:
    """Return the workbook. ``notes`` say how marks were counted; ``named`` may hold names."""
    import xlsxwriter  # Only `run quiz` waits for this import.

    notes = list(notes)
    parts = (each.frame.select("person", *present(each.frame, *ABOUT)) for each in named)
    names = pl.concat([quiz.students[:0, ["person"]], *parts], how="diagonal")
    sheets = dict(_sheets(quiz, mastery, names.unique("person", keep="first"), notes))
    sheets["Notes"] = [_Column("How this was counted", pl.Series([*notes, *_TERMS]), _TEXT)]
    buffer = io.BytesIO()
    # In memory, so that no marks pass through a temporary file; the date keeps the bytes the same.
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})
        heading = book.add_format(
            {"bold": True, "text_wrap": True, "bottom": 1, "num_format": _TEXT}
        )
        for name, columns in sheets.items():
            sheet = book.add_worksheet(name)

            def text(row: int, place: int, value: str, style: object, sheet: Any = sheet) -> None:
                value = value if len(value) <= MAX_TEXT else value[: MAX_TEXT - 1] + "…"
                if value.startswith("<r>"):  # XlsxWriter would take it for its own markup.
                    sheet.write_rich_string(row, place, value[:1], value[1:2], value[2:], style)
                else:
                    sheet.write_string(row, place, value, style)

            for place, (header, values, style) in enumerate(columns):
                is_text = values.dtype == pl.String
                look = book.add_format({"num_format": style, "text_wrap": name == "Notes"})
                longest = values.str.len_chars().fill_null(0).to_numpy().max() if is_text else 0
                sheet.set_column(
                    place, place, np.clip(longest, 11, 110 if name == "Notes" else 45) + 2
                )
                text(0, place, header, heading)
                write = text if is_text else sheet.write_number
                for row, value in enumerate(values.head(MAX_ROWS).to_list(), 1):
                    if value is not None and value != "":
                        write(row, place, value, look)
            sheet.freeze_panes(1, int(len(columns) > 1))
            if name != "Notes":
                sheet.autofilter(0, 0, min(len(columns[0].values), MAX_ROWS), len(columns) - 1)
    return buffer.getvalue()


_TERMS = (
    "A mark is the points earned, as a share of the points available.",
    "Easiness is the share of an item's credit that students earned.",
    "The item-rest correlation is that of an item's score with the mark on the other items.",
    "Alpha is Cronbach's. The standard error of a mark is the marks' SD × √(1 − alpha).",
)


def _columns(frame: pl.DataFrame, **styles: tuple[str, str]) -> list[_Column]:
    """Return those of the named columns that hold a value, each with its header and style."""
    columns = []
    for name, (header, style) in styles.items():
        if name in frame.columns and frame[name].count():
            values = frame[name]
            if values.dtype == pl.Boolean:
                values = values.replace_strict({True: "yes", False: "no"})
            columns.append(_Column(header, values, style))
    return columns


def _sheets(
    quiz: Quiz, mastery: float, names: pl.DataFrame, notes: list[str]
) -> Iterator[tuple[str, list[_Column]]]:
    """Yield each sheet that has rows; ``notes`` gains what had to be left out."""
    analysis = quiz.analysis
    listed = pl.col("person").is_in(may_need_help(analysis.students, mastery)["person"].implode())
    sittings, students, contacts = (
        each.join(names, "person", "left", maintain_order="left")
        for each in (quiz.sittings, quiz.students, whom_to_contact(analysis, mastery))
    )
    who = _STUDENT | {"assessment": ("Quiz", _TEXT)}
    what = {"id": ("Item", _TEXT), "assessment": ("Quiz", _TEXT)}
    sheets = {
        "Marks": _columns(
            sittings.with_columns(help=listed),
            **who,
            points=("Points", _NUMBER),
            points_available=("Points available", _NUMBER),
            mark=("Mark", _SHARE),
            points_before=("Points before regrading", _NUMBER),
            mark_before=("Mark before regrading", _SHARE),
            fell_because=("Why it fell", _TEXT),
            later_mark=("Mark on a later attempt", _SHARE),
            draw_effect=("Luck of the draw", _SHARE),
            mark_even_draw=("Mark with an even draw", _SHARE),
            n_unanswered=("Unanswered", _WHOLE),
            n_unmarked=("Not yet marked", _WHOLE),
            total_time=("Seconds in all", _SECONDS),
            rod=("ROD", _WHOLE),
            help=("May need help", _TEXT),
        ),
        "Contacts": _columns(contacts, **_STUDENT, mark=("Mark", _SHARE), reason=("Reason", _TEXT)),
        "Term": _term(quiz, students, notes),
        "Items": _columns(
            quiz.items.with_columns(item_remarks(quiz, item_findings(quiz))),
            **what,
            label=("Question", _TEXT),
            level=("Level", _TEXT),
            pool=("Pool", _TEXT),
            max_score=("Points", _NUMBER),
            n=("Students marked", _WHOLE),
            n_unanswered=("Unanswered", _WHOLE),
            easiness=("Easiness", _SHARE),
            item_rest=("Item-rest correlation", _TWO),
            key_check=("Key", _TEXT),
            likely_key=("Likely key", _TEXT),
            median_time=("Median seconds", _SECONDS),
            time_q25=("Lower quartile", _SECONDS),
            time_q75=("Upper quartile", _SECONDS),
            remarks=("Remarks", _TEXT),
        ),
        "Options": _columns(
            analysis.options.rename({"item": "id"}),
            **what,
            answer=("Answer", _TEXT),
            credit=("Credit", _SHARE),
            n=("Students", _WHOLE),
            share=("Share", _SHARE),
            mean_mark=("Their average mark", _SHARE),
        ),
        "Pools": _columns(
            analysis.pools,
            pool=("Pool", _TEXT),
            assessment=("Quiz", _TEXT),
            variants=("Variants", _WHOLE),
            hardest=("Hardest", _TEXT),
            hardest_easiness=("Its easiness", _SHARE),
            easiest=("Easiest", _TEXT),
            easiest_easiness=("Its easiness", _SHARE),
            p_value=("p-value", "0.0000"),
            differ=("Variants differ", _TEXT),
        ),
        "Classes": _columns(
            analysis.comparison.rename({"item": "id"}),
            **what,
            section=("Section", _TEXT),
            label=("Question", _TEXT),
            n=("Students", _WHOLE),
            easiness=("Easiness", _SHARE),
            easiness_others=("In the other classes", _SHARE),
            differs=("Clearly differs", _TEXT),
        ),
        "Points": _points(quiz, _columns(sittings, **who), notes),
        "Summary": _columns(
            analysis.quizzes,
            assessment=("Quiz", _TEXT),
            n=("Students", _WHOLE),
            mean=("Average mark", _SHARE),
            median=("Median", _SHARE),
            sd=("Standard deviation", _SHARE),
            alpha=("Alpha", "0.000"),
            standard_error=("Standard error of a mark", _SHARE),
            n_alpha=("Students behind alpha", _WHOLE),
        ),
    }
    for name, columns in sheets.items():
        if columns:
            if len(columns[0].values) > MAX_ROWS:
                notes.append(f"The sheet {name} stops at Excel's last row.")
            yield name, columns


def _fits(rows: int, columns: int, what: str, notes: list[str]) -> bool:
    if rows * columns > MAX_CELLS or columns > MAX_COLUMNS:
        notes.append(f"Students' {what} are left out: they would take {rows * columns:,} cells.")
        return False
    return True


def _term(quiz: Quiz, students: pl.DataFrame, notes: list[str]) -> list[_Column]:
    if not quiz.is_term:
        return []
    student = _columns(students, **_STUDENT)
    summary = _columns(
        students,
        mark=("Average mark", _SHARE),
        mark_with_missed=("With missed quizzes as 0", _SHARE),
        trend=("Gain on the class, a quiz", _SHARE),
        direction=("Clear trend", _TEXT),
        missed=("Missed", _TEXT),
    )
    names = quiz.quiz_names
    if not _fits(quiz.students.height, len(names), "marks by quiz", notes):
        return [*student, *summary]
    marks = marks_by_quiz(quiz, range(len(names)))
    return [
        *student,
        *(_Column(*each, _SHARE) for each in zip(names, marks, strict=True)),
        *summary,
    ]


def _points(quiz: Quiz, who: list[_Column], notes: list[str]) -> list[_Column]:
    """Return the points of each sitting on each item. Quizzes share the columns of their ids."""
    rows = quiz.responses.filter("counts").drop_nulls(["credit", "question"])
    column, ids = encode(quiz.items["id"].gather(rows["question"]))
    if rows.is_empty() or not _fits(quiz.sittings.height, len(ids), "points by item", notes):
        return []
    table = np.full((len(ids), quiz.sittings.height), np.nan)
    table[column, rows["sitting"].to_numpy()] = rows["points"].round(9).to_numpy()
    each = (pl.Series(values, nan_to_null=True) for values in table)
    return [*who, *(_Column(*both, _NUMBER) for both in zip(ids, each, strict=True))]
