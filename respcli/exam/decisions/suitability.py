"""Checking that a calibration describes a sample, before anyone in it is judged.

No check counts flags, and each lets through a leak that most of a cohort knows. A few records
that fit nothing are no reason to stop: they are a finding.
"""

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.result import Calibration
from respcli.exam.conventions import DECISIVE, MANY, MIN_RESPONSES, SEVERAL
from respcli.exam.hypotheses.accounts import prevalences
from respcli.exam.null.records import Records
from respcli.wording import count, listing

#: A sample's times are in another unit if its median is off by the first factor, or nine in ten
#: of many persons are off by the second. Minutes are 60 off, and milliseconds 1,000.
OFF_FOR_ANY, OFF_FOR_MANY = 20.0, 5.0
#: A sample is refused if under this share of it follows the items' usual times, or usual scores.
FEWEST_FOLLOWING = {"slow": 0.5, "hard": 0.15}
#: Scores contradict answers if this share of them go against the same answer's usual score.
MOST_CONTRADICTED = 0.1
#: Items under two ids are the same if their mean log times or scores correlate this much.
_TRACKING = 0.7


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


def require_fit(records: Records, table: np.ndarray) -> None:
    """Refuse a table whose unit of time, answers or items are not the calibration's.

    ``table`` is each person's place in the history, from 1, or 0 for the new responses.
    """
    data, items = records.working, records.items
    speed = records.lognormal[0] - items.population.speed_mean
    use = data.timed & items.calibrated_times[data.item]
    precision = (items.time_discrimination**2)[data.item] * use
    following = {"slow": _tracking(data, items.time_intensity[data.item], data.log_time, precision)}

    use = data.scored & items.calibrated_scores[data.item]
    usual = items.success[:, len(items.grid) // 2][data.item]
    share = (data.by_person(data.correct & use) + 1) / (data.by_person(use) + 2)
    # Success rates rise with the usual ones in proportion to the person's own binomial variance.
    variance = share * (1 - share)
    expected = usual * data.spread(np.minimum(variance / np.mean(usual * (1 - usual)), 1))
    following["hard"] = _tracking(data, expected, data.correct, use / data.spread(variance))

    contradicted, compared = _contradicted(records)
    for place in np.unique(table):
        theirs = table == place
        problem = "" if place and theirs.sum() < SEVERAL else _other_unit(speed[theirs])
        if theirs.sum() >= SEVERAL:
            problem = (
                problem
                or _other_answers(contradicted[theirs].sum() / max(compared[theirs].sum(), 1))
                or _other_items({name: each[theirs] for name, each in following.items()})
            )
        if problem:
            raise InputError(f"in table {place} of the history, {problem}" if place else problem)


def _tracking(
    data: Sittings, usual: np.ndarray, seen: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """Return each person's log likelihood ratio for a slope of 1 on the usual values, against 0."""
    total = data.by_person(precision) + 1e-9
    usual = usual - data.spread(data.by_person(precision * usual) / total)
    return data.by_person(precision * usual * (seen - usual / 2))


def _other_items(following: dict[str, np.ndarray]) -> str:
    for what, ratios in following.items():
        others = prevalences(-ratios[None], np.ones(1), usual=1)[0]
        gain = np.logaddexp(np.log1p(-others), np.log(others) - ratios).sum()
        if 1 - others < FEWEST_FOLLOWING[what] and gain > DECISIVE:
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
    least = np.quantile(speed * np.sign(median), 0.1) if len(speed) >= MANY else 0.0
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
    data, codings = records.recorded, records.audit.codings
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
