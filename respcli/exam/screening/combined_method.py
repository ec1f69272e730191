"""Weighing every source of evidence about persons and items."""

import numpy as np
import polars as pl
from scipy.special import logsumexp, ndtri

from respcli.exam.screening.cohort import COHORT_PRIOR_PERSONS, Survey
from respcli.exam.screening.honest.model import Honest
from respcli.exam.screening.honest.response_ratios import (
    Times,
    compare_answers,
    knowledge_ratios,
    quickness,
    weigh_times,
)
from respcli.exam.screening.significance import (
    excess_count_p,
    excess_over_bulk,
    harmonic_mean,
    mean_ratio,
    ratio_p_value,
)
from respcli.exam.screening.sources.leak import Leak, allow_for, find_leaks
from respcli.exam.screening.sources.pace import pace_ratio
from respcli.exam.screening.sources.preknowledge import (
    BURST_SHARES,
    LIST_SHARES,
    mixture,
    score_ratio,
)
from respcli.exam.screening.test_results import Verdicts
from respcli.exam.sittings import Sittings
from respcli.wording import count

#: Each source's share of the error rate. A source that does not apply gives up its share.
WEIGHTS = {"burst_p": 0.7, "leak_p": 1.0, "known_p": 1.0, "shared_p": 0.3}
ITEM_WEIGHTS = {"quick_p": 0.8, "leak_p": 1.0, "drift_p": 0.2}
#: However fast, one response could be a slip of the hand; it takes a p-value no lower than this.
LEAST_P_FROM_ONE_RESPONSE = 0.01
#: The share of candidates presumed to cheat in any one way, before looking at the data.
PRESUMED_SHARE = 0.01


def judge(data: Sittings, seen: Survey, honest: Honest, known: np.ndarray | None) -> Verdicts:
    """Test each person and item; ``known`` marks the items known to be compromised."""
    null = honest.times.for_new_persons(honest.responses)
    times = weigh_times(
        data, seen, null if data.scored.any() else null.without_scores(), honest.responses
    )
    plain = knowledge_ratios(data, seen, times, honest.stray)
    ratios, patterned = allow_for(data, plain, honest.patterns)
    leaks = find_leaks(data, ratios)
    similar = compare_answers(data, seen, times, honest.tally)

    listed = None if known is None else _on_list(data, seen, plain, known)
    sources, knowing, suspect = _about_items(data, honest, ratios, leaks, listed)
    of_items = harmonic_mean(list(sources.values()), [WEIGHTS[name] for name in sources])
    sources["shared_p"] = honest.shared.guarded_p_value(similar.persons)
    p_value = harmonic_mean(list(sources.values()), [WEIGHTS[name] for name in sources])
    items = _judge_items(data, times, honest, leaks, seen.drift_z)
    if not leaks and (exposed := items["p_value"] < 0.05 / data.n_items).any():
        # One exposed item links nobody to another, so it is no leak and flags nobody.
        # Those who were fast on it still rank higher.
        knowing = np.logaddexp(knowing, mixture(data, ratios, LIST_SHARES, exposed[data.item])[0])
    by_answers = sources["shared_p"] < of_items
    pace = honest.pace.z(times.speed, seen.ability, COHORT_PRIOR_PERSONS)

    notes = [
        f"About {count(int(leak.members.sum()), 'candidate')} seem to share knowledge of about "
        f"{count(int(np.sum(leak.items > np.log(100))), 'item')}."
        for leak in leaks
    ]
    if similar.partners < data.n_persons - 1:
        notes.append(
            "With so many candidates, each one's answers were compared with "
            f"those of about {similar.partners:,} others nearest in ability, not with everyone's."
        )
    pair_p = honest.shared.guarded_p_value(similar.pairs["log_ratio"].to_numpy())
    return Verdicts(
        persons={
            "evidence": _evidence(
                knowing / honest.burst.mean_excess,
                similar.persons / honest.shared.mean_excess,
                pace_ratio(pace),
            ),
            "p_value": p_value,
            "pace_z": pace,
            "pattern": patterned,
            **sources,
        },
        items=items,
        guessing=seen.guessing,
        suspect=suspect & data.spread(~by_answers | (of_items < LEAST_P_FROM_ONE_RESPONSE)),
        by_answers=by_answers,
        pairs=similar.pairs.with_columns(p_value=pl.Series(pair_p)),
        notes=notes,
    )


