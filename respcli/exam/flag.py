"""Finding candidates with preknowledge, and compromised items, in a later sample."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.audit.sittings import reached
from respcli.exam.calibration.result import Calibration
from respcli.exam.decisions.flags import Flags
from respcli.exam.decisions.summary import summarise
from respcli.exam.null.baseline import baseline_for
from respcli.exam.screening import combined_method, outcomes, paper_method, rings, suitability
from respcli.exam.screening.decisions import decide_items, decide_persons, describe_persons
from respcli.exam.screening.groups import describe_groups
from respcli.exam.screening.honest.items import FEWEST_TO_LEARN
from respcli.exam.screening.honest.persons import MIN_RESPONSES, estimate_persons
from respcli.exam.screening.inputs import (
    Listed,
    check_options,
    check_responses,
    in_exam,
    known_items,
    read_list,
)
from respcli.exam.screening.pair_table import describe_pairs
from respcli.exam.screening.person_fit import likeliest_ability
from respcli.exam.screening.records import read_records
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.sources import SOURCES
from respcli.exam.screening.sources.source import SHARED_ANSWERS
from respcli.exam.screening.verdicts import Verdicts
from respcli.exam.screening.window import Window, open_window
from respcli.tables.kinds.facts import to_info
from respcli.tables.kinds.flags import Cohort, FlagFacts
from respcli.tables.responses import present
from respcli.wording import count

log = logging.getLogger(__name__)

OWN_BASELINE = (
    "There is no separate baseline: the items were calibrated on the candidates examined. An item "
    "that most of them knew would look merely easy and quick, so items are tested only for a part "
    "in a leak, or a change within the window."
)


def flag(
    responses: pl.DataFrame,
    calibration: Calibration,
    *,
    history: Sequence[pl.DataFrame] = (),
    method: Literal["combined", "paper"] = "combined",
    threshold: float = 1.96,
    fdr: float = 0.05,
    compromised: Listed = None,
    by: Sequence[str] = (),
    fairness: Sequence[str] = (),
    window: int = 0,
    pass_mark: float | None = None,
    retired: Listed = None,
    reviewed: Listed = None,
) -> Flags:
    """Judge every person and item in ``responses`` against a calibration.

    ``history`` holds earlier responses, oldest first, which join the search and the error control
    but are not reported again. ``window`` is how many candidates the error control should allow
    for, if more than have been seen so far. ``by`` names columns to judge groups by, and
    ``fairness`` columns to count flags by. ``retired`` items and ``reviewed`` persons or groups
    stay in the tables, and do not count in ``any_flagged``.
    """
    check_options(method, threshold, fdr, pass_mark, window)
    calibration = Calibration.of(calibration)
    retired, reviewed = (
        read_list(retired, "retired", "item"),
        read_list(reviewed, "reviewed", "person", "group"),
    )
    facts = FlagFacts(
        method, fdr, threshold, window=0, expected_false_flags=0.0, notes=[], pass_mark=pass_mark
    )
    if responses.is_empty():
        log.info("No responses, so nothing to flag.")
        return Flags.of({}, to_info(facts))
    check_responses(responses, method, [*by, *fairness])

    opened = open_window(responses, history, [*by, *fairness])
    results = None if pass_mark is None else outcomes.results(opened.rows, pass_mark)
    sample, notes = _sample(opened, calibration, compromised)
    records, data = sample.records, sample.records.data
    fast = (sample.estimates.residual < -threshold) & ~records.censored
    counts = _fast_counts(sample, calibration, threshold)
    if method == "paper":
        verdicts = paper_method.judge(sample, fast, counts)
    else:
        verdicts = combined_method.judge(sample, opened.periods)

    decided = decide_persons(sample, verdicts, fdr, window)
    suspect = verdicts.suspect & data.spread(decided["flagged"].to_numpy())
    likeliest = likeliest_ability(records.recorded, records.items, records.recorded.scored)[0]
    needed = None
    if results is not None:
        points = decided.select("sitting").join(results, "sitting", "left", maintain_order="left")
        needed = pass_mark - points["points"].to_numpy()
    described = describe_persons(sample, fast, suspect, verdicts.copied, likeliest, needed)
    persons = decided.hstack(described)
    persons, pairs = _with_partners(sample, persons, verdicts, opened, likeliest)
    everyone = _every_sitting(opened, persons, records.copies, results)
    everyone = everyone.with_columns(reviewed=pl.col("person").is_in(reviewed["person"].implode()))
    reported = everyone.filter("new")
    if not reported["p_value"].count():
        raise InputError(_NOBODY)

    items = decide_items(sample, verdicts, _enough(sample, calibration), fast, counts, fdr)
    items = items.with_columns(
        retired=pl.col("item").is_in(in_exam(retired, "retired", records.items.ids).implode())
    )
    distinct = everyone.filter(~pl.col("sitting").is_in(records.copies["sitting"].implode()))
    groups = [
        describe_groups(name, distinct[f"by {name}"], distinct, fdr if name in by else None, window)
        for name in dict.fromkeys([*by, *fairness])
    ]
    compared = (
        items.filter("judged").select("fast_rate", "baseline_rate").fill_nan(None).drop_nulls()
    )
    q_value = reported.filter("flagged")["q_value"].to_numpy()
    facts = replace(
        facts,
        window=max(window, distinct["p_value"].count()),
        # The largest q-value among flags bounds the share of them expected to be false.
        expected_false_flags=float(q_value.max(initial=0) * len(q_value)),
        notes=[*verdicts.notes, *notes, *_limits(sample, reported)],
        correct_at=calibration.facts.correct_at,
        cohort=None if sample.own else _cohort(sample),
        paired_t=None
        if sample.baseline.from_sample
        else paper_method.paired_t(*compared.to_numpy().T),
        own_baseline=sample.own,
        leaks=verdicts.leaks,
        periods=opened.periods.cast(pl.String).to_list() if len(opened.periods) > 1 else [],
    )
    frames = {
        "persons": reported,
        "items": items,
        "residuals": _residuals(sample, fast, suspect),
        "pairs": pairs,
    }
    if groups:
        frames["groups"] = _with_reviewed(pl.concat(groups), reviewed)
    result = Flags.of(frames, to_info(facts))
    summarise(result, facts)
    return result


_NOBODY = (
    f"no candidate could be tested: that takes {MIN_RESPONSES} responses with a time, or with a "
    "score and someone to compare with, to items that the calibration knows. Check the test's "
    "length, its item ids, and that the table has times or scores."
)


def _sample(
    opened: Window, calibration: Calibration, compromised: Listed
) -> tuple[Sample, list[str]]:
    """Set the window against the calibration, once that is known to describe it."""
    suitability.require_common_items(opened.rows, calibration)
    if reached(opened.rows).is_empty():
        raise InputError(_NOBODY)
    records = read_records(opened.rows, calibration)
    estimates, notes = estimate_persons(records.data, records.items), list(records.notes)
    who = opened.sittings[records.sitting]
    table = (who["place"] * ~who["new"]).to_numpy()
    if (strangers := suitability.strangers(records, estimates, table)).any():
        records = records.without(strangers)
        estimates = estimate_persons(records.data, records.items)
        notes.append(
            f"{count(int(strangers.sum()), 'record')} not tested: neither times nor scores "
            "follow the items' usual ones, as if of another form with the same item ids."
        )
    own = suitability.is_own_baseline(records, estimates, calibration)
    if own:
        notes.append(OWN_BASELINE)
    elif "baseline" not in calibration.info:
        log.warning("the calibration describes no baseline, so these responses serve as their own.")
    return Sample(
        records,
        estimates,
        baseline_for(records, estimates, calibration),
        listed=known_items(compromised, records.items.ids),
        period=who["period"].to_numpy(),
        own=own,
    ), notes


def _fast_counts(
    sample: Sample, calibration: Calibration, threshold: float
) -> paper_method.FastCounts:
    items = sample.records.items
    if sample.baseline.from_sample or not items.calibrated_times.any():
        counts, dispersion = paper_method.describe(sample.records, sample.estimates)
        return paper_method.FastCounts.load(counts, dispersion, threshold, items.has_times)
    dispersion = calibration.info["baseline"]["paper"]
    return paper_method.FastCounts.load(
        calibration.items, dispersion, threshold, items.calibrated_times
    )


def _enough(sample: Sample, calibration: Calibration) -> np.ndarray:
    """Mark the items that had enough responses: in the baseline, or here if it lacks them."""
    data, judged = sample.records.data, calibration.items["judged"].to_numpy()
    here = data.by_item(data.timed | data.scored) >= max(
        calibration.facts.min_responses, FEWEST_TO_LEARN
    )
    return np.append(judged, here[len(judged) :])


def _cohort(sample: Sample) -> Cohort:
    data, items, speed = sample.data, sample.records.items, sample.estimates.speed
    timed, scored = (
        (known & calibrated[data.item]).any()
        for known, calibrated in (
            (data.timed, items.calibrated_times),
            (data.scored, items.calibrated_scores),
        )
    )
    return Cohort(
        sample.estimates.ability_shift if scored else None,
        float(np.nanmedian(speed)) - items.population.speed_mean if timed else None,
    )


def _with_partners(
    sample: Sample, persons: pl.DataFrame, verdicts: Verdicts, opened: Window, ability: np.ndarray
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Add each person's partners, and return the pairs that involve a new sitting."""
    if verdicts.pairs is None:
        return persons, pl.DataFrame()
    who = opened.sittings[persons["sitting"]]
    by_partner = persons["basis"].is_in([each.name for each in SOURCES if each.sign == "partners"])
    linked = rings.link(
        verdicts.pairs,
        persons["flagged"].to_numpy(),
        by_partner.fill_null(False).to_numpy(),
        verdicts.finding == SHARED_ANSWERS,
    )
    persons = persons.join(rings.partners(linked, who["person"]), on="index", how="left")
    # New sittings are numbered first, so a pair with one has it as its first.
    pairs = describe_pairs(sample, linked.filter(who["new"].gather(linked["first"])), ability)
    names = {"person": "first", "partner": "second"}
    return persons, pairs.with_columns(
        **{name: who["person"].gather(pairs[side]) for name, side in names.items()}
    )


