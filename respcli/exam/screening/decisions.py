"""Error control, findings and the facts that go with them, for persons and items."""

from typing import Any

import numpy as np
import polars as pl

from respcli.exam.screening.honest.ability import normalised, peak
from respcli.exam.screening.honest.drift import easier_by
from respcli.exam.screening.outcomes import pass_chance
from respcli.exam.screening.paper_method import FastCounts
from respcli.exam.screening.person_fit import known_item_statistics, lz_star
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.significance import q_values
from respcli.exam.screening.verdicts import Verdicts


def decide_persons(sample: Sample, verdicts: Verdicts, fdr: float, window: int) -> pl.DataFrame:
    """Return each sitting's evidence, q-value and finding."""
    records, p_value = sample.records, np.asarray(verdicts.persons["p_value"])
    repeated = records.sitting.is_in(records.copies["original"].implode()).to_numpy()
    q_value = q_values(p_value, window)
    flagged = (q_value <= fdr) & ~repeated
    findings: list[tuple[np.ndarray, np.ndarray | str]] = [
        (repeated, "duplicate record"),
        (flagged, verdicts.finding),
        (verdicts.guessing, "rapid guessing"),
        (np.isnan(p_value), "not assessable"),
        (sample.pace_z > (sample.pace.fastest or np.inf), "fast overall"),
        (verdicts.strength, "shared strength"),
    ]
    finding = np.select([holds for holds, _ in findings], [name for _, name in findings], "none")
    return pl.DataFrame(verdicts.persons).with_columns(
        sitting=records.sitting,
        q_value=q_value,
        flagged=flagged,
        finding=pl.Series(finding.tolist(), dtype=pl.String),
        change_point=sample.estimates.change_point,
    )


def describe_persons(
    sample: Sample,
    fast: np.ndarray,
    suspect: np.ndarray,
    copied: np.ndarray | bool,
    likeliest: np.ndarray,
    needed: np.ndarray | None,
) -> pl.DataFrame:
    """Return each sitting's estimates and classical statistics, and its suspect items.

    ``likeliest`` is the maximum-likelihood ability, and ``needed`` the pass mark less the points.
    Nothing is estimated from the other items of those who may have ``copied`` them.
    """
    records, estimates = sample.records, sample.estimates
    data, recorded, items = records.data, records.recorded, records.items
    prior = items.log_prior(estimates.ability_shift)
    timed, scored = data.by_person(data.timed), recorded.by_person(recorded.scored)
    ability, precision, _ = peak(
        items.log_likelihood(recorded, recorded.scored) + prior, items.grid
    )

    def where(known: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.where(known > 0, values, np.nan)

    # The clock's own account, against the sum of the cohort's medians for the same items.
    seconds = np.exp(recorded.log_time) * recorded.timed
    clock = pl.DataFrame({"time": where(recorded.timed, seconds), "item": data.item}).fill_nan(None)
    usual = clock.select(pl.col("time").median().over("item").fill_null(0)).to_series().to_numpy()
    columns: dict[str, Any] = {
        "n_items": timed,
        "n_scored": scored,
        "n_fast": data.by_person(fast),
        "n_fast_correct": data.by_person(fast & data.correct),
        "seconds": where(timed, data.by_person(seconds)),
        "usual_seconds": where(timed, data.by_person(usual * recorded.timed)),
        "speed": estimates.speed,
        "ability": where(scored, ability),
        "ability_se": where(scored, precision**-0.5),
        "effort": estimates.effort,
        "lz_star": lz_star(recorded, items, likeliest),
        "time_chi2": where(timed, data.by_person(estimates.residual**2)),
    }
    if suspect.any() or needed is not None:
        others = recorded.scored & ~suspect
        posterior = normalised(items.log_likelihood(recorded, others) + prior)
        known = data.by_person(suspect) * data.by_person(others) * np.logical_not(copied)
        columns["ability_without"] = where(known, peak(posterior, items.grid)[0])
        if needed is not None:
            chance = pass_chance(records, posterior, suspect & recorded.scored, needed)
            columns["pass_chance_without"] = where(known, chance)
    if sample.listed is not None:
        columns |= known_item_statistics(recorded, items, sample.listed)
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
    sample: Sample,
    verdicts: Verdicts,
    enough: np.ndarray,
    fast: np.ndarray,
    baseline: FastCounts,
    fdr: float,
) -> pl.DataFrame:
    """Return the counts, evidence and finding of each item that the window holds.

    ``enough`` marks the items with enough responses behind their usual values to be judged.
    """
    records, data = sample.records, sample.records.data
    timed, presented = data.by_item(data.timed), np.bincount(data.item, minlength=data.n_items)
    enough = enough & (data.by_item(data.timed | data.scored) > 0)
    p_value = np.where(enough, verdicts.items["p_value"], np.nan)
    q_value = q_values(p_value)
    findings = {
        "duplicate item": records.repeated,
        "not assessable": np.isnan(p_value),
        "compromised": q_value <= fdr,
    }
    n_fast, n_fast_correct = data.by_item(fast), data.by_item(fast & data.correct)
    easier, information = easier_by(sample.data, sample.estimates.success, sample.data.scored)
    compared = not sample.own
    counted = compared and not sample.baseline.from_sample
    with np.errstate(divide="ignore", invalid="ignore"):
        frame = pl.DataFrame(verdicts.items).with_columns(
            pl.when(pl.Series(enough)).then(pl.selectors.matches("^evidence$|_p$")).name.keep(),
            item=records.items.ids,
            judged=~np.isnan(p_value),
            p_value=p_value,
            q_value=q_value,
            flagged=q_value <= fdr,
            finding=np.select(list(findings.values()), list(findings), "none"),
            pilot=records.pilot,
            n=timed,
            n_fast=n_fast,
            n_fast_correct=n_fast_correct,
            fast_rate=n_fast / timed,
            baseline_rate=np.where(counted, baseline.fast / baseline.timed, np.nan),
            fast_accuracy=n_fast_correct / data.by_item(fast & data.scored),
            baseline_fast_accuracy=np.where(
                counted & records.items.calibrated_scores,
                baseline.fast_correct / baseline.fast,
                np.nan,
            ),
            chance=data.by_item(data.chance) / presented,
            difficulty_drift=np.where(
                enough & compared & records.items.calibrated_scores & (information > 0),
                -easier,
                np.nan,
            ),
        )
    if "since" in frame.columns:
        frame = frame.with_columns(since=pl.when("flagged").then("since"))
    return frame.filter((presented > 0) | records.repeated)
