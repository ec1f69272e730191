import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from respcli.errors import InputError
from respcli.simulate.planting import Scenario, halves, plant
from respcli.simulate.power import auc, power
from respcli.tables.table import Table, to_parquet

ranks = st.lists(st.integers(0, 9), min_size=1, max_size=20).map(np.array)


@given(ranks, ranks)
def test_auc_is_the_mann_whitney_statistic(cheaters, others):
    wins = stats.mannwhitneyu(cheaters, others).statistic
    assert auc(cheaters, others) == pytest.approx(wins / len(cheaters) / len(others))


def test_planting_changes_the_known_responses_alone(exam):
    case = plant(exam.late, Scenario(10, 4, 0.5), 0.05, np.random.default_rng(1))
    touched = case.responses["time"] != exam.late["time"]
    after, before = case.responses.filter(touched), exam.late.filter(touched)

    assert after["person"].value_counts()["count"].to_list() == [4] * 20
    assert (after["time"] == before["time"] / 2).all()
    assert (after["score"] >= before["score"]).all()
    assert case.responses.filter(~touched).equals(exam.late.filter(~touched))
    assert case.responses.filter(score=1).select("item", "answer").n_unique() == 111


def test_halves_split_persons_not_rows(exam):
    early, late = halves(exam.late, np.random.default_rng(1))
    assert early["person"].n_unique() == late["person"].n_unique() == 200
    assert not set(early["person"]) & set(late["person"])


def test_too_small_a_baseline_is_refused(exam):
    with pytest.raises(InputError, match="at least 100 persons"):
        power(exam.early.head(111 * 20))


def test_the_command_shows_the_default_beating_the_papers_count(respcli, exam):
    baseline = to_parquet(Table(exam.early.filter(pl.col("position") <= 60)))
    result = respcli("power", "--leaked", 10, "--time-factor", 0.4, stdin=baseline).frame
    found = dict(result.filter(leaked=10).select("method", "found").rows())

    assert found["combined"] > 0.9 > 0.5 > found["paper"]
    assert result["falsely_flagged"].max() < 0.02
    assert result.filter(leaked=0)["found"].null_count() == 2
