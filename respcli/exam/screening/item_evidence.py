"""Weighing the evidence about each item, and dating its exposure.

Each test gives an e-value. Their weighted mean is one too, and 1 over an e-value is a p-value
however often it is looked at.
"""

import numpy as np
import polars as pl
from scipy.special import logsumexp

from respcli.exam.screening.honest.answer_options import RIGHT, UNKNOWN
from respcli.exam.screening.leak_table import numbered
from respcli.exam.screening.monitoring import log_e_value, onset_of_group
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.search.leaks import Leak
from respcli.exam.screening.significance import SMALLEST_P, mean_ratio

#: Each test's share of the error rate. One that does not apply gives up its share.
WEIGHTS = {"quick_p": 0.6, "drift_p": 0.4, "leak_p": 1.0}
#: What a mild strength's log ratios count for in ranking items. They flag none.
MILD_WEIGHT = 0.5
#: An item joined a leak later if its first members' responses say so by this log likelihood.
ADDED_LATER = 5.0


def judge_items(sample: Sample, periods: pl.Series) -> dict[str, np.ndarray | pl.Series]:
    """Return the columns of the items' tests, their leaks, and their course over the periods."""
    watch, leaks, size = sample.watch, sample.leaks, sample.data.n_items
    logs = {"quick_p": log_e_value(watch.quick), "drift_p": log_e_value(watch.drift)}
    # Not being in a leak clears no item that could not be compared with a baseline.
    tested = ~np.isnan(list(logs.values())).all(axis=0)
    if exposing := [leak for leak in leaks if leak.exposes_items]:
        logs["leak_p"] = mean_ratio([leak.items for leak in exposing])
        tested |= np.any([leak.leaked for leak in exposing], axis=0)

    values = np.array(list(logs.values()))
    weights = np.array([[WEIGHTS[name]] for name in logs]) * ~np.isnan(values)
    total = np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)
    log_e = evidence = logsumexp(np.nan_to_num(values), axis=0, b=weights) - np.log(total)
    if mild := [leak.items * MILD_WEIGHT for leak in leaks if not leak.exposes_items]:
        ranking = mean_ratio(mild)
        if any(leak.kind == "hurried" for leak in leaks):
            # Haste picks out its items surely, so theirs come first.
            ranking = np.minimum(ranking, 0)
        evidence = np.logaddexp(np.nan_to_num(log_e, nan=-np.inf), ranking)

    option = np.full(size, UNKNOWN)
    for leak in reversed(leaks):
        option[leak.leaked] = leak.answers.argmax(axis=1)[leak.leaked]
    source = pl.DataFrame({"index": np.arange(size), "option": option})
    labels = sample.choices.labels.cast({"option": pl.Int64})
    source = source.join(labels, ["index", "option"], "left", maintain_order="left")
    columns: dict[str, np.ndarray | pl.Series] = {
        "evidence": evidence / np.log(10),
        "p_value": _as_p(np.where(tested, log_e, np.nan)),
        **{name: _as_p(each) for name, each in logs.items()},
        "leak": numbered([leak.leaked for leak in leaks], size),
        "leak_answer": source["answer"],
        "leak_right": source["option"].replace(UNKNOWN, None) == RIGHT,
    }
    if len(periods) > 1:
        columns["since"] = periods.gather(_onsets(sample))
        for name, table in watch.trend.items():
            columns[f"trend_{name}"] = pl.Series(table).arr.to_list()
    return columns


def _as_p(log_e: np.ndarray) -> np.ndarray:
    return np.maximum(np.exp(-np.maximum(log_e, 0)), SMALLEST_P)


def _onsets(sample: Sample) -> np.ndarray:
    """Return each item's posterior median onset; in a leak, its members show it more sharply."""
    tests = (sample.watch.quick, sample.watch.drift)
    by_onset = np.logaddexp(*(np.nan_to_num(each, nan=-1e9, neginf=-1e9) for each in tests))
    so_far = np.cumsum(np.exp(by_onset - by_onset.max(axis=1, keepdims=True)), axis=1)
    onset = np.argmax(so_far >= so_far[:, -1:] / 2, axis=1)
    for leak in reversed(sample.leaks):
        if leak.exposes_items:
            onset[leak.leaked] = _joined_leak(sample, leak, by_onset.shape[1])[leak.leaked]
    return onset


def _joined_leak(sample: Sample, leak: Leak, periods: int) -> np.ndarray:
    """Return when the members appear, or for an item that the first of them lacked, later."""
    data, first = sample.data, onset_of_group(leak.persons, leak.membership.sum(), sample.period)
    cell = data.item * periods + data.spread(sample.period)
    signs = np.bincount(
        cell, np.log(leak.expected) * data.spread(leak.members), data.n_items * periods
    )
    against = -np.cumsum(signs.reshape(-1, periods), axis=1)
    later = np.minimum(against.argmax(axis=1) + 1, periods - 1)
    return np.where(against.max(axis=1) > ADDED_LATER, np.maximum(later, first), first)
