"""What `calibrate-rt` says of a finished calibration."""

import logging
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import false_discovery_control

from respcli.exam.calibration.facts import Facts
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: Misfit is mentioned at this false discovery rate.
MISFIT_RATE = 0.05
_LINKS = {
    "none": "no common item links %s to %s, so their candidates are taken as equally able. If they "
    "are not, the scale is wrong. Add common items, or give known values with --bank.",
    "weak": "the link of %s to %s is weak: too few common items or candidates fix the gap between "
    "them. Add some, or use --group none if the groups are known to be equally able.",
}


def misfits(items: pl.DataFrame, column: str) -> pl.Series:
    """Mark the items that fail the check in this column; null where it was not made."""
    q = items[column].cast(pl.Float64).to_numpy(writable=True)
    q[~np.isnan(q)] = false_discovery_control(q[~np.isnan(q)])
    return pl.Series(q).fill_nan(None) <= MISFIT_RATE


def summarise(items: pl.DataFrame, facts: Facts) -> None:
    """Log the fit, and name the items that need a look, such as those marked ``miskeyed``."""
    assert facts.sampling is not None
    sampling, timed = facts.sampling, items["time_intensity"].count() > 0
    log.info(
        "Calibrated %s on %s (%s model): %d chains of %s draws, R-hat at most %.3f, "
        "ESS at least %.0f, acceptance at least %.0f%%.",
        count(items.height, "item"),
        count(facts.n_persons, "person"),
        " and ".join(filter(None, [facts.title, "time" * timed])),
        sampling.chains,
        f"{sampling.draws:,}",
        sampling.r_hat,
        min(sampling.ess_bulk, sampling.ess_tail or np.inf),
        100 * min(sampling.acceptance.values()),
    )
    for group in facts.groups:
        means = [
            "{} {:.2f} ({:.2f} to {:.2f})".format(name, *values)
            for name in ("ability", "speed")
            if None
            not in (values := [getattr(group, f"{name}_{x}") for x in ("mean", "lower", "upper")])
        ]
        log.info("%s, %s: mean %s.", group.name, count(group.n_persons, "person"), ", ".join(means))
    for link, warning in _LINKS.items():
        if names := [group.name for group in facts.groups if group.link == link]:
            log.warning(warning, listing(names), facts.groups[0].name)

    def mention(level: int, chosen: Any, remark: str) -> None:
        if named := items.filter(chosen)["item"].to_list():
            log.log(level, "%s %s: %s.", count(len(named), "item"), remark, listing(named))

    mention(
        logging.INFO if items["judged"].any() else logging.WARNING,
        ~pl.col("judged"),
        f"not judged, with under {facts.min_responses:,} responses (see --min-responses)",
    )
    mention(logging.INFO, misfits(items, "lognormal_p"), "with times that are not lognormal")
    mention(logging.INFO, misfits(items, "fit_p"), "with scores that do not fit the model")
    mention(
        logging.INFO,
        pl.col("time_cap").is_not_null(),
        "with a pile of times at a cap, which count as at least that long",
    )
    if facts.dimensions and facts.dimensions.far_from_one:
        log.warning(
            "the scores are far from one-dimensional: a single ability does not explain how the "
            "items go together. Abilities, discriminations and the checks of scores describe only "
            "part of the test, and a negative discrimination need not mean a wrong key. Calibrate "
            "its parts apart."
        )
    mention(logging.WARNING, "miskeyed", "that abler persons get wrong more often (check the key)")
