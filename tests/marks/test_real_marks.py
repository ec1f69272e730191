"""Marks against platforms' own totals and published figures."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from benchmarks import wrong_keys
from respcli import api

SAMPLES = Path(__file__).parent.parent / "ingest/samples"


@pytest.mark.parametrize(
    ("name", "totals"), [("canvas_analysis.csv", [2, 1]), ("moodle_grades.csv", [1, 0])]
)
def test_points_are_the_totals_in_the_sample_exports(name, totals):
    assert api.marks(api.ingest(SAMPLES / name)).marks["points"].to_list() == totals


def test_points_are_moodles_own_but_for_its_rounding(shared):
    path = shared / "formats/moodle/grades-report.csv"
    own = pl.read_csv(path, infer_schema=False).rename({"Email address": "person"})
    both = api.marks(api.ingest(path)).marks.join(own, on="person")
    totals = both.group_by("person").agg(
        ((pl.col("points") - pl.col("Grade/10.00").cast(float)).abs() < 0.0101).any()
    )
    assert totals.height > 10 and totals["points"].all()


def test_the_concept_inventory_has_its_published_alpha_and_mean(shared):
    key = pl.read_csv(shared / "data/hci_key.csv")
    answers = pl.read_csv(shared / "data/hci_answers.csv").select(key["item"].to_list())
    responses = answers.with_row_index("person").unpivot(
        index="person", variable_name="item", value_name="answer"
    )
    result = api.marks(responses, key=key)
    assert result.info["alpha"] == pytest.approx(0.715, abs=0.0005)
    assert result.marks["points"].mean() == pytest.approx(12.21, abs=0.005)


@pytest.mark.parametrize("size", [12, 30])
def test_few_real_classes_have_a_correct_key_questioned(shared, size):
    everyone, key = wrong_keys.concept_inventory(shared / "data")
    rng = np.random.default_rng(size)
    classes = np.array([rng.permutation(everyone)[:size] for _ in range(200)])
    for each in (classes, wrong_keys.neighbours(everyone, size, size // 3)):
        assert wrong_keys.false_alarms(each, key, with_answers=True) <= 0.1
