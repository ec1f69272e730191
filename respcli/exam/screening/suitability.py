"""Checking that a calibration describes a sample, before anyone in it is judged.

No check counts flags, and each lets through a leak that most of a cohort knows.
"""

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.result import Calibration
from respcli.exam.screening.honest.ability import logistic
from respcli.exam.screening.honest.persons import MIN_RESPONSES, Estimates
from respcli.exam.screening.records import Records
from respcli.wording import count, listing

#: A sample's times are in another unit if its median is off by the first factor, or nine in ten
#: of at least _MANY persons are off by the second. Minutes are 60 off, and milliseconds 1,000.
OFF_FOR_ANY, OFF_FOR_MANY = 20.0, 5.0
#: A sample is refused if under this share of it follows the items' usual times, or usual scores.
FEWEST_BY_TIMES, FEWEST_BY_SCORES = 0.5, 0.15
#: Scores contradict answers if this share of them go against the same answer's usual score.
MOST_CONTRADICTED = 0.1
#: Someone this many times as fast as usual may be giving every item the same few seconds.
_TOO_FAST_TO_TELL = 2.5
#: Log times with a smaller SD than this are far more even than any reader's.
_EVEN_PACE = 0.25
#: The log likelihood ratios that settle it for a sample, and for one person.
_CLEAR_FOR_SAMPLE, _CLEAR_FOR_PERSON = 15.0, 3.0
#: Items under two ids are the same if their mean log times or scores correlate this much.
_TRACKING = 0.7
_SEVERAL, _MANY = 5, 20
#: Item means of the baseline itself have squared z-scores near 0; another sample's average 2.
_OWN_SQUARED_Z = 0.3


def require_common_items(rows: pl.DataFrame, calibration: Calibration) -> None:
    """Refuse new responses whose item ids are mostly not the calibration's."""
    known, rows = calibration.items["item"], rows.filter("new")
    shown = rows["item"].unique(maintain_order=True)
    others = shown.filter(~shown.is_in(known.implode()))
    common = len(shown) - len(others)
    if len(others) and (
        common < min(MIN_RESPONSES, len(known)) or _renamed(rows, others, calibration)
    ):
        absent = known.filter(~known.is_in(shown.implode()))
        raise InputError(
            f"only {common:,} of the responses' {count(len(shown), 'item')} match the "
            f"calibration's ids (responses: {listing(others, 3)}; calibration: "
            f"{listing(absent if len(absent) else known, 3)}). If items were renamed, use the same "
            f"ids in both. A new form needs {MIN_RESPONSES} calibrated items."
        )


