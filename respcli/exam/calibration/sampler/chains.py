"""Running the chains until they have converged."""

from dataclasses import dataclass

import jax
import numpy as np
import polars as pl

from respcli.errors import ConvergenceError
from respcli.exam.calibration.bank import PARAMETERS
from respcli.exam.calibration.sampler.kernel import SEGMENT, Segment, run_segment
from respcli.exam.calibration.sampler.layout import arrange
from respcli.exam.calibration.sampler.start import starting_states
from respcli.exam.calibration.sampler.state import LOG_DISCRIMINATION, SLOPE, Problem
from respcli.exam.sittings import Sittings
from respcli.sampling.arrays import power_of_two
from respcli.sampling.convergence import R_HAT, R_HAT_ITEMS, shortfall
from respcli.sampling.diagnostics import r_hat_and_ess
from respcli.settings import in_parallel

CHAINS = 4
WARM_UP_SEGMENTS = 2
FEWEST_PERSONS, FEWEST_ITEMS = 2048, 256
#: The last is watched only: where slopes are free, it is what shows a drifting scale.
POPULATION = (
    "ability_mean",
    "ability_sd",
    "speed_mean",
    "speed_sd",
    "correlation",
    "mean_discrimination",
)
#: A chain gives up after this many sweeps, or fewer where they add up to more visits to a
#: response than MOST_VISITS, but never under FEWEST_SWEEPS. All grow with the ESS asked for.
MOST_SWEEPS, FEWEST_SWEEPS, MOST_VISITS = 20_000, 3_000, 4e9
USUAL_ESS = 400


