"""The loop that runs chains until they converge, and NumPyro's NUTS under it."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy.signal import lfilter

from respcli.errors import ConvergenceError
from respcli.sampling.convergence import Health, Watched, converge
from respcli.sampling.nuts import Nuts, NutsChains


class Autoregressive:
    """Four chains whose effective share of draws is (1 - r) / (1 + r)."""

    def __init__(self, r=0.0, apart=0.0, divergent=(0.0,)):
        noise = np.random.default_rng(1).standard_normal((4, 20_000, 1))
        self.all = lfilter([1], [1, -r], noise, axis=1) + apart * np.arange(4)[:, None, None]
        self.divergent = list(divergent)

    def run_to(self, length):
        self.length = length

    def watched(self):
        yield Watched(["x"], self.all[:, : self.length])

    def health(self):
        return Health(4 * self.length, int(4 * self.length * self.divergent[0]))

    def shorten_steps(self):
        return len(self.divergent) > 1 and bool(self.divergent.pop(0))


def run(chains, **options):
    return converge(chains, min_ess=2000, first=200, most=20_000, remedy="Do this.", **options)


def test_a_run_stops_soon_after_it_has_the_draws_asked_for():
    chains = Autoregressive(r=0.6)
    (diagnosis,) = run(chains)
    assert diagnosis.ess[0] >= 2000
    assert 1600 < chains.length < 3000  # 2,000 transitions are worth 2,000 draws.
    run(chains, copies=2)
    assert 800 < chains.length < 1500


def test_a_chain_that_sticks_in_its_tail_runs_on_until_that_is_known_too():
    chains = Autoregressive()
    chains.all[:, np.arange(20_000) % 100 < 5] = -9 + chains.all[:, :1000] / 100
    (diagnosis,) = run(chains)
    assert diagnosis.ess[0] > 1.5 * diagnosis.ess_tail[0] >= 1.5 * 2000


def test_chains_that_disagree_are_refused_by_name():
    with pytest.raises(ConvergenceError, match=r"20,000 transitions.*x has R-hat.*Do this"):
        run(Autoregressive(apart=0.5))


def test_divergences_shorten_the_steps_and_are_refused_if_they_stay():
    chains = Autoregressive(divergent=(0.2, 0.05, 0.0))
    run(chains)
    assert chains.health().divergences == 0
    with pytest.raises(ConvergenceError, match=r"5\.0% of its transitions diverged"):
        run(Autoregressive(divergent=(0.2, 0.05)))


def test_nuts_gives_a_conjugate_posterior(jax_configured):
    def model(counts):
        rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
        numpyro.deterministic("twice", 2 * rate)
        numpyro.sample("counts", dist.Poisson(rate), obs=counts)

    chains = NutsChains(
        Nuts(model, kept=("rate",), summed=("twice",)),
        (np.array([3, 5, 4]),),
        lambda draws: [Watched(["rate"], draws["rate"][..., None])],
        np.random.default_rng(1),
        most_draws=700,
    )
    (diagnosis,) = run(chains)
    mean, sd = 14 / 4, 14**0.5 / 4
    error = 4 * sd / diagnosis.ess[0] ** 0.5
    draws = chains.draws["rate"]
    assert chains.thinning > 1
    assert draws.shape == (4, -(-chains.length // chains.thinning))
    assert (draws.mean(), draws.std()) == pytest.approx((mean, sd), abs=error)
    assert chains.moments("twice") == pytest.approx((2 * mean, 2 * sd), abs=2 * error)
    assert 0.7 < chains.health().acceptance < 1
