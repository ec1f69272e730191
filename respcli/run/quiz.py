"""Every stage of a quiz: ROD, imputation, both models, and the fits that test them."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from respcli.quiz.imputation.donors import CANDIDATES, Method
from respcli.quiz.imputation.impute import impute
from respcli.quiz.mixed.fit import DEFAULT_MIN_ESS, fit_score, fit_time
from respcli.quiz.rod import Reading, add_rod
from respcli.run.results import Results
from respcli.run.sensitivity import OTHER_MODEL, WITHOUT_CEILING, Variants
from respcli.settings import DEFAULT_SEED
from respcli.tables.responses import as_recorded, conform, correct, present
from respcli.tables.table import Table

log = logging.getLogger(__name__)

#: Each model's tables, after "time_" or "score_".
_MODEL_TABLES = ("fit", "draws", "effects", OTHER_MODEL, WITHOUT_CEILING)


def run_quiz(
    responses: pl.DataFrame,
    *,
    reading: Reading = "rank",
    high_cut: float | None = None,
    cutoff: str | None = None,
    m: int = 10,
    method: Method = "forest",
    auxiliary: Sequence[str] = (),
    covariates: Sequence[str] = (),
    categorical: Sequence[str] = (),
    time_formula: str | None = None,
    score_formula: str | None = None,
    paper: bool = False,
    correct_at: float | None = None,
    min_ess: int = DEFAULT_MIN_ESS,
    sensitivity: bool = True,
    seed: int = DEFAULT_SEED,
) -> Results:
    """Add ROD, impute, and fit both models; skip with a note what the data cannot support.

    The options are those of ``add_rod``, ``impute``, ``fit_time`` and ``fit_score``. ROD and
    imputations that the table has already are kept, unless ``reading``, ``high_cut`` or
    ``cutoff`` asks for others. With ``sensitivity``, each model is fitted again as in the
    paper, and again without the items that nearly everyone got right.
    """
    responses = conform(responses)
    if "rod" not in responses.columns or reading != "rank" or high_cut is not None:
        responses = add_rod(responses, reading=reading, high_cut=high_cut)
    if "imputation" in responses.columns and cutoff is None:
        log.info("The table is imputed already; give --cutoff to impute it again.")
    elif present(responses, "time") and responses["time"].count() >= CANDIDATES:
        responses = impute(
            responses, cutoff=cutoff, m=m, method=method, auxiliary=auxiliary, seed=seed
        )

    shared: dict[str, Any] = {"covariates": covariates, "categorical": categorical, "paper": paper}
    shared |= {"min_ess": min_ess, "seed": seed}
    fitters = {
        "time": partial(fit_time, formula=time_formula, **shared),
        "score": partial(fit_score, formula=score_formula, correct_at=correct_at, **shared),
    }
    obstacles = {family: _obstacle(responses, family, correct_at) for family in fitters}
    skipped = [note for note in obstacles.values() if note]
    for note in skipped:
        log.warning("%s", note)
    # Main fits come first, so that a wrong option stops the run before any further work.
    fits = {family: fit(responses) for family, fit in fitters.items() if not obstacles[family]}

    tables: dict[str, Table | None] = {
        "responses": Table(responses, "responses", {"skipped": skipped}),
        **{f"{family}_{name}": None for family in fitters for name in _MODEL_TABLES},
    }
    variants = Variants(responses, paper, min_ess) if sensitivity and fits else None
    for family, fit in fits.items():
        own_formula = fitters[family].keywords["formula"] is not None
        others, notes = variants.fit(fitters[family], own_formula) if variants else ({}, [])
        main = {
            "fit": Table(fit.summary, f"{family}_fit", fit.info | {"variant_notes": notes}),
            "draws": Table(fit.draws, "draws", fit.info),
            "effects": Table(fit.effects, "effects", fit.info),
        }
        tables |= {f"{family}_{name}": table for name, table in (main | others).items()}
    return Results(tables)


def _obstacle(responses: pl.DataFrame, family: str, correct_at: float | None) -> str | None:
    """Say why the model of times or of scores cannot be fitted, if it cannot."""
    skipped = f"The model of {'time' if family == 'time' else 'success'} is skipped"
    if not present(responses, family):
        return f"{skipped}: the table has no {family}s."
    usable = as_recorded(responses).select("person", "item", family).drop_nulls()
    if usable["person"].n_unique() < 2 or usable["item"].n_unique() < 2:
        return f"{skipped}: it needs the {family}s of two students and two items."
    outcome = usable[family]
    if family == "score" and correct_at is not None:
        outcome = correct(outcome, correct_at)
    return f"{skipped}: the {family}s do not vary." if outcome.n_unique() == 1 else None