def _every_sitting(
    opened: Window, persons: pl.DataFrame, copies: pl.DataFrame, results: pl.DataFrame | None
) -> pl.DataFrame:
    """Return a row for every sitting of the window. A copy gets its original's."""
    copied = copies.join(persons.rename({"sitting": "original"}), on="original").select(
        persons.columns
    )
    parts = [pl.concat([persons, copied]), results]
    if present(opened.rows, "first_score") and present(opened.rows, "score"):
        parts.append(outcomes.answers_put_right(opened.rows))
    everyone = opened.sittings
    for part in parts:
        if part is not None:
            everyone = everyone.join(part, on="sitting", how="left", maintain_order="left")
    return outcomes.with_gains(
        everyone.with_columns(
            pl.col("evidence", "p_value", "ability").fill_nan(None),
            pl.col("n_items", "n_scored", "n_fast", "n_fast_correct").fill_null(0),
            pl.col("flagged").fill_null(False),
            pl.col("finding").fill_null("not assessable"),
        )
    )


def _with_reviewed(groups: pl.DataFrame, reviewed: pl.DataFrame) -> pl.DataFrame:
    """Mark the listed groups. A row without a ``by`` stands for that name in any column."""
    listed = set(reviewed.select("by", "group").rows())
    marks = [
        (by, name) in listed or (None, name) in listed
        for by, name in groups.select("by", "group").rows()
    ]
    return groups.with_columns(reviewed=pl.Series(marks, dtype=pl.Boolean))


