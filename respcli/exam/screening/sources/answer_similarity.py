"""Pairs of persons whose answers agree more than their abilities explain.

Matrix products, a block of persons at a time, pick each person's nearest few partners.
Those pairs then get a likelihood ratio: on some share of their common items one gives
the other's answer, whatever it is. Matching time residuals can corroborate it.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from respcli.exam.screening.honest.answer_options import Choices
from respcli.exam.screening.significance import mean_ratio
from respcli.exam.sittings import Sittings
from respcli.settings import in_parallel

NEAREST = 4
SHARED_SHARES = (0.1, 0.2, 0.4, 0.7)
#: Up to this many persons every pair is compared.
ALL_PAIRS_UP_TO = 6_000
#: Beyond it, each person is compared with at least this many who are nearest in ability.
PARTNERS_BEYOND = 2_000
#: Times may multiply a pair's odds by this much at most, so they never make a case alone.
MOST_FROM_TIMES = 20.0
_TIME_CORRELATION = 0.3
_BLOCK = 500


@dataclass(frozen=True)
class Similarity:
    """``persons`` holds log likelihood ratios, NaN for someone with no one to compare with.

    ``pairs`` has each examined pair once (``first`` < ``second``); its ``log_ratio``
    allows for the search through ``partners`` persons.
    """

    persons: np.ndarray
    pairs: pl.DataFrame
    partners: int


def find_similar(
    data: Sittings, choices: Choices, z: np.ndarray, ability: np.ndarray, identity: np.ndarray
) -> Similarity:
    """Compare persons; sittings with the same ``identity`` are one person's retakes."""
    first, second, partners = _nearest(data, choices, ability, identity)
    starts = range(0, max(len(first), 1), 4 * _BLOCK)
    blocks = [slice(start, start + 4 * _BLOCK) for start in starts]
    pairs = pl.concat(
        in_parallel(lambda block: _compare(data, choices, z, first[block], second[block]), blocks)
    ).with_columns(pl.col("log_ratio") - np.log(max(partners, 1)))

    # Every partner is a separate long shot, so several good ones multiply.
    linked = np.logaddexp(0, np.maximum(pairs["log_ratio"].to_numpy(), -30))
    total = sum(np.bincount(side, linked, data.n_persons) for side in (first, second))
    total = np.where(total > 0, total, np.nan)
    return Similarity(total + np.log(-np.expm1(-total)), pairs, partners)


