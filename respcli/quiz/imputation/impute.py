"""Multiple imputation of outlying times (Liu et al., 2021), and of missing covariates."""

import logging
import math
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import polars as pl
from scipy.special import bdtrc

from respcli.durations import parse_duration
from respcli.errors import InputError, require_choice
from respcli.quiz.imputation.donors import CANDIDATES, Method, covariate_donors, orthonormal
from respcli.quiz.imputation.predictors import (
    MAX_DUMMIES,
    Evidence,
    codes_of,
    covariates_of,
    is_usable,
    numbers,
)
from respcli.quiz.imputation.times import time_donors
from respcli.settings import DEFAULT_SEED
from respcli.tables.ids import encode, unnamed
from respcli.tables.responses import as_recorded, conform, present, require
from respcli.wording import count, listing

log = logging.getLogger(__name__)

DEFAULT_CUTOFF = "20m"
MAX_IMPUTATIONS = 200
#: Past these shares, long times are what the quiz takes and not interruptions.
MAX_SHARE, MAX_ITEM_SHARE = 0.10, 0.25
#: Breaks are expected on at least this share of responses, as in the paper.
_USUAL_SHARE, _BY_CHANCE = 0.02, 0.01


def impute(
    responses: pl.DataFrame,
    *,
    cutoff: str | timedelta | None = None,
    m: int = 10,
    method: Method = "forest",
    auxiliary: Sequence[str] = (),
    seed: int = DEFAULT_SEED,
) -> pl.DataFrame:
    """Return ``m`` completed copies, stacked; or one copy if nothing needs imputing.

    Times above ``cutoff`` (a duration; 20 minutes if not given) and unknown times of
    answered items are replaced by observed times. Gaps in persons' covariates are filled
    with other persons' values. Adds ``imputation``, ``imputed`` (of the time) and
    ``time_recorded``.
    """
    if not 1 <= m <= MAX_IMPUTATIONS:
        raise InputError(f"-m {m} must be from 1 to {MAX_IMPUTATIONS}; 10 is usual.")
    require_choice("--method", method, Method)
    if cutoff is not None:  # A bare number is refused below, as text: it has no unit.
        cutoff = f"{cutoff.total_seconds():.10g}s" if isinstance(cutoff, timedelta) else str(cutoff)
    responses = as_recorded(conform(responses))
    require(responses, "time")
    for name in auxiliary:
        if name == "time" or not (present(responses, name) and is_usable(responses[name])):
            raise InputError(
                f'--auxiliary "{name}" must name a column of numbers or labels other than the '
                f"time. The table has {listing(responses.columns, 20)}."
            )
    seconds = numbers(responses["time"])
    item = codes_of(responses, "assessment", "item")
    outlying = _outlying(responses, seconds, item, cutoff)
    unknown = _unknown(responses, seconds, item)
    unknown &= ~_in_untimed_groups(responses, unknown)
    wanted = outlying | unknown
    log_time = np.where(outlying, np.nan, np.log(seconds))
    if wanted.any() and (usable := int(np.sum(~np.isnan(log_time)))) < CANDIDATES:
        raise InputError(
            f"the table has only {count(usable, 'time')} within the cut-off, too few to impute "
            "from. Give a longer --cutoff, or leave out `respcli impute`."
        )

    rng = np.random.default_rng(seed)
    evidence = Evidence(responses, log_time)
    completed = _complete_covariates(evidence, auxiliary, m, method, rng)
    if not wanted.any() and not completed[0]:
        log.info("Nothing to impute; writing one copy.")
        completed = completed[:1]
    sources = np.tile(np.arange(responses.height), (len(completed), 1))
    if wanted.any():
        covariates = {*covariates_of(responses, evidence.sitting), *covariates_of(responses, item)}
        predictors, groups = evidence.for_times(sorted({*covariates, *auxiliary}))
        missing = np.flatnonzero(wanted)
        sources[:, missing] = time_donors(log_time, predictors, groups, missing, method, m, rng)
        log.info(
            "Imputed %s above %s and %s, %.2f%% of responses, in %s.",
            count(int(outlying.sum()), "time"),
            cutoff or DEFAULT_CUTOFF,
            count(int(unknown.sum()), "unknown time"),
            100 * wanted.mean(),
            count(m, "copy", "copies"),
        )
    return pl.concat(
        responses.with_columns(
            *(values.alias(name) for name, values in columns.items()),
            responses["time"].gather(source),
            imputation=pl.lit(number, pl.Int32),
            imputed=wanted,
            time_recorded="time",
        )
        for number, (columns, source) in enumerate(zip(completed, sources, strict=True), 1)
    )


def _outlying(
    responses: pl.DataFrame, seconds: np.ndarray, item: np.ndarray, cutoff: str | None
) -> np.ndarray:
    """Mark the times above the cut-off; refuse the default where it does not suit the quiz."""
    outlying = seconds > parse_duration(DEFAULT_CUTOFF if cutoff is None else cutoff, "--cutoff")
    recorded = ~np.isnan(seconds)
    judged = _item_shares(item[recorded], outlying[recorded])
    worst = int(judged.argmax())
    if (share := outlying.sum() / recorded.sum()) > MAX_SHARE:
        problem = f"{share:.0%} of all times"
    elif judged[worst] > MAX_ITEM_SHARE:
        name = responses["item"][int(np.argmax(item == worst))]
        problem = f"{judged[worst]:.0%} of the times on item {name}"
    else:
        return outlying
    if cutoff is not None:
        log.warning("--cutoff %s replaces %s with shorter ones.", cutoff, problem)
        return outlying
    enough = max(np.nanquantile(seconds, 0.975), np.nanquantile(seconds[item == worst], 0.9))
    raise InputError(
        f"the default cut-off of {DEFAULT_CUTOFF} would replace {problem}. Give the longest "
        f"time that is plausible for one item, for example --cutoff {5 * math.ceil(enough / 300)}m."
    )