def strangers(records: Records, estimates: Estimates, table: np.ndarray) -> np.ndarray:
    """Mark those who seem to have had other items under these ids; refuse a table of them.

    ``table`` is each person's place in the history, from 1, or 0 for the new responses.
    """
    data, items = records.data, records.items
    working = ~estimates.aside & ~data.spread(estimates.guessing)

    speed = estimates.speed - items.population.speed_mean
    use = working & data.timed & items.calibrated_times[data.item]
    use &= ~data.spread(speed > np.log(_TOO_FAST_TO_TELL))
    # Nor does an even pace follow any items' times: it is someone typing in answers.
    count = np.maximum(data.by_person(use), 1)
    spread = (
        data.by_person(use * data.log_time**2) / count
        - (data.by_person(use * data.log_time) / count) ** 2
    )
    use &= data.spread(spread > _EVEN_PACE**2)
    precision = (items.time_discrimination**2)[data.item] * use
    by_times = _tracking(data, items.time_intensity[data.item], data.log_time, precision)

    use = working & data.scored & items.calibrated_scores[data.item]
    usual = items.success[:, len(items.grid) // 2][data.item]
    share = (data.by_person(data.correct & use) + 1) / (data.by_person(use) + 2)
    # Success rates rise with the usual ones in proportion to the person's own binomial variance.
    variance = share * (1 - share)
    slope = np.minimum(variance / np.mean(usual * (1 - usual)), 1)
    expected = usual * data.spread(slope)
    by_scores = _tracking(data, expected, data.correct, use / data.spread(variance))

    contradicted, compared = _contradicted(records)
    for place in np.unique(table):
        theirs = table == place
        if place and theirs.sum() < _SEVERAL:
            continue
        problem = (
            _other_unit(speed[theirs])
            or _other_answers(contradicted[theirs].sum() / max(compared[theirs].sum(), 1))
            or _other_items(by_times[theirs], by_scores[theirs])
        )
        if problem:
            raise InputError(f"in table {place} of the history, {problem}" if place else problem)
    odd = np.maximum(by_times, by_scores) < -_CLEAR_FOR_PERSON
    # A few real records follow neither, so it takes several, or one beyond all doubt.
    return odd if odd.sum() >= _SEVERAL else odd & (by_times + by_scores < -2 * _CLEAR_FOR_SAMPLE)


def is_own_baseline(records: Records, estimates: Estimates, calibration: Calibration) -> bool:
    """Tell whether these are the very responses that the items were calibrated on."""
    data, items = records.data, records.items
    if not calibration.facts.n_persons or data.n_persons > 1.1 * calibration.facts.n_persons:
        return False
    use, residual = data.timed & items.calibrated_times[data.item], estimates.residual
    if not use.any():
        use, success = data.scored & items.calibrated_scores[data.item], estimates.success
        residual = (data.correct - success) / np.sqrt(success * (1 - success))
    takers = data.by_item(use)
    z = data.by_item(residual * use)[takers > 0] / np.sqrt(takers[takers > 0])
    return len(z) > 0 and float(np.mean(z**2)) < _OWN_SQUARED_Z


def _tracking(
    data: Sittings, usual: np.ndarray, seen: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """Return each person's log likelihood ratio for a slope of 1 on the usual values, against 0."""
    total = data.by_person(precision) + 1e-9
    usual = usual - data.spread(data.by_person(precision * usual) / total)
    return data.by_person(precision * usual * (seen - usual / 2))


def _mostly_not(log_ratios: np.ndarray, fewest: float) -> bool:
    """Tell whether clearly under ``fewest`` of the persons are as the ratios' numerator has it."""
    if np.mean(log_ratios < 0) < (1 - fewest) / 2:
        return False
    share = 0.5
    for _ in range(50):
        share = float(
            np.clip(logistic(log_ratios + np.log(share / (1 - share))).mean(), 1e-6, 1 - 1e-6)
        )
    gain = np.logaddexp(np.log(share), np.log1p(-share) - log_ratios).sum()
    return share < fewest and gain > _CLEAR_FOR_SAMPLE


def _other_items(by_times: np.ndarray, by_scores: np.ndarray) -> str:
    for ratios, fewest, what in (
        (by_times, FEWEST_BY_TIMES, "slow"),
        (by_scores, FEWEST_BY_SCORES, "hard"),
    ):
        if _mostly_not(ratios, fewest):
            return (
                f"the items that were {what} in the calibration are not the {what} ones here, so "
                "it does not describe these responses. The likely cause is another form's items "
                "under the same ids, ids that are positions, or columns out of step. Give each "
                "item its own id, or calibrate anew."
            )
    return ""


def _other_unit(speed: np.ndarray) -> str:
    speed = speed[~np.isnan(speed)]
    median = float(np.median(speed)) if len(speed) else 0.0
    least = np.quantile(speed * np.sign(median), 0.1) if len(speed) >= _MANY else 0.0
    if abs(median) < np.log(OFF_FOR_ANY) and least < np.log(OFF_FOR_MANY):
        return ""
    side, unit, option = (
        ("shorter", "minutes", "min") if median > 0 else ("longer", "milliseconds", "ms")
    )
    return (
        f"times are about {np.exp(abs(median)):,.0f} times {side} than the calibration's. The "
        f"likely cause is another unit, such as {unit}. Name it with "
        f"`respcli ingest --time-unit {option}`."
    )


def _contradicted(records: Records) -> tuple[np.ndarray, np.ndarray]:
    """Count each person's scores that go against the same answer's usual one, and all compared."""
    data, codings = records.recorded, records.codings
    use = data.scored & (codings.answer >= 0)
    cell = ((data.spread(codings.coding) + 1) * codings.labels.height + codings.answer) * use
    lean = (1.0 * data.correct - (data.category == 0)) * use
    return data.by_person(lean * (np.bincount(cell, lean)[cell] + 0.5) < 0), data.by_person(use)


def _other_answers(share: float) -> str:
    if share <= MOST_CONTRADICTED:
        return ""
    return (
        f"scores contradict answers: in {share:.0%} of responses, the same answer to the same item "
        "usually has the opposite score. The likely cause is options shuffled for each candidate, "
        'or columns out of step. Give each option a fixed label, or leave out the "answer" column.'
    )


def _renamed(rows: pl.DataFrame, others: pl.Series, calibration: Calibration) -> bool:
    """Tell whether most items are absent calibrated ones, under ids with the same numbers."""
    shown = rows["item"].unique()
    if len(others) <= len(shown) / 2:
        return False
    number = pl.col("item").str.extract_all(r"[1-9]\d*").list.join(" ").alias("number")
    absent = calibration.items.filter(~pl.col("item").is_in(shown.implode())).with_columns(number)
    for seen, usual in ((pl.col("time").log(), "time_intensity"), (pl.col("score"), "intercept")):
        if seen.meta.output_name() in rows.columns:
            means = (
                rows.filter(pl.col("item").is_in(others.implode()))
                .group_by("item")
                .agg(seen=seen.mean())
            )
            both = means.with_columns(number).join(absent, on="number").drop_nulls(["seen", usual])
            if (
                both.height > len(others) / 2
                and both.select(pl.corr("seen", usual)).item() > _TRACKING
            ):
                return True
    return False
