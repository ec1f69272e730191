"""Exact draws must stay exact after each kind of step, and the layout must lose nothing."""

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.sampler.layout import arrange, totals
from respcli.exam.calibration.sampler.steps import Local, Manner, Noise, lattice_step, newton_step

pytestmark = pytest.mark.usefixtures("jax_configured")

DRAWS = 20_000
SKEWED = stats.loggamma(1.5)


def log_density(x):
    return 1.5 * x - jnp.exp(x)


@pytest.mark.parametrize("second_is_free", [True, False])
def test_newton_step_keeps_a_skewed_correlated_target(second_is_free):
    # The first variable less the second is log-gamma, and the second is normal.
    rng = np.random.default_rng(1)
    second = rng.normal(size=DRAWS)
    start = np.stack([second + SKEWED.rvs(DRAWS, rng), second])
    free = np.broadcast_to([[True], [second_is_free]], start.shape)

    def evaluate(point):
        return Local.at(point, lambda x: log_density(x[0] - x[1]) - x[1] ** 2 / 2)

    def step(point, key):
        noise, manner = Noise.of(key, 4 * DRAWS), Manner(np.float32(-0.6), False, False)
        return newton_step(noise, point, evaluate, free, manner)[0], None

    end = np.asarray(jax.lax.scan(step, start, jax.random.split(jax.random.key(0), 10))[0])

    assert stats.kstest(end[0] - end[1], SKEWED.cdf).pvalue > 0.001
    assert stats.kstest(end[1], "norm").pvalue > 0.001
    assert abs(np.corrcoef(start[0] - start[1], end[0] - end[1])[0, 1]) < 0.2
    assert (end[1] == second).all() != second_is_free


def test_lattice_step_keeps_its_target_whatever_the_guess_of_scale():
    start = SKEWED.rvs((3, DRAWS), np.random.default_rng(2))
    scale = np.broadcast_to([[0.1], [1.0], [3.0]], start.shape)

    def step(key, at, scale):
        return at + lattice_step(Noise.of(key, 18), lambda x: log_density(at + x), scale)[0]

    keys = jax.random.split(jax.random.key(0), start.shape)
    ends = np.asarray(jax.jit(jax.vmap(jax.vmap(step)))(keys, start, scale))
    for before, after in zip(start, ends, strict=True):
        assert stats.kstest(after, SKEWED.cdf).pvalue > 0.001
        assert np.mean(before != after) > 0.1


@jax.jit
def right_answers_times_partner(layout, partner_values):
    def terms(category, _, value):
        return [(category > 0) * value]

    values = [partner_values]
    return totals(layout, True, terms, 1, values, values)[0]


@settings(max_examples=15)
@given(st.integers(1, 700), st.integers(1, 60), st.floats(0.02, 1), st.integers(0, 99))
def test_totals_equal_plain_sums_for_any_pattern_of_responses(persons, items, density, seed):
    rng = np.random.default_rng(seed)
    shown = rng.random((persons, items)) < density
    shown[:, 0] = True
    person, item = np.nonzero(shown)
    score = rng.choice([0, 1, np.nan], len(item))
    rows = pl.DataFrame({"sitting": person, "item": item.astype(str), "score": score, "time": 9.0})
    data = Sittings.of(rows.fill_nan(None), pl.Series(np.arange(items).astype(str)), None)
    values = np.arange(700.0)

    item = np.unique(item, return_inverse=True)[1]
    for owner, partner in ((person, item), (item, person)):
        layout = arrange(data, owner, partner)
        expected = np.bincount(owner, (score == 1) * values[partner], len(values))
        assert np.array_equal(right_answers_times_partner(layout, values), expected)
