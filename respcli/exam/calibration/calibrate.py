"""`calibrate-rt`: item values for scores and times, from an early sample."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.calibration.bank import PARAMETERS, as_array, given_values
from respcli.exam.calibration.bank_check import check_bank
from respcli.exam.calibration.checks import check_times, item_fit_p
from respcli.exam.calibration.result import Calibration
from respcli.exam.calibration.sampler.chains import (
    POPULATION,
    Chains,
    Diagnostics,
    converge,
    term_names,
)
from respcli.exam.calibration.sampler.state import SCORE_ROWS
from respcli.exam.calibration.usable import indexed, usable
from respcli.exam.screening.baseline import describe_baseline
from respcli.exam.screening.significance import q_values
from respcli.exam.sittings import Sittings
from respcli.progress import working
from respcli.sampling.runtime import configured
from respcli.settings import DEFAULT_SEED
from respcli.tables.responses import present
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: The most that items × --min-ess may be; the draws then take up to about 4 GB.
MOST_ITEM_DRAWS = 20_000_000
#: Misfit is mentioned at this false discovery rate.
MISFIT_RATE = 0.05
_MODEL_NAMES = {"2pl": "2PL and time model", "rasch": "Rasch and time model", "time": "time model"}
_SHOWN = ("time_intensity", "time_discrimination", "discrimination", "intercept")


def calibrate_rt(
    responses: pl.DataFrame,
    *,
    model: str | None = None,
    bank: pl.DataFrame | None = None,
    min_responses: int = 100,
    min_ess: int = 400,
    correct_at: float | None = None,
    seed: int = DEFAULT_SEED,
) -> Calibration:
    """Fit the joint model of scores and times, check it, and describe the baseline for `flag`.

    A table with no scores gets the time model alone. ``bank`` has an ``item`` column and any of
    the item values, which are held fixed. Items with under ``min_responses`` responses stay in
    the fit but are not judged.
    """
    rows = usable(responses)
    fitted = fit_joint_model(
        rows,
        model=model or "2pl",
        bank=bank,
        min_responses=min_responses,
        min_ess=min_ess,
        correct_at=correct_at,
        seed=seed,
    )
    items, info = describe_baseline(rows, fitted.items, fitted.info)
    return replace(fitted, items=items, info=info)


@configured()
def fit_joint_model(
    rows: pl.DataFrame,
    *,
    model: str = "2pl",
    bank: pl.DataFrame | None = None,
    min_responses: int = 100,
    min_ess: int = 400,
    correct_at: float | None = None,
    seed: int = DEFAULT_SEED,
) -> Calibration:
    """Fit and check the model on rows from `usable`, with the options of `calibrate_rt`."""
    if model not in ("2pl", "rasch"):
        raise InputError(f'--model "{model}" is not known. Choose 2pl or rasch.')
    data, ids = indexed(rows, correct_at)
    if len(ids) * min_ess > MOST_ITEM_DRAWS:
        raise InputError(
            f"{count(len(ids), 'item')} times --min-ess {min_ess:,} is over the limit of "
            f'{MOST_ITEM_DRAWS:,}. Lower --min-ess, or check the "item" column.'
        )
    if not data.scored.any():
        model = "time"
    given = given_values(bank, ids, model)
    with working("Sampling"):
        bank_ratios = check_bank(data, ids, as_array(given), seed)
        chains = Chains(data, as_array(given), seed)
        diagnostics = converge(chains, ids, len(data.item), min_ess)

    population = _population(chains, model)
    persons = _persons(data, chains, model)
    items = _items(data, given, chains, diagnostics, min_responses)
    judged = items["judged"].to_numpy()
    times = check_times(data, judged)
    fit_p = _fit_p(data, items, persons, population, chains.free)
    items = items.with_columns(times["lognormal_p"], fit_p, *times.drop("lognormal_p"))
    items = items.select(pl.exclude("judged", "n_times"), "judged", "n_times").fill_nan(None)
    info = {
        "model": model,
        "correct_at": None if model == "time" else correct_at or 1.0,
        "partial_share": None if correct_at else 0.0,
        "min_responses": min_responses,
        "n_persons": data.n_persons,
        "population": population,
        "sampling": _sampling(chains, diagnostics),
        "bank": None if bank is None else {"data_over_bank": bank_ratios},
    }
    _summarise(items, info)
    return Calibration(items, info, persons, _draws(chains, ids))


def _population(chains: Chains, model: str) -> dict[str, float | None]:
    means = chains.population.mean(axis=(0, 1)).tolist()
    unknown = ("ability_mean", "ability_sd", "correlation") if model == "time" else ()
    return {
        name: None if name in unknown else mean
        for name, mean in zip(POPULATION[:-1], means, strict=False)
    }


def _persons(data: Sittings, chains: Chains, model: str) -> pl.DataFrame:
    (ability, speed), (ability_sd, speed_sd) = chains.persons()
    known = np.nan if model == "time" else 1.0
    return (
        data.rows.select("person", *present(data.rows, "assessment"))[data.bounds[:-1]]
        .with_columns(
            n_items=data.lengths,
            ability=ability * known,
            ability_sd=ability_sd * known,
            speed=speed,
            speed_sd=speed_sd,
        )
        .fill_nan(None)
    )


def _items(
    data: Sittings,
    given: pl.DataFrame,
    chains: Chains,
    diagnostics: Diagnostics,
    min_responses: int,
) -> pl.DataFrame:
    bank, free = as_array(given), chains.free
    means = np.where(free, chains.items.mean(axis=(0, 1), dtype=float), bank)
    # A given value has SD 0, and one that is neither given nor sampled has none.
    sds = np.where(free, chains.items.std(axis=(0, 1), dtype=float, ddof=1), np.abs(bank) * 0)
    columns: dict[str, Any] = {"item": given["item"], "n": np.bincount(data.item)}
    for name in _SHOWN:
        row = PARAMETERS.index(name)
        columns |= {name: means[row], f"{name}_sd": sds[row]}
    slope = pl.col("discrimination")
    return pl.DataFrame(columns).with_columns(
        difficulty=pl.coalesce(
            given["difficulty"], pl.when(slope != 0).then(-pl.col("intercept") / slope)
        ),
        r_hat=np.fmax.reduce(diagnostics.item_r_hat),
        ess_bulk=np.fmin.reduce(diagnostics.item_ess),
        judged=pl.col("n") >= min_responses,
        n_times=data.by_item(data.timed).astype(int),
    )


def _fit_p(
    data: Sittings,
    items: pl.DataFrame,
    persons: pl.DataFrame,
    population: dict[str, Any],
    free: np.ndarray,
) -> pl.Series:
    if not data.scored.any():
        return pl.Series("fit_p", np.full(data.n_items, np.nan))
    mean, sd = population["ability_mean"], population["ability_sd"]
    slope, intercept = items.select(PARAMETERS[SCORE_ROWS]).to_numpy().T
    p_values = item_fit_p(
        data,
        np.stack([slope * sd, intercept + slope * mean]),
        free[SCORE_ROWS],
        (persons["ability"].to_numpy() - mean) / sd,
        persons["ability_sd"].to_numpy() / sd,
        items["judged"].to_numpy(),
    )
    return pl.Series("fit_p", p_values)


def _sampling(chains: Chains, diagnostics: Diagnostics) -> dict[str, Any]:
    r_hat, ess = diagnostics.population_r_hat, diagnostics.population_ess
    return {
        "chains": len(chains.items),
        "draws": chains.draws,
        "thinning": chains.thinning,
        "r_hat": float(np.nanmax(np.append(diagnostics.item_r_hat, r_hat))),
        "ess_bulk": float(np.nanmin(np.append(diagnostics.item_ess, ess))),
        "population_r_hat": float(r_hat.max()),
        "population_ess_bulk": float(ess.min()),
    }


def _draws(chains: Chains, ids: pl.Series) -> pl.DataFrame:
    """Return one row a draw, with a column for each sampled item and population value."""
    free = chains.free_population
    names = [*np.array(POPULATION)[free].tolist(), *term_names(ids, chains.free)]
    values = np.concatenate(
        [chains.population[..., free], chains.items[:, :, chains.free]], axis=2, dtype=np.float32
    )
    chain, draw = np.indices(values.shape[:2], np.int32).reshape(2, -1) + 1
    draws = pl.DataFrame(values.reshape(len(chain), -1), names, orient="row")
    return pl.DataFrame({"chain": chain, "draw": draw}).hstack(draws)


def _summarise(items: pl.DataFrame, info: dict[str, Any]) -> None:
    sampling = info["sampling"]
    log.info(
        "Calibrated %s on %s (%s): %d chains of %s draws, R-hat at most %.3f, ESS at least %.0f.",
        count(items.height, "item"),
        count(info["n_persons"], "person"),
        _MODEL_NAMES[info["model"]],
        sampling["chains"],
        f"{sampling['draws']:,}",
        sampling["r_hat"],
        sampling["ess_bulk"],
    )

    def mention(level: int, chosen: Any, remark: str) -> None:
        if named := items.filter(chosen)["item"].to_list():
            log.log(level, "%s %s: %s.", count(len(named), "item"), remark, listing(named))

    def misfits(name: str) -> np.ndarray:
        return q_values(items[name].to_numpy()) <= MISFIT_RATE

    mention(
        logging.INFO if items["judged"].any() else logging.WARNING,
        ~pl.col("judged"),
        f"not judged, with under {info['min_responses']:,} responses (see --min-responses)",
    )
    mention(logging.INFO, misfits("lognormal_p"), "with times that are not lognormal")
    mention(logging.INFO, misfits("fit_p"), "with scores that do not fit the model")
    mention(logging.WARNING, pl.col("time_cap").is_not_null(), "with a pile of times at a cap")
    mention(
        logging.WARNING,
        pl.col("discrimination") + 2 * pl.col("discrimination_sd") < 0,
        "that abler persons get wrong more often (check the key)",
    )
