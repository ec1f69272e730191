"""Finding records and items that an export holds twice, under two ids.

Both are one problem. An *owner* (a record, or an item) holds a value at each of its *places* (its
items, or its takers). It is a duplicate when another owner holds all the same values at the same
places, and those values are too particular to agree by chance.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import NEGLIGIBLE
from respcli.tables.responses import present

#: An owner is compared with at most this many holders of its rarest value. Its equals come first.
MOST_COMPARED = 256


def original_persons(data: Sittings) -> np.ndarray:
    """Return for each person the number of the record that theirs repeats, or else their own.

    A record repeats another that has all of its times. The original is the longest, then the
    first. Equal answers alone may be copying, so a record without times repeats none.
    """
    return _originals(data.person, data.item, _parts(data, ["time"]), data.n_persons)


def original_papers(data: Sittings) -> np.ndarray:
    """Return for each person the record that has all of their scores and answers, or their own."""
    return _originals(data.person, data.item, _parts(data, ["score", "answer"]), data.n_persons)


def original_items(data: Sittings) -> np.ndarray:
    """Return for each item the number of the item that it repeats, or else its own.

    An item repeats another on which each of its takers has the same score, answer and time.
    Times alone may be equal because two items share a page.
    """
    parts = _parts(data, ["score", "answer"]) + _parts(data, ["time"])
    return _originals(data.item, data.person, parts, data.n_items)


class _Part(NamedTuple):
    """One side of each response, hashed; whether it is known, and whether it is free to differ."""

    value: np.ndarray
    known: np.ndarray
    telling: np.ndarray


def _parts(data: Sittings, names: list[str]) -> list[_Part]:
    if not (names := present(data.rows, *names)):
        return []
    columns = data.rows.select(names)
    known = columns.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    telling = known & ~data.censored if "time" in names else known
    return [_Part(columns.hash_rows().to_numpy(), known, telling)]


def _originals(
    owner: np.ndarray, place: np.ndarray, parts: list[_Part], n_owners: int
) -> np.ndarray:
    """Return each owner's original."""
    if not parts:
        return np.arange(n_owners)
    known = np.flatnonzero(np.any([part.known for part in parts], axis=0))
    owner, place = owner[known], place[known]
    key = _joined(place, *(part.value[known] for part in parts))
    holders = _occurrences(key)
    # Whoever holds a value that nobody shares repeats nobody; on a fine clock that is nearly all.
    own = np.flatnonzero((np.bincount(owner, holders == 1, n_owners) == 0)[owner])
    sizes, surprise = np.bincount(owner, minlength=n_owners), np.zeros(n_owners)
    for part in parts if len(own) else []:
        # A value may be common at its place, as on a coarse clock, or its owner's habit, as the
        # one second that a rapid guesser spends on every item.
        value = part.value[known]
        common = _share_of_others(place, value)[own]
        habit = _share_of_others(owner[own], value[own])
        each = -np.log(np.maximum(common, habit)) * part.telling[known[own]]
        surprise += np.bincount(owner[own], each, n_owners)
    own = own[surprise[owner[own]] > np.log(n_owners**2 / NEGLIGIBLE)]
    if not len(own):
        return np.arange(n_owners)

    # Rank the owners so that an original comes before its copies, and equal ones are neighbours.
    digest = np.zeros(n_owners, np.uint64)
    np.add.at(digest, owner, key)
    by_rank = np.lexsort((digest, -sizes))
    rank = np.argsort(by_rank)
    own = own[np.lexsort((holders[own], owner[own]))]
    number = pl.Series(key).rank("dense").to_numpy().astype(np.int64) * n_owners
    copies, sources = _contained(
        np.sort(number + rank[owner]), number[own], rank[owner[own]], n_owners
    )
    earliest = np.arange(n_owners)
    np.minimum.at(earliest, copies, sources)
    while (earliest != earliest[earliest]).any():
        earliest = earliest[earliest]
    return by_rank[earliest[rank]]


def _contained(
    held: np.ndarray, keys: np.ndarray, ranks: np.ndarray, n_owners: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of ranks, of which the second is lower and holds every key of the first.

    ``held`` is key + rank for all values, sorted. ``keys`` and ``ranks`` are those of the owners
    to try, each owner's together and the rarest first.
    """
    starts = np.flatnonzero(np.diff(ranks, prepend=-1))
    lengths = np.diff(starts, append=len(ranks))
    itself = np.searchsorted(held, keys[starts] + ranks[starts])
    before = np.minimum(itself - np.searchsorted(held, keys[starts]), MOST_COMPARED)
    copy, back = _each_up_to(before)
    source = held[itself[copy] - 1 - back] % n_owners
    # Most pairs fail at once, so keys are checked in batches that double.
    checked = 1
    while len(copy) and checked < lengths[copy].max():
        pair, further = _each_up_to(np.clip(lengths[copy] - checked, 0, checked))
        wanted = keys[starts[copy[pair]] + checked + further] + source[pair]
        lacking = held[np.searchsorted(held, wanted)] != wanted
        alike = np.bincount(pair, lacking, len(copy)) == 0
        copy, source, checked = copy[alike], source[alike], 2 * checked
    return ranks[starts[copy]], source


def _each_up_to(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every (i, j) with j under counts[i]."""
    index = np.repeat(np.arange(len(counts)), counts)
    return index, np.arange(len(index)) - (np.cumsum(counts) - counts)[index]


def _share_of_others(group: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Return the share of the other entries in each entry's group that have its value."""
    return (_occurrences(_joined(group, value)) - 1) / np.maximum(np.bincount(group) - 1, 1)[group]


def _joined(*columns: np.ndarray) -> np.ndarray:
    return pl.DataFrame([pl.Series(each) for each in columns]).hash_rows().to_numpy()


def _occurrences(key: np.ndarray) -> np.ndarray:
    """Return how often each entry's key occurs."""
    return pl.DataFrame({"key": key}).select(pl.len().over("key")).to_series().to_numpy()
