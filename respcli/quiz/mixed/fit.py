"""The two Bayesian mixed models of Liu et al. (2021), pooled over imputed copies."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise, starmap
from typing import Any, Self

import numpy as np
import polars as pl

from respcli.errors import InputError, require_choice
from respcli.progress import working
from respcli.quiz.mixed.checks import predictive_checks, warn_of_misfit
from respcli.quiz.mixed.comparison import unreliable
from respcli.quiz.mixed.defaults import LEVEL, LOG_TIME, Family, Named, choose_model, named_values
from respcli.quiz.mixed.design import Design
from respcli.quiz.mixed.loo import leave_out_persons
from respcli.quiz.mixed.model import Draw
from respcli.quiz.mixed.parameters import names_of, priors_of
from respcli.quiz.mixed.pooling import pooled, stretched
from respcli.quiz.mixed.predictions import predictions, settings_of
from respcli.quiz.mixed.runs import Run, Sampler, sample
from respcli.quiz.mixed.sampler.chain import CHAINS
from respcli.quiz.mixed.variables import Factor, Variables
from respcli.settings import DEFAULT_SEED, in_parallel
from respcli.tables.kinds.fits import DRAWS, EFFECTS
from respcli.tables.responses import conform
from respcli.tables.result import Result
from respcli.tables.table import Table
from respcli.wording import count, listing

log = logging.getLogger(__name__)

DEFAULT_MIN_ESS, MAX_MIN_ESS = 1000, 200_000
#: Effects summarised at a time, which keeps the work in the processor's cache.
_BATCH = 128
_FURTHER = ("draws", "effects", "predictions", "loo")
_ODDS = {"mean": "odds_ratio", "lower": "odds_ratio_lower", "upper": "odds_ratio_upper"}


@dataclass(frozen=True)
class Fit(Result):
    """A fitted model: one ``summary`` row a parameter, its ``draws``, and groups' ``effects``.

    ``predictions`` and ``loo`` are empty unless they were asked for.
    """

    summary: pl.DataFrame
    draws: pl.DataFrame
    effects: pl.DataFrame
    info: dict[str, Any]
    predictions: pl.DataFrame = field(default_factory=pl.DataFrame)
    loo: pl.DataFrame = field(default_factory=pl.DataFrame)

    @property
    def tables(self) -> dict[str, Table | None]:
        """The summary and the further tables, each under the name of its kind."""
        frames = {f"{self.info['model']}_fit": self.summary}
        frames |= {kind: getattr(self, kind) for kind in _FURTHER}
        return {kind: Table(x, kind, self.info) if x.width else None for kind, x in frames.items()}

    @classmethod
    def from_tables(cls, tables: Mapping[str, Table]) -> Self:
        """Undo ``tables``; those that were not saved are empty."""
        if "time_fit" in tables and "score_fit" in tables:
            raise InputError("these tables hold two fits. Load time_fit or score_fit by its file.")
        summary = tables.get("time_fit") or tables["score_fit"]
        further = dict.fromkeys(_FURTHER, pl.DataFrame())
        further |= {kind: table.frame for kind, table in tables.items() if kind in _FURTHER}
        return cls(summary.frame, info=dict(summary.info), **further)


def fit_time(
    responses: pl.DataFrame,
    *,
    covariates: Sequence[str] = (),
    categorical: Named = (),
    formula: str | None = None,
    paper: bool = False,
    priors: Named = (),
    predict: Named = (),
    loo: bool = False,
    sampler: Sampler = "auto",
    min_ess: int = DEFAULT_MIN_ESS,
    seed: int = DEFAULT_SEED,
    details: bool = True,
) -> Fit:
    """Fit log minutes ~ ROD level + cognitive level + covariates + person + item.

    ``paper`` gives the paper's equation 7: no item effects, and its vague priors.
    ``categorical`` holds ``NAME[=REFERENCE]``, ``priors`` ``TERM=normal(0, 1)`` and ``predict``
    ``NAME[=VALUE,...]``; each may be a dict instead. ``loo`` cross-validates, for `compare_fits`.
    ``sampler="nuts"`` runs NumPyro's NUTS on the same model, far more slowly. Without ``details``
    there are no effects and no predictive checks, which saves time in a large class.
    """
    made = design_of(responses, "time", covariates, categorical, formula, paper, None, priors)
    return _fit(*made, predict, loo, sampler, min_ess, seed, details)


def fit_score(
    responses: pl.DataFrame,
    *,
    covariates: Sequence[str] = (),
    categorical: Named = (),
    formula: str | None = None,
    paper: bool = False,
    correct_at: float | None = None,
    priors: Named = (),
    predict: Named = (),
    loo: bool = False,
    sampler: Sampler = "auto",
    min_ess: int = DEFAULT_MIN_ESS,
    seed: int = DEFAULT_SEED,
    details: bool = True,
) -> Fit:
    """Fit logit ~ centred log time × cognitive level + ROD level + covariates + person + item.

    ``paper`` gives the paper's equation 8. Scores from ``correct_at`` count as right; without
    it, partial credit is modelled as ordered categories. Other options are as for :func:`fit_time`.
    """
    terms = covariates, categorical, formula
    design, info = design_of(responses, "score", *terms, paper, correct_at, priors)
    categories = design.variables.categories
    info["correct_at"] = None if categories else correct_at or 1
    info["categories"] = [asdict(category) for category in categories] if categories else None
    fit = _fit(design, info, predict, loo, sampler, min_ess, seed, details)
    fit.info["time_slopes"] = _time_slopes(design, fit.draws)
    return fit


def design_of(
    responses: pl.DataFrame,
    family: Family,
    covariates: Sequence[str],
    categorical: Named,
    formula: str | None,
    paper: bool,
    correct_at: float | None = None,
    priors: Named = (),
) -> tuple[Design, dict[str, Any]]:
    """Return the design that the options ask for, and the facts that describe it."""
    responses = conform(responses, [family] if formula is None else [])
    references = named_values("--categorical", categorical, responses.columns)
    notes: list[str] = []
    covariates = [*covariates, *(references if formula is None else ())]
    model = choose_model(responses, family, formula, covariates, paper, notes)
    variables = Variables(responses, model, family, references, correct_at, notes)
    if unused := [name for name in references if name not in variables.columns]:
        notes.append(f"--categorical has no effect on {listing(unused)}: not in the formula.")
    design = Design(model, variables, family, paper, notes, priors)
    values = {variable.label(): value for variable, value in variables.values.items()}
    return design, variables.counts | {
        "model": family,
        "formula": str(model),
        "paper": paper,
        "priors": priors_of(design),
        "notes": notes,
        "log_time_centre": variables.log_time_centre,
        "references": {n: v.levels[0] for n, v in values.items() if isinstance(v, Factor)},
        "linear": [name for name, value in values.items() if not isinstance(value, Factor)],
    }


def check_sampling(sampler: str, min_ess: int) -> None:
    """Refuse options of the sampler that cannot be met."""
    require_choice("--sampler", sampler, Sampler)
    if not 1 <= min_ess <= MAX_MIN_ESS:
        raise InputError(f"--min-ess {min_ess} must be from 1 to {MAX_MIN_ESS:,}.")


def _fit(
    design: Design,
    info: dict[str, Any],
    predict: Named,
    loo: bool,
    sampler: Sampler,
    min_ess: int,
    seed: int,
    details: bool,
) -> Fit:
    check_sampling(sampler, min_ess)
    settings = settings_of(design, predict)
    log.info("Fitting %s to %s.", info["formula"], count(info["rows"], "response"))
    kinds = [f"{name} is categorical, against {to}" for name, to in info["references"].items()]
    if kinds := kinds + [f"{name} is linear" for name in info["linear"]]:
        log.info("%s.", "; ".join(kinds))
    alike: dict[str, list[str]] = {str(prior): [] for prior in design.chosen.values()}
    for name, prior in info["priors"].items():
        alike.setdefault(prior, []).append(name)
    log.info("Priors: %s.", "; ".join(f"{listing(x, 8)} ~ {prior}" for prior, x in alike.items()))
    for note in info["notes"]:
        log.warning("%s", note)
    with working("Sampling"):
        runs = sample(design, sampler, min_ess, seed)

    parameters, some, *_ = zip(*runs, strict=True)
    names, rng = names_of(design), np.random.default_rng(seed)
    draws = pooled(np.array(parameters), names, len(design.names))
    summary, checks, effects = _summary(design, runs, draws), [], pl.DataFrame()
    if details:
        checks = predictive_checks(design, some[0].coefficients, some[0].residual_sd, rng)
        effects = _effects(design, some)
    info |= {
        "imputations": len(runs),
        "sampler": sampler,
        "chains": CHAINS,
        "draws": len(parameters[0]) // CHAINS,
        "transitions": sum(run.health.transitions for run in runs),
        "divergences": sum(run.health.divergences for run in runs),
        "acceptance": float(min(run.health.acceptance for run in runs)),
        "checks": [asdict(check) for check in checks],
    }
    log.info(
        "Converged in %s of %d chains: largest R-hat %.3f, smallest ESS %.0f, %s, "
        "acceptance %.0f%% or more.",
        count(len(runs), "copy", "copies"),
        CHAINS,
        summary["r_hat"].max(),
        summary["ess_bulk"].min(),
        count(info["divergences"], "divergence"),
        100 * info["acceptance"],
    )
    warn_of_misfit(design, checks)
    copy, chain, draw = np.indices((len(runs), CHAINS, info["draws"]), np.int32).reshape(3, -1)
    columns = design.variables.imputations[copy], chain + 1, draw + 1, *draws.T
    frame, further = pl.DataFrame(dict(zip([*DRAWS.keys, *names], columns, strict=True))), {}
    if settings:
        further["predictions"], info["predicted"] = predictions(design, frame, settings)
        log.info("Average %s, over new persons and items:", info["predicted"])
        for by, level, against, *figures in further["predictions"].rows():
            where = level if against is None else f"{level} minus {against}"
            log.info("  %s %s: %.4g (%.4g to %.4g)", by, where, *figures)
    if loo:
        with working("Leaving out each person"):
            further["loo"], info["outcomes"] = leave_out_persons(design, some, rng)
        log.info("Leaving out each person gives an elpd of %.1f.", further["loo"]["elpd"].sum())
        unreliable("the fit", further["loo"])
    return Fit(summary, frame, effects, info, **further)


def _intervals(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Summarise each column of draws."""
    # Sorted rows are several times faster to take quantiles of than columns as they come.
    ordered = np.sort(np.ascontiguousarray(draws.T))
    lower, upper = np.quantile(ordered, [0.025, 0.975], axis=-1, overwrite_input=True)
    mean, sd = draws.mean(axis=0, dtype=float), draws.std(axis=0, ddof=1, dtype=float)
    return {"mean": mean, "sd": sd, "lower": lower.astype(float), "upper": upper.astype(float)}


