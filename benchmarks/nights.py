"""Simulated months of nightly screening, as the documented job runs it."""

import numpy as np
import polars as pl

from respcli.exam.calibrate import calibrate_rt
from respcli.exam.calibration.result import Calibration
from respcli.exam.decisions.flags import Flags
from respcli.exam.flag import flag
from respcli.simulate.exam import simulate_exam
from respcli.tables.ids import encode

NIGHTS, EACH_NIGHT, ITEMS = 25, 20, 80

Month = list[pl.DataFrame]


def calibrated_months(seed: int, months: int) -> tuple[Calibration, list[Month]]:
    """Return a calibration on 600 candidates, and clean months of later ones."""
    later = months * NIGHTS * EACH_NIGHT
    exam = simulate_exam(
        persons=600, late_persons=later, items=ITEMS, common_items=ITEMS, clean=True, seed=seed
    )
    night = encode(exam.late["person"])[0] // EACH_NIGHT
    nights = exam.late.with_columns(night=night).partition_by("night", include_key=False)
    calibration = calibrate_rt(exam.early, min_ess=100, seed=seed)
    return calibration, [nights[start : start + NIGHTS] for start in range(0, len(nights), NIGHTS)]


def with_leak(month: Month, since: int, rng: np.random.Generator) -> tuple[Month, list[str]]:
    """From night ``since``, two candidates a night know 17 items, and take half the time there."""
    items = rng.choice(month[0]["item"].unique().sort(), 17, replace=False).tolist()
    keys = dict(pl.concat(month).filter(score=1).select("item", "answer").unique().rows())
    changed = []
    for rows in month[since - 1 :]:
        known = pl.col("item").is_in(items) & (pl.col("person").rank("dense") <= 2)
        right = known & pl.Series(rng.random(rows.height) < 0.9)
        changed.append(
            rows.with_columns(
                time=pl.when(known).then(pl.col("time") / 2).otherwise("time"),
                score=pl.when(right).then(1.0).otherwise("score"),
                answer=pl.when(right).then(pl.col("item").replace(keys)).otherwise("answer"),
            )
        )
    return month[: since - 1] + changed, items


def that_night(nights: Month, calibration: Calibration) -> Flags:
    """Screen the last of these nights."""
    return flag(
        nights[-1], calibration, history=nights[:-1], by=["centre"], window=NIGHTS * EACH_NIGHT
    )


def first_alarm(month: Month, calibration: Calibration) -> int | None:
    """Return the first night on which anyone or anything is flagged."""
    nights = range(1, len(month) + 1)
    return next((n for n in nights if that_night(month[:n], calibration).any_flagged), None)
