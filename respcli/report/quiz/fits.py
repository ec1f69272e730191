"""A fitted model as a report reads it: its terms in words, and the fits that test it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from respcli.report.inputs import Inputs
from respcli.tables.table import Table

LOG_TIME, LEVEL, ROD = "log_time", "cognitive_level", "rod_level"
#: Odds ratios from which Liu et al. (2021) call an effect large, medium or small.
SIZES = {"large": 9.0, "medium": 3.5, "small": 1.5}
PAPER, ITEM_EFFECTS, NO_CEILING = "Paper's model", "With item effects", "Without very easy items"


@dataclass(frozen=True)
class Term:
    """A coefficient's name taken apart. A ``slope`` is log time within one level of a factor."""

    kind: Literal["intercept", "number", "level", "slope", "other"]
    variable: str = ""
    level: str = ""


@dataclass(frozen=True)
class Model:
    """The main fit of one outcome, its draws if they were given, and other fits by label."""

    family: Literal["time", "score"]
    summary: pl.DataFrame
    info: dict[str, Any]
    draws: pl.DataFrame | None
    variants: dict[str, Table]

    @property
    def effects(self) -> pl.DataFrame:
        """The coefficients other than the intercept."""
        return self.coefficients.filter(pl.col("term") != "Intercept")

    @property
    def references(self) -> dict[str, str]:
        """Each factor's reference level."""
        return self.info.get("references", {})

    @property
    def coefficients(self) -> pl.DataFrame:
        """The summary's rows for coefficients, each with its ``direction``."""
        return coefficients(self.summary)

    def term(self, name: str) -> Term:
        """Take a name apart by the fit's own variables, since these may hold any character."""
        if name == "Intercept":
            return Term("intercept")
        if name in self.info.get("linear", [LOG_TIME]):
            return Term("number", name)
        within = name.removeprefix(f"{LOG_TIME}:")
        for variable in self.references:
            level = within.removeprefix(f"{variable}[")
            if level != within and level.endswith("]") and "]:" not in level:
                return Term("level" if within == name else "slope", variable, level[:-1])
        return Term("other")

    def label(self, name: str) -> str:
        """Return a coefficient's name in words."""
        term = self.term(name)
        if term.kind == "number":
            if name != LOG_TIME:
                return f"{name}, one unit more"
            at = self.references.get(LEVEL) if self.has_slopes else None
            return "Log time" + (f", on {at} items" if at else "")
        if term.kind in ("intercept", "other"):
            return name
        subject = {LEVEL: term.level, ROD: f"{term.level.capitalize()} ROD"}.get(
            term.variable, f"{term.variable}: {term.level}"
        )
        within = "Log time × " if term.kind == "slope" else ""
        return f"{within}{subject} vs {self.references[term.variable]}"

    @property
    def has_slopes(self) -> bool:
        """Whether the effect of time differs by cognitive level."""
        return has_slopes(self.summary)

    @property
    def has_ratios(self) -> bool:
        """Whether coefficients are logarithms of ratios; a formula may model plain minutes."""
        outcome = self.info.get("formula", LOG_TIME)
        return self.family == "score" or outcome.startswith((LOG_TIME, "log("))

    @property
    def is_plain(self) -> bool:
        """Whether each coefficient can be read alone, but for time within cognitive levels."""
        terms = [self.term(name) for name in self.coefficients["term"]]
        return Term("intercept") in terms and not any(
            term.kind == "other" or (term.kind == "slope" and term.variable != LEVEL)
            for term in terms
        )

    def values(self, name: str) -> np.ndarray:
        """Return a coefficient's draws, or else its mean alone; 0 if it is not in the model."""
        if name not in self.summary["term"]:
            return np.zeros(1 if self.draws is None else self.draws.height)
        if self.draws is None:
            return self.summary.filter(term=name)["mean"].to_numpy()
        return self.draws[name].to_numpy()


def coefficients(summary: pl.DataFrame) -> pl.DataFrame:
    """Return the coefficients; ``direction`` is 1 or -1 where the interval excludes 0, else 0."""
    direction = (pl.col("lower") > 0).cast(int) - (pl.col("upper") < 0).cast(int)
    return summary.filter(~pl.col("term").str.contains(r"^(sd|cor)\(")).with_columns(
        direction=direction
    )


def has_slopes(summary: pl.DataFrame) -> bool:
    """Tell whether a fit has an interaction of time with cognitive level."""
    return bool(summary["term"].str.starts_with(f"{LOG_TIME}:{LEVEL}[").any())


def effect_size(odds_ratio: float) -> str:
    """Return the paper's label for an odds ratio; one below 1 counts by its reciprocal."""
    ratio = max(odds_ratio, 1 / max(odds_ratio, 1e-300))
    return next((name for name, least in SIZES.items() if ratio >= least), "very small")


def fitted_models(inputs: Inputs) -> list[Model]:
    """Return the model of time and the model of success, where their fits were given.

    Of several fits the main one is the first that is neither a check nor the paper's model.
    """
    models = []
    for family in ("time", "score"):
        fits = sorted(
            inputs.every(f"{family}_fit"),
            key=lambda fit: ("variant" in fit.info, fit.info.get("paper", False)),
        )
        if not fits:
            continue
        main, *others = fits
        variants = {_variant_label(fit, place): fit for place, fit in enumerate(others, 2)}
        draws = next((t.frame for t in inputs.every("draws") if _drawn_for(main, t.frame)), None)
        models.append(Model(family, main.frame, main.info, draws, dict(sorted(variants.items()))))
    return models


def _variant_label(fit: Table, place: int) -> str:
    return fit.info.get("variant") or (PAPER if fit.info.get("paper") else f"Fit {place}")


def _drawn_for(fit: Table, draws: pl.DataFrame) -> bool:
    """Tell a fit's own draws from another's by their means."""
    return all(
        term in draws.columns and np.isclose(draws[term].to_numpy().mean(), mean, 1e-4, 1e-6)
        for term, mean in fit.frame.select("term", "mean").iter_rows()
    )
