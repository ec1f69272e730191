"""Partial credit as ordered categories."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro.distributions import OrderedLogistic

from benchmarks.quiz_coverage import COVARIATES, with_partial_credit
from respcli.quiz.mixed.categories import MOST_CATEGORIES, categorise
from respcli.quiz.mixed.fit import fit_score
from respcli.quiz.mixed.model import cumulative_logit
from respcli.quiz.rod import add_rod
from respcli.simulate.quiz import simulate_quiz


def test_the_likelihood_is_numpyros_ordered_logistic(jax_configured):
    predictor, gaps = np.linspace(-12, 12, 9), np.array([0.05, 2.0, 0.7])
    plain = OrderedLogistic(predictor, np.array([-2.75, -2.7, -0.7, 0.0]))
    found = [cumulative_logit(np.full(9, float(k)), predictor, gaps) for k in range(6)]
    assert np.array(found[:5]) == pytest.approx(np.log(plain.probs.T), abs=1e-7)
    assert np.exp(found[5]) == pytest.approx(1 - np.exp(found[4]))


@pytest.mark.parametrize("right_or_wrong", [[], ["Q01", "Q02", "Q04", "Q07", "Q08", "Q11"]])
def test_the_truth_is_recovered_whichever_items_give_partial_credit(right_or_wrong):
    responses, truth = with_partial_credit(*simulate_quiz(250, seed=5), seed=5)
    score = pl.col("score")
    table = add_rod(responses).with_columns(
        pl.when(pl.col("item").is_in(right_or_wrong)).then(score.floor()).otherwise(score)
    )
    fit = fit_score(table, covariates=COVARIATES)
    both = fit.summary.join(truth.filter(id="score"), left_on="term", right_on="parameter")
    assert both.height == fit.summary.height == 15
    assert ((both["mean"] - both["value"]).abs() < 3.5 * both["sd"]).all()
    assert [each["lowest"] for each in fit.info["categories"]] == [0, 0.25, 0.5, 1]
    assert fit.info["correct_at"] is None
    assert all(0.005 < check["p"] < 0.995 for check in fit.info["checks"])
    assert any("6 items with no partial" in note for note in fit.info["notes"]) == bool(
        right_or_wrong
    )


@given(st.lists(st.integers(0, 40), min_size=1, max_size=80))
def test_categories_are_few_and_keep_the_order_of_scores(points):
    scores = np.sort([0, 20, *points]) / 40
    codes, described = categorise(scores, np.zeros(len(scores), int), slice(None), [])
    assert 2 <= len(described) <= MOST_CATEGORIES
    assert (np.diff(codes) >= 0).all()
    for code, category in enumerate(described):
        inside = (scores >= category.lowest) & (scores <= category.highest)
        assert (inside == (codes == code)).all()
        assert category.share == pytest.approx(inside.mean())


def test_no_category_is_empty_when_only_right_or_wrong_items_have_zeros():
    scores = np.concatenate([np.repeat([0.0, 1.0], 30), np.repeat([0.5, 0.75, 1.0], 20)])
    codes, described = categorise(scores, np.repeat([0, 1], 60), slice(None), [])
    assert [(each.lowest, each.highest) for each in described] == [
        (0, 0.5),
        (0.75, 0.75),
        (1, 1),
    ]
    assert codes.tolist() == [3] * 30 + [2] * 30 + [0] * 20 + [1] * 20 + [2] * 20
