"""A fitted model as a report reads it: its terms taken apart, and the fits that test it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from respcli.report.formats import percent
from respcli.report.inputs import Inputs
from respcli.tables.responses import as_recorded
from respcli.tables.table import Table

LOG_TIME, LEVEL, ROD = "log_time", "cognitive_level", "rod_level"
PAPER, ITEM_EFFECTS, NO_CEILING = "Paper's model", "With item effects", "Without very easy items"


@dataclass(frozen=True)
class Term:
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
    variants: Mapping[str, "Model"] = field(default_factory=dict)

    @property
    def references(self) -> dict[str, str]:
        """Each factor's reference level."""
        return self.info.get("references", {})

    @cached_property
    def terms(self) -> dict[str, Term]:
        """Each coefficient's name and what it stands for; spreads and thresholds are left out."""
        names = self.summary.filter(~pl.col("term").str.contains(r"^(sd|cor|threshold)\("))["term"]
        return {name: self.term(name) for name in names}

    @cached_property
    def names(self) -> dict[Term, str]:
        """The reverse of ``terms``."""
        return {term: name for name, term in self.terms.items()}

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
        return Term("other")

    @property
    def levels(self) -> list[str]:
        """The cognitive levels, the reference first; none if they are not in the model."""
        others = [term.level for term in self.names if term.variable == LEVEL and term.level]
        return list(dict.fromkeys([self.references[LEVEL], *others])) if others else []

    @property
    def has_slopes(self) -> bool:
        """Whether the effect of time differs by cognitive level."""
        return any(term.kind == "slope" and term.variable == LEVEL for term in self.names)

    @property
    def has_time(self) -> bool:
        """Whether time is a predictor."""
        return self.has_slopes or Term("number", LOG_TIME) in self.names

    @property
    def has_ratios(self) -> bool:
        """Whether coefficients are logarithms of ratios; a formula may model plain minutes."""
        outcome = self.info.get("formula", LOG_TIME)
        return self.family == "score" or outcome.startswith((LOG_TIME, "log("))

    @cached_property
    def is_plain(self) -> bool:
        """Whether each coefficient can be read alone, but for time within cognitive levels."""
        return not any(
            term.kind == "other" or (term.kind == "slope" and term.variable != LEVEL)
            for term in self.names
        )

    @property
    def success(self) -> str:
        """What the model of success gives the chance of."""
        categories = self.info.get("categories")
        least = categories[-1]["lowest"] if categories else self.info.get("correct_at") or 1
        return "full credit" if least >= 1 else f"{percent(least)} of the credit or more"

    @property
    def reading(self) -> str:
        """A sentence on what the model of success makes of a score."""
        if categories := self.info.get("categories"):
            return (
                f"The model of success takes scores as {len(categories)} ordered categories: its "
                "odds are those of a higher score rather than a lower, and its chances are those "
                f"of {self.success}."
            )
        return f"The model of success counts {self.success} as a success, and less as a failure."

    def values(self, term: Term) -> np.ndarray:
        """Return a coefficient's draws, or else its mean alone; 0 if it is not in the model."""
        if term not in self.names:
            return np.zeros(1 if self.draws is None else self.draws.height)
        if self.draws is None:
            return self.summary.filter(term=self.names[term])["mean"].to_numpy()
        return self.draws[self.names[term]].to_numpy()

    def time_slope(self, level: str) -> np.ndarray:
        """Return the change in log odds for one unit of log time, at a cognitive level."""
        return self.values(Term("number", LOG_TIME)) + self.values(Term("slope", LEVEL, level))

    def covariate(self, name: str) -> np.ndarray | None:
        """Return a numeric covariate's known values, if the responses hold them."""
        if self.responses is None or name not in self.responses.columns:
            return None
        values = self.responses[name].alias("").drop_nulls()
        return (
            values.cast(pl.Float64).to_numpy()
            if values.dtype.is_numeric() and len(values)
            else None
        )


def fitted_models(inputs: Inputs) -> list[Model]:
    """Return the model of time and the model of success, where their fits were given.

    Of several fits the main one is the first that is neither a check nor the paper's model.
    """
    models = []
    table = inputs.single("responses") if inputs.every("time_fit", "score_fit") else None
    responses = as_recorded(table.frame) if table else None
    for family in ("time", "score"):
        fits = sorted(
            inputs.every(f"{family}_fit"),
            key=lambda fit: (bool(fit.info.get("variant")), fit.info.get("paper", False)),
        )
        if not fits:
            continue
        main, *others = fits
        variants = {
            _variant_label(fit, place): Model(family, fit.frame, fit.info, None, responses)
            for place, fit in enumerate(others, 2)
        }
        draws = next((t.frame for t in inputs.every("draws") if _drawn_for(main, t.frame)), None)
        variants = dict(sorted(variants.items()))
        models.append(Model(family, main.frame, main.info, draws, responses, variants))
    return models


def _variant_label(fit: Table, place: int) -> str:
    return fit.info.get("variant") or (PAPER if fit.info.get("paper") else f"Fit {place}")


def _drawn_for(fit: Table, draws: pl.DataFrame) -> bool:
    """Tell a fit's own draws from another's by their means."""
    return all(
        term in draws.columns and np.isclose(draws[term].to_numpy().mean(), mean, 1e-4, 1e-6)
        for term, mean in fit.frame.select("term", "mean").iter_rows()
    )
