"""Is a record or an item unusual, in any direction? That is for review, and accuses nobody."""

import logging

import numpy as np
import polars as pl
from scipy.special import logsumexp, ndtr

from respcli.exam.conventions import BULK, DRIFT, SEVERAL, SMALLEST_P
from respcli.exam.decisions.monitoring import Watch
from respcli.exam.decisions.significance import (
    anytime_p_value,
    harmonic_mean,
    q_values,
    ratio_p_value,
)
from respcli.exam.hypotheses.inquiry import Inquiry
from respcli.exam.hypotheses.leaks.pattern import Pattern
from respcli.exam.null.drift import excess_variance
from respcli.exam.null.reference import surprise
from respcli.exam.null.sample import Sample
from respcli.tables.kinds.flags import Fault
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: The share of the error rate that goes to being like other records: a partner's answers,
#: or a pattern's times.
FOR_LIKENESS = 0.1
#: What makes many honest records' times unusual in each way.
CAUSES = {
    "quick burst": "a restart, items that load in advance, or software that times only one visit",
    "erratic times": "a restart, a coarse clock, or software that times only one visit",
    "flat times": "a time limit, reading aloud, or another form's items under the same ids",
    "steep times": "a clock that leaves out loading or reading time",
    "even times": "reading aloud, or times that software made up",
    "slow": "extra time, a translation, or another unit of time",
    "fast": "another unit of time, or a clock that runs slow",
}


def unusual_persons(inquiry: Inquiry, duplicate: np.ndarray) -> pl.DataFrame:
    """Return each record's p-value for being unusual, and the way in which it is most so."""
    sample, found, reference = inquiry.sample, inquiry.statistics, inquiry.reference
    z = reference.z_scores(found)
    by_itself = np.nan_to_num(reference.p_value(surprise(z)), nan=1)
    alike, timing = ratio_p_value(inquiry.likeness), ratio_p_value(inquiry.timing)
    shared = (timing < FOR_LIKENESS * by_itself) & (z["quick burst"] > 0)
    z["quick burst"] = np.where(shared, np.inf, z["quick burst"])
    p_value = harmonic_mean(
        [by_itself, np.minimum(alike, timing)], [1 - FOR_LIKENESS, FOR_LIKENESS]
    )
    p_value = np.where(sample.assessed, np.minimum(p_value, 1), np.nan)
    most = np.nan_to_num(list(z.values()), nan=-np.inf).argmax(axis=0)
    sides = [each for each in found for name in (each.low, each.high) if name]
    value, usual = (
        np.choose(most, [getattr(each, name) for each in sides]) for name in ("value", "usual")
    )
    way = np.array(list(z), object)[most]
    pairs, similar = inquiry.similar[0], alike < np.minimum(FOR_LIKENESS * by_itself, timing)
    both = pl.concat(pairs.with_columns(index=side) for side in ("first", "second"))
    closest = both.sort("best_ratio").unique("index", keep="last")
    closest = closest.filter(similar[closest["index"]])
    way[closest["index"]] = "similar answers"
    for values, name in ((value, "n_same"), (usual, "expected_same")):
        values[closest["index"]] = closest[name] / closest["n_common"]
    shown = sample.assessed & ~duplicate
    way[~shown], way[duplicate] = None, "duplicate"
    columns = {
        "unusual_p": np.where(duplicate, SMALLEST_P, p_value),
        "unusual_for": pl.Series(way.tolist(), dtype=pl.String),
        "unusual_value": np.where(shown, value, np.nan),
        "unusual_usual": np.where(shown, usual, np.nan),
        "pace_z": z["fast"],
    }
    return pl.DataFrame(columns)


def timing_faults(persons: pl.DataFrame, patterns: list[Pattern], ids: pl.Series) -> list[Fault]:
    """Warn, once, if many records have unusual times that no gain in scores goes with."""
    timed = persons["unusual"] & persons["unusual_for"].is_in(list(CAUSES)).fill_null(False)
    odd = (timed & ~persons["flagged"] & persons["leak"].is_null()).to_numpy()
    if odd.sum() < SEVERAL:
        return []
    ways = persons["unusual_for"].filter(odd).value_counts().sort("count", "unusual_for")
    way, many = ways.row(-1)
    if many < SEVERAL:
        return []
    shared = [each for each in patterns if 2 * each.members[odd].sum() >= many]
    items = ids.filter(shared[0].leaked).to_list() if shared else []
    log.warning(
        "%s have unusual times, %s of them in one way (%s)%s. Times accuse nobody, and the likely "
        "cause is %s. If a column names who was affected, give it as --condition.",
        count(int(odd.sum()), "record"),
        f"{many:,}",
        way,
        f"; most are quick for their own pace on items {listing(items)}" if items else "",
        CAUSES[way],
    )
    return [Fault(way, many, items)]


def unusual_items(sample: Sample, watch: Watch, judged: np.ndarray, fdr: float) -> pl.DataFrame:
    """Test whether each item's times have moved since the baseline: for all, or for some."""
    data, found = sample.data, sample.residuals
    takers = data.by_item(data.timed)
    compared = sample.records.items.calibrated_times & judged & (takers > 0)
    compared &= not (sample.own or sample.baseline.from_sample)
    z = np.clip(found.z, -BULK, BULK)
    mean, usual = data.by_item(z) / np.maximum(takers, 1), 1 / (sample.baseline.responses + 1)
    usual += (DRIFT / 2) ** 2
    usual += excess_variance(mean, takers * compared, usual)
    for_all = 2 * ndtr(-np.abs(mean) / np.sqrt(usual + 1 / np.maximum(takers, 1)))
    for_some = np.where(judged, anytime_p_value(logsumexp(watch.quick, axis=1)), np.nan)
    p_value = harmonic_mean([np.where(compared, for_all, np.nan), for_some], [1, 1])
    change = np.exp(data.by_item(found.z * found.unit) / np.maximum(takers, 1))
    q_value = q_values(p_value)
    columns = {"unusual": q_value <= fdr, "unusual_p": p_value, "unusual_q": q_value}
    return pl.DataFrame(columns | {"time_change": np.where(compared, change, np.nan)})
