"""Learning from the early sample what honest candidates look like."""

import logging
from typing import Any

import numpy as np
import polars as pl

from respcli.exam.models.person_estimates import ItemValues
from respcli.exam.screening import paper_method as paper
from respcli.exam.screening.cohort import Survey, survey
from respcli.exam.screening.honest.answer_options import TALLY_SCHEMA, tally_wrong_answers
from respcli.exam.screening.honest.model import MIN_RESPONSES, Honest
from respcli.exam.screening.honest.response_ratios import (
    compare_answers,
    knowledge_ratios,
    quickness,
    usable_times,
    weigh_times,
)
from respcli.exam.screening.honest.response_times import TimeNull, fit_time_null
from respcli.exam.screening.significance import Null, beyond_doubt
from respcli.exam.screening.sources.leak import Pattern, allow_for, find_leaks
from respcli.exam.screening.sources.pace import Pace
from respcli.exam.screening.sources.preknowledge import BURST_SHARES, mixture, stray_rates
from respcli.exam.sittings import Sittings, number_sittings, reached
from respcli.wording import count

log = logging.getLogger(__name__)

#: A leak inside a baseline is plain when its typical member has this log likelihood ratio.
#: A fainter one may be an honest group with its own strengths, and stays part of the null.
PLAIN_LEAK = 10.0


def describe_baseline(
    responses: pl.DataFrame, items: pl.DataFrame, info: dict[str, Any]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Add to a calibration what `flag` needs to know of its sample, naming no person."""
    rows = number_sittings(reached(responses))
    if info["model"] == "time":
        rows = rows.drop("score", strict=False)
    data = Sittings.of(rows, items["item"], info["correct_at"] or 1.0)
    seen = survey(data, ItemValues.of(items), info["population"])
    honest = _fit_honest(data, seen)
    if honest.set_aside:
        log.info(
            "%s with marked signs of preknowledge left out of the model of honest responses.",
            count(honest.set_aside, "candidate"),
        )
    for note in honest.pattern_notes(items["item"]):
        log.warning("%s", note)
    columns, facts = honest.stored()
    counts, dispersion = paper.describe(data, seen)
    facts["paper"] = dispersion
    return items.hstack(counts).hstack(columns), info | {"baseline": facts}


def _fit_honest(data: Sittings, seen: Survey) -> Honest:
    """Fit the honest model without the sample's own cheaters."""
    suspect, patterns = _suspects(data, seen)
    use = usable_times(data, seen) & ~data.spread(suspect)
    null = fit_time_null(data, seen.items, use)
    times = weigh_times(data, seen, null, data.by_item(use))
    stray = stray_rates(data, times.ratios, use)
    ratios, _ = allow_for(data, knowledge_ratios(data, seen, times, stray), patterns)
    burst, _ = mixture(data, ratios, BURST_SHARES)
    shared = compare_answers(data, seen, times, TALLY_SCHEMA.to_frame()).persons
    typical = ~suspect & (data.by_person(use) >= min(MIN_RESPONSES, data.n_items))
    return Honest(
        times=null,
        stray=stray,
        responses=data.by_item(use),
        quickness=data.by_item(quickness(data, times) * use),
        tally=tally_wrong_answers(data, seen.ability, ~seen.aside),
        patterns=patterns,
        burst=Null.fit(burst[typical]),
        shared=Null.fit(shared[typical]),
        pace=Pace.fit(times.speed[typical], seen.ability[typical]),
        set_aside=int(suspect.sum()),
    )


def _suspects(data: Sittings, seen: Survey) -> tuple[np.ndarray, list[Pattern]]:
    """Return a sample's plain cheaters, and the patterns too faint to be called leaks.

    A leak would pass for one more shared component. So leaks are proposed under a model with
    none, and must then survive the full model fitted without their members: a true component
    comes back from the other persons, and explains them.
    """
    use = usable_times(data, seen)

    def ratios_under(null: TimeNull) -> np.ndarray:
        return knowledge_ratios(data, seen, weigh_times(data, seen, null, data.by_item(use)), None)

    ratios = ratios_under(fit_time_null(data, seen.items, use, components=False))
    proposed = find_leaks(data, ratios)
    confirmed = []
    if proposed:
        members = np.any([leak.members for leak in proposed], axis=0)
        ratios = ratios_under(fit_time_null(data, seen.items, use & ~data.spread(members)))
        confirmed = find_leaks(data, ratios)

    suspect = beyond_doubt(mixture(data, ratios, BURST_SHARES)[0])
    patterns = []
    for leak in confirmed or proposed:
        if confirmed and leak.strength >= PLAIN_LEAK:
            suspect |= leak.members
        else:
            patterns.append(leak.pattern)
    return suspect, patterns
