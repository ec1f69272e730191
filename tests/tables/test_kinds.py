from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import pytest

from respcli.errors import InputError
from respcli.tables import kinds
from respcli.tables.compare import compare
from respcli.tables.ids import as_ids
from respcli.tables.kinds.facts import from_info, to_info
from respcli.tables.kinds.kind import NUMBER, TEXT, Kind, columns
from respcli.tables.table import from_parquet, read_table

STORED = sorted(Path(__file__).parents[1].glob("stored/v1/*.parquet"))
each_stored = pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)


@dataclass(frozen=True)
class Inner:
    values: list[float]
    n: int


@dataclass(frozen=True)
class Outer:
    method: Literal["a", "b"]
    inner: Inner
    shift: float | None = None


def test_facts_go_to_json_and_back():
    info = to_info(Outer("a", Inner(np.array([1.0, 2.5]), np.int64(3)), np.nan))
    assert info == {"method": "a", "inner": {"values": [1.0, 2.5], "n": 3}, "shift": None}
    assert from_info(Outer, info | {"later": 1}, "t") == Outer("a", Inner([1.0, 2.5], 3))


@pytest.mark.parametrize(
    ("info", "named"),
    [
        ({}, "method"),
        ({"method": "c", "inner": {"values": [], "n": 1}}, "method"),
        ({"method": "a", "inner": {"values": [1, "2"], "n": 1}}, "inner.values.1"),
    ],
)
def test_damaged_facts_are_named(info, named):
    with pytest.raises(InputError, match=f'facts of the calibration .*"{named}"'):
        from_info(Outer, info, "the calibration")


def test_a_frame_takes_its_kinds_shape():
    declared = columns("id", TEXT) | columns("step_* x", NUMBER) | columns("y", TEXT, optional=True)
    kind = Kind("k", declared, ("id",), ("id",))
    shaped = kind.shaped(pl.DataFrame({"step_1": [np.nan], "step_2": [2], "id": [7], "z": [0]}))
    assert shaped.rows(named=True) == [{"id": "7", "step_1": None, "step_2": 2.0, "x": None}]
    assert kind.shaped(pl.DataFrame()).schema == {"id": TEXT, "x": NUMBER}


@each_stored
def test_a_stored_table_is_known_by_its_columns_and_has_its_facts(path):
    table = from_parquet(path.read_bytes(), path.name)
    kind = kinds.recognised(table.frame.columns)
    assert kind.name == table.kind
    if kind.facts:
        assert isinstance(from_info(kind.facts, table.info, path.name), kind.facts)


@each_stored
def test_no_column_and_no_fact_goes_unjudged(path, unjudged):
    assert unjudged(read_table(path)) == []


@pytest.mark.parametrize("factor", [10, 1.5, 0.5])
def test_a_calibration_with_other_honest_spreads_does_not_verify(factor):
    table = read_table(STORED[0].with_name("calibration.parquet"))
    other = replace(table, frame=table.frame.with_columns(pl.col("^honest_sd_.*$") * factor))
    assert "honest_sd_" in compare(table, other, monte_carlo=True).differences[0]


def test_ids_stored_as_floats_become_the_text_that_was_typed():
    floats = pl.Series("^id$", [7.0, 1.5, -0.0, 2e16, 20300000001.0, np.nan, None])
    assert as_ids(floats).to_list() == ["7", "1.5", "0", "2" + "0" * 16, "20300000001", None, None]
    assert as_ids(floats).name == "^id$"
    assert as_ids(pl.Series(["7.0", "007"])).to_list() == ["7.0", "007"]
