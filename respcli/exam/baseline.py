"""Learning from a sample what honest candidates look like."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from respcli.exam.audit.sittings import number_sittings
from respcli.exam.calibration.result import Calibration
from respcli.exam.classical import paper
from respcli.exam.conventions import MANY
from respcli.exam.hypotheses.burst import clocks
from respcli.exam.hypotheses.leaks.search import STARTS, find_patterns
from respcli.exam.hypotheses.likelihood import Observed
from respcli.exam.hypotheses.unusual import statistics
from respcli.exam.null.records import Records
from respcli.exam.null.reference import Reference
from respcli.exam.null.sample import Sample
from respcli.exam.null.stored import Baseline
from respcli.exam.null.times import fit_time_model, quartile_model, stray_rates
from respcli.wording import count

log = logging.getLogger(__name__)

#: More responses than this would cost memory, and sharpen the honest model by next to nothing.
MOST_RESPONSES = 2_000_000


def describe_baseline(
    responses: pl.DataFrame, items: pl.DataFrame, info: dict[str, Any]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Add to a calibration what `flag` needs to know of its sample, naming no person."""
    rows = number_sittings(responses).filter(pl.col("item").is_in(items["item"].implode()))
    if (step := -(-rows.height // MOST_RESPONSES)) > 1:
        rows = rows.filter(pl.col("sitting") % step == 0)
        log.info("The model of honest responses is learnt from one candidate in %d.", step)
    records = Records.of(rows, Calibration(items, info))
    baseline = learn_baseline(records)
    if baseline.set_aside:
        log.info(
            "%s, quicker and better on one set of items, left out of the model of honest times.",
            count(baseline.set_aside, "candidate"),
        )
    columns, facts = baseline.stored()
    counts, facts["paper"] = paper.describe(records)
    return items.hstack(counts).hstack(columns), info | {"baseline": facts}


def against_baseline(records: Records, calibration: Calibration) -> Sample:
    """Set records against the calibration's baseline, learning from them whatever it lacks."""
    if "baseline" not in calibration.info:
        log.warning("the calibration describes no baseline, so these responses serve as their own.")
        return Sample(records, replace(learn_baseline(records), from_sample=True), own=False)
    stored = Baseline.load(calibration.items, calibration.info["baseline"])
    data, items, further = records.data, records.items, Baseline.blank(records.items)
    if (data.timed & ~items.calibrated_times[data.item]).any():
        further = _honest_times(records)[0]
        further = replace(further, times=further.times.for_new_persons(further.responses))
    return Sample(
        records, stored.completed_by(further, items), _is_own(records, stored, calibration)
    )


def learn_baseline(records: Records) -> Baseline:
    """Fit the honest model to a sample, and learn how its statistics are distributed."""
    baseline, honest = _honest_times(records)
    sample, data = Sample(records, baseline), records.working
    baseline.stray[:] = stray_rates(data, sample.residuals.z, data.timed & data.spread(honest))
    found = statistics(sample, clocks(Observed.of(sample, by_option=False)))
    return replace(
        baseline,
        quickness=data.by_item(sample.quickness * (data.correct | ~data.scored)),
        tally=records.audit.codings.tally(data, data.scored),
        set_aside=int(np.sum(~honest)),
        reference=Reference.fit(found, honest & sample.assessed),
        digests=np.sort(records.digests)[:MANY].tolist(),
    )


def _honest_times(records: Records) -> tuple[Baseline, np.ndarray]:
    """Return a model of times, and mark the persons from whom it was learnt.

    A leak would pass for one more pattern that honest times share. So patterns are sought under a
    model with none, and those who probably belong to one that shows a gain are left out.
    """
    data, items, blank = records.working, records.items, Baseline.blank(records.items)
    honest = np.ones(data.n_persons, bool)
    if not data.timed.any():
        return blank, honest
    plain = quartile_model(data, items, records.lognormal[2])
    baseline = replace(blank, times=plain, responses=data.by_item(data.timed))
    seen = Observed.of(Sample(records, baseline), by_option=False)
    right_only = np.ones((data.n_items, 1))
    for pattern in find_patterns(
        seen, right_only, [STARTS["hurried"], STARTS["blatant"]], honest, patience=1
    ):
        honest = honest & (pattern.membership * pattern.shows_gain < 1 / 2)
    times = fit_time_model(data, items, data.timed & data.spread(honest), plain)
    return replace(baseline, times=times), honest


def _is_own(records: Records, baseline: Baseline, calibration: Calibration) -> bool:
    """Tell whether the items were calibrated on these very responses."""
    if baseline.digests:
        return bool(np.isin(baseline.digests, records.digests).mean() > 1 / 2)
    # Where a calibration has no checksums, its counts of fast responses to each item serve as one.
    stored = np.array(calibration.items["baseline_fast"].to_list())
    here = np.array(paper.describe(records)[0]["baseline_fast"].to_list())[: len(stored)]
    return bool(stored.any() and np.mean(stored[:, 0] == here[:, 0]) > 1 / 2)
