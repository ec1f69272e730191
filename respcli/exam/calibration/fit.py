"""Fitting the joint model of scores and times to a sample, and checking it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import polars as pl

from respcli.errors import InputError, require_choice
from respcli.exam.audit.sittings import Sittings
from respcli.exam.audit.usable import indexed
from respcli.exam.calibration import estimates
from respcli.exam.calibration.bank import design
from respcli.exam.calibration.bank_check import check_bank
from respcli.exam.calibration.facts import TIME_ONLY, Dimensions, Facts
from respcli.exam.calibration.groups import groups_of
from respcli.exam.calibration.posterior import Posterior, Sampler, sample
from respcli.exam.calibration.result import Calibration
from respcli.exam.calibration.sampler.start import RoughFit
from respcli.exam.calibration.score_checks import Fitted, dimensions, item_fit_p, item_rest_z
from respcli.exam.calibration.summary import summarise
from respcli.exam.calibration.time_checks import check_times
from respcli.exam.conventions import MANY
from respcli.exam.models.known import INTERCEPT, SCORE_ROWS, SHAPE_ROWS, Known
from respcli.progress import working
from respcli.sampling.runtime import configured
from respcli.settings import DEFAULT_SEED
from respcli.tables.ids import encode
from respcli.wording import count

#: The most that items × --min-ess may be; the draws then take up to about 4 GB.
MOST_ITEM_DRAWS = 20_000_000
#: A slope, or a correlation with the other items, is negative from this many SDs below 0.
CLEARLY = 2.0


@configured()
def fit_joint_model(
    rows: pl.DataFrame,
    model: str | None = None,
    bank: pl.DataFrame | None = None,
    group: Sequence[str] = (),
    min_responses: int = 100,
    min_ess: int = 400,
    correct_at: float | None = None,
    sampler: str = "auto",
    seed: int = DEFAULT_SEED,
) -> Calibration:
    """Fit and check the model on rows from `usable`, with the options of `calibrate_rt`."""
    require_choice("--sampler", sampler, Sampler)
    data, ids, copies, duplicate_records = indexed(rows)
    if len(ids) * min_ess > MOST_ITEM_DRAWS:
        raise InputError(
            f"{count(len(ids), 'item')} times --min-ess {min_ess:,} is over the limit of "
            f'{MOST_ITEM_DRAWS:,}. Lower --min-ess, or check the "item" column.'
        )
    plan = design(data, ids, model, bank, correct_at, partial(groups_of, rows=rows, columns=group))
    data, rough = plan.data, RoughFit(plan.data, plan.known.groups)
    known = replace(plan.known, selectivity=rough.selectivity)
    _check_enough(known)
    with working("Sampling"):
        bank_ratios = check_bank(data, ids, known, rough, seed)
        posterior = sample(data, known, rough, ids, sampler, min_ess, seed)

    items, draws = estimates.item_tables(plan, posterior)
    items, spread = _checked(data, known, posterior, items, min_responses)
    if copies.height:
        # Each duplicated item gets a row with its original's values.
        copied = copies.join(items.drop("n"), left_on="duplicate_of", right_on="item")
        items = pl.concat([items, copied], how="diagonal")
        items = items[np.argsort(encode(items["item"])[0])]
    info = {
        "model": known.model.name if known.scored else TIME_ONLY,
        "correct_at": (correct_at or 1.0) if known.scored and plan.cuts is None else None,
        "partial_share": plan.partial_share,
        "min_responses": min_responses,
        "n_persons": data.n_persons,
        "duplicate_records": duplicate_records,
        "population": estimates.population(known, posterior),
        "groups": estimates.groups(known, posterior),
        "dimensions": spread and asdict(spread),
        "sampling": asdict(posterior.sampling),
        "bank": None if bank is None else {"data_over_bank": bank_ratios},
    }
    summarise(items, Facts.of(info))
    persons = estimates.persons(data, known, posterior)
    return Calibration(items.drop("miskeyed"), info, persons, draws)


def _check_enough(known: Known) -> None:
    """Refuse a pool too thin for values that cannot be pooled: they would inflate the scale."""
    scores = known.responses[INTERCEPT, known.responses[INTERCEPT] > 0]
    if not len(scores) or scores.mean() >= MANY:
        return
    found = f"items have {scores.mean():.1f} scores each on average, and"
    if known.self_scaled:
        raise InputError(
            f"{found} an adaptive test needs {MANY} to set its own scale. Give the "
            "difficulties that chose its items with --bank, and use --model rasch."
        )
    if known.model.partial_credit and known.free[SHAPE_ROWS].any() and scores.mean() < MANY / 2:
        raise InputError(
            f"{found} the steps of partial credit need {MANY // 2}. Use --model 2pl with "
            "--correct-at, such as 0.5, or give the steps with --bank."
        )


def _checked(
    data: Sittings, known: Known, posterior: Posterior, items: pl.DataFrame, min_responses: int
) -> tuple[pl.DataFrame, Dimensions | None]:
    """Add the checks' columns, and ``miskeyed`` for the items whose key is in doubt."""
    judged = items["n"].to_numpy() >= min_responses
    fit_p, spread = np.full(data.n_items, np.nan), None
    miskeyed = (items["discrimination"] + CLEARLY * items["discrimination_sd"]).to_numpy() < 0
    if known.scored:
        fit = _standardised(known, posterior)
        rest_z = item_rest_z(data) if miskeyed.any() else np.zeros(data.n_items)
        fit_p = item_fit_p(data, fit, known.free[SCORE_ROWS], judged)
        spread = dimensions(data, fit, rest_z[miskeyed])
        if spread.far_from_one:
            miskeyed &= rest_z < -CLEARLY
    times = check_times(data, judged)
    return items.with_columns(
        times["lognormal_p"],
        pl.Series("fit_p", fit_p),
        *times.drop("lognormal_p"),
        judged=judged,
        n_times=data.by_item(data.timed).astype(int),
        miskeyed=miskeyed,
    ).fill_nan(None), spread


def _standardised(known: Known, posterior: Posterior) -> Fitted:
    mean, sd = posterior.population.mean(axis=(0, 1))[:2]
    of_group = posterior.groups.mean(axis=(0, 1))[0, known.groups.of]
    sd = np.sqrt(sd**2 - of_group.var())
    curves = known.curves(np.nan_to_num(estimates.item_means(known, posterior)))
    curves = curves._replace(
        slope=curves.slope * sd, intercept=curves.intercept + curves.slope * mean
    )
    ability, ability_sd = posterior.person_means[0], posterior.person_sds[0]
    return Fitted(
        known.model, curves, (ability - mean) / sd, ability_sd / sd, (of_group - mean) / sd
    )
