"""Does cheating explain a record better than every innocent account? One ratio says."""

import numpy as np
import polars as pl
from scipy.special import logsumexp, ndtri

from respcli.exam.conventions import NOTABLE, RARE, SMALLEST_P, VERY_RARE
from respcli.exam.decisions.item_evidence import judge_items
from respcli.exam.decisions.monitoring import Watch
from respcli.exam.decisions.significance import ratio_p_value, with_signs
from respcli.exam.decisions.verdicts import PREKNOWLEDGE, SHARED_ANSWERS, Verdicts
from respcli.exam.hypotheses import burst, shared_answers
from respcli.exam.hypotheses.accounts import Account, mean_ratio, weigh
from respcli.exam.hypotheses.inquiry import Inquiry
from respcli.exam.hypotheses.leaks.pattern import Pattern
from respcli.exam.hypotheses.likelihood import HASTES, RECALL, Style
from respcli.exam.hypotheses.whole_form import fast_pace
from respcli.wording import count

#: Each hypothesis, with what it looks for and its prior weight among those with a part in a run.
HYPOTHESES = {
    "burst": ("quick right answers", 0.4),
    "leak": ("a part in a leak", 2.0),
    "known": ("knowing the listed items", 1.0),
    "pilot": ("a gap to the pilot items", 0.5),
    "form": ("knowing the whole form", 0.4),
    "shared": ("shared answers", 0.4),
    "lockstep": ("answering in step", 0.4),
}
BY_PARTNERS = ("shared", "lockstep")
Each = dict[str, np.ndarray]


def judge(inquiry: Inquiry, watch: Watch) -> Verdicts:
    """Test each person by the hypotheses that can use their record, and each item."""
    sample, items = inquiry.sample, judge_items(inquiry, watch)
    logs, tested, by_pattern = _e_values(inquiry)
    weights = np.array([[HYPOTHESES[name][1]] for name in logs])
    weighted = np.array(list(logs.values())) + np.log(weights / weights.sum())
    weighted[~np.array(list(tested.values()))] = -np.inf
    log_e, signs = logsumexp(weighted, axis=0), _signs(inquiry, logs, np.asarray(items["exposed"]))
    ranked = with_signs(log_e, signs, ceiling=np.exp(ndtri(NOTABLE) ** 2 / 2))
    ranked[~sample.assessed] = np.nan

    # Beside the strongest hypothesis, any with a very small p-value puts its responses in doubt.
    basis = np.array(list(logs))[weighted.argmax(axis=0)]
    p_values = {name: np.where(tested[name], ratio_p_value(logs[name]), np.nan) for name in logs}
    bearing = {name: basis == name for name in HYPOTHESES}
    bearing |= {name: bearing[name] | (p_values[name] < VERY_RARE) for name in logs}
    patterns = [each for each in inquiry.patterns if each.shows_gain > 1 / 2]
    pattern = (
        np.argmax([np.full(len(basis), -np.inf), *(by_pattern[each] for each in patterns)], axis=0)
        - 1
    )
    pattern[~bearing["leak"]] = -1
    by_key = np.array([*(each.is_key for each in patterns), False])[pattern] & (basis == "leak")
    accounted = bearing["leak"] | bearing["known"] | bearing["pilot"]

    untested = [pl.when(pl.Series(~tested[name])).then(pl.lit(name)) for name in logs]
    listed = pl.select(pl.concat_str(untested, separator=", ", ignore_nulls=True)).to_series()
    columns = {
        "evidence": ranked / np.log(10),
        "p_value": ratio_p_value(ranked),
        "basis": pl.Series(basis).set(pl.Series(np.isneginf(log_e) | ~sample.assessed), None),
        "not_tested": listed.replace("", None),
        **{f"{name}_p": p_value for name, p_value in p_values.items()},
    }
    return Verdicts(
        persons=columns,
        items=items,
        accuses=log_e >= ranked,
        finding=np.where(np.isin(basis, BY_PARTNERS) | by_key, SHARED_ANSWERS, PREKNOWLEDGE),
        pattern=pattern,
        copied=(bearing["shared"] | bearing["lockstep"]) & ~accounted,
        guessing=sample.data.by_person(sample.records.guessing.guessed) > 0,
        suspect=_suspect(inquiry, bearing, patterns, pattern, log_e > 0),
        patterns=patterns,
        pairs=_pairs(inquiry),
        notes=_notes(sample.assessed, tested, inquiry.nearest[1]),
    )


