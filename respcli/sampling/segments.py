"""Chains that advance in segments of one length, so that one compiled program serves any run."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import numpy as np

from respcli.sampling.convergence import Health, Watched
from respcli.settings import in_parallel

SEGMENT = 25
Sites = Mapping[str, np.ndarray]


class Segments:
    """Keeps the draws of chains for `converge`; a subclass makes them.

    ``watch`` picks what must converge from :attr:`draws`. Past ``most_draws`` a chain, every
    second draw is dropped, so that memory stays bounded.
    """

    #: The kinds of update whose acceptance `advance` sums under "accepted"; NaN for one not made.
    updates: tuple[str, ...] = ("trajectories",)

    def __init__(
        self, count: int, watch: Callable[[Sites], Iterable[Watched]], most_draws: int
    ) -> None:
        self._count, self._watch, self._most_draws = count, watch, most_draws
        self.clear()

    def clear(self) -> None:
        #: The transitions a chain so far, and how many of them there are to a kept draw.
        self.length, self.thinning = 0, 1
        self._parts: list[Sites] = []
        #: For each chain, the sums over its transitions of what is too large to keep.
        self.sums: dict[str, Any] = {}

    def advance(self, chain: int) -> tuple[Sites, Sites]:
        """Make SEGMENT transitions of one chain; return the draws and the sums."""
        raise NotImplementedError

    def run_to(self, length: int) -> None:
        """Bring each chain to at least this many transitions after its warm-up."""
        while self.length < length:
            segments = in_parallel(self.advance, range(self._count))
            sites, sums = jax.tree.map(lambda *each: np.array(each), *segments)
            kept = slice(-self.length % self.thinning, None, self.thinning)
            self._parts.append({name: each[:, kept].copy() for name, each in sites.items()})
            self.sums = {name: self.sums.get(name, 0) + each for name, each in sums.items()}
            self.length += SEGMENT
            if self.length > self._most_draws * self.thinning:
                self._parts = [{name: each[:, ::2] for name, each in self.draws.items()}]
                self.thinning *= 2

    @property
    def draws(self) -> Sites:
        """Each kept site's draws, as (chains, draws, ...)."""
        if len(self._parts) > 1:
            self._parts = [jax.tree.map(lambda *each: np.concatenate(each, axis=1), *self._parts)]
        return self._parts[0]

    def moments(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean and SD of a site whose values and squares are summed."""
        mean, square = self.sums[name].mean(axis=0) / self.length
        return mean, np.sqrt(np.maximum(square - mean**2, 0))

    def acceptance(self) -> dict[str, float]:
        """Return the share of proposals accepted by each kind of update that was made."""
        shares = zip(self.updates, self.sums["accepted"].mean(axis=0) / self.length, strict=True)
        return {name: float(share) for name, share in shares if not np.isnan(share)}

    def health(self) -> Health:
        least = float(np.nanmin(self.sums["accepted"]) / self.length)
        return Health(self.length * self._count, int(np.sum(self.sums.get("divergent", 0))), least)

    def watched(self) -> Iterable[Watched]:
        return self._watch(self.draws)

    def shorten_steps(self) -> bool:
        return False
