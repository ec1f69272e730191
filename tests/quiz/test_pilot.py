import numpy as np
import pytest
from scipy.signal import lfilter

from respcli.quiz.mixed.sampler.pilot import _slowest


@pytest.mark.parametrize("correlation", [0.0, 0.7])
def test_rejections_do_not_pass_for_trajectories_that_are_too_short(correlation):
    rng = np.random.default_rng(0)
    moves = lfilter([1], [1, -correlation], rng.normal(size=(2, 5000, 3)), axis=1)
    draws = np.repeat(moves, rng.geometric(0.6, 5000), axis=1)
    assert _slowest(draws) == pytest.approx(correlation, abs=0.05)
