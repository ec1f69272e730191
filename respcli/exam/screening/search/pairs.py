"""Pairs of persons whose answers agree more than their abilities and schooling explain.

Matrix products, a block of persons at a time, pick each person's nearest few partners. Those
pairs then get a likelihood ratio: on some share of what both answered, one gives the other's
answer. The null lets honest pairs share a little too, and more in which items they get right
than in which wrong option they choose.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import logsumexp

from respcli.exam.audit.sittings import Sittings
from respcli.exam.screening.honest.answer_options import RIGHT, Choices
from respcli.exam.screening.search.known_responses import responses_of
from respcli.exam.screening.significance import mean_ratio
from respcli.settings import in_parallel

NEAREST = 4
#: The shares of items on which a copier might follow a source.
COPIED_SHARES = (0.25, 0.45, 0.7, 0.9)
#: Honest pairs taught alike: the share of items on which they agree beyond chance, in score alone
#: or in the option too, with the share of all pairs that do.
ALIKE_IN_SCORES = {0.1: 0.02, 0.2: 1e-3, 0.35: 1e-5}
ALIKE_IN_OPTIONS = {0.1: 0.002}
#: Up to this many persons every pair is compared.
ALL_PAIRS_UP_TO = 6_000
#: Beyond it, each person is compared with at least this many who are nearest in ability.
PARTNERS_BEYOND = 2_000
#: Times may multiply a pair's odds by this much at most, so they never make a case alone.
MOST_FROM_TIMES = 20.0
#: The correlation of a colluding pair's time residuals, and the share of such pairs that show it.
_TIME_CORRELATION, _SHOW_IT = 0.3, 0.3
_LEAST_CHANCE = 0.01
_BLOCK = 500


@dataclass(frozen=True)
class Answers:
    """What is compared: the responses marked ``use``, with their chances of ``success``.

    ``z`` holds time residuals. Sittings with the same ``identity`` are never a pair.
    """

    data: Sittings
    choices: Choices
    use: np.ndarray
    success: np.ndarray
    z: np.ndarray
    identity: np.ndarray

    def same(self, mine: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return whether two responses agree, and whether options, not scores, were compared."""
        data, choices = self.data, self.choices
        alike = choices.coding[data.person[mine]] == choices.coding[data.person[theirs]]
        by_option = choices.known[mine] & choices.known[theirs] & alike
        option = choices.option[mine]
        same_option = (option == choices.option[theirs]) & (option >= RIGHT)
        return np.where(
            by_option, same_option, data.correct[mine] == data.correct[theirs]
        ), by_option


