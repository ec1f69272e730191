import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from respcli.exam.audit.time_limits import find_limits

SEEDS = st.integers(0, 10**6)


def times(rng, persons, items=20, median=60):
    return rng.lognormal(np.log(median) + rng.normal(0, 0.3, items), 0.5, (persons, items))


def limits(seconds):
    item = np.indices(seconds.shape)[1].ravel()
    return np.exp(find_limits(item, np.log(seconds.ravel()), seconds.shape[1]))


@given(SEEDS, st.sampled_from([8, 100, 2000]), st.sampled_from([0.8, 3, 12, 60]), st.booleans())
def test_times_without_a_limit_show_none(seed, persons, median, whole_seconds):
    seconds = times(np.random.default_rng(seed), persons, median=median)
    assert np.isinf(limits(np.ceil(seconds) if whole_seconds else seconds)).all()


@example(seed=1, limit=150, overrun=0.3, decimals=1)
@given(SEEDS, st.sampled_from([20, 60, 150]), st.sampled_from([0, 0.3, 1]), st.integers(0, 3))
def test_one_limit_for_all_is_found_though_clocks_run_over(seed, limit, overrun, decimals):
    rng = np.random.default_rng(seed)
    seconds = times(rng, 500)
    recorded = np.minimum(seconds, limit + overrun * rng.random(seconds.shape)).round(decimals)
    found = limits(recorded)
    assert (recorded >= found)[seconds > limit].mean() > 0.995
    assert found == pytest.approx(limit, rel=0.06)


def test_each_item_may_have_its_own_limit_or_none_and_some_persons_extra_time():
    seconds = times(np.random.default_rng(0), 600, items=4)
    own = np.append(np.quantile(seconds, [0.2, 0.6, 0.95], axis=0).diagonal(), np.inf)
    extra = np.where(np.arange(600) < 30, 1.5, 1)[:, None]
    assert limits(np.minimum(seconds, own * extra)) == pytest.approx(own, rel=0.02)


def test_a_large_pool_without_limits_shows_none():
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(3000), 400)
    seconds = rng.lognormal(rng.normal(4, 0.35, 3000)[item], 0.55).round(1)
    assert np.isinf(find_limits(item, np.log(seconds), 3000)).all()
