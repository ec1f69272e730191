"""The tables of `flag`. Both methods give the same columns."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl

from respcli.tables.contents import Table
from respcli.tables.kinds.kind import NUMBER, TEXT, WHOLE, YES_NO, Kind, columns
from respcli.tables.kinds.tolerance import (
    Threshold,
    as_z,
    decided_by,
    mostly,
    per,
    same_members,
    same_words,
    within,
)

#: Evidence from this up never reads as `none`, even where it falls short of a flag.
STRONG_EVIDENCE = 2.0
#: Someone is named in a pattern when their chance of belonging to it is above this.
CLEAR_MEMBER = 0.8


@dataclass(frozen=True)
class Cohort:
    """How far these candidates stand from the baseline's."""

    ability_shift: float | None
    speed_shift: float | None


@dataclass(frozen=True)
class PairedT:
    """The paper's test of items' fast responses against the baseline's."""

    t: float
    df: int
    p: float


@dataclass(frozen=True)
class LeakFacts:
    """A set of persons and items that belong together. A `strength` is the basis of no flag.

    Members know a share of the items, take ``time_factor`` of their usual time over those, and
    give the source's answer on a share that they know. ``gain`` is the log likelihood ratio for
    there being a pattern, and ``log_odds`` the base-10 log odds that it is a leak and not innocent.
    ``item_ids`` holds all its items, and ``answers`` the source's answer to each where that is
    wrong, else None.
    """

    number: int
    kind: Literal["hurried", "key", "strength"]
    persons: int
    items: int
    wrong_answers: int
    time_factor: float
    knows: float
    follows: float
    gain: float
    log_odds: float | None = None
    item_ids: list[str] = field(default_factory=list)
    answers: list[str | None] = field(default_factory=list)


@dataclass(frozen=True)
class Fault:
    """Many records whose times are unusual in one way, with any items that they have in common."""

    unusual_for: str
    persons: int
    item_ids: list[str]


@dataclass(frozen=True)
class FlagFacts:
    """How the whole window was judged. ``periods`` names the places of the items' trends."""

    method: Literal["combined", "paper"]
    fdr: float
    threshold: float
    window: int
    expected_false_flags: float
    notes: list[str]
    correct_at: float | None = None
    cohort: Cohort | None = None
    paired_t: PairedT | None = None
    pass_mark: float | None = None
    own_baseline: bool = False
    leaks: list[LeakFacts] = field(default_factory=list)
    periods: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)
    #: The items that --compromised listed.
    listed: list[str] = field(default_factory=list)
    #: How many candidates the distribution behind `unusual_p` was learnt from.
    reference_persons: int | None = None


