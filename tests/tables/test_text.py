import csv
import io
import json
from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from respcli.tables.text import to_csv, to_json


def csv_rows(frame, delimiter=","):
    return list(csv.reader(io.StringIO("".join(to_csv(frame)), newline=""), delimiter=delimiter))


@given(st.text('=+-@ \t\r\n";,a(', min_size=1, max_size=6), st.sampled_from(",;"))
def test_no_cell_or_heading_starts_a_formula(text, delimiter):
    frame = pl.DataFrame([pl.Series("id", ["x"]), pl.Series(text, [text])])
    cells = [cell for row in csv_rows(frame, delimiter) for cell in row]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_formula_keeps_its_text_behind_an_apostrophe_and_is_counted(dtype, caplog):
    frame = pl.DataFrame({"id": pl.Series(["=1+1", "-1+2", "a-b", "007"], dtype=dtype)})
    assert csv_rows(frame)[1:] == [["'=1+1"], ["'-1+2"], ["a-b"], ["007"]]
    assert "2 cells" in caplog.text


def test_negative_numbers_stay_exact_numbers():
    frame = pl.DataFrame({"x": [-0.1 - 0.2, -1e-300], "n": [-3, 4], "text": ["-2.5", "-1e3"]})
    numbers = [[float(cell) for cell in row] for row in csv_rows(frame)[1:]]
    assert numbers == [[-0.1 - 0.2, -3, -2.5], [-1e-300, 4, -1000]]


def test_types_that_csv_lacks_become_text():
    frame = pl.DataFrame(
        {
            "list": [[1.5, None]],
            "span": [timedelta(seconds=65)],
            "bytes": [b"\xff"],
            "stamp": [datetime(2020, 1, 2, 3)],
            "nothing": [None],
        }
    )
    assert csv_rows(frame)[1] == ["[1.5, null]", "PT1M5S", "ff", "2020-01-02T03:00:00.000000", ""]
    assert json.loads("".join(to_json(frame)))[0]["list"] == [1.5, None]


@pytest.mark.parametrize("rows", [0, 1, 100_001])
def test_json_gives_back_the_rows(rows):
    frame = pl.select(n=pl.int_range(rows)).with_columns(id=pl.lit('=a\n"b"'), x=-0.1)
    assert json.loads("".join(to_json(frame))) == frame.to_dicts()
    assert len(csv_rows(frame)) == rows + 1


def test_no_control_character_passes_but_tabs_and_line_ends():
    frame = pl.DataFrame({"\x1b]0;x\x07": ["\x1b[2J\x9b1m\x7f", "a\r\nb\tc\rd"]})
    assert csv_rows(frame) == [[r"\x1b]0;x\x07"], [r"\x1b[2J\x9b1m\x7f"], ["a\r\nb\tc\\rd"]]
    text = "".join(to_json(frame))
    assert text.replace("\n", "").isprintable()
    assert json.loads(text) == frame.to_dicts()
