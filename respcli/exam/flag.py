"""Finding candidates with preknowledge, and compromised items, in a later sample."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.audit import lists
from respcli.exam.audit.lists import Listed
from respcli.exam.audit.uses import reached
from respcli.exam.audit.window import Window, open_window
from respcli.exam.baseline import against_baseline
from respcli.exam.calibration.result import Calibration
from respcli.exam.classical import paper
from respcli.exam.conventions import MANY, MIN_RESPONSES
from respcli.exam.decisions import evidence, outcomes, suitability, unusual
from respcli.exam.decisions.flags import Flags
from respcli.exam.decisions.groups import describe_groups
from respcli.exam.decisions.items import decide_items, describe_items, describe_patterns
from respcli.exam.decisions.monitoring import watch_items
from respcli.exam.decisions.persons import decide_persons
from respcli.exam.decisions.sittings import describe_sittings, every_sitting
from respcli.exam.decisions.summary import summarise
from respcli.exam.decisions.verdicts import Verdicts
from respcli.exam.hypotheses.inquiry import Inquiry
from respcli.exam.null.records import Records
from respcli.exam.null.sample import Sample
from respcli.exam.options import Method, check_options, check_responses
from respcli.tables.kinds.facts import to_info
from respcli.tables.kinds.flags import Cohort, FlagFacts
from respcli.wording import count

log = logging.getLogger(__name__)

OWN_BASELINE = (
    "There is no separate baseline: the items were calibrated on the candidates examined. An item "
    "that most of them knew would look merely easy and quick, so items are tested only for a part "
    "in a leak, or a change within the window."
)
_NOBODY = (
    f"no candidate could be tested: that takes {MIN_RESPONSES} responses with a time or a score, "
    "to items that the calibration knows. Check the test's length, its item ids, and that the "
    "table has times or scores."
)


def flag(
    responses: pl.DataFrame,
    calibration: Calibration,
    *,
    history: Sequence[pl.DataFrame] = (),
    method: Method = "combined",
    threshold: float = 1.96,
    fdr: float = 0.05,
    compromised: Listed = None,
    condition: Sequence[str] = (),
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
    for, if more than have been seen so far. Times are judged within each value of the ``condition``
    columns. ``by`` names columns to judge groups by, and ``fairness`` columns to count flags by.
    ``retired`` items and ``reviewed`` persons or groups stay in the tables, and do not count in
    ``any_flagged``.
    """
    check_options(method, threshold, fdr, pass_mark, window)
    calibration = Calibration.of(calibration)
    retired = lists.read_list(retired, "retired", "item")
    reviewed = lists.read_list(reviewed, "reviewed", "person", "group")
    facts = FlagFacts(method, fdr, threshold, 0, 0.0, [], pass_mark=pass_mark)
    if responses.is_empty():
        log.info("No responses, so nothing to flag.")
        return Flags.of({}, to_info(facts))
    check_responses(responses, method, [*by, *fairness, *condition])

    opened = open_window(responses, history, [*by, *fairness, *condition])
    results = None if pass_mark is None else outcomes.results(opened.rows, pass_mark)
    sample = _sample(opened, calibration, condition)
    records, ids = sample.records, sample.items.ids
    listed = lists.known_items(compromised, ids)
    inquiry = Inquiry(sample, listed if lists.from_outside(compromised) else None)
    fast = (records.lognormal[2] < -threshold) & ~records.censored
    counts = paper.baseline_counts(sample, calibration, threshold)
    watch = watch_items(
        sample, opened.sittings["period"][records.sitting].to_numpy(), opened.periods
    )
    if method == "paper":
        verdicts = Verdicts.by_paper(paper.judge(sample, fast, counts))
    else:
        verdicts = evidence.judge(inquiry, watch)

    copies = records.audit.copies
    duplicate = records.sitting.is_in(copies["original"].implode()).to_numpy()
    odd = unusual.unusual_persons(inquiry, duplicate)
    decided, members = decide_persons(verdicts, odd, duplicate, fdr, window)
    sittings = (
        opened.sittings
        if results is None
        else opened.sittings.join(results, "sitting", "left", maintain_order="left")
    )
    frames = describe_sittings(inquiry, verdicts, decided, members, sittings, fast, listed, facts)
    everyone = every_sitting(sittings, opened.rows, frames["persons"], copies)
    everyone = everyone.with_columns(reviewed=pl.col("person").is_in(reviewed["person"].implode()))
    frames["persons"] = reported = everyone.filter("new")
    if not reported["p_value"].count():
        raise InputError(_NOBODY)

    enough = _enough(sample, calibration)
    items = decide_items(
        sample, verdicts, unusual.unusual_items(sample, watch, enough, fdr), enough, fdr
    )
    items = items.hstack(describe_items(sample, fast, counts, enough)).with_columns(
        retired=pl.col("item").is_in(lists.in_exam(retired, "retired", ids).implode())
    )
    frames["items"] = items.filter(pl.col("chance").is_not_nan() | records.audit.repeated)
    distinct = everyone.filter(~pl.col("sitting").is_in(copies["sitting"].implode()))
    if groups := [
        describe_groups(name, distinct[f"by {name}"], distinct, fdr if name in by else None, window)
        for name in dict.fromkeys([*by, *fairness])
    ]:
        frames["groups"] = lists.with_reviewed(pl.concat(groups), reviewed, everyone["person"])

    rates = items.filter("judged").select("fast_rate", "baseline_rate").fill_nan(None).drop_nulls()
    q_value = reported.filter("flagged")["q_value"].to_numpy()
    by_leak = decided["flagged"].to_numpy() & (verdicts.pattern >= 0)
    facts = replace(
        facts,
        window=max(window, distinct["p_value"].count()),
        # The largest q-value among flags bounds the share of them expected to be false.
        expected_false_flags=float(q_value.max(initial=0) * len(q_value)),
        notes=[*verdicts.notes, *records.notes, *_notes(inquiry, listed, reported)],
        correct_at=calibration.facts.correct_at,
        cohort=None if sample.own else _cohort(records),
        paired_t=paper.paired_t(*rates.to_numpy().T),
        own_baseline=sample.own,
        leaks=describe_patterns(sample, verdicts.patterns, members, verdicts.pattern[by_leak]),
        periods=opened.periods.cast(pl.String).to_list() if len(opened.periods) > 1 else [],
        faults=unusual.timing_faults(decided, [] if method == "paper" else inquiry.patterns, ids),
        conditions=list(condition),
        listed=[] if listed is None else ids.filter(listed).to_list(),
        reference_persons=inquiry.reference.persons,
    )
    result = Flags.of(frames, to_info(facts))
    summarise(result, facts)
    return result


