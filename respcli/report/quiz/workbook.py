"""The marks and the item analysis as one Excel workbook, in which text stays text."""

import io
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from respcli.quiz.defaults import MASTERY
from respcli.quiz.marks.contacts import may_need_help, whom_to_contact
from respcli.quiz.marks.roster import ABOUT
from respcli.report.quiz.columns import quiz_columns
from respcli.report.quiz.findings import item_findings, item_remarks
from respcli.report.quiz.summary import Quiz, marks_by_quiz
from respcli.tables.contents import Table
from respcli.tables.ids import encode
from respcli.tables.responses import present

#: Excel's own limits: rows under the headings, columns, and the characters of a cell.
MAX_ROWS, MAX_COLUMNS, MAX_TEXT = 1_048_575, 16_000, 32_767
#: Cells of a sheet of students by items or by quizzes; each 100,000 take about a second.
MAX_CELLS = 300_000
_TEXT, _WHOLE, _NUMBER, _SHARE = "@", "0", "General", "0.0%"
#: How fractional numbers are shown, unless they are shares.
_STYLES = {
    **dict.fromkeys(["points", "points_available", "points_before", "max_score"], _NUMBER),
    **dict.fromkeys(["total_time", "median_time", "time_q25", "time_q75"], "0.0"),
    "item_rest": "0.00",
    "alpha": "0.000",
    "p_value": "0.0000",
}
#: The headers that are not the page's.
_HEADERS = {
    "name": "Name",
    "email": "E-mail",
    "points_available": "Points available",
    "points_before": "Points before regrading",
    "mark_before": "Mark before regrading",
    "later_mark": "Mark on a later attempt",
    "mark_even_draw": "Mark with an even draw",
    "total_time": "Seconds in all",
    "help": "May need help",
    "reason": "Reason",
    "mark_with_missed": "With missed quizzes as 0",
    "trend": "Gain on the class, a quiz",
    "direction": "Clear trend",
    "missed": "Missed",
    "marked": "Students marked",
    "key_check": "Key",
    "likely_key": "Likely key",
    "median_time": "Median seconds",
    "time_q25": "Lower quartile",
    "time_q75": "Upper quartile",
    "differs": "Clearly differs",
    "n_alpha": "Students behind alpha",
}
_STUDENT = "person name email section"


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
    "Easiness is the share of an item's credit that students earned, without penalties or bonuses.",
    "The item-rest correlation is that of an item's score with the mark on the other items.",
    "Alpha is Cronbach's. The standard error of a mark is the marks' SD × √(1 − alpha).",
)


def _columns(frame: pl.DataFrame, names: str) -> list[_Column]:
    """Return those of the named columns that hold a value, each with its header and style."""
    columns, on_page = [], quiz_columns(MASTERY)
    for name in present(frame, *names.split()):
        values = frame[name]
        if values.dtype == pl.Boolean:
            values = values.replace_strict({True: "yes", False: "no"})
        usual = (
            _TEXT if values.dtype == pl.String else _SHARE if values.dtype.is_float() else _WHOLE
        )
        header = _HEADERS.get(name) or on_page[name].title
        columns.append(_Column(header, values, _STYLES.get(name, usual)))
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
    remarks = item_remarks(quiz, item_findings(quiz))
    sheets = {
        "Marks": _columns(
            sittings.with_columns(help=listed),
            f"{_STUDENT} assessment points points_available mark points_before mark_before "
            "fell_because later_mark draw_effect mark_even_draw n_unanswered n_unmarked "
            "total_time rod help",
        ),
        "Contacts": _columns(contacts, f"{_STUDENT} mark reason"),
        "Term": _term(quiz, students, notes),
        "Items": _columns(
            quiz.items.with_columns(remarks, item="id", marked="n"),
            "item assessment label level pool max_score marked n_unanswered easiness item_rest "
            "key_check likely_key median_time time_q25 time_q75 remarks",
        ),
        "Options": _columns(analysis.options, "item assessment answer credit n share mean_mark"),
        "Pools": _columns(
            analysis.pools,
            "pool assessment variants hardest hardest_easiness easiest easiest_easiness p_value "
            "differ",
        ),
        "Classes": _columns(
            analysis.comparison, "item assessment section label n easiness easiness_others differs"
        ),
        "Points": _points(quiz, _columns(sittings, f"{_STUDENT} assessment"), notes),
        "Summary": _columns(
            analysis.quizzes.rename({"mean": "average"}),
            "assessment n average median sd alpha standard_error n_alpha",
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
    names, each = quiz.quiz_names, []
    if _fits(students.height, len(names), "marks by quiz", notes):
        marks = marks_by_quiz(quiz, range(len(names)))
        each = [_Column(*both, _SHARE) for both in zip(names, marks, strict=True)]
    summary = "average mark_with_missed trend direction missed"
    students = students.with_columns(average="mark")
    return [*_columns(students, _STUDENT), *each, *_columns(students, summary)]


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