def _nearest(
    data: Sittings, choices: Choices, ability: np.ndarray, identity: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the pairs worth a closer look, and how many partners each person was set against."""
    count = data.n_persons
    by_ability = np.argsort(ability, kind="stable")
    reach = count if count <= ALL_PAIRS_UP_TO else PARTNERS_BEYOND // 2
    starts = range(0, count, _BLOCK)
    nearest = min(NEAREST, count)

    def search(start: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        own = by_ability[start : start + _BLOCK]
        items = np.unique(data.item[_responses_of(data, own)[0]])
        surprise, seen = _surprise(data, choices, own, items)
        found = []
        for other_start in range(start, min(start + _BLOCK + reach, count), _BLOCK):
            others = by_ability[other_start : other_start + _BLOCK]
            other_surprise, other_seen = _surprise(data, choices, others, items)
            common = seen @ other_seen.T
            agreement = surprise @ other_surprise.T / np.sqrt(common + 1)
            agreement[(common == 0) | (identity[own][:, None] == identity[others])] = -np.inf
            found.append(_best(agreement, own, others, nearest))
            if other_start != start:
                found.append(_best(agreement.T, others, own, nearest))
        return found

    parts = [part for found in in_parallel(search, starts) for part in found]
    person, partner, agreement = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.lexsort((-agreement, person))
    rank = np.arange(len(order)) - np.searchsorted(person[order], person[order])
    kept = order[(rank < nearest) & np.isfinite(agreement[order])]
    codes = np.minimum(person, partner)[kept] * count + np.maximum(person, partner)[kept]
    first, second = np.divmod(np.unique(codes), count)
    return first, second, min(count, 2 * reach + _BLOCK) - 1


def _best(
    agreement: np.ndarray, rows: np.ndarray, columns: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = min(most, len(columns))
    top = np.argpartition(agreement, -most, axis=1)[:, -most:]
    return rows.repeat(most), columns[top].ravel(), np.take_along_axis(agreement, top, 1).ravel()


def _responses_of(data: Sittings, persons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of these persons' responses, and whose in the list each is."""
    lengths = data.lengths[persons]
    whose = np.repeat(np.arange(len(persons)), lengths)
    skipped = data.bounds[persons] - (np.cumsum(lengths) - lengths)
    return np.arange(len(whose)) + skipped[whose], whose


def _surprise(
    data: Sittings, choices: Choices, persons: np.ndarray, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a block's weighted residuals for each option of these items, and what it saw."""
    column = np.full(data.n_items, -1)
    column[items] = np.arange(len(items))
    responses, whose = _responses_of(data, persons)
    wanted = choices.usable[responses] & (column[data.item[responses]] >= 0)
    responses, whose = responses[wanted], whose[wanted]
    chances = choices.chances[:, responses]
    picked = choices.chosen[responses] == np.arange(len(chances))[:, None]
    surprise = np.zeros((len(persons), len(items), len(chances)), np.float32)
    seen = np.zeros((len(persons), len(items)), np.float32)
    # Weighting by rarity is what the likelihood ratio does; 0.2 tempers it as its log does.
    surprise[whose, column[data.item[responses]]] = ((picked - chances) / np.sqrt(chances + 0.2)).T
    seen[whose, column[data.item[responses]]] = 1
    return surprise.reshape(len(persons), -1), seen


def _compare(
    data: Sittings, choices: Choices, z: np.ndarray, first: np.ndarray, second: np.ndarray
) -> pl.DataFrame:
    """Return the counts and the likelihood ratio of each pair."""
    lookup = np.full((len(first), data.n_items), -1, np.int32)
    theirs, pair = _responses_of(data, second)
    lookup[pair, data.item[theirs]] = np.where(choices.usable[theirs], theirs, -1)
    mine, pair = _responses_of(data, first)
    theirs = lookup[pair, data.item[mine]]
    common = (theirs >= 0) & choices.usable[mine]
    mine, theirs, pair = mine[common], theirs[common], pair[common]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(pair, values, len(first)).astype(float)

    same = (choices.chosen[mine] == choices.chosen[theirs]) & (choices.chosen[mine] >= 0)
    option = np.maximum(choices.chosen[mine], 0)
    # Either may have followed the other, so the two ratios' geometric mean is taken.
    inverse = [same / np.maximum(choices.chances[option, side], 0.01) for side in (mine, theirs)]
    by_share = [
        total(np.log((1 + share * (inverse[0] - 1)) * (1 + share * (inverse[1] - 1)))) / 2
        for share in SHARED_SHARES
    ]
    of_answers = mean_ratio(by_share)

    x, y = np.clip(z[mine], -3, 3), np.clip(z[theirs], -3, 3)
    timed, products = total(x * y != 0), total(x * y)
    rho = _TIME_CORRELATION
    squares = total((x * x + y * y) * (x * y != 0))
    of_times = (2 * rho * products - rho**2 * squares) / (2 * (1 - rho**2))
    of_times = np.minimum(of_times - timed / 2 * np.log(1 - rho**2), np.log(MOST_FROM_TIMES / 0.3))

    coincidence = np.sum(choices.chances[:, mine] * choices.chances[:, theirs], axis=0)
    expected, variance = total(coincidence), total(coincidence * (1 - coincidence))
    return pl.DataFrame(
        {
            "first": first,
            "second": second,
            "n_common": np.bincount(pair, None, len(first)),
            "n_same": total(same).astype(int),
            "expected_same": expected,
            "n_same_wrong": total(same & (option > 0)).astype(int),
            "answers_z": (total(same) - expected) / np.sqrt(np.maximum(variance, 1e-9)),
            "times_z": products / np.sqrt(np.where(timed > 0, timed, np.nan)),
            "log_ratio": of_answers + np.log(0.7 + 0.3 * np.exp(of_times)),
        }
    )
