"""Pairs of persons whose answers agree more than their abilities and schooling explain.

Matrix products, a block of persons at a time, pick each person's nearest few partners. Those
pairs then get a likelihood ratio: on some share of what both answered, one gives the other's
answer. The null lets honest pairs share a little too, and more in which items they get right
than in which wrong option they choose.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import logsumexp

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import BULK, LEAST_CHANCE, RARE
from respcli.exam.hypotheses.accounts import CAUTION, mean_ratio
from respcli.exam.null.components import component_scores, fit_components
from respcli.exam.null.options import RIGHT, Choices
from respcli.exam.null.sample import Sample
from respcli.settings import in_parallel

NEAREST = 4
#: The shares of items on which a copier might follow a source.
COPIED_SHARES = (0.25, 0.45, 0.7, 0.9, 0.99)
#: Honest pairs taught alike: the share of items on which their scores agree beyond chance, with
#: the share of all pairs that do. A tenth as many as the first agree so in their options too.
ALIKE = {0.1: 0.02, 0.2: 1e-3, 0.35: 1e-5}
#: Up to this many persons every pair is compared. Beyond it, each person is compared with at least
#: a third as many, who are nearest in ability.
ALL_PAIRS_UP_TO = 6_000
#: A pattern of right and wrong that only this many persons show is theirs, and no topic.
LARGEST_RING = 7
#: In finding near pairs and topics, a residual is divided by the root of its variance plus this,
#: which tempers rare answers as a log does.
_TEMPER = 0.1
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

    @classmethod
    def of(cls, sample: Sample) -> "Answers":
        data = sample.data
        use = sample.records.audit.comparable & data.scored
        success = _given_topics(data, sample.abilities.success, use)
        success = np.clip(success, data.chance / 2, 1 - RARE / 2).astype(np.float32)
        return cls(data, sample.choices, use, success, sample.z, sample.records.identity)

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
    reach = count if count <= ALL_PAIRS_UP_TO else ALL_PAIRS_UP_TO // 6
    surprise = _surprise(answers)

    def block(persons: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return these persons' surprises on these items, and which of them they answered."""
        column = np.full(data.n_items, -1)
        column[items] = np.arange(len(items))
        responses, whose = data.responses_of(persons)
        wanted = answers.use[responses] & (column[data.item[responses]] >= 0)
        responses = responses[wanted]
        place = whose[wanted] * len(items) + column[data.item[responses]]
        values = np.zeros((len(persons) * len(items), surprise.shape[1]), np.float32)
        seen = np.zeros(len(values), np.float32)
        values[place], seen[place] = surprise.take(responses, axis=0), 1
        return values.reshape(len(persons), -1), seen.reshape(len(persons), -1)

    def search(start: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        own = by_ability[start : start + _BLOCK]
        items = np.flatnonzero(np.bincount(data.item[data.responses_of(own)[0]]))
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


def rings(first: np.ndarray, second: np.ndarray, persons: int) -> np.ndarray:
    """Return a number for each person, shared by all whom these pairs connect."""
    if not len(first):
        return np.arange(persons)
    # Imported here because it brings in SciPy's slow-loading linear algebra.
    from scipy.sparse.csgraph import connected_components

    edges = (np.ones(len(first)), (first, second))
    return connected_components(sparse.coo_array(edges, shape=(persons, persons)))[1]


def _given_topics(data: Sittings, success: np.ndarray, use: np.ndarray) -> np.ndarray:
    """Move each chance of success by what the person shares with many others in the sample.

    Topics are principal components of the score residuals. They are fitted again without the few
    persons who stand furthest out on each, so that a ring is not explained by itself.
    """
    unit = np.sqrt(success * (1 - success) + _TEMPER / 2)
    z = (data.correct - success) / unit
    loadings = fit_components(data, z, use)
    if loadings.size:
        furthest = np.argsort(-np.abs(component_scores(data, z, use, loadings)), axis=0)
        others = np.ones(data.n_persons, bool)
        others[furthest[:LARGEST_RING]] = False
        loadings = fit_components(data, z, use & data.spread(others))
    if not loadings.size:
        return success
    return success + unit * data.inner(component_scores(data, z, use, loadings), loadings)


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
        return ((data.correct - success) / np.sqrt(success * (1 - success) + _TEMPER))[:, None]
    chances = shares * (1 - success)[:, None]
    chances[:, RIGHT] = success
    # A wrong answer whose option is unknown is shared out among the options.
    picked = np.where(
        (choices.option < RIGHT)[:, None], shares, choices.option[:, None] == np.arange(width)
    )
    picked[:, RIGHT] = data.correct
    return (picked - chances) / np.sqrt(chances + 2 * _TEMPER)


def _compare(
    answers: Answers, own: np.ndarray, coincide: np.ndarray, first: np.ndarray, second: np.ndarray
) -> pl.DataFrame:
    data = answers.data
    mine, theirs, pair = data.in_common(answers.use, first, second)
    n_common = np.bincount(pair, None, len(first))
    starts = (np.cumsum(n_common) - n_common)[n_common > 0]

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(first))
        sums[n_common > 0] = np.add.reduceat(values, starts, dtype=np.float32)
        return sums

    def following(agrees: np.ndarray, share: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
        """Either may have followed the other, so the two ratios' geometric mean is taken."""
        one, other = (agrees / np.maximum(each * share, LEAST_CHANCE) - 1 for each in chances)
        return np.array([total(np.log((1 + s * one) * (1 + s * other))) / 2 for s in shares])

    same, by_option = answers.same(mine, theirs)
    right, successes = data.correct[mine], (answers.success[mine], answers.success[theirs])
    chances = [np.where(right, success, 1 - success) for success in successes]
    in_options = following(same, np.where(by_option, own[mine], 1), (*COPIED_SHARES, min(ALIKE)))
    in_scores = following(right == data.correct[theirs], np.ones(1, np.float32), (*ALIKE,))
    weights = np.array([ALIKE[min(ALIKE)] / CAUTION, *ALIKE.values()])
    alike = np.vstack([in_options[len(COPIED_SHARES) :], in_scores]) + np.log(weights)[:, None]
    honest = np.logaddexp(np.log1p(-weights.sum()), logsumexp(alike, axis=0))

    x, y = (np.clip(answers.z[each], -BULK, BULK) for each in (mine, theirs))
    timed, products = total(x * y != 0), total(x * y)
    plain = mean_ratio(in_options[: len(COPIED_SHARES)])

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
            "best_ratio": in_options[: len(COPIED_SHARES)].max(axis=0),
            "plain_ratio": plain,
            "log_ratio": plain - honest,
        }
    )
