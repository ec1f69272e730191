"""Error control, findings and the facts that go with them, for persons and items."""

from typing import Any

import numpy as np
import polars as pl

from respcli.exam.models.person_estimates import ItemValues, estimate_ability
from respcli.exam.screening.cohort import Survey
from respcli.exam.screening.honest.model import MIN_RESPONSES
from respcli.exam.screening.paper_method import FastCounts
from respcli.exam.screening.person_fit import known_item_statistics, lz_star
from respcli.exam.screening.significance import q_values
from respcli.exam.screening.test_results import Verdicts
from respcli.exam.sittings import Sittings

#: "Fast overall" is the fastest 1 in 200, by speed or by speed given ability.
FAST_OVERALL_Z = 2.58


def decide_persons(
    data: Sittings, seen: Survey, verdicts: Verdicts, speed_z: np.ndarray, fdr: float, window: int
) -> pl.DataFrame:
    """Return each sitting's evidence, q-value and finding; too short a record gets none."""
    assessable = data.by_person(data.timed) >= MIN_RESPONSES
    columns = {
        name: np.where(assessable, values, np.nan) for name, values in verdicts.persons.items()
    }
    q_value = q_values(columns["p_value"], window)
    flagged = q_value <= fdr
    findings = {
        "not assessable": ~assessable,
        "shared answers": flagged & verdicts.by_answers,
        "preknowledge": flagged,
        "rapid guessing": verdicts.guessing,
        "fast overall": np.fmax(speed_z, columns.get("pace_z", np.nan)) >= FAST_OVERALL_Z,
    }
    return pl.DataFrame(columns).with_columns(
        sitting=data.rows["sitting"].gather(data.bounds[:-1]),
        q_value=q_value,
        flagged=flagged,
        finding=np.select(list(findings.values()), list(findings), "none"),
        change_point=seen.change_point,
    )


def describe_persons(
    data: Sittings,
    seen: Survey,
    items: ItemValues,
    fast: np.ndarray,
    suspect: np.ndarray,
    known: np.ndarray | None,
) -> pl.DataFrame:
    """Return each sitting's estimates and classical statistics, and its suspect items."""
    timed = data.by_person(data.timed)
    ability, precision = estimate_ability(data, items, data.scored, seen.prior, seen.ability)
    without, _ = estimate_ability(data, items, data.scored & ~suspect, seen.prior, ability)
    scored = np.where(data.by_person(data.scored) > 0, 1, np.nan)
    columns: dict[str, Any] = {
        "n_items": timed,
        "n_fast": data.by_person(fast),
        "n_fast_correct": data.by_person(fast & data.correct),
        "speed": seen.speed,
        "ability": ability * scored,
        "ability_se": precision**-0.5 * scored,
        "ability_without": np.where(data.by_person(suspect) > 0, without * scored, np.nan),
        "effort": np.where(timed > 0, seen.effort, np.nan),
        "lz_star": lz_star(data, items, ability),
        "time_chi2": np.where(timed > 0, data.by_person(seen.residual**2), np.nan),
    }
    if known is not None:
        columns |= known_item_statistics(data, items, known, ability)
    named = (
        pl.DataFrame({"index": data.person, "item": data.rows["item"]})
        .filter(suspect)
        .group_by("index")
        .agg(suspect_items=pl.col("item").str.join(", "))
    )
    return (
        pl.DataFrame(columns)
        .with_columns(index=pl.int_range(pl.len()))
        .join(named, on="index", how="left", maintain_order="left")
    )


def decide_items(
    data: Sittings,
    calibrated: pl.DataFrame,
    verdicts: Verdicts,
    fast: np.ndarray,
    baseline: FastCounts,
    drift: dict[str, np.ndarray],
    fdr: float,
) -> pl.DataFrame:
    """Return the counts, evidence and finding of each item that the window holds."""
    timed = data.by_item(data.timed)
    judged = calibrated["judged"].to_numpy() & (timed > 0)
    columns = {
        name: np.where(judged, values, np.nan) for name, values in (drift | verdicts.items).items()
    }
    q_value = q_values(columns["p_value"])
    n_fast, n_fast_correct = data.by_item(fast), data.by_item(fast & data.correct)
    presented = np.bincount(data.item, minlength=data.n_items)
    scored = 1 if data.scored.any() else np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        frame = pl.DataFrame(columns).with_columns(
            item=calibrated["item"],
            judged=judged,
            q_value=q_value,
            flagged=q_value <= fdr,
            finding=np.select([~judged, q_value <= fdr], ["not assessable", "compromised"], "none"),
            n=timed,
            n_fast=n_fast,
            n_fast_correct=n_fast_correct,
            fast_rate=n_fast / timed,
            baseline_rate=baseline.fast / baseline.timed,
            fast_accuracy=n_fast_correct / data.by_item(fast & data.scored),
            baseline_fast_accuracy=baseline.fast_correct / baseline.fast * scored,
            chance=data.by_item(data.chance) / presented,
        )
    return frame.filter(presented > 0)