def _sample(opened: Window, calibration: Calibration, condition: Sequence[str]) -> Sample:
    """Set the window against the calibration, once that is known to describe it."""
    suitability.require_common_items(opened.rows, calibration)
    if (rows := reached(opened.rows)).is_empty():
        raise InputError(_NOBODY)
    records = Records.of(rows, calibration, opened.conditions(condition))
    who = opened.sittings[records.sitting]
    suitability.require_fit(records, (who["place"] * ~who["new"]).to_numpy())
    return against_baseline(records, calibration)


def _enough(sample: Sample, calibration: Calibration) -> np.ndarray:
    """Mark the items that had enough responses: in the baseline, or here if it lacks them."""
    data, judged = sample.records.data, calibration.items["judged"].to_numpy()
    here = data.by_item(data.timed | data.scored)
    enough = here >= max(calibration.facts.min_responses, MANY)
    return np.append(judged, enough[len(judged) :]) & (here > 0)


def _cohort(records: Records) -> Cohort:
    data, items = records.working, records.items
    timed = (data.timed & items.calibrated_times[data.item]).any()
    scored = (data.scored & items.calibrated_scores[data.item]).any()
    return Cohort(
        records.ability_shift if scored else None,
        float(np.nanmedian(records.lognormal[0])) - items.population.speed_mean if timed else None,
    )


def _notes(inquiry: Inquiry, listed: np.ndarray | None, reported: pl.DataFrame) -> list[str]:
    notes = [OWN_BASELINE] if inquiry.sample.own else []
    if listed is not None and inquiry.listed is None:
        notes.append(
            "--compromised is a table that `flag` made from responses, and no outside evidence. "
            "Its items get the literature's statistics, and flag nobody."
        )
    if unscored := int(((reported["n_scored"] == 0) & (reported["n_items"] > 0)).sum()):
        notes.append(
            f"{count(unscored, 'record')} without scores: times can show a record to be unusual, "
            "but cannot flag it."
        )
    if retakes := int(reported["retake"].sum()):
        notes.append(
            f"{count(retakes, 'sitting')} by someone with another in the window; "
            "they may remember items from it."
        )
    return notes