def _item_shares(item: np.ndarray, outlying: np.ndarray) -> np.ndarray:
    """Return each item's share of outlying times, or 0 where chance could explain it.

    Among the many thin items of a bank, a few breaks often fall on one.
    """
    times, outliers = np.bincount(item), np.bincount(item, outlying).astype(int)
    elsewhere = (outlying.sum() - outliers) / np.maximum(len(item) - times, 1)
    chance = bdtrc(outliers - 1, times, np.maximum(elsewhere, _USUAL_SHARE))
    return np.where(chance * len(times) < _BY_CHANCE, outliers / np.maximum(times, 1), 0)


def _unknown(responses: pl.DataFrame, seconds: np.ndarray, item: np.ndarray) -> np.ndarray:
    """Mark responses that were given but have no time, on items that were ever timed."""
    answered = pl.any_horizontal(
        False, *(pl.col(name).is_not_null() for name in present(responses, "score", "answer"))
    )
    if "status" in responses.columns:
        answered = (pl.col("status") == "answered").fill_null(answered)
    unknown = responses.select(answered & pl.col("time").is_null()).to_series().to_numpy()
    never_timed = unknown & (np.bincount(item, ~np.isnan(seconds)) == 0)[item]
    if never_timed.any():
        names = responses["item"].filter(never_timed).unique().sort()
        log.warning("no time was recorded on %s, so none is imputed there.", listing(names))
    return unknown & ~never_timed


def _in_untimed_groups(responses: pl.DataFrame, unknown: np.ndarray) -> np.ndarray:
    """Mark the ``unknown`` times of persons with a covariate's value that no timed person has.

    Nothing shows how such a group differs. Its times would be made like the others', and a
    model would then find, with a narrow interval, that there is no difference.
    """
    marked = np.zeros_like(unknown)
    if not unknown.any():
        return marked
    sitting = codes_of(responses, "person", "assessment")
    for name in [*present(responses, "rod_level"), *covariates_of(responses, sitting)]:
        column = unnamed(responses[name])
        timed = column.filter(responses["time"].is_not_null()).drop_nulls().unique()
        # A slope reaches new numbers, and effects of many labels have a spread for new ones.
        if len(timed) > 1 if column.dtype.is_numeric() else column.n_unique() > MAX_DUMMIES:
            continue
        untimed = unknown & (~column.is_in(timed.implode())).fill_null(False).to_numpy()
        if (untimed & ~marked).any():
            values = listing(column.filter(untimed).unique().sort())
            log.warning(
                'no time was recorded where "%s" is %s, so none is imputed there.', name, values
            )
        marked |= untimed
    return marked


def _complete_covariates(
    evidence: Evidence, auxiliary: Sequence[str], m: int, method: Method, rng: np.random.Generator
) -> list[dict[str, pl.Series]]:
    """Return, for each copy, the persons' covariates that had gaps, filled.

    Within a copy each is filled in turn, given the ones before it, which keeps the
    answers of someone who skipped a whole survey in step with each other.
    """
    responses = evidence.responses
    lasting = covariates_of(responses, evidence.person)
    per_sitting = [n for n in covariates_of(responses, evidence.sitting) if n not in lasting]
    column = {name: unnamed(responses[name]) for name in responses.columns}
    copies: list[dict[str, pl.Series]] = [{} for _ in range(m)]
    for unit, names in ((evidence.person, lasting), (evidence.sitting, per_sitting)):
        first = np.unique(unit, return_index=True)[1]
        gaps = [name for name in names if _can_fill(name, column[name].gather(first))]
        helpers = sorted({*lasting, *names, *auxiliary, *present(responses, "rod_std")} - {*gaps})
        for filled in copies if gaps else []:
            known = [column[name].gather(first) for name in helpers]
            known += [values.gather(first) for values in filled.values()]
            for name in gaps:
                predictors = evidence.for_covariate(unit, known)
                own, source = column[name].gather(first), np.arange(len(first))
                target = numbers(own) if own.dtype.is_numeric() else _quantified(own, predictors)
                source[np.isnan(target)] = covariate_donors(target, predictors, method, rng)
                known.append(own.gather(source))
                filled[name] = known[-1].gather(unit)
    for name in copies[0]:
        persons = responses["person"].filter(column[name].is_null()).n_unique()
        log.info('Imputed "%s" for %s.', name, count(persons, "person"))
    return copies


def _can_fill(name: str, column: pl.Series) -> bool:
    if column.has_nulls() and column.count() < max(CANDIDATES, column.null_count() + 1):
        log.info('"%s" is known for too few persons to be imputed.', name)
        return False
    return column.has_nulls()


def _quantified(column: pl.Series, predictors: np.ndarray) -> np.ndarray:
    """Give each label the number that the predictors tell best: its first canonical variate."""
    seen = np.flatnonzero(column.is_not_null().to_numpy())
    codes, labels = encode(column.drop_nulls().cast(pl.String))
    basis = orthonormal(predictors, seen)[seen]
    totals = np.zeros((len(labels), basis.shape[1] + 1))
    np.add.at(totals[:, 1:], codes, basis)
    root_size = np.sqrt(np.bincount(codes))
    scores = np.linalg.svd(totals / root_size[:, None], full_matrices=False)[0][:, 0] / root_size
    target = np.full(len(column), np.nan)
    # No two labels may share a number, or the forest's choice could not be traced back.
    target[seen] = (scores + 1e-9 * np.arange(len(labels)))[codes]
    return target
