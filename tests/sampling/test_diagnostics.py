import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from respcli.sampling.convergence import shortfall
from respcli.sampling.diagnostics import diagnose, ess_bulk, ess_tail, r_hat


@pytest.mark.parametrize("persistence", [-0.4, 0.0, 0.7])
def test_diagnostics_agree_with_arviz(persistence):
    rng = np.random.default_rng(3)
    draws = lfilter([1], [1, -persistence], rng.normal(size=(4, 601, 4)), axis=1)
    draws[0, :, 1] *= 3
    draws[:, :, 2] = draws[:, :, 2].round(1)
    axes = {"chain_axis": 0, "draw_axis": 1}

    assert r_hat(draws) == pytest.approx(array_stats.rhat(draws, **axes), abs=1e-3)
    assert ess_bulk(draws) == pytest.approx(array_stats.ess(draws, **axes), rel=0.02)
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes)
    assert ess_tail(draws) == pytest.approx(tail, rel=0.02)


def test_r_hat_does_not_depend_on_the_unit():
    draws = np.random.default_rng(5).normal(size=(3, 100, 200))
    assert r_hat(draws / 7 + 0.3) == pytest.approx(r_hat(draws), abs=1e-12)


def test_a_chain_that_never_moves_has_not_converged():
    stuck = np.ones((3, 100, 1))
    assert "slope has R-hat" in shortfall(["slope"], r_hat(stuck), ess_bulk(stuck), 10)


def test_the_batched_diagnostics_equal_the_single_ones():
    draws = np.random.default_rng(4).normal(size=(4, 60, 150))
    assert diagnose(draws) == pytest.approx(
        np.stack([r_hat(draws), ess_bulk(draws), ess_tail(draws)])
    )
