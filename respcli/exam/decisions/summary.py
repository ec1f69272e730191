"""What `flag` says of its result."""

import logging

import polars as pl

from respcli.exam.decisions.flags import Flags
from respcli.tables.kinds.flags import FlagFacts, LeakFacts, open_flags
from respcli.wording import count, listing

log = logging.getLogger(__name__)

CAUTION = "A flag starts an inquiry; it proves nothing."
NOT_TESTED = {
    "few responses": "too few responses to know what is usual",
    "no scores": "times alone cannot show that an item has leaked",
    "own baseline": "the calibration came from these responses, and they are in no leak",
    "not calibrated": "the calibration has no values to compare with, and they are in no leak",
}


def summarise(result: Flags, facts: FlagFacts) -> None:
    """Log the counts, and warn of what was not tested."""
    persons, items = result.persons, result.items
    assessed, judged = persons["p_value"].count(), int(items["judged"].sum())
    of_items = (
        f" and {items['flagged'].sum():,} of {count(judged, 'judged item')}" if judged else ""
    )
    log.info(
        "Flagged %s of %s%s, at a false discovery rate of %g%% over %s.",
        f"{persons['flagged'].sum():,}",
        count(assessed, "assessed candidate"),
        of_items,
        100 * facts.fdr,
        count(facts.window, "sitting"),
    )
    if assessed < persons.height:
        log.warning(
            "%s not tested: too few usable responses.",
            count(persons.height - assessed, "candidate"),
        )
    for reason, many in items["not_tested"].drop_nulls().value_counts().sort("not_tested").rows():
        log.info("%s not tested: %s.", count(many, "item"), NOT_TESTED[reason])
    if unusual := int((persons["unusual"] & ~persons["flagged"]).sum()):
        log.info("%s listed as unusual, which accuses nobody.", count(unusual, "further record"))
    findings = persons["finding"].value_counts().sort("finding").filter(pl.col("finding") != "none")
    if findings.height:
        log.info("Findings: %s.", ", ".join(f"{name} {n:,}" for name, n in findings.rows()))
    if facts.method == "paper" and (test := facts.paired_t):
        log.info(
            "Fast responses by item against the baseline: paired t(%d) = %.2f, p = %.3g.",
            test.df,
            test.t,
            test.p,
        )
    for leak in facts.leaks:
        log.info("%s", _pattern(leak))
    for note in facts.notes:
        log.info("%s", note)
    log.info(CAUTION)


def _pattern(leak: LeakFacts) -> str:
    who, what = count(leak.persons, "candidate"), count(leak.items, "item")
    said = {
        "hurried": f"Leak {leak.number}: {who} tend to be quick and right on {what}",
        "key": f"Leak {leak.number}: {who} tend to give the same answers to {what}, "
        f"{leak.wrong_answers:,} of them wrong",
        "strength": f"Pattern {leak.number}, not itself a ground for flagging anyone: {who} answer "
        f"{what} more alike than their other responses predict",
    }
    return f"{said[leak.kind]} ({listing(leak.item_ids)})."


def alarm(persons: pl.DataFrame, items: pl.DataFrame, groups: pl.DataFrame) -> None:
    """Warn, by name, of what is flagged or unusual, and not yet dealt with."""
    named = {
        "candidate": open_flags(persons)["person"].to_list(),
        "item": open_flags(items)["item"].to_list(),
        "group": [" ".join(row) for row in open_flags(groups).select("by", "group").rows()],
    }
    parts = [f"{count(len(ids), noun)} ({listing(ids, 20)})" for noun, ids in named.items() if ids]
    log.warning("flagged or unusual, and not yet retired or reviewed: %s.", "; ".join(parts))
