"""Sampling the joint model until it has converged, by the tuned kernel or by NUTS."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpyro.infer import init_to_mean

from respcli.errors import InputError
from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.facts import Sampling
from respcli.exam.calibration.sampler.chains import CHAINS, GibbsChains
from respcli.exam.models.joint import Observed, joint_model
from respcli.exam.models.known import POPULATION, Known
from respcli.sampling.convergence import R_HAT_ITEMS, Watched, converge
from respcli.sampling.nuts import Nuts, NutsChains, Sites

#: A chain gives up after this many transitions, or fewer where they add up to more visits to a
#: response than MOST_VISITS, but never under FEWEST_SWEEPS. All grow with the ESS asked for.
MOST_SWEEPS, FEWEST_SWEEPS, MOST_VISITS = 20_000, 3_000, 4e9
#: A chain keeps at most this many draws at the usual ESS, and thins them to run on.
USUAL_ESS, MOST_DRAWS = 400, 800
#: The first look comes when the slowest parameter has enough, if each transition is worth this.
HOPED_ESS, FEWEST_DRAWS = 0.5, 150
#: Item values are diagnosed this many at a time, so that a run that falls short is soon known to.
_AT_ONCE = 4096
_REMEDY = (
    "The data may say too little about the model. Add persons or items, try a simpler --model "
    "such as rasch, or fix known item values with --bank."
)


@dataclass(frozen=True)
class Posterior:
    """Draws as (chains, draws, ...), and their summaries, on the reported scale."""

    #: Only the entries that `Known.free` marks mean anything; R-hat and ESS are NaN elsewhere.
    items: np.ndarray
    item_r_hat: np.ndarray
    item_ess: np.ndarray
    population: np.ndarray
    #: Each with the rows ability and speed.
    person_means: np.ndarray
    person_sds: np.ndarray
    sampling: Sampling


def check_sampler(sampler: str) -> None:
    if sampler not in ("auto", "nuts"):
        raise InputError(f'--sampler "{sampler}" is not known. Choose auto or nuts.')


def plain_nuts(data: Sittings, known: Known) -> tuple[Nuts, tuple[Observed]]:
    """Return NUTS on the joint model, and the arguments that the model then takes."""
    model = partial(joint_model, known, data.n_persons)
    # From a random start a chain may settle on the mirror image, where every slope is negative.
    nuts = Nuts(model, ("items", "population"), ("persons",), CHAINS, init_strategy=init_to_mean)
    return nuts, (Observed.of(data),)


def sample(
    data: Sittings, known: Known, ids: pl.Series, sampler: str, min_ess: float, seed: int
) -> Posterior:
    """Run chains until the convergence rule holds, or raise a ConvergenceError."""
    population = np.array(POPULATION)[known.free_population].tolist()
    terms, (row, item) = term_names(known.names, ids, known.free), np.nonzero(known.free)

    def watch(draws: Sites) -> Iterator[Watched]:
        yield Watched(population, draws["population"][..., known.free_population])
        for first in range(0, len(terms), _AT_ONCE):
            part = slice(first, first + _AT_ONCE)
            yield Watched(terms[part], draws["items"][:, :, row[part], item[part]], R_HAT_ITEMS)

    effort, rng = max(1.0, min_ess / USUAL_ESS), np.random.default_rng(seed)
    chains: GibbsChains | NutsChains
    if sampler == "nuts":
        chains = NutsChains(*plain_nuts(data, known), watch, rng, int(MOST_DRAWS * effort))
    else:
        chains = GibbsChains(data, known, watch, rng, int(MOST_DRAWS * effort))
    of_population, *of_items = converge(
        chains,
        min_ess=min_ess,
        first=int(max(min_ess / (HOPED_ESS * CHAINS), FEWEST_DRAWS)),
        most=int(effort * np.clip(MOST_VISITS / len(data.item), FEWEST_SWEEPS, MOST_SWEEPS)),
        remedy=_REMEDY,
    )
    r_hat, ess = np.full((2, *known.free.shape), np.nan)
    r_hat[known.free], ess[known.free] = np.hstack([np.empty((2, 0)), *of_items])
    draws, health = chains.draws, chains.health()
    sampling = Sampling(
        chains=CHAINS,
        draws=draws["population"].shape[1],
        thinning=chains.thinning,
        r_hat=float(np.append(r_hat[known.free], of_population.r_hat).max()),
        ess_bulk=float(np.append(ess[known.free], of_population.ess).min()),
        population_r_hat=float(of_population.r_hat.max()),
        population_ess_bulk=float(of_population.ess.min()),
        sampler="nuts" if sampler == "nuts" else "gibbs",
        acceptance=chains.acceptance()
        if isinstance(chains, GibbsChains)
        else {"trajectories": health.acceptance},
    )
    means, sds = chains.moments("persons")
    return Posterior(draws["items"], r_hat, ess, draws["population"], means, sds, sampling)


def term_names(names: tuple[str, ...], items: pl.Series, chosen: np.ndarray) -> list[str]:
    """Name the chosen entries of an array of item values, such as ``intercept[Q7]``."""
    ids = items.to_list()
    return [f"{names[row]}[{ids[item]}]" for row, item in np.argwhere(chosen).tolist()]
