"""The same table, however it was saved."""

import gzip
import io
import json
import zipfile
from datetime import datetime, time

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import rdata
import xlsxwriter

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest

CLEAN = "person,item,score,time\n007,Q1,0.5,1241.25\n8,Q1,1,20\n"
ROWS = [("007", "Q1", 0.5, 1241.25), ("8", "Q1", 1, 20)]
RECORDS = [dict(zip(("person", "item", "score", "time"), row, strict=True)) for row in ROWS]


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "capitals": CLEAN.upper(),
    "padded": CLEAN.replace(",", ", ").replace("Q1", '"Q1"'),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "thousands point": "person;item;score;time\n007;Q1;0,5;1.241,25\n8;Q1;1;20\n",
    "thousands comma": CLEAN.replace("1241.25", '"1,241.25"'),
    "empty rows": "\n" + CLEAN.replace("\n8", "\n,,,\n\n  \n8") + ",,,\n\n",
    "title": "Quiz 3, spring\nExported,2030-03-01\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "Who,What,Result,Result\n" + CLEAN,
    "totals": CLEAN + "Total,,1.5,1261.25\n",
    "empty column": CLEAN.replace("\n", ",\n"),
    "line break in the header": CLEAN.replace("time", '"Response\ntime"'),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "zip": zipped({"a.csv": CLEAN, "__MACOSX/._a.csv": "\0"}),
    "JSON Lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "JSON array": json.dumps(RECORDS, indent=1),
}


@pytest.mark.parametrize("how", SAVED)
def test_every_way_of_saving_gives_the_same_rows(read, how):
    assert read(SAVED[how]).rows() == ROWS


def test_a_decimal_comma_in_one_column_settles_the_thousands_in_another(read):
    assert read("person;item;score;time\na;1;0,5;1.241\n")["time"].item() == 1241


@pytest.mark.parametrize(
    "stamp",
    [
        "2030-03-14T09:05:00",
        "2030-03-14 09:05",
        "2030-03-14T09:05:00.000Z",
        "2030-03-14T03:05:00-06:00",
        "2030-03-14 09:05:00 UTC",
        "14/03/2030 09:05",
        "3/14/30 9:05 AM",
        "14.03.2030 09:05:00",
        "14 March 2030 9:05 AM",
        "Thursday, 14 March 2030, 9:05 AM",
        "Mar 14, 2030 09:05",
    ],
)
def test_dates_in_every_spelling(read, stamp):
    frame = read(f'person,item,timestamp\na,1,"{stamp}"\n')
    assert frame["timestamp"].item() == datetime(2030, 3, 14, 9, 5)


def test_one_date_settles_day_and_month_for_the_rest(read):
    frame = read("person,item,date\na,1,03/04/2030\na,2,03/14/2030\n")
    assert frame["timestamp"][0] == datetime(2030, 3, 4)


@pytest.mark.parametrize(
    "contents, message",
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        (CLEAN + "9,Q1,1", "row 4: 3 cells"),
        (CLEAN + "9,Q1,0,5,20\n", "row 4: 5 cells"),
        ('person,item,note\na,1,"open\nb,1,x\n', "row 2: a quote is never closed"),
        ("person,item,score,score\na,1,1,0\n", 'two columns "score"'),
        ("id,y1,y1,y2\na,1,0,1\n", 'two columns "y1"'),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be read as an archive"),
        ("person,item\né,1\n".encode("cp1252"), "--encoding"),
    ],
)
def test_a_broken_file_is_refused(read, contents, message):
    with pytest.raises(InputError, match=message):
        read(contents)


def test_nested_json_fields_have_dotted_names(read):
    line = json.dumps({"user": "a", "event": {"problem": "p", "grade": 1}})
    frame = read(line, col={"item": "event.problem", "score": "event.grade"})
    assert frame.rows() == [("a", "p", 1)]


def test_a_workbook_with_a_cover_sheet_a_title_and_typed_cells(tmp_path):
    path = tmp_path / "quiz.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Cover").write(0, 0, "Quiz 3")
        sheet = book.add_worksheet("Responses")
        sheet.write(0, 0, "Spring")
        sheet.write_row(2, 0, ["person", "item", "score", "time", "timestamp"])
        sheet.write_row(3, 0, ["007", 1, True])
        sheet.write_datetime(3, 3, time(0, 1, 5), book.add_format({"num_format": "mm:ss"}))
        sheet.write_datetime(3, 4, datetime(2030, 3, 1, 9), book.add_format({"num_format": 22}))
        sheet.write_row(5, 0, [8, 1, 0.25, 20])
        items = book.add_worksheet("Items")
        items.write_row(0, 0, ["item", "bloom"])
        items.write_row(1, 0, [1, "Apply"])
    assert ingest(path, items=f"{path}#Items").drop("order").rows() == [
        ("007", "1", 1, 65, datetime(2030, 3, 1, 9), "Apply"),
        ("8", "1", 0.25, 20, None, "Apply"),
    ]
    with pytest.raises(InputError, match="Cover, Responses, Items"):
        ingest(f"{path}#Marks")


def test_spss_with_declared_missing_codes(tmp_path):
    table = pd.DataFrame({"id": [1001.0], "y1": [1.0], "y2": [9.0], "y3": [0.0]})
    pyreadstat.write_sav(table, tmp_path / "a.sav", missing_ranges={"y2": [9.0]})
    assert ingest(tmp_path / "a.sav").rows() == [("1001", "1", 1, 1), ("1001", "3", 0, 3)]


def test_r_data_with_a_frame_or_a_pair_of_matrices(tmp_path):
    rdata.write_rds(tmp_path / "a.rds", pd.DataFrame(RECORDS).astype({"person": "O", "item": "O"}))
    assert ingest(tmp_path / "a.rds").rows() == ROWS
    path = tmp_path / "a.RData"
    matrices = {"Y": [[1.0, 0.0], [0.0, 0.0]], "RT": [[20.0, 30.0], [40.0, 50.0]]}
    rdata.write_rda(path, {name: pd.DataFrame(rows).to_numpy() for name, rows in matrices.items()})
    with pytest.raises(InputError, match="Y, RT"):
        ingest(path)
    assert ingest(f"{path}#Y", times=f"{path}#RT").row(1) == ("1", "2", 0, 30, 2)


def test_typed_columns_of_a_frame():
    frame = pl.DataFrame({"person": [7], "item": ["a"], "score": [True], "time": [65_000]})
    typed = frame.cast({"item": pl.Categorical, "time": pl.Duration("ms")})
    assert ingest(typed).rows() == [("7", "a", 1, 65)]
