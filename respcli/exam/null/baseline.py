"""Learning from a sample what honest candidates look like."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from respcli.exam.audit.sittings import number_sittings
from respcli.exam.calibration.result import Calibration
from respcli.exam.screening import paper_method as paper
from respcli.exam.screening.honest.persons import MIN_RESPONSES, Estimates, estimate_persons
from respcli.exam.screening.honest.response_times import TimeModel, fit_time_model, quartile_model
from respcli.exam.screening.honest.stored import Baseline
from respcli.exam.screening.records import Records, read_records
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.search.known_responses import stray_rates
from respcli.exam.screening.search.leaks import Leak, separate_leaks
from respcli.exam.screening.search.starts import BLATANT, HURRIED
from respcli.exam.screening.significance import beyond_doubt
from respcli.exam.screening.sources import SOURCES
from respcli.exam.screening.sources.burst import log_ratios
from respcli.tables.kinds.facts import to_info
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
    records = read_records(rows, Calibration(items, info))
    estimates = estimate_persons(records.data, records.items)
    baseline = learn_baseline(records, estimates)
    if baseline.set_aside:
        log.info(
            "%s with marked signs of preknowledge left out of the model of honest responses.",
            count(baseline.set_aside, "candidate"),
        )
    columns, facts = baseline.stored()
    counts, facts["paper"] = paper.describe(records, estimates)
    return items.hstack(counts).hstack(columns), info | {"baseline": facts}


def baseline_for(records: Records, estimates: Estimates, calibration: Calibration) -> Baseline:
    """Return the calibration's baseline, with whatever it lacks learnt from the sample."""
    if "baseline" not in calibration.info:
        return replace(learn_baseline(records, estimates), from_sample=True)
    stored = Baseline.load(calibration.items, calibration.info["baseline"])
    data, items = records.data, records.items
    if (data.timed & ~items.calibrated_times[data.item]).any():
        own = _without_cheaters(records, estimates)[0].baseline
        return stored.completed_by(
            replace(own, times=own.times.for_new_persons(own.responses)), items
        )
    return stored.completed_by(Baseline.blank(items), items)


def learn_baseline(records: Records, estimates: Estimates) -> Baseline:
    """Fit the honest model without the sample's cheaters, and let each source learn its null."""
    sample, suspect = _without_cheaters(records, estimates)
    data = sample.data
    enough = data.by_person(data.timed | data.scored) >= min(MIN_RESPONSES, data.n_items)
    learnt = {source.name: source.learn(sample, ~suspect & enough) for source in SOURCES}
    return replace(
        sample.baseline,
        tally=records.codings.tally(data, data.scored & ~data.spread(suspect)),
        set_aside=int(suspect.sum()),
        sources={name: to_info(facts) for name, facts in learnt.items() if facts},
    )


def _without_cheaters(records: Records, estimates: Estimates) -> tuple[Sample, np.ndarray]:
    """Return the sample under a model of times that its plain cheaters did not shape, and them.

    A leak would pass for one more shared component, so cheaters are proposed under a model with
    none. They are left out of the full model: a true component comes back from the
    other persons, and explains them.
    """
    period = np.zeros(records.data.n_persons, int)
    blank = Sample(records, estimates, Baseline.blank(records.items), period)
    data, suspect = blank.data, np.zeros(blank.data.n_persons, bool)
    if not data.timed.any():
        return blank, suspect

    def under(times: TimeModel, use: np.ndarray) -> Sample:
        baseline = replace(blank.baseline, times=times, responses=data.by_item(use))
        return replace(blank, baseline=baseline)

    # The sample's own stray rates are not learnt yet: its cheaters would hide in them.
    def suspects(sample: Sample, search: bool) -> tuple[np.ndarray, list[Leak]]:
        everyone = np.ones(data.n_persons, bool)
        shares = sample.choices.shares[0].astype(float)
        starts = [HURRIED, BLATANT] if search else []
        leaks = separate_leaks(sample.observed, shares, starts, everyone, patience=1)
        return beyond_doubt(log_ratios(sample.observed, [])[0]), leaks

    plain = quartile_model(data, records.items, estimates.residual)
    suspect, proposed = suspects(under(plain, data.timed), True)
    for leak in proposed:
        suspect |= leak.members
    use = data.timed & ~data.spread(suspect)
    sample = under(fit_time_model(data, records.items, use, plain), use)
    suspect, confirmed = suspects(sample, any(leak.kind != "strength" for leak in proposed))
    for leak in confirmed:
        suspect |= leak.members & (leak.kind != "strength")
    use = data.timed & ~data.spread(suspect)
    baseline = replace(
        sample.baseline,
        stray=stray_rates(data, sample.times, use),
        responses=data.by_item(use),
        quickness=data.by_item(sample.quickness * use),
    )
    return replace(sample, baseline=baseline), suspect
