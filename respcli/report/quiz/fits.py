"""A fitted model as a report reads it: its terms taken apart, and the fits that test it."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.muting import muted
from respcli.quiz.mixed.formula import Formula, Variable, parse_formula
from respcli.quiz.mixed.terms import expand
from respcli.quiz.mixed.variables import Variables
from respcli.report.inputs import Inputs
from respcli.tables.table import Table

LOG_TIME, LEVEL, ROD = "log_time", "cognitive_level", "rod_level"
PAPER, ITEM_EFFECTS, NO_CEILING = "Paper's model", "With item effects", "Without very easy items"
_CHECKS = ("variant", "paper")


class Term(NamedTuple):
    """A coefficient's name taken apart. A ``slope`` is log time within one level of a factor."""

    kind: Literal["intercept", "number", "level", "slope", "other"]
    variable: str = ""
    level: str = ""


@dataclass(frozen=True)
class Model:
    """A fit of one outcome, with its draws and responses if given, and other fits by label."""

    family: Literal["time", "score"]
    summary: pl.DataFrame
    info: dict[str, Any]
    draws: pl.DataFrame | None = None
    responses: pl.DataFrame | None = None
    variants: dict[str, "Model"] = field(default_factory=dict)

    @property
    def references(self) -> dict[str, str]:
        """Each factor's reference level."""
        return self.info.get("references", {})

    @cached_property
    def names(self) -> dict[Term, str]:
        """Each coefficient by what it stands for; spreads and thresholds are left out."""
        names = self.summary.filter(~pl.col("term").str.contains(r"^(sd|cor|threshold)\("))["term"]
        return {self.term(name): name for name in names}

    def term(self, name: str) -> Term:
        """Take a name apart by the fit's own variables, since these may hold any character."""
        if name == "Intercept":
            return Term("intercept")
        if name in self.info.get("linear", [LOG_TIME]):
            return Term("number", name)
        within = name.removeprefix(f"{LOG_TIME}:").removesuffix(f":{LOG_TIME}")
        for variable in self.references:
            level = within.removeprefix(f"{variable}[")
            if level != within and level.endswith("]") and "]:" not in level:
                return Term("level" if within == name else "slope", variable, level[:-1])
        return Term("other", name)

    def levels(self, factor: str = LEVEL) -> list[str]:
        """Return a factor's levels, the reference first; none if it is not in the model."""
        others = [term.level for term in self.names if term.variable == factor and term.level]
        return list(dict.fromkeys([self.references[factor], *others])) if others else []

    @cached_property
    def is_plain(self) -> bool:
        """Whether each coefficient can be read alone, but for time within cognitive levels."""
        return not any(k == "other" or (k == "slope" and of != LEVEL) for k, of, _ in self.names)

    @cached_property
    def formula(self) -> Formula:
        """The formula that was fitted."""
        return parse_formula(self.info.get("formula", "~ 1"), Variable(LOG_TIME))

    def read(self, rows: pl.DataFrame | None) -> Variables | None:
        """Return the predictors' values as the fit would read them, if the rows have them all."""
        references = {v.column: self.references.get(v.label()) for v in self.formula.predictors()}
        given = {column: level for column, level in references.items() if level is not None}
        centre = self.info.get("log_time_centre")
        with muted(), suppress(InputError):
            if rows is not None and references:
                found = Variables(rows, self.formula, None, given, None, [], centre)
                made = {name for x in expand(self.formula.terms, found.values) for name in x.names}
                return found if made >= {*self.names.values()} else None
        return None

    @cached_property
    def variables(self) -> Variables | None:
        """The predictors in the responses."""
        return self.read(self.responses)


def fitted_models(inputs: Inputs) -> list[Model]:
    """Return the model of time and the model of success, where their fits were given.

    Of several fits the main one is the first that is neither a check nor the paper's model.
    """
    models = []
    table = inputs.single("responses") if inputs.every("time_fit", "score_fit") else None
    rows = table.frame if table else None
    if rows is not None and "imputation" in rows.columns:
        rows = rows.filter(pl.col("imputation") == pl.col("imputation").min())
    for family in ("time", "score"):
        if fits := inputs.every(f"{family}_fit"):
            main, *others = sorted(fits, key=lambda x: [bool(x.info.get(n)) for n in _CHECKS])
            variants = {
                fit.info.get("variant") or (PAPER if fit.info.get("paper") else f"Fit {place}"): fit
                for place, fit in enumerate(others, 2)
            }
            draws = next((t.frame for t in inputs.every("draws") if _drawn_for(main, t)), None)
            tests = {name: Model(family, x.frame, x.info) for name, x in sorted(variants.items())}
            models.append(Model(family, main.frame, main.info, draws, rows, tests))
    return models


def _drawn_for(fit: Table, draws: Table) -> bool:
    """Tell a fit's own draws from another's by their means."""
    means = draws.frame.mean().row(0, named=True)
    return all(
        np.isclose(means.get(n, np.nan), x, 1e-4, 1e-6) for n, x in fit.frame["term", "mean"].rows()
    )
