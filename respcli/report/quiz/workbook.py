"""The marks and the item analysis as one Excel workbook, in which text stays text."""

import io
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from respcli.quiz.defaults import MASTERY
from respcli.quiz.marks.contacts import may_need_help, whom_to_contact
from respcli.quiz.marks.roster import ABOUT
from respcli.report.quiz.columns import quiz_columns
from respcli.report.quiz.findings import item_findings, item_remarks
from respcli.report.quiz.summary import Quiz
from respcli.tables.contents import Table
from respcli.tables.ids import encode
from respcli.tables.responses import present

#: Excel's own limits, past which XlsxWriter writes nothing.
MAX_ROWS, MAX_COLUMNS = 1_048_575, 16_384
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
#: A header is the page's, or else the column's name in words, unless it is given here.
_HEADERS = {
    "email": "E-mail",
    "points_before": "Points before regrading",
    "mark_before": "Mark before regrading",
    "later_mark": "Mark on a later attempt",
    "mark_even_draw": "Mark with an even draw",
    "total_time": "Seconds in all",
    "mark_with_missed": "With missed quizzes as 0",
    "trend": "Gain on the class, a quiz",
    "direction": "Clear trend",
    "key_check": "Key",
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
    sheets = _sheets(quiz, mastery, names.unique("person", keep="first"), notes)
    sheets = {name: columns for name, columns in sheets.items() if columns}
    for name, columns in sheets.items():
        if len(columns[0].values) > MAX_ROWS or len(columns) > MAX_COLUMNS:
            notes.append(f"The sheet {name} stops at Excel's last row or column.")
    sheets["Notes"] = [_Column("How this was counted", pl.Series([*notes, *_TERMS]), _TEXT)]
    buffer = io.BytesIO()
    # In memory, so that no marks pass through a temporary file; the date keeps the bytes the same.
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})
        for name, columns in sheets.items():
            _add_sheet(book, name, columns, prose=name == "Notes")
    return buffer.getvalue()


def _add_sheet(book: Any, name: str, columns: list[_Column], prose: bool) -> None:
    sheet = book.add_worksheet(name)
    heading = book.add_format({"bold": True, "text_wrap": True, "bottom": 1, "num_format": _TEXT})
    for place, (header, values, style) in enumerate(columns):
        look = book.add_format({"num_format": style, "text_wrap": prose})
        longest = values.str.len_chars().fill_null(0).to_numpy().max() if style == _TEXT else 0
        sheet.set_column(place, place, np.clip(longest, 11, 110 if prose else 45) + 2)
        for row, value in enumerate([header, *values.to_list()]):
            cell = look if row else heading
            if isinstance(value, int | float):
                sheet.write_number(row, place, value, cell)
            elif value and value.startswith("<r>"):  # XlsxWriter would take it for its own markup.
                sheet.write_rich_string(row, place, value[:1], value[1:2], value[2:], cell)
            elif value:
                sheet.write_string(row, place, value, cell)
    sheet.freeze_panes(1, int(not prose))
    if not prose:
        sheet.autofilter(0, 0, len(columns[0].values), len(columns) - 1)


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
        title = on_page[name].title if name in on_page else name.replace("_", " ").capitalize()
        columns.append(_Column(_HEADERS.get(name, title), values, _STYLES.get(name, usual)))
    return columns


def _sheets(
    quiz: Quiz, mastery: float, names: pl.DataFrame, notes: list[str]
) -> dict[str, list[_Column]]:
    """Return each sheet's columns, if it has rows; ``notes`` gains what had to be left out."""
    analysis = quiz.analysis
    listed = pl.col("person").is_in(may_need_help(analysis.students, mastery)["person"].implode())
    sittings, students, contacts = (
        each.join(names, "person", "left", maintain_order="left")
        for each in (quiz.sittings, quiz.students, whom_to_contact(analysis, mastery))
    )
    remarks = item_remarks(quiz, item_findings(quiz))
    marked = quiz.responses.filter("counts").drop_nulls(["credit", "question"])
    # Quizzes share the columns of their items' ids.
    place, ids = encode(quiz.items["id"].gather(marked["question"]))
    points = marked.select("sitting", pl.Series(place), pl.col("points").round(9))
    by_item = _grid(points, sittings.height, ids, _NUMBER, "points by item", notes)
    term = []
    if quiz.is_term:
        marks = quiz.sittings["student", "quiz", "mark"]
        term += _columns(students, _STUDENT)
        term += _grid(marks, students.height, quiz.quiz_names, _SHARE, "marks by quiz", notes)
        term += _columns(
            students.with_columns(average="mark"), "average mark_with_missed trend direction missed"
        )
    return {
        "Marks": _columns(
            sittings.with_columns(may_need_help=listed),
            f"{_STUDENT} assessment points points_available mark points_before mark_before "
            "fell_because later_mark draw_effect mark_even_draw n_unanswered n_unmarked "
            "total_time rod may_need_help",
        ),
        "Contacts": _columns(contacts, f"{_STUDENT} mark reason"),
        "Term": term,
        "Items": _columns(
            quiz.items.with_columns(remarks, item="id", students_marked="n"),
            "item assessment label level pool max_score students_marked n_unanswered easiness "
            "item_rest key_check likely_key median_time time_q25 time_q75 remarks",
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
        "Points": by_item and _columns(sittings, f"{_STUDENT} assessment") + by_item,
        "Summary": _columns(
            analysis.quizzes.rename({"mean": "average"}),
            "assessment n average median sd alpha standard_error n_alpha",
        ),
    }


def _grid(
    cells: pl.DataFrame, rows: int, headers: pl.Series, style: str, what: str, notes: list[str]
) -> list[_Column]:
    """Return a column for each header, from ``cells`` that are a row, a column and a value."""
    if (size := rows * len(headers)) > MAX_CELLS:
        notes.append(f"Students' {what} are left out: they would take {size:,} cells.")
        return []
    row, column, value = (each.to_numpy() for each in cells)
    table = np.full((len(headers), rows), np.nan)
    table[column, row] = value
    values = (pl.Series(each, nan_to_null=True) for each in table)
    return [_Column(*both, style) for both in zip(headers, values, strict=True)]