def _on_list(
    data: Sittings, seen: Survey, ratios: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Test for knowledge of listed items.

    Someone who knows that times are watched may take their time, so scores count alone too.
    """
    unhurried = np.where(seen.aside, 1, score_ratio(data, seen.success)).astype(np.float32)
    return mixture(data, np.vstack([ratios, unhurried]), LIST_SHARES, known[data.item])


def _about_items(
    data: Sittings,
    honest: Honest,
    ratios: np.ndarray,
    leaks: list[Leak],
    listed: tuple[np.ndarray, np.ndarray] | None,
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """Weigh the sources that point at items.

    Returns their p-values, one log likelihood ratio for them all, and the responses pointed at.
    """
    burst, chances = mixture(data, ratios, BURST_SHARES)
    tests = {"burst_p": (honest.burst.p_value(burst), chances)}
    # A leak that has been found is weighted by how widespread it is.
    knowing = [burst] + [
        leak.persons + np.log(max(leak.pattern.share / PRESUMED_SHARE, 1)) for leak in leaks
    ]
    if leaks:
        by_leak = np.array([leak.persons for leak in leaks])
        closest = data.spread(by_leak.argmax(axis=0))
        tests["leak_p"] = (
            honest.burst.guarded_p_value(mean_ratio(by_leak)),
            np.choose(closest, [leak.known for leak in leaks]),
        )
    if listed:
        tests["known_p"] = (honest.burst.guarded_p_value(listed[0]), listed[1])
        knowing.append(listed[0])

    p_values = {
        name: np.where(data.by_person(chances) < 1.75, np.maximum(p, LEAST_P_FROM_ONE_RESPONSE), p)
        for name, (p, chances) in tests.items()
    }
    strongest = data.spread(np.argmin(list(p_values.values()), axis=0))
    chances = np.choose(strongest, [chances for _, chances in tests.values()])
    most = data.spread(np.maximum.reduceat(chances, data.bounds[:-1]))
    suspect = (chances > most / 2) & (data.correct | ~data.scored)
    return p_values, logsumexp(knowing, axis=0), suspect


def _evidence(*log_ratios: np.ndarray) -> np.ndarray:
    """Return a base-10 log Bayes factor for a cheater who shows each sign half the time.

    A missing sign costs at most a factor of 2, and signs that agree multiply.
    """
    signs = np.nan_to_num(log_ratios, nan=0)
    return np.sum(np.logaddexp(0, signs) - np.log(2), axis=0) / np.log(10)


def _judge_items(
    data: Sittings, times: Times, honest: Honest, leaks: list[Leak], drift_z: np.ndarray
) -> dict[str, np.ndarray]:
    """Test for more quick right answers than the baseline had, a part in a leak, and drift."""
    graded = quickness(data, times)
    total, seen = data.by_item(graded), data.by_item(times.use)
    # Grades are fractions, so they vary less than counts with the same mean.
    dispersion = max(float(graded @ graded) / max(float(graded.sum()), 1e-9), 0.1)
    p_quick = excess_count_p(
        total / dispersion, seen, honest.quickness / dispersion, honest.responses
    )
    sources = {"quick_p": excess_over_bulk(np.minimum(-ndtri(p_quick), 37), seen > 0)}
    if data.scored.any():
        sources["drift_p"] = excess_over_bulk(drift_z, seen > 0)
    if leaks:
        sources["leak_p"] = ratio_p_value(mean_ratio([leak.items for leak in leaks]))
    p_value = harmonic_mean(list(sources.values()), [ITEM_WEIGHTS[name] for name in sources])
    return {"evidence": -np.log10(p_value), "p_value": p_value, **sources}
