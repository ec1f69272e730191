"""A calibration's curves and scoring, and item values from elsewhere, against the formulas."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

from respcli.errors import InputError
from respcli.exam.calibration.result import Calibration
from respcli.tables.kinds.calibration import CALIBRATION
from respcli.tables.table import from_parquet

ABILITY = np.linspace(-3, 3, 7)
STEPS = {"item": ["a", "b"], "discrimination": 1.5, "step_1": [-1.0, 0.5], "step_2": [2.0, None]}


def chances(columns):
    return np.exp(Calibration.of(pl.DataFrame(columns)).log_probabilities(ABILITY))


def rows(item, score):
    return pl.DataFrame({"person": map(str, range(len(score))), "item": item, "score": score})


def test_values_as_users_save_them_give_the_2pl():
    frame = {
        "Item": [10.0, 2.0, 3.0],
        "discrimination": ["1,5", "2", ""],
        "difficulty": [1, 0, None],
    }
    calibration = Calibration.of(pl.DataFrame(frame))

    assert calibration.items["item"].to_list() == ["2", "3", "10"]
    assert (calibration.facts.model, calibration.facts.population.ability_sd) == ("2pl", 1)
    assert calibration.has_scores.tolist() == [True, False, True]
    assert not calibration.has_times.any()
    expected = expit([2 * ABILITY, 0 * ABILITY, 1.5 * (ABILITY - 1)])
    assert chances(frame)[:, 1] == pytest.approx(expected)


def test_difficulties_alone_are_rasch_and_guessing_is_a_floor():
    assert chances({"item": "a", "difficulty": 1})[0, 1] == pytest.approx(expit(ABILITY - 1))
    frame = {"item": ["a", "b"], "discrimination": 2, "intercept": 1, "guessing": [0.25, 0]}
    plain = expit(2 * ABILITY + 1)
    assert chances(frame)[:, 1] == pytest.approx(np.array([0.25 + 0.75 * plain, plain]))


def test_steps_are_where_neighbouring_categories_are_equally_likely():
    three, two = chances(STEPS)
    sums = np.cumsum([0 * ABILITY, ABILITY + 1, ABILITY - 2], axis=0)
    assert three == pytest.approx(softmax(1.5 * sums, axis=0))
    assert two[1:] == pytest.approx(np.array([expit(1.5 * (ABILITY - 0.5)), 0 * ABILITY]))


def test_rows_are_scored_as_the_calibration_did():
    ids = pl.Series(["a", "b", "new"])
    table = rows(["a"] * 4 + ["b", "new", "new"], [0.0, 0.5, 1, None, 1, 0.5, 1])
    data = Calibration.of(pl.DataFrame(STEPS)).sittings(table, ids)
    assert data.category.tolist() == [0, 1, 2, 0, 1, 0, 1]
    assert np.flatnonzero(data.correct).tolist() == [2, 4, 6]
    assert not data.timed.any()


def test_partial_scores_that_a_stored_calibration_never_saw_are_refused():
    stored = Path(__file__).parent.parent / "stored" / "v1" / "calibration.parquet"
    table = from_parquet(stored.read_bytes(), "stored")
    later = rows("i0001", [0.5] * 3 + [1.0] * 7)
    with pytest.raises(InputError, match="30% of scores are partial"):
        Calibration.of(table).sittings(later)
    steps = [{"options": {"correct_at": 1.0}}]
    given = replace(table, info=table.info | {"partial_share": None}, steps=steps)
    assert Calibration.of(CALIBRATION.migrations[1](given)).sittings(later).correct.sum() == 7


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_calibration_that_lost_its_baseline_is_refused_and_its_values_are_a_bank(version):
    path = Path(__file__).parent.parent / "stored" / version / "calibration.parquet"
    table, values = from_parquet(path.read_bytes(), "stored"), pl.col("item", "^time_[id].*[yn]$")
    with pytest.raises(InputError, match="lost its metadata"):
        Calibration.of(pl.read_parquet(path))
    with pytest.raises(InputError, match="lost its columns"):
        Calibration.of(replace(table, frame=table.frame.select(values)))
    bank = Calibration.of(table.frame.select(values))
    assert Calibration.of(bank).has_times.all()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"time_intensity": 4}, "one of time_intensity and time_discrimination"),
        ({"discrimination": 1}, "no difficulty or intercept"),
        ({"discrimination": 1, "difficulty": 0, "guessing": 25}, "Give it as a chance"),
        ({"discrimination": 1, "step_1": None, "step_2": 1}, "steps that do not run"),
        ({"discrimination": 1, "difficulty": 1, "step_1": 1, "step_2": -1}, "contradicts step_1"),
        ({"discrimination": 1, "step_1": 1, "guessing": 0.2}, "fitted under one"),
        ({"discrimination": 1, "step_1": 1, "step_2": 2, "cut_1": 0.5}, "fewer cuts than steps"),
        ({"difficulty": None}, "holds no item values"),
    ],
)
def test_faulty_values_get_a_message(columns, message):
    with pytest.raises(InputError, match=message):
        Calibration.of(pl.DataFrame({"item": "a"} | columns))


def test_using_a_calibration_does_not_import_jax():
    program = (
        "import sys, polars; from respcli.exam.calibration.result import Calibration;"
        f"Calibration.of(polars.DataFrame({STEPS})).log_probabilities([0]);"
        "sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
