"""`verify --monte-carlo` on the credential exam: other seeds pass, and other decisions fail."""

from dataclasses import replace

import polars as pl
import pytest

from benchmarks import real_data
from respcli import api


@pytest.fixture(scope="module")
def runs(shared):
    exam = real_data.credential()
    return [api.run_exam(exam, by="Cent_id", seed=seed).tables for seed in (1, 2)]


def test_two_sound_runs_agree(runs):
    for name, table in runs[0].items():
        assert api.compare(table, runs[1][name], monte_carlo=True).differences == [], name
    assert not api.compare(runs[0]["persons"], runs[1]["persons"]).agree


def strongest(value, name):
    return pl.when(pl.col("p_value").rank("ordinal") == 1).then(value).otherwise(name)


@pytest.mark.parametrize(
    ("table", "name", "change"),
    [
        ("persons", "evidence", -pl.col("evidence")),
        ("items", "evidence", -pl.col("evidence")),
        ("persons", "finding", pl.lit("none")),
        ("persons", "finding", strongest(pl.lit("none"), "finding")),
        ("persons", "flagged", strongest(False, "flagged")),
        ("persons", "unusual", pl.lit(False)),
        ("pairs", "flagged", strongest(False, "flagged")),
        ("groups", "flagged", strongest(~pl.col("flagged"), "flagged")),
    ],
)
def test_another_decision_is_found_whatever_else_changed(runs, table, name, change):
    ours, theirs = runs[0][table], runs[1][table]
    frame = theirs.frame.with_columns(change.alias(name), pl.col("^n_fast$") + 1)
    found = api.compare(ours, replace(theirs, frame=frame), monte_carlo=True).differences
    assert any(line.startswith(f"{name} in") for line in found), found
