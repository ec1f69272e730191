"""Every stage of a quiz: ROD, imputation, both models, and the fits that test them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import polars as pl

from respcli.errors import ConvergenceError, InputError
from respcli.quiz.donors import CANDIDATES, Method
from respcli.quiz.fit import DEFAULT_MIN_ESS, Fit, fit_score, fit_time
from respcli.quiz.impute import impute
from respcli.quiz.rod import Reading, add_rod
from respcli.report.labels import with_assessment
from respcli.report.quiz.findings import VERY_EASY, very_easy
from respcli.report.quiz.fits import ITEM_EFFECTS, NO_CEILING, PAPER
from respcli.report.quiz.marks import summarise
from respcli.run.results import Results
from respcli.settings import DEFAULT_SEED
from respcli.tables.responses import conform, present
from respcli.tables.table import Table
from respcli.wording import listing

log = logging.getLogger(__name__)

#: Each model's tables, after "time_" or "score_".
_MODEL_TABLES = ("fit", "draws", "effects", "fit_other_model", "fit_without_ceiling")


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

    shared = {
        "covariates": covariates,
        "categorical": categorical,
        "min_ess": min_ess,
        "seed": seed,
    }
    fitters = {
        "time": partial(fit_time, formula=time_formula, paper=paper, **shared),
        "score": partial(
            fit_score, formula=score_formula, paper=paper, correct_at=correct_at, **shared
        ),
    }
    obstacles = {family: _obstacle(responses, family, correct_at) for family in fitters}
    skipped = [note for note in obstacles.values() if note]
    for note in skipped:
        log.warning("%s", note)
    # Main fits come first, so that a wrong option stops the run before any further work.
    fits = {family: fit(responses) for family, fit in fitters.items() if not obstacles[family]}

    tables: dict[str, Table | None] = {
        "responses": Table(responses, "responses", {"skipped": skipped})
    }
    tables |= {f"{family}_{name}": None for family in fitters for name in _MODEL_TABLES}
    easy = list(very_easy(summarise(responses))) if sensitivity and fits else []
    for family, fit in fits.items():
        others, notes = (
            _other_fits(fitters[family], responses, paper, easy) if sensitivity else ({}, [])
        )
        main = {
            "fit": Table(fit.summary, f"{family}_fit", fit.info | {"variants_skipped": notes}),
            "draws": Table(fit.draws, "draws", fit.info),
            "effects": Table(fit.effects, "effects", fit.info),
        }
        tables |= {f"{family}_{name}": table for name, table in (main | others).items()}
    return Results(tables)


def _obstacle(responses: pl.DataFrame, family: str, correct_at: float | None) -> str | None:
    """Say why the model of times or of scores cannot be fitted, if it cannot."""
    if not present(responses, family):
        reason = f"the table has no {family}s"
    else:
        usable = responses.select("person", "item", family).drop_nulls()
        outcome = usable[family] if family == "time" else usable[family] >= (correct_at or 1) - 1e-9
        partial_credit = family == "score" and correct_at is None and usable[family].n_unique() > 1
        if usable["person"].n_unique() < 2 or usable["item"].n_unique() < 2:
            reason = f"it needs the {family}s of two students and two items"
        elif outcome.n_unique() == 1 and not partial_credit:
            reason = f"the {family}s do not vary"
        else:
            return None
    return f"The model of {'time' if family == 'time' else 'success'} is skipped: {reason}."


def _other_fits(
    fit: Callable[..., Fit], responses: pl.DataFrame, paper: bool, easy: Sequence[str]
) -> tuple[dict[str, Table], list[str]]:
    """Return the fits that test a model's conclusions, and a note for each that was not made."""
    other = (ITEM_EFFECTS, "the default") if paper else (PAPER, "no item effects, vague priors")
    plans = {"fit_other_model": (*other, partial(fit, responses, formula=None, paper=not paper))}
    notes = []
    if easy:
        kept = responses.filter(~with_assessment(responses, "item").is_in(easy))
        plans["fit_without_ceiling"] = (NO_CEILING, listing(easy), partial(fit, kept))
    else:
        notes.append(f"No item is very easy ({VERY_EASY:.0%} correct), so none needs leaving out.")
    tables = {}
    for name, (label, about, attempt) in plans.items():
        try:
            with _unannounced():
                result = attempt()
        except (ConvergenceError, InputError) as error:
            # The paper's vague priors give no answer for a group that is all correct.
            notes.append(f"{label}: not fitted, because {error}")
            log.warning("%s", notes[-1])
        else:
            info = result.info | {"variant": label, "about": about}
            tables[name] = Table(result.summary, f"{info['model']}_fit", info)
    return tables, notes


@contextmanager
def _unannounced() -> Iterator[None]:
    """Keep a further fit from repeating what the main fit has said."""
    stages = [logging.getLogger(f"respcli.{name}") for name in ("quiz", "tables")]
    levels = [stage.level for stage in stages]
    for stage in stages:
        stage.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for stage, level in zip(stages, levels, strict=True):
            stage.setLevel(level)