def _e_values(inquiry: Inquiry) -> tuple[Each, Each, dict[Pattern, np.ndarray]]:
    """Return each hypothesis's log e-values, whom it tests, and each pattern's part in `leak`."""
    parts: list[tuple[Account, np.ndarray]] = []
    tested: Each = {}
    for accounts, whom in inquiry.families():
        parts += zip(accounts, weigh(accounts), strict=True)
        tested |= whom
    nothing = np.full(inquiry.sample.data.n_persons, -np.inf)
    logs = {
        name: logsumexp([nothing, *(part for each, part in parts if each.hypothesis == name)], 0)
        for name in tested
    }
    of_patterns = ((each.pattern, part) for each, part in parts if each.pattern is not None)
    return logs, tested, {inquiry.patterns[place]: part for place, part in of_patterns}


def _signs(inquiry: Inquiry, logs: Each, exposed: np.ndarray) -> np.ndarray:
    """Return a log ratio for a cheater who shows each of three signs half the time.

    They are knowing items, having a partner and being fast. Teaching gives the first and the last
    too, so this orders records for review and flags none.
    """
    seen = inquiry.seen
    knowing = [logs[name] for name in logs if name in ("leak", "known", "pilot")]
    # A lone burst cannot be told from a clock, yet it comes first for review.
    knowing.append(np.minimum(inquiry.bursts[0].log_ratio, logs["burst"] - np.log(RARE)))
    knowing += [_strength(pattern) for pattern in inquiry.patterns if not pattern.likely_leak]
    if exposed.max() > 1 / 2:
        styles = (Style(factor, RECALL) for factor in HASTES)
        knowing.append(mean_ratio([seen.plain(each).total(seen.data, exposed) for each in styles]))
    partners = [logs[name] for name in BY_PARTNERS if name in logs]
    fast = fast_pace(inquiry.pace_z)
    signs = (logsumexp(knowing, axis=0), logsumexp(partners, axis=0), fast)
    return np.sum(np.logaddexp(0, signs) - np.log(2), axis=0)


def _strength(pattern: Pattern) -> np.ndarray:
    """A mild strength is common, so only the log of its ratio counts; a faithful one's, in full."""
    ratio = np.minimum(pattern.persons, np.log1p(np.abs(pattern.persons)))
    if pattern.exposes_items:
        ratio = pattern.persons + np.log(max(pattern.sizes.persons / RARE, 1))
    return ratio + np.log(pattern.shows_gain + SMALLEST_P)


def _suspect(
    inquiry: Inquiry,
    bearing: Each,
    patterns: list[Pattern],
    pattern: np.ndarray,
    possible: np.ndarray,
) -> np.ndarray:
    """Mark the responses that each hypothesis bearing on a person puts in doubt."""
    data, counted = inquiry.sample.data, ~inquiry.sample.records.pilot
    sets = [(each.members | (pattern == k), each.leaked) for k, each in enumerate(patterns)]
    sets += [(bearing["pilot"], counted)]
    sets += [] if inquiry.listed is None else [(bearing["known"], inquiry.listed)]
    suspect = np.zeros(len(data.item), bool)
    for persons, items in sets:
        suspect |= data.spread(persons) & items[data.item]
    if len(persons := np.flatnonzero(bearing["burst"] & possible)):
        # Times alone pick these out, so ability from the other items does not lean low.
        quicker = burst.two_paces(inquiry.seen.take(persons)).quicker
        suspect[data.responses_of(persons)[0]] |= quicker > burst.IN_DOUBT
    # Particular items account for halving the whole time only if they are most.
    whole = bearing["form"] & (2 * data.by_person(suspect) <= data.lengths)
    # Pilot items stay a control only for someone who does worse on them.
    return suspect | data.spread(whole & possible & ~bearing["pilot"])


def _pairs(inquiry: Inquiry) -> pl.DataFrame:
    """Return the pairs examined, with p-values that allow for each person's search."""
    parts = []
    for found, partners in filter(None, (inquiry.similar, inquiry.in_step)):
        ratio, searched = found["log_ratio"].to_numpy(), np.log(max(partners, 1))
        if "moments_ratio" in found.columns:
            ratio = ratio - np.logaddexp(0, found["moments_ratio"].to_numpy() - 2 * searched)
        p_value = ratio_p_value(ratio - searched)
        parts.append(found.select("first", "second", "^n_together$", p_value=p_value))
    return pl.concat(parts, how="diagonal")


def _notes(assessed: np.ndarray, tested: Each, partners: int) -> list[str]:
    notes = [
        f"{count(left, 'candidate')} not tested for {HYPOTHESES[name][0]}: "
        "their records lack what that needs."
        for name, whom in tested.items()
        if (left := int(np.sum(assessed & ~whom)))
    ]
    if tested["shared"].sum() > shared_answers.ALL_PAIRS_UP_TO:
        notes.append(
            "With so many candidates, each one's answers were compared with "
            f"those of about {partners:,} others nearest in ability, not with everyone's."
        )
    return notes
