"""Which model a fit uses: equation 7 or 8 of Liu et al. (2021), or the user's formula."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from respcli.errors import InputError
from respcli.quiz.mixed.formula import INTERCEPT, Formula, Group, Term, Variable, parse_formula
from respcli.tables.responses import present
from respcli.wording import listing

Family = Literal["time", "score"]
#: Options of the form ``NAME=VALUE``, or from Python a dictionary.
Named = Sequence[str] | Mapping[str, Any]

LOG_TIME, SCORE = Variable("log_time"), Variable("score")
_ROD, LEVEL = Variable("rod_level"), Variable("cognitive_level")
_PERSON, _ITEM = Variable("person"), Variable("item")
_DEFAULT_TERMS: dict[Family, tuple[Term, ...]] = {
    "time": (INTERCEPT, (_ROD,), (LEVEL,)),
    "score": (INTERCEPT, (LOG_TIME,), (LEVEL,), (_ROD,), (LOG_TIME, LEVEL)),
}
_SOURCES = {
    LOG_TIME: ("time", "export the time spent on each item"),
    _ROD: ("rod_level", "`respcli rod` adds it, given the response order"),
    LEVEL: ("cognitive_level", "join it with `respcli ingest --items`"),
}


def choose_model(
    responses: pl.DataFrame,
    family: Family,
    formula: str | None,
    covariates: Sequence[str],
    paper: bool,
    notes: list[str],
) -> Formula:
    """Return the model with the covariates added; ``notes`` gains what was left out of it."""
    outcome = LOG_TIME if family == "time" else SCORE
    if formula is None:
        terms = _default_terms(responses, family, covariates, notes)
        model = Formula(outcome, terms, _default_groups(responses, paper, notes))
    else:
        model = parse_formula(formula, outcome)
    terms = tuple(dict.fromkeys([*model.terms, *((Variable(name),) for name in covariates)]))
    model = replace(model, terms=tuple(sorted(terms, key=len)))
    if model.outcome in model.predictors():
        raise InputError(f'"{model.outcome.label()}" cannot predict itself. Take it out.')
    return model


def named_values(flag: str, options: Named, known: Sequence[str]) -> dict[str, Any]:
    """Read ``NAME[=VALUE]`` options, in which either part may hold an equals sign, or a dict."""
    found: dict[str, Any] = {}
    for option in options:
        names = [name for name in known if f"{option}=".startswith(f"{name}=")]
        if not names:
            raise InputError(
                f'{flag} "{option}" names no column that it can use: {listing(known, 20)}.'
            )
        name = max(names, key=len)
        value = options[option] if isinstance(options, Mapping) else option[len(name) + 1 :] or None
        if found.get(name) is not None and found[name] != value:
            raise InputError(f'{flag} names "{name}" twice. Give it once.')
        found[name] = value
    return found


def _default_terms(
    responses: pl.DataFrame, family: Family, covariates: Sequence[str], notes: list[str]
) -> tuple[Term, ...]:
    terms = _DEFAULT_TERMS[family]
    for variable, (name, remedy) in _SOURCES.items():
        if (variable,) not in terms or variable.column in covariates:
            continue
        if not present(responses, name):
            reason = f"the table has no {name} ({remedy})"
        elif responses[name].null_count() > responses.height / 2:
            reason = "it is unknown for most rows"
        elif responses[name].drop_nulls().n_unique() == 1:
            reason = "it is the same throughout"
        else:
            continue
        notes.append(f"{variable.label()} is left out: {reason}.")
        terms = tuple(term for term in terms if variable not in term)
    return terms


def _default_groups(responses: pl.DataFrame, paper: bool, notes: list[str]) -> tuple[Group, ...]:
    person = Group((INTERCEPT,), (_PERSON,), "person")
    if paper:
        return (person,)
    item: Term = (_ITEM,)
    if present(responses, "assessment") and not responses["assessment"].has_nulls():
        # Many exports number every quiz's items from 1.
        pairs = responses.select("assessment", "item").unique()
        if pairs["item"].is_duplicated().any():
            item = (Variable("assessment"), _ITEM)
            notes.append(
                "An item id in several assessments counts as a different item in each; "
                "if they are one item, give a --formula with (1 | item)."
            )
    return person, Group((INTERCEPT,), item, "item")
