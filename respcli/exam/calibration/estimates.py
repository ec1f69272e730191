"""A posterior as the tables that users read: items, persons, population and draws."""

from typing import Any

import numpy as np
import polars as pl

from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.bank import Design
from respcli.exam.calibration.posterior import Posterior, population_draws, terms
from respcli.exam.conventions import FEWEST
from respcli.exam.models.known import INTERCEPT, PARAMETERS, POPULATION, SCORE_ROWS, Known
from respcli.tables.responses import present

#: A link is weak if it leaves the gap in mean ability with a posterior SD above this share of the
#: SD of ability.
LINK_ERROR = 0.2


def item_means(known: Known, posterior: Posterior) -> np.ndarray:
    """Return the posterior mean or the given value; NaN where an item has neither."""
    means = np.where(known.free, posterior.items.mean(axis=(0, 1), dtype=float), known.given)
    means[SCORE_ROWS, np.isnan(means[INTERCEPT])] = np.nan
    return means


def item_tables(design: Design, posterior: Posterior) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return one row an item, and one row a draw with a column for each sampled value."""
    known, ids = design.known, design.bank.frame["item"]
    means = item_means(known, posterior)

    def given_or(name: str, implied: np.ndarray) -> np.ndarray:
        """Give the bank's own figure exactly, not as it comes back from the model's values."""
        given = design.bank.column(name)
        return np.where(np.isnan(given) | np.isnan(means[INTERCEPT]), implied, given)

    draws = posterior.items.reshape(-1, *means.shape).transpose(1, 0, 2)
    values = dict(zip(PARAMETERS, zip(means, draws, known.free, strict=False), strict=False))
    if known.scored and (own := known.model.to_columns(known.curves(means))):
        filled = np.where(known.free[:, None], draws, means[:, None])
        for name, each in known.model.to_columns(known.curves(filled)).items():
            varies = np.isnan(design.bank.column(name)) & (np.ptp(each, axis=0) > 0)
            mean = np.where(np.isnan(means[INTERCEPT]), np.nan, given_or(name, own[name]))
            values[name] = mean, each, varies

    columns: dict[str, Any] = {"item": ids, "n": np.bincount(design.data.item)}
    names, of_population = population_draws(known, posterior.population, posterior.groups)
    sampled = [np.concatenate(of_population).T]
    for name, (mean, each, varies) in values.items():
        # A given value has SD 0, and one that is neither given nor sampled has none.
        sd = np.where(varies, each.std(axis=0, dtype=float, ddof=1), np.abs(mean) * 0)
        columns |= {name: mean, f"{name}_sd": sd}
        if name == PARAMETERS[INTERCEPT]:
            columns["difficulty"] = given_or("difficulty", known.curves(means).difficulty)
        names += terms(name, ids.filter(varies))
        sampled.append(each.T[varies])
    if design.cuts is not None:
        cuts = np.where(np.isfinite(design.cuts), design.cuts, np.nan).T
        columns |= {f"cut_{k}": cut for k, cut in enumerate(cuts, 1)}
    items = pl.DataFrame(columns).with_columns(
        r_hat=np.fmax.reduce(posterior.item_r_hat), ess_bulk=np.fmin.reduce(posterior.item_ess)
    )
    chain, draw = np.indices(posterior.items.shape[:2], np.int32).reshape(2, -1) + 1
    table = pl.DataFrame(np.concatenate(sampled, dtype=np.float32), names, orient="col")
    return items, pl.DataFrame({"chain": chain, "draw": draw}).hstack(table)


def population(known: Known, posterior: Posterior) -> dict[str, float | None]:
    """Return the population's posterior means, with None for what the data cannot show."""
    shown = [known.scored] * 2 + [known.timed] * 2 + [known.scored and known.timed]
    means = posterior.population.mean(axis=(0, 1)).tolist()
    return {
        name: mean if has else None
        for name, mean, has in zip(POPULATION, means, shown, strict=False)
    }


def groups(known: Known, posterior: Posterior) -> list[dict[str, Any]]:
    """Return each group's means with 95% intervals, and its link to the largest; [] if only one."""
    draws, measure = np.concatenate(posterior.groups), int(not known.scored)
    error = np.std(draws[:, 0] - draws[:, 0, :1], axis=0) / posterior.population[..., 1].mean()
    weak = (known.references(FEWEST)[measure] > 0) | (known.scored & (error > LINK_ERROR))
    columns = {
        "name": known.groups.names,
        "n_persons": np.bincount(known.groups.of),
        "link": np.select([known.references()[measure] > 0, weak], ["none", "weak"], "sound"),
    }
    for row, name in enumerate(("ability", "speed")):
        own = np.where(known.groups.measured[row].any(axis=1), draws[:, row], np.nan)
        lower, upper = np.quantile(own, [0.025, 0.975], axis=0)
        columns |= {
            f"{name}_mean": own.mean(axis=0),
            f"{name}_lower": lower,
            f"{name}_upper": upper,
        }
    return pl.DataFrame(columns).fill_nan(None).to_dicts() if len(weak) > 1 else []


def persons(data: Sittings, known: Known, posterior: Posterior) -> pl.DataFrame:
    """Return one row a sitting."""
    shown = np.where([[known.scored], [known.timed]], 1, np.nan)
    means, sds = posterior.person_means * shown, posterior.person_sds * shown
    names = pl.Series(known.groups.names)
    return (
        data.rows.select("person", *present(data.rows, "assessment"))[data.bounds[:-1]]
        .with_columns(
            **({"group": names[known.groups.of]} if len(names) > 1 else {}),
            n_items=data.lengths,
            ability=means[0],
            ability_sd=sds[0],
            speed=means[1],
            speed_sd=sds[1],
        )
        .fill_nan(None)
    )
