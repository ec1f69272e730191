import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from respcli.errors import InputError
from respcli.tables import kinds
from respcli.tables.table import FORMAT_VERSION, Table, from_parquet, read_table, to_parquet

FRAME = pl.DataFrame({"person": ["007", "7"], "time": [1.5, None]})
TABLE = Table(FRAME, "responses", {"n": 2}, [{"command": "ingest", "options": {}}])


def with_metadata(text):
    buffer = io.BytesIO()
    FRAME.write_parquet(buffer, metadata={"respcli": text})
    return buffer.getvalue()


def test_another_reader_finds_the_rows_and_the_header():
    file = pq.ParquetFile(io.BytesIO(to_parquet(TABLE)))
    header = json.loads(file.metadata.metadata[b"respcli"])
    assert file.read().to_pydict() == FRAME.to_dict(as_series=False)
    assert (header["kind"], header["format_version"]) == ("responses", 3)
    assert from_parquet(to_parquet(TABLE), "t").header == header


def test_chunks_leave_no_trace_in_the_bytes():
    frame = pl.select(n=pl.int_range(300_000))
    pieces = pl.concat(frame.iter_slices(70_001), rechunk=False)
    assert to_parquet(Table(pieces)) == to_parquet(Table(frame))


def test_a_newer_format_is_refused_by_name():
    newer = json.dumps({"format_version": FORMAT_VERSION + 1, "all else": "changed"})
    with pytest.raises(InputError, match="new.parquet has format version 4.*Upgrade"):
        from_parquet(with_metadata(newer), "new.parquet")


@pytest.mark.parametrize(("version", "info"), [(1, {"count": 2}), (2, {"n": 2})])
def test_only_a_table_of_an_earlier_format_is_migrated(version, info, monkeypatch):
    migrations = {1: lambda table: replace(table, info={"count": table.info["n"]})}
    kind = replace(kinds.declared()["responses"], migrations=migrations)
    monkeypatch.setitem(kinds.declared(), "responses", kind)
    stored = with_metadata(json.dumps(TABLE.header | {"format_version": version}))
    table = from_parquet(stored, "t")
    assert table.info == from_parquet(to_parquet(table), "t").info == info


@pytest.mark.parametrize(
    "text",
    [
        "not json",
        "[]",
        "[" * 100_000,
        json.dumps(TABLE.header | {"steps": [1]}),
        json.dumps(TABLE.header | {"steps": [{"command": "x", "inputs": [{}]}]}),
        json.dumps(TABLE.header | {"info": {"x": float("nan")}}),
        json.dumps(TABLE.header | {"format_version": float("inf")}),
    ],
    ids=lambda text: text[-20:],
)
def test_damaged_metadata_is_refused(text):
    with pytest.raises(InputError, match="damaged respcli metadata"):
        from_parquet(with_metadata(text), "t")


def test_a_table_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr("respcli.tables.table.MAX_CELLS", 3)
    with pytest.raises(InputError, match="limit of 3 cells"):
        from_parquet(to_parquet(TABLE), "t")


def test_a_table_cut_short_anywhere_is_refused():
    data = to_parquet(TABLE)
    for length in range(0, len(data), 7):
        with pytest.raises(InputError):
            from_parquet(data[:length], "standard input")


@pytest.mark.parametrize("kind", ["calibration", "responses"])
def test_no_flipped_bit_changes_a_table_unnoticed(kind, capfd):
    table = read_table(Path(__file__).parents[1] / f"stored/v1/{kind}.parquet")
    data = to_parquet(table)
    seal = data.index(b"respcli seal")
    anywhere = np.random.default_rng(1).choice(8 * len(data), 1000, replace=False)
    # The seal cannot guard itself or the way to the footer, so all of those bits are tried.
    edges = [
        *range(32),
        *range(8 * seal, 8 * (seal + 24)),
        *range(8 * len(data) - 64, 8 * len(data)),
    ]
    for bit in [*anywhere, *edges]:
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        try:
            read = from_parquet(bytes(flipped), "c.parquet")
        except InputError as error:
            assert str(error).startswith("c.parquet is damaged")
        else:
            assert read.frame.equals(table.frame) and read.header == table.header
    assert capfd.readouterr().err == ""


def test_a_table_edited_elsewhere_reads_with_the_metadata_that_it_carried_along():
    edited = io.BytesIO()
    original = pq.ParquetFile(io.BytesIO(to_parquet(TABLE)))
    rows = original.read().slice(1).replace_schema_metadata(original.metadata.metadata)
    pq.write_table(rows, edited)
    table = from_parquet(edited.getvalue(), "t")
    assert table.frame.equals(FRAME[1:])
    assert table.header == TABLE.header
    assert table.edited and not from_parquet(to_parquet(TABLE), "t").edited
