"""Sampling the joint model until it has converged, by the tuned kernel or by NUTS."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import polars as pl
from numpyro.infer import init_to_mean

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.facts import Sampling
from respcli.exam.calibration.sampler.chains import CHAINS, GibbsChains
from respcli.exam.calibration.sampler.start import RoughFit
from respcli.exam.models.densities import Setting
from respcli.exam.models.joint import Observed, joint_model
from respcli.exam.models.known import POPULATION, Known
from respcli.sampling.convergence import R_HAT_ITEMS, Watched, converge
from respcli.sampling.nuts import Nuts, NutsChains
from respcli.sampling.segments import SEGMENT, Sites

Sampler = Literal["auto", "nuts"]

#: A chain gives up after this many transitions, or when they add up to this many visits to a
#: response. Both grow with the ESS asked for.
MOST_SWEEPS, MOST_VISITS = 20_000, 2e10
#: A chain keeps at most this many draws at the usual ESS, and thins them to run on.
USUAL_ESS, MOST_DRAWS = 400, 800
#: The first look comes when the slowest parameter has enough, if each transition is worth this.
HOPED_ESS = 0.4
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
    groups: np.ndarray
    person_means: np.ndarray
    person_sds: np.ndarray
    sampling: Sampling


def plain_nuts(data: Sittings, known: Known) -> tuple[Nuts, tuple[Setting, Observed]]:
    """Return NUTS on the joint model, and the arguments that the model then takes."""
    model, kept = partial(joint_model, known), ("items", "population", "groups")
    # From a random start a chain may settle on the mirror image, where every slope is negative.
    nuts = Nuts(model, kept, ("persons",), CHAINS, init_strategy=init_to_mean)
    return nuts, (Setting.of(known), Observed.of(data))


def sample(
    data: Sittings,
    known: Known,
    rough: RoughFit,
    ids: pl.Series,
    sampler: str,
    min_ess: float,
    seed: int,
) -> Posterior:
    """Run chains until the convergence rule holds, or raise a ConvergenceError."""

    def watch(draws: Sites) -> Iterator[Watched]:
        yield Watched(*population_draws(known, draws["population"], draws["groups"]))
        for row, (name, free) in enumerate(zip(known.names, known.free, strict=True)):
            sampled = draws["items"][:, :, row, free]
            yield Watched(terms(name, ids.filter(free)), sampled, R_HAT_ITEMS)

    effort, rng = max(1.0, min_ess / USUAL_ESS), np.random.default_rng(seed)
    chains: GibbsChains | NutsChains
    if sampler == "nuts":
        chains = NutsChains(*plain_nuts(data, known), watch, rng, int(MOST_DRAWS * effort))
    else:
        chains = GibbsChains(data, known, rough, watch, rng, int(MOST_DRAWS * effort))
    of_population, *of_items = converge(
        chains,
        min_ess=min_ess,
        first=int(max(min_ess / (HOPED_ESS * CHAINS), SEGMENT)),
        most=int(effort * min(MOST_VISITS / len(data.item), MOST_SWEEPS)),
        remedy=_REMEDY,
    )
    r_hat, ess, tail = diagnoses = np.full((3, *known.free.shape), np.nan)
    diagnoses[:, known.free] = np.hstack(of_items)
    draws = chains.draws
    sampling = Sampling(
        chains=CHAINS,
        draws=draws["population"].shape[1],
        thinning=chains.thinning,
        r_hat=float(np.append(r_hat[known.free], of_population.r_hat).max()),
        ess_bulk=float(np.append(ess[known.free], of_population.ess).min()),
        ess_tail=float(np.append(tail[known.free], of_population.ess_tail).min()),
        population_r_hat=float(of_population.r_hat.max()),
        population_ess_bulk=float(of_population.ess.min()),
        sampler="nuts" if sampler == "nuts" else "gibbs",
        acceptance=chains.acceptance(),
    )
    means, sds = chains.moments("persons")
    return Posterior(
        draws["items"], r_hat, ess, draws["population"], draws["groups"], means, sds, sampling
    )


def population_draws(
    known: Known, population: np.ndarray, groups: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Return the names and draws of what is sampled of the population and of its groups."""
    names = np.array(POPULATION)[known.free_population].tolist()
    draws = [population[..., known.free_population]]
    for row in np.flatnonzero(known.linked.any(axis=1)):
        names += terms(("ability_mean", "speed_mean")[row], known.groups.names)
        draws.append(groups[..., row, :])
    return names, np.concatenate(draws, axis=-1)


def terms(name: str, ids: Iterable[str]) -> list[str]:
    """Name one value of each item or group, such as ``intercept[Q7]``."""
    return [f"{name}[{each}]" for each in ids]
