"""Input past a limit, and damaged input, get a message and never a traceback."""

import gzip
import io
import random
import zipfile
from contextlib import suppress

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from respcli.errors import InputError
from respcli.ingest import limits
from respcli.ingest.pipeline import ingest
from respcli.tables.table import Table, to_parquet
from tests.ingest.damage import damage


def test_too_many_columns(read):
    with pytest.raises(InputError, match="limit of 20,000 columns"):
        read("a," * limits.MAX_COLUMNS + "a\n")


@pytest.mark.parametrize("limit, what", [("ROWS", "rows"), ("CELLS", "cells"), ("BYTES", "bytes")])
@pytest.mark.parametrize("writer", ["write_csv", "write_parquet", "write_ndjson"])
def test_too_large_a_table(tmp_path, monkeypatch, limit, what, writer):
    getattr(pl.DataFrame({"person": range(30), "item": 1}), writer)(tmp_path / "table")
    monkeypatch.setattr(limits, f"MAX_{limit}", 20)
    with pytest.raises(InputError, match=f"limit of 20 {what}"):
        ingest(tmp_path / "table")


def test_archives_that_unpack_too_far(read, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", 1000)
    zeros, buffer = bytes(2_000_000), io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", zeros)
    for packed in (gzip.compress(zeros), buffer.getvalue()):
        with pytest.raises(InputError, match="unpacked bytes"):
            read(packed)


def test_a_workbook_with_a_cell_in_the_far_corner(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "person")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="cells in a workbook"):
        ingest(tmp_path / "far.xlsx")


@pytest.mark.parametrize(
    "document", ["[" * 100_000, '{"verb":' + '{"a":' * 100_000, "<a>" * 100_000], ids=len
)
def test_deep_nesting(read, document):
    with pytest.raises(InputError, match="64 levels of nesting"):
        read(document)


def test_brackets_in_json_strings_are_not_nesting(read):
    assert read('{"person": "\\\\", "item": "\\"' + "[" * 100 + '"}').height == 1


def test_xml_entities_are_refused(read):
    with pytest.raises(InputError, match="cannot be read as XML"):
        read('<!DOCTYPE a [<!ENTITY b "c">]><assessmentResult>&b;</assessmentResult>')


@pytest.mark.parametrize(
    "name",
    [
        *("long.csv", "wide.csv", "events.csv", "moodle_steps.csv", "moodle_grades.csv"),
        *("canvas_analysis.csv", "canvas_events.jsonl", "qti.xml", "xapi.jsonl"),
    ],
)
def test_damaged_samples(samples, write, name):
    rng, outcomes = random.Random(name), set()
    companions = [samples / "canvas_analysis.csv"] if name == "canvas_events.jsonl" else []
    for _ in range(30):
        path = write(damage((samples / name).read_bytes(), rng))
        try:
            ingest([path, *companions], format="events" if name == "events.csv" else None)
            outcomes.add("read")
        except InputError as error:
            assert "\n" not in str(error).split('"')[0]
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


CELLS = st.sampled_from(
    ["", "1", "0", "NA", "-3", "1e999", "1:05", "0,5", "2030-03-01", "x", "9" * 30]
)
ROLES = st.sampled_from(["score", "time", "order", "timestamp", "attempt", "answer", "key", "age"])


@settings(max_examples=100)
@given(
    st.dictionaries(ROLES, st.lists(CELLS, min_size=3, max_size=3), max_size=3),
    st.sampled_from(["table", "events"]),
    st.sampled_from([None, "first", "best", "last-row"]),
)
def test_any_cells_give_a_valid_table_or_a_message(cells, format, attempt):
    frame = pl.DataFrame({"person": ["a", "a", "a"], "item": ["1", "2", "2"], **cells})
    with suppress(InputError):
        responses = ingest(frame, format=format, attempt=attempt)
        assert responses["item"].is_unique().all()
        assert to_parquet(Table(responses))