def in_common(
    data: Sittings, use: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indices of each pair's usable responses to one item, and the pair's place."""
    lookup = np.full(len(first) * data.n_items, -1, np.int32)
    theirs, pair = responses_of(data, second)
    lookup[pair * data.n_items + data.item[theirs]] = np.where(use[theirs], theirs, -1)
    mine, pair = responses_of(data, first)
    theirs = lookup[pair * data.n_items + data.item[mine]]
    common = (theirs >= 0) & use[mine]
    return mine[common], theirs[common].astype(np.intp), pair[common]


def blocks(size: int) -> list[slice]:
    """Split pairs into blocks, whose responses then fit in memory."""
    return [slice(start, start + 2 * _BLOCK) for start in range(0, max(size, 1), 2 * _BLOCK)]


def compare(answers: Answers, first: np.ndarray, second: np.ndarray) -> pl.DataFrame:
    """Return the counts and the log likelihood ratio of each pair.

    ``plain_ratio`` takes honest pairs to be independent, and ``log_ratio`` does not.
    """
    own, shares = answers.choices.share(answers.data), answers.choices.shares
    coincide = np.sum(shares[:, :, RIGHT + 1 :] ** 2, axis=2)
    return pl.concat(
        in_parallel(
            lambda block: _compare(answers, own, coincide, first[block], second[block]),
            blocks(len(first)),
        )
    )


def nearest_pairs(answers: Answers, ability: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the pairs worth a closer look, and how many partners each person was set against."""
    data, identity = answers.data, answers.identity
    compared = np.flatnonzero(data.by_person(answers.use) > 0)
    count = len(compared)
    if count < 2:
        return compared[:0], compared[:0], 0
    by_ability = compared[np.argsort(ability[compared], kind="stable")]
    reach = count if count <= ALL_PAIRS_UP_TO else PARTNERS_BEYOND // 2
    surprise = _surprise(answers)

    def block(persons: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return these persons' surprises on these items, and which of them they answered."""
        column = np.full(data.n_items, -1)
        column[items] = np.arange(len(items))
        responses, whose = responses_of(data, persons)
        wanted = answers.use[responses] & (column[data.item[responses]] >= 0)
        responses = responses[wanted]
        place = whose[wanted] * len(items) + column[data.item[responses]]
        values = np.zeros((len(persons) * len(items), surprise.shape[1]), np.float32)
        seen = np.zeros(len(values), np.float32)
        values[place], seen[place] = surprise.take(responses, axis=0), 1
        return values.reshape(len(persons), -1), seen.reshape(len(persons), -1)

    def search(start: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        own = by_ability[start : start + _BLOCK]
        items = np.flatnonzero(np.bincount(data.item[responses_of(data, own)[0]]))
        values, seen = block(own, items)
        found = []
        for other_start in range(start, min(start + _BLOCK + reach, count), _BLOCK):
            others = by_ability[other_start : other_start + _BLOCK]
            theirs, they_saw = (values, seen) if other_start == start else block(others, items)
            common = seen @ they_saw.T
            agreement = values @ theirs.T / np.sqrt(common + 1)
            agreement[(common == 0) | (identity[own][:, None] == identity[others])] = -np.inf
            found.append(_best(agreement, own, others))
            if other_start != start:
                found.append(_best(agreement.T, others, own))
        return found

    parts = [part for found in in_parallel(search, range(0, count, _BLOCK)) for part in found]
    person, partner, agreement = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.lexsort((-agreement, person))
    rank = np.arange(len(order)) - np.searchsorted(person[order], person[order])
    kept = order[(rank < NEAREST) & np.isfinite(agreement[order])]
    codes = np.minimum(person, partner)[kept] * data.n_persons + np.maximum(person, partner)[kept]
    first, second = np.divmod(np.unique(codes), data.n_persons)
    return first, second, min(count, 2 * reach + _BLOCK) - 1


def by_person(pairs: pl.DataFrame, name: str, persons: int, partners: int) -> np.ndarray:
    """Return each person's log ratio for following any one of their ``partners``; NaN if none."""
    total = np.full(persons, -np.inf)
    for side in ("first", "second"):
        np.logaddexp.at(total, pairs[side].to_numpy(), pairs[name].to_numpy())
    return np.where(np.isfinite(total), total - np.log(max(partners, 1)), np.nan)


def _best(
    agreement: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = min(NEAREST, len(columns))
    top = np.argpartition(agreement, -most, axis=1)[:, -most:]
    return rows.repeat(most), columns[top].ravel(), np.take_along_axis(agreement, top, 1).ravel()


def _surprise(answers: Answers) -> np.ndarray:
    """Return each response's weighted residual for each option."""
    data, choices, success = answers.data, answers.choices, answers.success
    width = choices.shares.shape[2]
    shares = choices.shares.reshape(-1, width)
    shares = shares.take(
        (data.spread(choices.coding) % len(choices.shares)) * data.n_items + data.item, 0
    )
    if width == 1:
        return ((data.correct - success) / np.sqrt(success * (1 - success) + 0.1))[:, None]
    chances = shares * (1 - success)[:, None]
    chances[:, RIGHT] = success
    # A wrong answer whose option is unknown is shared out among the options.
    picked = np.where(
        (choices.option < RIGHT)[:, None], shares, choices.option[:, None] == np.arange(width)
    )
    picked[:, RIGHT] = data.correct
    # Weighting by rarity is what the likelihood ratio does; 0.2 tempers it as its log does.
    return (picked - chances) / np.sqrt(chances + 0.2)


def _compare(
    answers: Answers, own: np.ndarray, coincide: np.ndarray, first: np.ndarray, second: np.ndarray
) -> pl.DataFrame:
    data = answers.data
    mine, theirs, pair = in_common(data, answers.use, first, second)
    n_common = np.bincount(pair, None, len(first))
    starts = (np.cumsum(n_common) - n_common)[n_common > 0]

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(first))
        sums[n_common > 0] = np.add.reduceat(values, starts, dtype=np.float32)
        return sums

    def following(agrees: np.ndarray, share: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
        """Either may have followed the other, so the two ratios' geometric mean is taken."""
        one, other = (agrees / np.maximum(each * share, _LEAST_CHANCE) - 1 for each in chances)
        return np.array([total(np.log((1 + s * one) * (1 + s * other))) / 2 for s in shares])

    same, by_option = answers.same(mine, theirs)
    right, successes = data.correct[mine], (answers.success[mine], answers.success[theirs])
    chances = [np.where(right, success, 1 - success) for success in successes]
    in_options = following(
        same, np.where(by_option, own[mine], 1), (*COPIED_SHARES, *ALIKE_IN_OPTIONS)
    )
    in_scores = following(
        right == data.correct[theirs], np.ones(1, np.float32), (*ALIKE_IN_SCORES,)
    )
    weights = np.array([*ALIKE_IN_OPTIONS.values(), *ALIKE_IN_SCORES.values()])
    alike = np.vstack([in_options[len(COPIED_SHARES) :], in_scores]) + np.log(weights)[:, None]
    honest = np.logaddexp(np.log1p(-weights.sum()), logsumexp(alike, axis=0))

    x, y = np.clip(answers.z[mine], -3, 3), np.clip(answers.z[theirs], -3, 3)
    timed, products = total(x * y != 0), total(x * y)
    rho, squares = _TIME_CORRELATION, total((x * x + y * y) * (x * y != 0))
    of_times = (2 * rho * products - rho**2 * squares) / (2 * (1 - rho**2))
    of_times = np.minimum(
        of_times - timed / 2 * np.log(1 - rho**2), np.log(MOST_FROM_TIMES / _SHOW_IT)
    )
    plain = mean_ratio(in_options[: len(COPIED_SHARES)])
    plain += np.log(1 - _SHOW_IT + _SHOW_IT * np.exp(of_times))

    coding = answers.choices.coding[data.person[mine]]
    same_if_wrong = np.where(by_option, coincide[coding, data.item[mine]], 1)
    wrong = (1 - successes[0]) * (1 - successes[1]) * same_if_wrong
    either = successes[0] * successes[1] + wrong
    expected, variance = total(either), total(either * (1 - either))
    return pl.DataFrame(
        {
            "first": first,
            "second": second,
            "n_common": n_common,
            "n_by_option": total(by_option).astype(int),
            "n_same": total(same).astype(int),
            "expected_same": expected,
            "n_same_wrong": total(same & ~right).astype(int),
            "expected_same_wrong": total(wrong),
            "answers_z": (total(same) - expected) / np.sqrt(np.maximum(variance, 1e-9)),
            "times_z": products / np.sqrt(np.where(timed > 0, timed, np.nan)),
            "plain_ratio": plain,
            "log_ratio": plain - honest,
        }
    )
