"""Finding candidates with preknowledge, and compromised items, in a later sample."""

import logging
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.special import ndtr

from respcli.exam.calibration.result import Calibration
from respcli.exam.models.person_estimates import ItemValues
from respcli.exam.screening import combined_method as combined
from respcli.exam.screening import groups
from respcli.exam.screening import paper_method as paper
from respcli.exam.screening import rings as pairs
from respcli.exam.screening.cohort import COHORT_PRIOR_PERSONS, Survey, survey
from respcli.exam.screening.decisions import decide_items, decide_persons, describe_persons
from respcli.exam.screening.flags import GROUPS, ITEMS, PAIRS, PERSONS, RESIDUALS, Flags, shaped
from respcli.exam.screening.honest.baseline import describe_baseline
from respcli.exam.screening.honest.model import Honest
from respcli.exam.screening.inputs import check_options, known_items, usable_calibration
from respcli.exam.screening.test_results import Verdicts
from respcli.exam.screening.window import Window, open_window
from respcli.exam.sittings import Sittings
from respcli.wording import count

log = logging.getLogger(__name__)

CAUTION = "A flag starts an inquiry; it proves nothing."


def flag(
    responses: pl.DataFrame,
    calibration: Calibration,
    *,
    history: Sequence[pl.DataFrame] = (),
    method: Literal["combined", "paper"] = "combined",
    threshold: float = 1.96,
    fdr: float = 0.05,
    compromised: pl.DataFrame | Sequence[str] | None = None,
    by: Sequence[str] = (),
    window: int = 0,
) -> Flags:
    """Judge every person and item in ``responses`` against a calibration.

    ``history`` holds earlier responses, which join the search and the error control but
    are not reported again. ``window`` is how many candidates the error control should
    allow for, if more than have been seen so far. ``by`` names columns to judge groups by.
    """
    check_options(method, threshold, fdr)
    info: dict[str, Any] = {"method": method, "fdr": fdr, "threshold": threshold}
    items, facts = usable_calibration(calibration)
    if responses.is_empty():
        log.info("No responses, so nothing to flag.")
        return Flags.empty(info | {"window": 0, "expected_false_flags": 0.0, "notes": []})

    opened = open_window(responses, history, items["item"], by)
    rows = opened.rows.drop("score", strict=False) if facts["model"] == "time" else opened.rows
    if "baseline" not in facts:
        log.warning("the calibration describes no baseline, so these responses serve as their own.")
        items, facts = describe_baseline(rows, items, facts)
    data = Sittings.of(rows, items["item"], facts["correct_at"])
    values = ItemValues.of(items)
    known = known_items(compromised, items["item"])
    seen = survey(data, values, facts["population"])
    fast = seen.residual < -threshold
    counts = paper.FastCounts.load(items, facts["baseline"]["paper"], threshold)
    if method == "paper":
        verdicts = paper.judge(data, seen, fast, counts)
    else:
        honest = Honest.load(items, facts["baseline"])
        verdicts = combined.judge(data, seen, honest, known)
        verdicts.notes.extend(honest.pattern_notes(items["item"]))

    cohort, speed_z = _cohort(data, seen, facts["population"])
    decided = decide_persons(data, seen, verdicts, speed_z, fdr, window)
    flagged = decided["flagged"].to_numpy()
    suspect = verdicts.suspect & data.spread(flagged)
    persons = decided.hstack(describe_persons(data, seen, values, fast, suspect, known))
    persons, linked = _with_partners(persons, opened, verdicts)
    drift = {}
    if data.scored.any():
        drift = {"difficulty_drift": -seen.easier, "drift_p": ndtr(-seen.drift_z)}
    judged = shaped(decide_items(data, items, verdicts, fast, counts, drift, fdr), ITEMS)

    compared = judged.filter("judged").select("fast_rate", "baseline_rate").drop_nulls()
    reported = shaped(persons.filter("new"), PERSONS)
    info |= {
        "window": max(window, persons["p_value"].count()),
        "expected_false_flags": _expected_false(reported),
        "correct_at": facts["correct_at"],
        "cohort": cohort,
        "paired_t": paper.paired_t(*compared.to_numpy().T),
        "notes": verdicts.notes + _limits(data, opened),
    }
    by_group = [groups.judge_groups(name, persons[f"by {name}"], persons, fdr) for name in by]
    result = Flags(
        persons=reported,
        items=judged,
        residuals=_residuals(data, seen, fast, suspect),
        pairs=linked,
        groups=pl.concat([GROUPS.to_frame(), *by_group]),
        info=info,
    )
    _summarise(result)
    return result