def _residuals(sample: Sample, fast: np.ndarray, suspect: np.ndarray) -> pl.DataFrame:
    data, estimates = sample.records.data, sample.estimates
    return data.rows.with_columns(
        expected_time=np.where(
            sample.records.items.has_times[data.item], np.exp(estimates.expected), np.nan
        ),
        residual=np.where(data.timed & ~sample.records.censored, estimates.residual, np.nan),
        expected_score=np.where(data.scored, estimates.success, np.nan),
        fast=fast,
        suspect=suspect,
        rapid=estimates.aside,
    ).filter("new")


def _limits(sample: Sample, reported: pl.DataFrame) -> list[str]:
    data, notes = sample.records.data, []
    if unscored := int(
        np.sum((data.by_person(data.scored) == 0) & (data.by_person(data.timed) > 0))
    ):
        notes.append(
            f"{count(unscored, 'record')} without scores: their fastest responses are set aside as "
            "possible guesses, and speed on items that nobody else was fast on cannot flag them."
        )
    if censored := int(sample.records.censored.sum()):
        notes.append(f'{count(censored, "time")} at a limit taken as "at least that long".')
    if retakes := int(reported["retake"].sum()):
        notes.append(
            f"{count(retakes, 'sitting')} by someone with another in the window; "
            "they may remember items from it."
        )
    return notes