def open_flags(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the flagged rows, and unusual persons, that have been neither retired nor reviewed."""
    dealt_with = [pl.col(name) for name in ("retired", "reviewed") if name in frame.columns]
    raised = pl.col("flagged") | (pl.col("unusual") if "unusual_for" in frame.columns else False)
    return frame.filter(raised, *(~column.fill_null(False) for column in dealt_with))


def _strong_pairs(table: Table) -> np.ndarray:
    """A weak pair can drop off the list, which ends at a p-value of 0.05."""
    flagged = table.frame["flagged"].to_numpy() if "flagged" in table.frame.columns else False
    return table.frame["p_value"].to_numpy() < np.where(flagged, 0.025, 0.005)


_FLAG, _UNUSUAL = Threshold("q_value", "fdr", 3), Threshold("unusual_q", "fdr", 3)
_MEMBER = Threshold("pattern", CLEAR_MEMBER)
_LEAKED = Threshold("pattern", 0.5)
#: Two flagged persons are partners if their pair has a p-value under this line.
_LINKED = Threshold("p_value", 0.05, 3)
_FAST = Threshold("pace_z", 2.576)
_FINDING = decided_by(_FLAG, _UNUSUAL, _MEMBER, _FAST, Threshold("evidence", STRONG_EVIDENCE))
# A score jumps when an item joins a pattern, or a response counts as fast.
_EVIDENCE = mostly(0.1, within(0.5, share=0.05), always=within(2, share=0.2))
_TEST = mostly(0.1, as_z(0.5), always=as_z(1.5))
_MEMBERSHIP = mostly(0.1, within(0.3))
_Z = within(0.5, share=0.05)
_COUNT = within(3, share=0.1)
_SHARE = within(0.1)
_LOGITS = within(0.2)
#: For which of several is the largest, such as the way in which a record is most unusual.
_CHOICE = mostly(0.25)
#: For what is given only with a flag or a part in a pattern.
_grounds = partial(decided_by, _FLAG, _MEMBER)
#: Against its own baseline, an item is judged only while it is part of a pattern.
_of_item = partial(decided_by, _LEAKED)
_ESTIMATE = _grounds(otherwise=mostly(0.1, within(0.5, share=0.1)))
_TALLY = _grounds(otherwise=mostly(0.1, _COUNT))
#: Patterns and rings are numbered in turn, so one more moves the later numbers.
_NUMBERING = _grounds(otherwise=mostly(0.1, within(3, share=0.1)))


def _with_own_baseline(table: Table) -> Table:
    """Say, as later formats do, whether the responses were their own baseline."""

    def inputs(steps: list[dict[str, Any]]) -> dict[str, Any]:
        return {each["role"]: each for step in steps[-1:] for each in step.get("inputs", ())}

    screened = inputs(table.steps)
    # `run exam` calibrates in the same step, and `flag` is given a calibration.
    calibrated = inputs(screened.get("calibration", {"steps": table.steps}).get("steps", []))
    early = calibrated.get("baseline") or calibrated.get("input")
    if early and early["digest"] == screened["input"]["digest"]:
        return replace(table, info=table.info | {"own_baseline": True})
    return table


def _with_later_columns(table: Table) -> Table:
    """Add, empty, the columns that format 3 brought. A member of a leak is in that one alone."""
    kind, frame = next(each for each in FLAGS if each.name == table.kind), table.frame
    if kind is PERSONS and "leak" in frame.columns:
        frame = frame.with_columns(leaks=pl.col("leak").cast(TEXT))
    lacking = kind.shaped(frame).drop(frame.columns, strict=False)
    return replace(table, frame=frame.hstack(lacking))


_flag_kind = partial(
    Kind,
    subject="exam",
    migrations={1: _with_own_baseline, 2: _with_later_columns},
    facts=FlagFacts,
    fact_rules={
        "expected_false_flags": within(0.5, share=1.0),
        "faults.length": within(1),
        "cohort.ability_shift": within(0.05),
        "cohort.speed_shift": within(0.01),
        "paired_t.t": within(1.0),
        "paired_t.p": as_z(1.0),
        "notes": same_words,
        "leaks.items": within(3, share=0.3),
        "leaks.wrong_answers": within(2, share=0.3),
        "leaks.time_factor": within(share=0.35),
        "leaks.knows": within(0.25),
        "leaks.follows": within(0.25),
        "leaks.gain": within(10, share=0.3),
        "leaks.log_odds": within(2, share=0.3),
        "*.item_ids": same_members,
        "leaks.answers": same_members,
        "*persons": within(3, share=0.3),
    },
)

PERSONS = _flag_kind(
    "persons",
    columns("person", TEXT)
    | columns("assessment", TEXT, optional=True)
    | columns("finding", TEXT, _FINDING)
    | columns("flagged", YES_NO, decided_by(_FLAG))
    | columns("evidence", NUMBER, _EVIDENCE)
    | columns("p_value q_value", NUMBER, _TEST)
    | columns("unusual", YES_NO, decided_by(_UNUSUAL))
    | columns("unusual_p unusual_q", NUMBER, _TEST)
    | columns("unusual_for", TEXT, _CHOICE)
    | columns("unusual_value unusual_usual", NUMBER, mostly(0.1, within(0.05, share=0.1)))
    | columns("n_items n_scored n_unused", WHOLE)
    | columns("n_fast n_fast_correct", WHOLE, _COUNT)
    | columns("seconds usual_seconds", NUMBER)
    | columns("speed", NUMBER, within(0.02))
    | columns("ability", NUMBER, _LOGITS)
    | columns("ability_se", NUMBER, within(share=0.1))
    | columns("ability_without ability_without_se", NUMBER, _ESTIMATE)
    | columns("n_without", WHOLE, _TALLY)
    | columns("points", NUMBER, optional=True)
    | columns("passed", YES_NO, optional=True)
    | columns("pass_chance_without", NUMBER, _ESTIMATE, optional=True)
    | columns("pass_chance_lower pass_chance_upper", NUMBER, _ESTIMATE, optional=True)
    | columns("leaks", TEXT, _grounds(otherwise=_CHOICE))
    | columns("suspect_items partners", TEXT, _grounds(otherwise=mostly(0.1, same_members)))
    | columns("ring leak", WHOLE, _NUMBERING)
    | columns("basis", TEXT, _CHOICE)
    | columns("basis_items basis_correct basis_wrong_items basis_wrong", WHOLE, _TALLY)
    | columns("basis_correct_usual basis_wrong_usual basis_pace", NUMBER, _ESTIMATE)
    | columns("not_tested", TEXT)
    | columns("burst_p leak_p known_p shared_p *_p", NUMBER, mostly(0.01, as_z(1.5)))
    | columns("pace_z", NUMBER, _Z)
    | columns("pattern", NUMBER, _MEMBERSHIP)
    | columns("change_point", WHOLE, mostly(0.25, within(3)))
    | columns("retake reviewed", YES_NO)
    | columns("gain", NUMBER, _LOGITS)
    | columns("gain_z", NUMBER, _Z)
    | columns("gain_since", TEXT, optional=True)
    | columns("wrong_to_right", WHOLE, optional=True)
    | columns("effort", NUMBER, _SHARE)
    | columns("lz_star time_chi2", NUMBER, _Z)
    | columns("known_score known_time known_joint", NUMBER, _Z, optional=True),
    keys=("person", "assessment"),
    needed=("person", "evidence", "finding", "flagged"),
)
ITEMS = _flag_kind(
    "items",
    columns("item", TEXT)
    | columns("flagged", YES_NO, decided_by(_FLAG))
    | columns("evidence", NUMBER, _EVIDENCE)
    | columns("p_value q_value", NUMBER, _of_item(otherwise=_TEST))
    | columns("finding", TEXT, decided_by(_FLAG, _UNUSUAL, _LEAKED))
    | columns("unusual", YES_NO, decided_by(_UNUSUAL))
    | columns("unusual_p unusual_q", NUMBER, _TEST)
    | columns("time_change", NUMBER, within(0.05))
    | columns("not_tested", TEXT, _of_item())
    | columns("since", None, _grounds(otherwise=_CHOICE))
    | columns("pattern", NUMBER, _MEMBERSHIP)
    | columns("leak", WHOLE, _of_item(otherwise=_CHOICE))
    | columns("leak_answer", TEXT, _of_item(otherwise=_CHOICE))
    | columns("leak_right", YES_NO, _of_item(otherwise=_CHOICE))
    | columns("n", WHOLE)
    | columns("n_fast n_fast_correct", WHOLE, _COUNT)
    | columns("fast_rate", NUMBER, per("n", _COUNT))
    | columns("baseline_rate", NUMBER, within(0.02))
    | columns("fast_accuracy", NUMBER, per("n_fast", _COUNT))
    | columns("baseline_fast_accuracy", NUMBER, mostly(0.25, _SHARE))
    | columns("chance", NUMBER)
    | columns("difficulty_drift", NUMBER, _LOGITS)
    | columns("drift_p quick_p leak_p", NUMBER, mostly(0.01, as_z(1.5)))
    | columns("judged", YES_NO, _of_item())
    | columns("pilot retired", YES_NO)
    | columns("trend_*", pl.List(NUMBER), _COUNT),
    keys=("item",),
    needed=("item", "n", "n_fast", "evidence", "flagged"),
)
RESIDUALS = _flag_kind(
    "residuals",
    columns("person", TEXT)
    | columns("assessment", TEXT, optional=True)
    | columns("item", TEXT)
    | columns("position", WHOLE)
    | columns("score time", NUMBER)
    | columns("answer", TEXT, optional=True)
    | columns("expected_score", NUMBER, _SHARE)
    | columns("expected_time", NUMBER, within(share=0.1))
    | columns("residual", NUMBER, within(0.2))
    | columns("fast suspect rapid", YES_NO, mostly(0.25)),
    keys=("person", "assessment", "item"),
    needed=("person", "item", "time", "expected_time", "residual", "fast"),
)
PAIRS = _flag_kind(
    "pairs",
    columns("person partner", TEXT)
    | columns("assessment partner_assessment", TEXT, optional=True)
    | columns("n_common n_by_option n_same", WHOLE, mostly(0.05))
    | columns("expected_same", NUMBER, within(1, share=0.03))
    | columns("n_same_wrong", WHOLE, mostly(0.05))
    | columns("expected_same_wrong", NUMBER, within(1, share=0.1))
    | columns("n_together", WHOLE, optional=True)
    | columns("answers_z times_z omega", NUMBER, _Z)
    | columns("gbt_p p_value", NUMBER, _TEST)
    | columns("q_value", NUMBER, decided_by(_LINKED, otherwise=_TEST))
    | columns("flagged", YES_NO, decided_by(_FLAG, _LINKED))
    | columns("ring", WHOLE, _NUMBERING)
    | columns("same_right_items same_wrong_items differing_items", pl.List(TEXT), mostly(0.05)),
    keys=("person", "assessment", "partner", "partner_assessment"),
    needed=("person", "partner", "p_value", "flagged"),
    must_recur=_strong_pairs,
)
GROUPS = _flag_kind(
    "groups",
    columns("by group purpose", TEXT)
    | columns("n", WHOLE)
    | columns("n_flagged", WHOLE, within(1, share=0.2))
    | columns("flag_rate", NUMBER, per("n", within(1, share=0.2)))
    | columns("mean_evidence", NUMBER, _EVIDENCE)
    | columns("mean_ability", NUMBER, _LOGITS)
    | columns("wrong_to_right", NUMBER)
    | columns("members_p score_p change_p p_value q_value", NUMBER, _TEST)
    | columns("flagged", YES_NO, decided_by(_FLAG))
    | columns("reviewed", YES_NO)
    | columns("members", pl.List(TEXT)),
    keys=("by", "group"),
    needed=("by", "group", "n", "n_flagged", "flagged"),
)

FLAGS = (PERSONS, ITEMS, RESIDUALS, PAIRS, GROUPS)
FLAG_KINDS = tuple(kind.name for kind in FLAGS)