def _cohort(
    data: Sittings, seen: Survey, population: dict[str, float]
) -> tuple[dict[str, float | None], np.ndarray]:
    """Return the cohort's shifts from the baseline, and each speed as a z-score within it."""
    speed = seen.speed - (population.get("speed_mean") or 0.0)
    shift = float(np.nanmedian(speed))
    believed = shift * data.n_persons / (data.n_persons + COHORT_PRIOR_PERSONS)
    information = data.by_person(seen.items.time_discrimination[data.item] ** 2 * data.timed)
    variance = (population.get("speed_sd") or np.nanstd(speed)) ** 2
    abler = seen.prior[0] - (population.get("ability_mean") or 0.0) if data.scored.any() else None
    z = (speed - believed) / np.sqrt(variance + 1 / np.maximum(information, 1e-9))
    return {"ability_shift": abler, "speed_shift": shift}, z


def _with_partners(
    persons: pl.DataFrame, opened: Window, verdicts: Verdicts
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a row for every sitting of the window, and the pairs that involve a new one."""
    who = opened.sittings[persons["sitting"]]
    linked = pl.DataFrame()
    if verdicts.pairs is not None:
        linked = pairs.link(verdicts.pairs, persons["flagged"].to_numpy(), verdicts.by_answers)
        persons = persons.join(pairs.partners(linked, who["person"]), on="index", how="left")
        # New sittings are numbered first, so a pair with one has it as its first.
        linked = linked.with_columns(
            person=who["person"].gather(linked["first"]),
            partner=who["person"].gather(linked["second"]),
        ).filter(who["new"].gather(linked["first"]))
    everyone = opened.sittings.join(persons, on="sitting", how="left", maintain_order="left")
    return everyone.with_columns(
        pl.col("evidence", "p_value").fill_nan(None),
        pl.col("n_items", "n_fast", "n_fast_correct").fill_null(0),
        pl.col("flagged").fill_null(False),
        pl.col("finding").fill_null("not assessable"),
    ), shaped(linked, PAIRS)


def _residuals(data: Sittings, seen: Survey, fast: np.ndarray, suspect: np.ndarray) -> pl.DataFrame:
    rows = data.rows.with_columns(
        expected_time=np.exp(seen.expected),
        residual=np.where(data.timed, seen.residual, np.nan),
        fast=fast,
        suspect=suspect,
        rapid=seen.aside,
    )
    return shaped(rows.filter("new"), RESIDUALS)


def _expected_false(persons: pl.DataFrame) -> float:
    """Bound the expected number of false flags: the largest q-value among flags, times flags."""
    q_value = persons.filter("flagged")["q_value"].to_numpy()
    return float(q_value.max(initial=0) * len(q_value))


def _limits(data: Sittings, opened: Window) -> list[str]:
    notes = []
    if not data.scored.any():
        notes.append(
            "Without scores, the fastest responses are set aside as possible guesses, "
            "and answers are not compared."
        )
    if retakes := opened.sittings.select((pl.col("retake") & pl.col("new")).sum()).item():
        notes.append(
            f"{count(retakes, 'sitting')} by someone with another in the window; "
            "they may remember items from it."
        )
    return notes


def _summarise(result: Flags) -> None:
    persons, items, info = result.persons, result.items, result.info
    log.info(
        "Flagged %s of %s and %s of %s, at a false discovery rate of %g%% over %s.",
        f"{persons['flagged'].sum():,}",
        count(persons.height, "candidate"),
        f"{items['flagged'].sum():,}",
        count(int(items["judged"].sum()), "judged item"),
        100 * info["fdr"],
        count(info["window"], "sitting"),
    )
    findings = persons["finding"].value_counts().sort("finding").filter(pl.col("finding") != "none")
    if findings.height:
        log.info("Findings: %s.", ", ".join(f"{name} {n:,}" for name, n in findings.rows()))
    if info["method"] == "paper" and (test := info["paired_t"]):
        log.info(
            "Fast responses by item against the baseline: paired t(%d) = %.2f, p = %.3g.",
            test["df"],
            test["t"],
            test["p"],
        )
    for note in info["notes"]:
        log.info("%s", note)
    log.info(CAUTION)
