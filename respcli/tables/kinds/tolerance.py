"""Rules for how far two runs on the same data may stand apart by Monte Carlo error alone.

A posterior mean has standard error sd / sqrt(ESS), and the rule for estimates follows from
that. Values that inherit an estimate's error state none of their own, so their limits are
fixed amounts, set above what different seeds give. There is no rule that lets anything pass.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import polars as pl

from respcli.tables.contents import Table

#: The chance that two sound runs are called different in some estimate of a table.
FALSE_ALARM = 1e-4
#: The ESS assumed for persons and effects, whose tables state none.
ASSUMED_ESS = 400
#: The share of a posterior's variance allowed to come from imputation, if that was redrawn.
MISSING_INFORMATION = 0.1
ROUNDING = 1e-6
#: Standard errors in units of sd / sqrt(ESS), for tails as heavy as an exponential's. A 97.5%
#: quantile has sqrt(0.025 * 0.975) / density, and an SD has sqrt(kurtosis - 1) / 2.
QUANTILE_ERROR = 6.24
SD_ERROR = 1.42
#: Beyond this a p-value rests on the shape assumed for a tail, and only its smallness counts.
_SMALLEST_P = 1e-6


@dataclass(frozen=True)
class Matched:
    """One column or fact of two runs, value against value.

    The values of lists stand one after another. ``rows`` holds every column of the matched rows.
    """

    a: pl.Series
    b: pl.Series
    tables: tuple[Table, Table]
    rows: tuple[Mapping[str, pl.Series], Mapping[str, pl.Series]]

    def has(self, *names: str) -> bool:
        """Tell whether both tables have these columns."""
        return all(name in self.rows[0] for name in names)

    def column(self, name: str) -> Matched:
        """Return another column of the same rows."""
        return replace(self, a=self.rows[0][name], b=self.rows[1][name])

    def mapped(self, change: Callable[[pl.Series], pl.Series]) -> Matched:
        """Return both runs' values on another scale."""
        return replace(self, a=change(self.a), b=change(self.b))

    def numbers(self) -> np.ndarray:
        """Return one row for each run, with NaN for what is missing or no number."""
        return np.stack([x.cast(pl.Float64, strict=False).to_numpy() for x in (self.a, self.b)])


#: Tells which values are too far apart.
Rule = Callable[[Matched], np.ndarray]


def equal(values: Matched) -> np.ndarray:
    """Allow rounding alone."""
    if values.a.dtype.is_float():
        return further(values, 0)
    return values.a.ne_missing(values.b).to_numpy()


def further(values: Matched, limit: np.ndarray | float) -> np.ndarray:
    """Tell where values differ by more than the limit and rounding, or one is missing."""
    if not values.a.dtype.is_numeric():
        return equal(values)
    a, b = values.numbers()
    limit = np.nan_to_num(limit, posinf=0) + 1e-12
    return np.logical_not(np.isclose(a, b, rtol=ROUNDING, atol=limit, equal_nan=True))


def within(amount: float = 0.0, share: float = 0.0) -> Rule:
    """Allow an amount in the values' own unit, plus a share of the smaller value."""
    return lambda values: further(values, amount + share * np.abs(values.numbers()).min(axis=0))


def as_z(limit: float, largest: float = 0.5) -> Rule:
    """Allow p-values to move by ``limit`` as z-scores; those above ``largest`` are all alike."""

    def z_scores(p_values: pl.Series) -> pl.Series:
        from scipy.special import ndtri

        p = p_values.cast(pl.Float64, strict=False).to_numpy()
        # What is no probability stays apart from every z-score.
        z = np.where((p < 0) | (p > 1), 100 * p, ndtri(p.clip(_SMALLEST_P, largest)))
        return pl.Series(z)

    return lambda values: further(values.mapped(z_scores), limit)


def mostly(share: float, rule: Rule = equal, always: Rule | None = None) -> Rule:
    """Let a share of the values, or else one, break a rule; all must keep the rule ``always``.

    The share is of those that are set in either run, so a rare mark cannot vanish unnoticed.
    """

    def judge(values: Matched) -> np.ndarray:
        apart = rule(values)
        marks = values.mapped(lambda x: x if x.dtype == pl.Boolean else x.is_not_null())
        marked = int((marks.a | marks.b).sum())
        apart = apart & (apart.sum() > max(share * marked, marked > 1))
        return apart | always(values) if always else apart

    return judge


