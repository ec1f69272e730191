"""Files of format version 1, made from simulated data, must open whole in every later release."""

import json
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest

from respcli import api
from respcli.tables import kinds

FOLDER = Path(__file__).with_name("v1")
QUIZ_KINDS = ["time_fit", "score_fit", "draws", "effects"]
EXAM_KINDS = ["responses", "calibration", "calibration_persons", "persons", "items", "residuals"]
EXAM_KINDS += ["pairs", "groups", "power", "truth"]


def stored(kind):
    return api.read_table(FOLDER / f"{kind}.parquet")


@pytest.mark.parametrize("kind", QUIZ_KINDS + EXAM_KINDS)
def test_each_kind_opens_whole(kind):
    plain = pq.ParquetFile(FOLDER / f"{kind}.parquet")
    header = json.loads(plain.metadata.metadata[b"respcli"])
    table = stored(kind)

    assert header["format_version"] == 1
    assert (table.kind, table.steps) == (kind, header["steps"])
    assert table.frame.height
    # A migration may add columns and reshape facts, and loses no column.
    assert table.frame.select(plain.schema_arrow.names).equals(pl.from_arrow(plain.read()))
    assert table.info.keys() >= header["info"].keys()
    assert kinds.declared()[kind].migrations or table.info == header["info"]


def test_a_stored_calibration_still_finds_the_planted_cases():
    calibration = api.Calibration(stored("calibration").frame, stored("calibration").info)
    persons = api.flag(stored("responses").frame, calibration).persons
    planted = stored("truth").frame.filter(pl.col("parameter").is_in(["preknowledge", "ring"]))
    assert set(persons.filter("flagged")["person"]) == set(planted["id"])


@pytest.mark.parametrize(("names", "shown"), [(QUIZ_KINDS, "study_time"), (EXAM_KINDS, "c01")])
def test_stored_tables_still_make_a_report(names, shown):
    assert shown in api.build_report(map(stored, names)).html()
