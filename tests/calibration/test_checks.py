import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit

from respcli.exam.calibration.time_checks import lilliefors_p
from respcli.simulate.cat import simulate_cat
from respcli.simulate.exam import simulate_exam


def assert_uniform(p_values):
    for level in (0.01, 0.05, 0.2, 0.5):
        error = np.sqrt(level * (1 - level) / len(p_values))
        assert abs(np.mean(np.array(p_values) < level) - level) < 3.5 * error


@pytest.mark.parametrize("size", [12, 100, 900])
def test_lilliefors_p_is_uniform_for_normal_data(size):
    samples = np.sort(np.random.default_rng(size).normal(3, 2, (2000, size)))
    assert_uniform([lilliefors_p(sample) for sample in samples])


def test_times_in_whole_seconds_are_not_rejected_for_their_ties():
    seconds = np.random.default_rng(0).lognormal(2.5, 0.5, (50, 1500)).round()
    assert np.mean([lilliefors_p(np.sort(np.log(each))) < 0.05 for each in seconds]) < 0.15


@pytest.mark.study
def test_misfit_and_a_cap_are_reported_and_no_item_is_dropped(fit, exam, caplog):
    caplog.set_level("INFO", "respcli")
    rng, item = np.random.default_rng(1), pl.col("item")
    ability = np.repeat(exam.truth.filter(parameter="ability")["value"][:400], 30)
    # The weakest and the ablest get it right, and those between do not.
    u_shaped = rng.random(len(ability)) < expit(2 * ability**2 - 2)
    rushed = (item == "i0002") & (rng.random(len(ability)) < 0.2)
    responses = exam.early.with_columns(
        score=pl.when(item == "i0001").then(pl.Series(u_shaped).cast(float)).otherwise("score"),
        time=pl.when(rushed).then(pl.col("time") / 20).otherwise("time"),
    ).with_columns(time=pl.when(item == "i0003").then(pl.col("time").clip(0, 75)).otherwise("time"))

    items = fit(responses).items

    assert items.height == 30
    assert items.filter(pl.col("fit_p") < 1e-4)["item"].to_list() == ["i0001"]
    assert items.filter(pl.col("lognormal_p") < 1e-4)["item"].to_list() == ["i0002"]
    capped = (responses.filter(item="i0003")["time"] >= 75).mean()
    piles = items.drop_nulls("time_cap").select("item", "time_cap", "share_at_cap")
    assert piles.rows() == [("i0003", 75, pytest.approx(capped))]
    assert "pile of times at a cap, which count as at least that long: i0003" in caplog.text


def test_an_adaptive_test_keeps_its_scale_and_passes_both_checks(fit):
    exam = simulate_cat(persons=1500, late_persons=1, items=250, min_length=30, max_length=60)
    calibration = fit(exam.early, model="rasch")
    items = calibration.items.join(exam.bank, on="item", suffix="_true").filter("judged")

    scale_error = calibration.draws["ability_sd"].std()
    slope = stats.linregress(items["difficulty_true"], items["difficulty"]).slope
    assert scale_error < 0.05
    assert abs(slope - 1) < 3 * scale_error
    assert_uniform(items["fit_p"].to_list())
    assert_uniform(items["lognormal_p"].to_list())


def scores_from(logit, rng):
    person, item = np.indices(logit.shape).reshape(2, -1)
    score = (rng.logistic(size=logit.shape) < logit).ravel()
    return pl.DataFrame({"person": person, "item": item, "score": score})


def test_a_wrong_key_is_named_on_a_one_dimensional_test(fit, exam, caplog):
    flipped = pl.when(pl.col("item") == "i0005").then(1 - pl.col("score")).otherwise("score")
    dimensions = fit(exam.early.with_columns(score=flipped)).facts.dimensions

    assert (dimensions.second_over_first, dimensions.far_from_one) == (0, False)
    assert "1 item that abler persons get wrong more often (check the key): i0005" in caplog.text


def test_a_memory_test_with_a_bias_to_say_yes_is_not_one_dimensional(fit, caplog):
    # Saying "seen" readily helps on the old words, and harms on the new ones.
    rng = np.random.default_rng(2)
    memory, bias = rng.normal(size=(2, 500, 1))
    logit = 0.5 + 0.6 * memory + np.where(np.arange(40) < 24, 1.1, -1.1) * bias

    assert fit(scores_from(logit, rng), min_ess=100).facts.dimensions.far_from_one
    assert "far from one-dimensional" in caplog.text
    assert "check the key" not in caplog.text


@pytest.mark.parametrize("correlation", [0.1, 0.7])
def test_two_halves_have_the_second_dimension_that_their_correlation_implies(fit, correlation):
    rng = np.random.default_rng(3)
    abilities = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 1000)
    found = fit(scores_from(np.tile(abilities, 20), rng), min_ess=100).facts.dimensions

    assert found.second_over_first == pytest.approx((1 - correlation) / (1 + correlation), abs=0.15)
    assert found.far_from_one == (correlation < 1 / 3)


@pytest.mark.study
def test_two_unrelated_halves_of_partial_credit_items_are_far_from_one_dimension(fit):
    halves = [
        simulate_exam(
            model="gpcm", persons=190, late_persons=1, items=6, clean=True, seed=seed
        ).early.select("person", pl.col("item") + f"-{seed}", "score")
        for seed in (1, 2)
    ]
    assert fit(pl.concat(halves), min_ess=100).facts.dimensions.far_from_one
