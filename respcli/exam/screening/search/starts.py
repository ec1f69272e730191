"""Where the searches for a leak set out from."""

import numpy as np
import polars as pl

from respcli.exam.screening.rings import components
from respcli.exam.screening.search.known_responses import Style
from respcli.exam.screening.search.leaks import FEWEST_MEMBERS, Start
from respcli.exam.screening.search.pairs import by_person
from respcli.exam.screening.search.propagation import Sizes

#: A few persons who are quick on a few items.
HURRIED = Start(Style(0.45, 0.6), Sizes(0.03, 0.08, 0.05), keeps="hurried")
#: Or very quick, on very few.
BLATANT = Start(Style(0.15, 0.9), Sizes(0.03, 0.02, 0.05), keeps="hurried")
#: More who know a quarter of the items, and take their time.
CALM = Start(Style(1, 0.95), Sizes(0.05, 0.25, 0.1))
#: Puts those outside a ring behind all who are in it.
_OUTSIDE = 100.0


def from_pace(pace_z: np.ndarray, ability_z: np.ndarray) -> Start:
    """Someone who knows much of a form stands out by pace and score, and not on any one item."""
    ranking = 3 * np.nan_to_num(pace_z) + ability_z
    return Start(Style(0.4, 0.95), Sizes(0.02, 0.5, 0.05), ranking, "hurried")


def from_pairs(pairs: pl.DataFrame, partners: int, persons: int) -> list[Start]:
    """Look for the key of the closest ring of similar persons, to part of the form or all of it."""
    close = pairs.filter(pl.col("plain_ratio") > np.log(max(partners, 1)))
    first = close["first"].to_numpy()
    ring = components(first, close["second"].to_numpy(), persons)
    size, closeness = np.bincount(ring), np.bincount(ring[first], close["plain_ratio"], persons)
    best = np.argmax(closeness[: len(size)] * (size >= FEWEST_MEMBERS))
    if size[best] < FEWEST_MEMBERS:
        return []
    alike = np.nan_to_num(by_person(pairs, "plain_ratio", persons, partners), nan=-_OUTSIDE)
    ranking, share = alike - _OUTSIDE * (ring != best), min(size[best] / persons, 0.5)
    return [
        Start(Style(1, 0.95), Sizes(share, 0.3, 0.25), ranking, "faithful"),
        # Left to learn its size, a key to the whole form slides into a larger group's strength.
        Start(Style(1, 0.95, 0.75), Sizes(share, 0.9, 0.2), ranking, "start"),
    ]
