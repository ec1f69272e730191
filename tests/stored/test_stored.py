"""Files that earlier releases wrote, from simulated data, must open whole in every later one."""

import json
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest

from respcli import api
from respcli.tables import kinds

FOLDER = Path(__file__).parent
FITS = ["time_fit", "score_fit", "draws", "effects"]
MARKS = ["quiz_responses", "marks", "item_marks", "option_marks", "pools", "term_marks"]
EXAM = ["responses", "calibration", "calibration_persons", "persons", "items", "residuals"]
EXAM += ["pairs", "groups", "power", "truth"]
NAMES = {1: FITS + EXAM, 2: FITS + EXAM + MARKS}


def stored(version, name):
    return api.read_table(FOLDER / f"v{version}" / f"{name}.parquet")


@pytest.mark.parametrize(("version", "name"), [(v, name) for v in NAMES for name in NAMES[v]])
def test_each_kind_opens_whole(version, name):
    plain = pq.ParquetFile(FOLDER / f"v{version}" / f"{name}.parquet")
    header = json.loads(plain.metadata.metadata[b"respcli"])
    table, kind = stored(version, name), name.removeprefix("quiz_")

    assert header["format_version"] == version
    assert (table.kind, table.steps, table.edited) == (kind, header["steps"], False)
    assert table.frame.height
    # A migration may add columns and reshape facts, and loses no column.
    assert table.frame.select(plain.schema_arrow.names).equals(pl.from_arrow(plain.read()))
    assert table.info.keys() >= header["info"].keys()
    assert kinds.declared()[kind].migrations or table.info == header["info"]


@pytest.mark.parametrize("own", [False, True])
def test_flags_of_format_1_learn_from_their_steps_whether_they_had_a_baseline(own):
    def step(command, digest, *more):
        return {"command": command, "inputs": [{"role": "input", "digest": digest}, *more]}

    early = "late" if own else "early"
    calibration = {"role": "calibration", "steps": [step("calibrate-rt", early)]}
    baseline = [] if own else [{"role": "baseline", "digest": early}]
    for made in (step("flag", "late", calibration), step("run exam", "late", *baseline)):
        table = api.Table(pl.DataFrame(), "items", steps=[made])
        assert kinds.declared()["items"].migrations[1](table).info.get("own_baseline", False) == own


@pytest.mark.parametrize("version", NAMES)
def test_a_stored_calibration_still_finds_the_planted_cases(version):
    persons = api.flag(stored(version, "responses"), stored(version, "calibration")).persons
    truth = stored(version, "truth").frame
    planted = truth.filter(pl.col("parameter").is_in(["preknowledge", "ring"]))
    assert set(persons.filter(pl.col("flagged") | pl.col("unusual"))["person"]) == set(
        planted["id"]
    )
    assert set(planted.filter(parameter="ring")["id"]) <= set(persons.filter("flagged")["person"])


@pytest.mark.parametrize(
    ("version", "names", "shown"),
    [
        (1, FITS, "study_time"),
        (1, EXAM, "c01"),
        (2, FITS, "study_time"),
        (2, EXAM, "c01"),
        (2, MARKS, "week3"),
    ],
)
def test_stored_tables_still_make_a_report(version, names, shown):
    assert shown in api.build_report(stored(version, name) for name in names).html()