class Chains:
    """Warmed-up chains of one problem, and the draws they have made so far."""

    def __init__(self, data: Sittings, bank: np.ndarray, seed: int, count: int = CHAINS) -> None:
        """Hold fixed the values in ``bank``, which has the rows PARAMETERS and NaN elsewhere."""
        self._n_items, self._n_persons = data.n_items, data.n_persons
        self._problem = _pose(data, bank)
        self._rngs = np.random.default_rng(seed).spawn(count)
        self._states = starting_states(data, self._problem, self._rngs)
        self.thinning, self.sweeps = 1, 0
        #: Draws of shape (chains, draws, PARAMETERS, items) and (chains, draws, POPULATION).
        self.items = np.empty((count, 0, len(PARAMETERS), data.n_items), np.float32)
        self.population = np.empty((count, 0, len(POPULATION)))
        self._person_moments = np.zeros((2, 2, data.n_persons))
        self._moments_summed = 0
        # A segment of no sweeps compiles the program once, before the threads all ask for it.
        self._advance(0, sweeps=0)
        in_parallel(self._warm_up, range(count))

    @property
    def draws(self) -> int:
        """The number of draws kept from each chain."""
        return self.items.shape[1]

    @property
    def free(self) -> np.ndarray:
        """Which item values are sampled."""
        return np.asarray(self._problem.free)[:, : self._n_items]

    @property
    def free_population(self) -> np.ndarray:
        """Which of POPULATION are sampled; the rest are 0 or 1 by the choice of scale."""
        slopes, intercepts, intensities, _ = np.asarray(self._problem.anchored)
        scored = bool(self._problem.scored)
        return np.array([intercepts, slopes, intensities, True, scored, self.free[SLOPE].any()])

    def extend(self, draws: int) -> None:
        """Add at least this many draws to each chain."""
        segments = -(-draws // SEGMENT)

        def run(chain: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            items, population, moments = [], [], np.zeros_like(self._person_moments)
            for _ in range(segments):
                segment = self._advance(chain, self.thinning)
                items.append(np.asarray(segment.items)[..., : self._n_items])
                population.append(np.asarray(segment.population))
                moments += np.asarray(segment.person_moments)[..., : self._n_persons]
            return np.concatenate(items), np.concatenate(population), moments

        items, population, moments = zip(*in_parallel(run, range(len(self._states))), strict=True)
        self.items = np.concatenate([self.items, items], axis=1)
        self.population = np.concatenate([self.population, population], axis=1)
        self._person_moments += sum(moments)
        self._moments_summed += segments * SEGMENT * len(moments)
        self.sweeps += segments * SEGMENT * self.thinning

    def thin(self) -> None:
        """Keep every second draw, now and from here on, so that memory stays bounded."""
        self.items, self.population = self.items[:, 1::2], self.population[:, 1::2]
        self.thinning *= 2

    def persons(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior means and SDs, each with the rows ability and speed."""
        mean, square = self._person_moments / self._moments_summed
        return mean, np.sqrt(np.maximum(square - mean**2, 0))

    def _warm_up(self, chain: int) -> None:
        for _ in range(WARM_UP_SEGMENTS):
            self._advance(chain, sweeps=1)

    def _advance(self, chain: int, sweeps: int) -> Segment:
        seed = self._rngs[chain].integers(2**32, size=2, dtype=np.uint32)
        segment = run_segment(seed, self._states[chain], self._problem, np.int32(sweeps))
        self._states[chain] = segment.state
        return segment


@dataclass(frozen=True)
class Diagnostics:
    """R-hat and bulk ESS of each item value (NaN where it is fixed) and each free POPULATION."""

    item_r_hat: np.ndarray
    item_ess: np.ndarray
    population_r_hat: np.ndarray
    population_ess: np.ndarray


def converge(chains: Chains, items: pl.Series, responses: int, min_ess: float) -> Diagnostics:
    """Extend the chains until the convergence rule holds, or raise a ConvergenceError."""
    effort = max(1.0, min_ess / USUAL_ESS)
    limit = effort * np.clip(MOST_VISITS / responses, FEWEST_SWEEPS, MOST_SWEEPS)
    population = [
        name for name, free in zip(POPULATION, chains.free_population, strict=True) if free
    ]
    names = term_names(items, chains.free)
    # A sweep is typically worth 0.3 effective draws to the slowest parameter.
    more = max(min_ess / (0.3 * CHAINS), 150)
    while True:
        chains.extend(int(more))
        r_hat, ess = r_hat_and_ess(chains.population[..., chains.free_population])
        problem = shortfall(population, r_hat, ess, min_ess, R_HAT)
        # The items' diagnostics cost as much as many sweeps, so they wait for the population's.
        if problem is None:
            free = chains.free
            item_r_hat, item_ess = np.full((2, *free.shape), np.nan)
            item_r_hat[free], item_ess[free] = r_hat_and_ess(chains.items[:, :, free])
            problem = shortfall(names, item_r_hat[free], item_ess[free], min_ess, R_HAT_ITEMS)
            if problem is None:
                return Diagnostics(item_r_hat, item_ess, r_hat, ess)
        if chains.sweeps >= limit:
            raise ConvergenceError(
                f"the sampler did not converge in {chains.sweeps:,} sweeps a chain: {problem}. "
                "The data may say too little about the model. Add persons or items, try "
                "--model rasch, or fix known item values with --bank."
            )
        if chains.draws >= 1000 * effort:
            chains.thin()
        more = chains.draws / 5


def term_names(items: pl.Series, chosen: np.ndarray) -> list[str]:
    """Name the chosen entries of a (PARAMETERS, items) array, such as ``intercept[Q7]``."""
    ids = items.to_list()
    return [f"{PARAMETERS[row]}[{ids[item]}]" for row, item in np.argwhere(chosen)]


def responses_behind(data: Sittings) -> np.ndarray:
    """Count the responses that inform each entry of a (PARAMETERS, items) array."""
    return np.repeat([data.by_item(data.scored), data.by_item(data.timed)], 2, axis=0)


def _pose(data: Sittings, bank: np.ndarray) -> Problem:
    scored = data.scored.any()
    sampled = np.array([scored, scored, True, True])[:, None]
    # A given value with no response behind it cannot tie the population to the bank's scale.
    fixed = ~np.isnan(bank) & (responses_behind(data) > 0)
    values = bank.copy()
    values[LOG_DISCRIMINATION] = np.log(values[LOG_DISCRIMINATION])

    def widened(rows: np.ndarray) -> np.ndarray:
        return np.pad(rows, ((0, 0), (0, power_of_two(data.n_items, FEWEST_ITEMS) - data.n_items)))

    arrays = {
        "is_person": np.arange(power_of_two(data.n_persons, FEWEST_PERSONS)) < data.n_persons,
        "bank": widened(np.where(fixed, values, 0)),
        "fixed": widened(fixed),
        "free": widened(np.isnan(bank) & sampled),
        "anchored": fixed.any(axis=1),
        "scored": scored,
    }
    return Problem(*arrange(data), **jax.device_put(arrays))
