"""Every stage of a quiz: marks, ROD, imputation, both models, and the fits that test them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import call
from typing import Any

import polars as pl

from respcli.muting import muted
from respcli.progress import working
from respcli.quiz.defaults import MASTERY
from respcli.quiz.imputation.donors import CANDIDATES, Method
from respcli.quiz.imputation.impute import impute
from respcli.quiz.marks.marking import TABLES, marks, with_sections
from respcli.quiz.marks.rules import regraded, rules_of
from respcli.quiz.mixed.defaults import Family
from respcli.quiz.mixed.fit import (
    DEFAULT_MIN_ESS,
    Fit,
    check_sampling,
    design_of,
    fit_score,
    fit_time,
)
from respcli.quiz.mixed.runs import Sampler
from respcli.quiz.rod import Reading, add_rod
from respcli.run.results import Results
from respcli.run.sensitivity import OTHER_MODEL, WITHOUT_CEILING, Variant, variants
from respcli.settings import DEFAULT_SEED, in_parallel
from respcli.tables.kinds.marks import CONTACTS, TERM_MARKS, Missing, Rules, Unsubmitted
from respcli.tables.responses import as_recorded, conform, correct, present
from respcli.tables.table import Table

log = logging.getLogger(__name__)

_NAMES = {"time": "time", "score": "success"}
_FITS: dict[Family, Callable[..., Fit]] = {"time": fit_time, "score": fit_score}
_PARTS = ("fit", "draws", "effects", OTHER_MODEL, WITHOUT_CEILING)
_MODEL_TABLES = [f"{family}_{part}" for family in _FITS for part in _PARTS]


def run_quiz(
    responses: pl.DataFrame,
    *,
    key: pl.DataFrame | None = None,
    drop_items: Sequence[str] = (),
    full_credit: Sequence[str] = (),
    missing: Missing = "zero",
    quiz_order: Sequence[str] = (),
    mastery: float = MASTERY,
    gradebook: pl.DataFrame | None = None,
    gradebook_column: str | None = None,
    reading: Reading = "rank",
    high_cut: float | None = None,
    cutoff: str | None = None,
    m: int = 10,
    method: Method = "forest",
    auxiliary: Sequence[str] = (),
    covariates: Sequence[str] = (),
    categorical: Sequence[str] | Mapping[str, Any] = (),
    time_formula: str | None = None,
    score_formula: str | None = None,
    paper: bool = False,
    correct_at: float | None = None,
    sampler: Sampler = "auto",
    min_ess: int = DEFAULT_MIN_ESS,
    sensitivity: bool = True,
    seed: int = DEFAULT_SEED,
    choices: Sequence[str] = (),
    unsubmitted: Sequence[Unsubmitted] | None = None,
) -> Results:
    """Mark, add ROD, impute and fit both models; skip with a note what the data cannot support.

    The options are those of ``marks``, ``add_rod``, ``impute``, ``fit_time`` and ``fit_score``.
    The responses keep their recorded scores, and the models see the regraded ones. ROD and
    imputations that the table has already are kept, unless ``reading``, ``high_cut`` or
    ``cutoff`` asks for others. With ``sensitivity``, each model is fitted again as in the
    paper, and again without the items that nearly everyone got right. What the stages after
    marking have to say is left to the report, except where it bears on an option that was given.
    """
    check_sampling(sampler, min_ess)
    responses = conform(responses)
    facts: dict[str, Any] = {"choices": list(choices)}
    facts |= {} if unsubmitted is None else {"unsubmitted": list(unsubmitted)}
    named = {"drop_items": drop_items, "full_credit": full_credit, "quiz_order": quiz_order}
    rules = rules_of(key, missing, **named)
    if "rod" not in responses.columns or reading != "rank" or high_cut is not None:
        with muted():
            responses = add_rod(responses, reading=reading, high_cut=high_cut)
    tables: dict[str, Table | None] = dict.fromkeys(["responses", *TABLES, *_MODEL_TABLES])
    items = None
    if present(responses, "score") or rules.key or gradebook is not None:
        given: dict[str, Any] = {**named, **facts, "gradebook_column": gradebook_column}
        marked = marks(
            responses, key=key, missing=missing, mastery=mastery, gradebook=gradebook, **given
        )
        responses, items = with_sections(responses, marked.marks), marked.items
        tables |= {name: table for name, table in marked.tables.items() if table.frame.height}
        tables[CONTACTS.name] = marked.tables[CONTACTS.name]
        if marked.term.height == marked.marks.height:
            tables[TERM_MARKS.name] = None

    shared: dict[str, Any] = {"covariates": covariates, "categorical": categorical, "paper": paper}
    designs: dict[Family, dict[str, Any]] = {
        "time": shared | {"formula": time_formula},
        "score": shared | {"formula": score_formula, "correct_at": correct_at},
    }
    skipped = _drop_impossible(designs, _as_graded(as_recorded(responses), rules))

    if "imputation" in responses.columns and cutoff is None:
        log.info("The table is imputed already; give --cutoff to impute it again.")
    elif present(responses, "time") and responses["time"].count() >= CANDIDATES:
        with muted(logging.WARNING):
            responses = impute(
                responses, cutoff=cutoff, m=m, method=method, auxiliary=auxiliary, seed=seed
            )
    tables["responses"] = Table(responses, "responses", {"skipped": skipped} | facts)

    graded = _as_graded(responses, rules)
    further = variants(graded, items, paper, min_ess) if sensitivity and designs else ({}, [])
    sampling = {"responses": graded, "sampler": sampler, "min_ess": min_ess, "seed": seed}
    return Results(tables | _fitted({of: designs[of] | sampling for of in designs}, *further))


def _fitted(
    models: Mapping[Family, dict[str, Any]], plans: Mapping[str, Variant], notes: list[str]
) -> dict[str, Table]:
    """Make every fit in silence, so that one is prepared and compiled while another samples."""
    jobs: dict[tuple[Family, str], Callable[[], Any]] = {}
    for family, options in reversed(list(models.items())):  # That of scores takes longest.
        jobs[family, "fit"] = partial(_FITS[family], **options)
        jobs |= {(family, n): partial(plans[n].fitted, _FITS[family], options) for n in plans}
    with muted(), working("Fitting the models"):
        done = dict(zip(jobs, in_parallel(call, jobs.values()), strict=True))
    tables: dict[str, Table] = {}
    for family, options in models.items():
        fit, others = done[family, "fit"], {name: done[family, name] for name in plans}
        for note in fit.info["notes"]:
            if any(name in note for name in options["covariates"]):
                log.warning("in the model of %s, %s", _NAMES[family], note)
        why_not = [each for each in others.values() if isinstance(each, str)]
        main = Table(fit.summary, f"{family}_fit", fit.info | {"variant_notes": why_not + notes})
        own = fit.tables | others | {"fit": main}
        tables |= {f"{family}_{n}": own[n] for n in _PARTS if isinstance(own.get(n), Table)}
    return tables


def _as_graded(responses: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """Return the responses as the models take them: with the key's scores, less void items."""
    graded, dropped, full_credit, _ = regraded(responses, rules)
    return graded.filter(~dropped, ~full_credit) if rules.regrade else responses


def _drop_impossible(designs: dict[Family, dict[str, Any]], recorded: pl.DataFrame) -> list[str]:
    """Remove the models that cannot be fitted and say why; refuse a wrong option of the others."""
    if "time" in recorded.columns:
        recorded = recorded.with_columns(imputed=False, time_recorded="time")
    skipped = []
    for family, options in list(designs.items()):
        if why := _obstacle(recorded, family, options.get("correct_at")):
            skipped.append(f"The model of {_NAMES[family]} is skipped: {why}.")
            log.info("%s", skipped[-1])
            del designs[family]
        else:
            with muted():
                design_of(recorded, family, **options)
    return skipped


def _obstacle(responses: pl.DataFrame, family: str, correct_at: float | None) -> str | None:
    if not present(responses, family):
        return f"the table has no {family}s"
    usable = responses.select("person", "item", family).drop_nulls()
    if usable["person"].n_unique() < 2 or usable["item"].n_unique() < 2:
        return f"it needs the {family}s of two students and two items"
    outcome = usable[family] if correct_at is None else correct(usable[family], correct_at)
    return f"the {family}s do not vary" if outcome.n_unique() == 1 else None
