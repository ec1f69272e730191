"""What `flag` says of its result."""

import logging

import polars as pl

from respcli.exam.decisions.flags import Flags
from respcli.tables.kinds.flags import FlagFacts, open_flags
from respcli.wording import count, listing

log = logging.getLogger(__name__)

CAUTION = "A flag starts an inquiry; it proves nothing."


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
    if judged < items.height:
        log.info(
            "%s not tested: no baseline of enough other responses.",
            count(items.height - judged, "item"),
        )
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
    for note in facts.notes:
        log.info("%s", note)
    log.info(CAUTION)


def alarm(persons: pl.DataFrame, items: pl.DataFrame, groups: pl.DataFrame) -> None:
    """Warn, by name, of what is flagged and not yet dealt with."""
    named = {
        "candidate": open_flags(persons)["person"].to_list(),
        "item": open_flags(items)["item"].to_list(),
        "group": [" ".join(row) for row in open_flags(groups).select("by", "group").rows()],
    }
    parts = [f"{count(len(ids), noun)} ({listing(ids, 20)})" for noun, ids in named.items() if ids]
    log.warning("flagged, and not yet retired or reviewed: %s.", "; ".join(parts))
