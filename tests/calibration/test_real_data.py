import numpy as np
import pytest

from benchmarks import calibration_accuracy, real_data

pytestmark = pytest.mark.usefixtures("shared")


def test_the_credential_exam_matches_lnirt_and_mirt():
    found = calibration_accuracy.credential()
    assert found["time intensity, largest difference"] < 0.01
    assert found["time discrimination, largest relative difference"] < 0.04
    assert found["2PL discrimination, correlation"] > 0.98
    assert found["2PL intercept, correlation"] > 0.98
    assert found["Rasch difficulty, largest difference"] < 0.06


def test_the_chess_test_converges_and_shows_its_time_limit(fit):
    caps = fit(real_data.chess()).items["time_cap"].drop_nulls()
    assert len(caps) > 20
    assert caps.to_numpy() == pytest.approx(30, rel=0.01)


def test_twelve_pisa_items_converge_to_the_spread_of_speed_that_lme4_finds(fit):
    calibration = fit(real_data.pisa())
    speed_sd = calibration.draws["speed_sd"]
    assert abs(speed_sd.mean() - 0.310) < speed_sd.std()


@pytest.mark.study
def test_the_cmu_midterm_converges_to_curves_that_give_its_mean_scores(fit):
    responses = real_data.cmu()
    calibration, ability = fit(responses), np.linspace(-4, 4, 41)
    data, chances = calibration.sittings(responses), np.exp(calibration.log_probabilities(ability))
    curves = np.arange(chances.shape[1]) @ chances
    expected = np.average(curves, axis=1, weights=np.exp(-(ability**2) / 2))
    observed = data.by_item(data.category) / data.by_item(data.scored)

    assert calibration.facts.model == "gpcm"
    assert np.mean(np.abs(expected - observed) / data.top) < 0.03
    assert not calibration.facts.dimensions.far_from_one
