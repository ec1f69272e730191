"""Weighing the evidence about each item, and dating its exposure.

Each test gives an e-value, and so does their mean. As for persons, times only choose the
responses to look at: an item is compromised only as far as its scores show a gain.
"""

import numpy as np
import polars as pl
from scipy.special import expit, logsumexp

from respcli.exam.conventions import DECISIVE, NOTABLE, SMALLEST_P
from respcli.exam.decisions.monitoring import Watch, onset_of_group
from respcli.exam.decisions.significance import anytime_p_value, with_signs
from respcli.exam.decisions.verdicts import Columns
from respcli.exam.hypotheses.accounts import CAUTION, Account, weigh
from respcli.exam.hypotheses.inquiry import Inquiry
from respcli.exam.hypotheses.leaks.pattern import Pattern
from respcli.exam.hypotheses.likelihood import RECALL
from respcli.exam.null.sample import Sample


def judge_items(inquiry: Inquiry, watch: Watch) -> Columns:
    """Return the columns of the items' tests, and their course over the periods.

    ``exposed`` is each item's chance of being known by its own quick right answers.
    """
    sample, patterns = inquiry.sample, inquiry.patterns
    quick, exposed = _quick_and_right(sample, watch, patterns)
    logs = {"quick_p": quick, "drift_p": logsumexp(watch.drift, axis=1)}
    # Not being in a leak clears no item that could not be compared with a baseline.
    tested = ~np.isnan(list(logs.values())).all(axis=0)
    if leaks := [each for each in patterns if each.exposes_items]:
        # Members were picked for being alike, which overstates their agreement on any one item.
        ratios = ((each.items - np.log(CAUTION), each.exposure) for each in patterns)
        accounts = [Account("leak", ratio, expit(odds), expit(-odds)) for ratio, odds in ratios]
        logs["leak_p"] = logsumexp(weigh(accounts), axis=0) - np.log(len(leaks))
        tested |= np.any([each.leaked for each in leaks], axis=0)

    values = np.array(list(logs.values()))
    known = (~np.isnan(values)).sum(axis=0)
    log_e = logsumexp(np.nan_to_num(values, nan=-np.inf), axis=0)
    log_e -= np.log(np.where(known > 0, known, np.nan))
    strong = [
        each.items + np.log(each.shows_gain + SMALLEST_P) for each in patterns if each not in leaks
    ]
    ranked = with_signs(
        log_e, logsumexp([np.nan_to_num(log_e, nan=-np.inf), *strong], axis=0), 1 / NOTABLE
    )
    inside = np.any([tested & False, *(each.leaked for each in leaks)], axis=0)
    columns: Columns = {
        "evidence": np.where(tested | bool(patterns), ranked / np.log(10), np.nan),
        "p_value": anytime_p_value(np.where(tested, ranked, np.nan)),
        "exposed": exposed * ~inside,
        **{name: anytime_p_value(each) for name, each in logs.items()},
    }
    if len(watch.periods) > 1:
        columns["since"] = watch.periods.gather(_onsets(sample, watch, leaks))
        for name, table in watch.trend.items():
            columns[f"trend_{name}"] = pl.Series(table).arr.to_list()
    return columns


def _quick_and_right(
    sample: Sample, watch: Watch, patterns: list[Pattern]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log e-value for more quick right answers, and the chance that they show a gain.

    Its rival is a clock, under which quick responses are right as often as predicted.
    """
    data, success = sample.data, np.maximum(sample.records.success, sample.data.chance)
    excess = RECALL * (data.correct / success - 1) * data.scored
    for fault in (each for each in patterns if each.shows_gain < 1 / 2):
        # Whatever gave these persons their times may have depended on their being right.
        excess = np.minimum(excess, np.where(data.spread(fault.membership > NOTABLE), 0, np.inf))
    gain = data.by_item(np.log1p(sample.quickness**2 * excess))
    quicker = logsumexp(watch.quick, axis=1)
    items = max(np.sum(~np.isnan(quicker)), 1)
    moved = np.nan_to_num(expit(quicker - np.log(items)))
    with np.errstate(invalid="ignore"):
        clock = np.logaddexp(0, np.log(max(moved.sum(), 1) / items) + quicker - gain)
    return quicker - clock, moved * expit(gain)


def _onsets(sample: Sample, watch: Watch, leaks: list[Pattern]) -> np.ndarray:
    """Return each item's posterior median onset; in a leak, its members show it more sharply."""
    tests = (watch.quick, watch.drift)
    by_onset = np.logaddexp(*(np.nan_to_num(each, nan=-1e9, neginf=-1e9) for each in tests))
    so_far = np.cumsum(np.exp(by_onset - by_onset.max(axis=1, keepdims=True)), axis=1)
    onset = np.argmax(so_far >= so_far[:, -1:] / 2, axis=1)
    data, periods = sample.data, len(watch.periods)
    cell = data.item * periods + data.spread(watch.period)
    for leak in reversed(leaks):
        # When the members appear, or for an item that the first of them lacked, later.
        first = onset_of_group(leak.persons, leak.membership.sum(), watch.period)
        signs = np.log(leak.expected) * data.spread(leak.members)
        signs = np.bincount(cell, signs, data.n_items * periods).reshape(-1, periods)
        against = -np.cumsum(signs, axis=1)
        later = np.maximum(np.minimum(against.argmax(axis=1) + 1, periods - 1), first)
        onset[leak.leaked] = np.where(against.max(axis=1) > DECISIVE / 2, later, first)[leak.leaked]
    return onset