@dataclass(frozen=True)
class Threshold:
    """The ``line`` at which the column ``score`` decides something: a number, or a fact's name."""

    score: str
    line: float | str
    #: A score that is further than this factor from the line does not lie at it.
    factor: float = np.inf

    def crossed(self, values: Matched) -> np.ndarray:
        """Mark the rows whose score is near the line in both runs, and on either side of it."""
        line = values.tables[0].info.get(self.line) if isinstance(self.line, str) else self.line
        if line is None or not values.has(self.score):
            return np.zeros(len(values.a), bool)
        low, high = np.sort(values.column(self.score).numbers(), axis=0)
        near = (line / self.factor <= low) & (high < line * self.factor)
        return near & (low <= line) & (line < high)


def decided_by(*thresholds: Threshold, otherwise: Rule = equal) -> Rule:
    """Let a decision, or what is given only with it, differ in a row that lies at a threshold."""

    def judge(values: Matched) -> np.ndarray:
        at_one = pl.Series(np.any([each.crossed(values) for each in thresholds], axis=0))
        return otherwise(replace(values, b=values.a.zip_with(at_one, values.b)))

    return judge


def per(count: str, rule: Rule) -> Rule:
    """Judge a share as the number that it stands for, out of the column ``count``."""

    def judge(shares: Matched) -> np.ndarray:
        of = shares.column(count) if shares.has(count) else shares.mapped(pl.Series.is_not_null)
        return rule(
            replace(shares, a=(shares.a * of.a).fill_null(0), b=(shares.b * of.b).fill_null(0))
        )

    return judge


def same_members(values: Matched) -> np.ndarray:
    """Let two lists, as in "Q1, Q7", differ in three members or a fifth of them, but not in all."""
    a, b = (each.cast(pl.String).fill_null("").str.split(", ") for each in (values.a, values.b))
    common = a.list.set_intersection(b).list.len().to_numpy()
    either = a.list.set_union(b).list.len().to_numpy()
    both_set = ((values.a != "") & (values.b != "")).fill_null(False).to_numpy()
    return (both_set & (common == 0)) | (either - common > np.maximum(3, either / 5))


def same_words(values: Matched) -> np.ndarray:
    """Allow the figures in a sentence to differ."""
    return equal(values.mapped(lambda text: text.cast(pl.String).str.replace_all(r"\d[\d.,]*", "")))


def estimate(sd: str, error: float = 1.0, *, log: bool = False) -> Rule:
    """Allow the Monte Carlo error of a posterior summary whose SD is in the column ``sd``.

    ``error`` is its standard error in units of a mean's. With ``log``, the SD is of its logarithm.
    """

    def judge(values: Matched) -> np.ndarray:
        if not values.has(sd):
            return equal(values)
        judged = len(values.rows[0]) * max(len(values.a), 1)
        z = -NormalDist().inv_cdf(FALSE_ALARM / 2 / judged)
        # The variance of the difference between two means, as a share of the posterior's.
        share = sum(1 / _ess(rows) for rows in values.rows)
        variance = error**2 * share + _imputation_variance(*values.tables)
        # The smaller SD, so that a wrong one cannot excuse itself.
        limit = z * np.fmin.reduce(values.column(sd).numbers()) * np.sqrt(variance)
        return further(values.mapped(pl.Series.log) if log else values, limit)

    return judge


#: Converged runs have R-hat from 1 to 1.03. A run that was extended has several times the draws.
R_HAT = within(0.05)
RUN_LENGTH = within(share=4.0)


def _ess(rows: Mapping[str, pl.Series]) -> np.ndarray | float:
    stated = [rows[name].to_numpy() for name in ("ess_bulk", "ess_tail") if name in rows]
    return np.nan_to_num(np.fmin.reduce(stated), nan=ASSUMED_ESS) if stated else ASSUMED_ESS


def _imputation_variance(a: Table, b: Table) -> float:
    """Return Rubin's B / m for both runs together, as a share of the posterior variance."""
    drawn_a, drawn_b = (
        [step for step in table.steps if step["command"] in ("impute", "run quiz")]
        for table in (a, b)
    )
    copies = [table.info.get("imputations", 1) for table in (a, b)]
    if drawn_a == drawn_b or max(copies) == 1:
        return 0.0
    return sum(MISSING_INFORMATION / m for m in copies)
