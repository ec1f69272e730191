"""Learning from the early sample what honest candidates look like."""

import logging
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtri

from respcli.exam import paper
from respcli.exam.estimates import ItemValues
from respcli.exam.evidence import (
    compare_answers,
    knowledge_ratios,
    quickness,
    usable_times,
    weigh_times,
)
from respcli.exam.honest import MIN_RESPONSES, Honest
from respcli.exam.significance import Null, beyond_doubt
from respcli.exam.sittings import Sittings, number_sittings, reached
from respcli.exam.sources.knowledge import BURST_SHARES, mixture, stray_rates
from respcli.exam.sources.leak import Leak, find_leaks
from respcli.exam.sources.options import TALLY_SCHEMA, tally_wrong_answers
from respcli.exam.sources.pace import Pace
from respcli.exam.survey import Survey, survey
from respcli.exam.time_null import TimeNull, fit_time_null
from respcli.tables.digest import digest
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
    honest, faint = fit_honest(data, seen, PLAIN_LEAK)
    if honest.set_aside:
        log.info(
            "%s with marked signs of preknowledge left out of the model of honest responses.",
            count(honest.set_aside, "candidate"),
        )
    if faint:
        log.warning(
            "a group in this sample is faster and more often right on a set of items. Later "
            "candidates like them will pass as normal; flag this sample itself to see who."
        )
    columns, facts = honest.stored()
    counts, dispersion = paper.describe(data, seen)
    facts |= {"paper": dispersion, "faint_leak_in": fingerprint(data) if faint else None}
    return items.hstack(counts).hstack(columns), info | {"baseline": facts}


def fingerprint(data: Sittings) -> str:
    """Return a digest by which `flag` knows that it was given the baseline itself."""
    return digest(data.rows.select("person", "item", "time"))


def fit_honest(data: Sittings, seen: Survey, least_strength: float) -> tuple[Honest, bool]:
    """Fit the honest model without the sample's own cheaters.

    Members of leaks are left out if their typical log likelihood ratio reaches
    ``least_strength``. The second result says whether a fainter leak was left in.
    """
    use = usable_times(data, seen)
    null, found = fit_time_null(data, seen.items, use)
    leaks, lone = _suspects(data, seen, null, found.effects[:, 1:])
    suspect, faint = lone, False
    for leak in leaks:
        if leak.members.any() and np.median(leak.persons[leak.members]) >= least_strength:
            suspect = suspect | leak.members
        else:
            faint = True
    if suspect.any():
        use = use & ~data.spread(suspect)
        null, _ = fit_time_null(data, seen.items, use)

    times = weigh_times(data, seen, null, data.by_item(use))
    stray = stray_rates(data, times.ratios, use)
    burst, _ = mixture(data, knowledge_ratios(data, seen, times, stray), BURST_SHARES)
    shared = compare_answers(data, seen, times, TALLY_SCHEMA.to_frame()).persons
    typical = ~suspect & (data.by_person(use) >= min(MIN_RESPONSES, data.n_items))
    honest = Honest(
        times=null,
        stray=stray,
        responses=data.by_item(use),
        quickness=data.by_item(quickness(data, times) * use),
        tally=tally_wrong_answers(data, seen.ability, ~seen.aside),
        burst=Null.fit(burst[typical]),
        shared=Null.fit(shared[typical]),
        pace=Pace.fit(times.speed[typical], seen.ability[typical]),
        set_aside=int(suspect.sum()),
    )
    return honest, faint


def _suspects(
    data: Sittings, seen: Survey, null: TimeNull, components: np.ndarray
) -> tuple[list[Leak], np.ndarray]:
    """Return the leaks in a sample, and the persons who stand out alone.

    A leak passes for one more shared component, with its members far out along it. So leaks
    are proposed under a model fitted without far-out persons, and must then survive a model
    fitted without their members alone: a true component would come back and explain them.
    """
    use = usable_times(data, seen)

    def search(null: TimeNull) -> tuple[list[Leak], np.ndarray]:
        times = weigh_times(data, seen, null, data.by_item(use))
        ratios = knowledge_ratios(data, seen, times, None)
        return find_leaks(data, ratios), beyond_doubt(mixture(data, ratios, BURST_SHARES)[0])

    def without(persons: np.ndarray) -> TimeNull:
        return fit_time_null(data, seen.items, use & ~data.spread(persons))[0]

    leaks, lone = search(without(_far_out(components)) if components.size else null)
    if leaks:
        return search(without(np.any([leak.members for leak in leaks], axis=0)))
    return leaks, lone


def _far_out(points: np.ndarray) -> np.ndarray:
    """Mark rows far from the tightest three quarters, found by concentration steps."""
    size = points.shape[1]
    core = np.ones(len(points), bool)
    for _ in range(15):
        centred = points - points[core].mean(axis=0)
        spread = centred[core].T @ centred[core] / core.sum() + 1e-9 * np.eye(size)
        distance = np.sum(centred * np.linalg.solve(spread, centred.T).T, axis=1)
        core = distance <= np.quantile(distance, 0.75)
    return distance * chdtri(size, 0.5) > chdtri(size, 0.05) * np.median(distance)