def _summary(design: Design, runs: list[Run], draws: np.ndarray) -> pl.DataFrame:
    """Copies have different posteriors, so each is diagnosed alone: R-hat is the worst
    copy's, and effective sample sizes add up."""
    summary = pl.DataFrame(
        {
            "term": names_of(design),
            **_intervals(draws),
            "r_hat": np.max([run.diagnosis.r_hat for run in runs], axis=0),
            "ess_bulk": np.sum([run.diagnosis.ess for run in runs], axis=0),
            "ess_tail": np.sum([run.diagnosis.ess_tail for run in runs], axis=0),
        }
    )
    odds = pl.when(pl.int_range(pl.len()) < len(design.names)).then(pl.col(*_ODDS).exp())
    return summary.with_columns(
        odds.name.map(_ODDS.__getitem__) if design.family == "score" else []
    )


def _time_slopes(design: Design, draws: pl.DataFrame) -> list[dict[str, Any]]:
    """Return the slope of log time at each cognitive level, if it differs by nothing else."""
    levels, time, slopes = design.variables.values.get(LEVEL), LOG_TIME.label(), []
    crossed = [{*term} for term in design.model.terms if LOG_TIME in term and len(term) > 1]
    if not isinstance(levels, Factor) or crossed != [{LOG_TIME, LEVEL}]:
        return []
    for place, level in enumerate(levels.levels):
        label = f"{LEVEL.label()}[{level}]"
        names = [n for n in (time, f"{time}:{label}", f"{label}:{time}") if n in design.names]
        # A later level without a term of its own was left out for want of data.
        if names and (names != [time] or not place):
            figures = _intervals(np.sum([draws[name].to_numpy() for name in names], axis=0))
            slopes.append({"level": level} | {n: float(x) for n, x in figures.items() if n != "sd"})
    return slopes


def _effects(design: Design, copies: Sequence[Draw]) -> pl.DataFrame:
    def summarise(levels: slice) -> dict[str, np.ndarray]:
        return _intervals(stretched(np.array([copy.coefficients[:, levels] for copy in copies])))

    frames = [pl.DataFrame(schema={name: x.dtype for name, x in EFFECTS.columns.items()})]
    for group, block in zip(design.groups, design.blocks, strict=True):
        for number, (term, unit) in enumerate(zip(group.terms, group.units, strict=True)):
            start = block.start + number * block.slots
            edges = [*range(start, start + len(group.levels), _BATCH), start + len(group.levels)]
            parts = in_parallel(summarise, starmap(slice, pairwise(edges)))
            figures = {n: np.hstack([x[n] for x in parts]) * design.unit / unit for n in parts[0]}
            keys = {"group": group.name, "level": group.levels, "term": term}
            frames.append(pl.DataFrame(keys | figures))
    return pl.concat(frames)
