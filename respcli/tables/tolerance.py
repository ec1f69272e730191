"""How far two runs on the same data may stand apart by Monte Carlo error alone.

A posterior mean has standard error sd / sqrt(ESS), and the rules for estimates follow from
that. Flags and power studies inherit a calibration's error and state none of their own, so
their limits are fixed amounts, set above what different seeds give.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from respcli.tables.table import Table

#: The matched rows of one table, column by column.
Rows = Mapping[str, pl.Series]
#: For each column that was judged, the rows that are too far apart.
Apart = dict[str, np.ndarray]

#: The chance that two sound runs are called different in some estimate of a table.
FALSE_ALARM = 1e-4
#: The ESS assumed for persons and effects, whose tables state none.
ASSUMED_ESS = 400
#: The share of a posterior's variance allowed to come from imputation, if that was redrawn.
MISSING_INFORMATION = 0.1
ROUNDING = 1e-6

#: Standard errors in units of sd / sqrt(ESS), for tails as heavy as an exponential's. A 97.5%
#: quantile has sqrt(0.025 * 0.975) / density, and an SD has sqrt(kurtosis - 1) / 2.
_QUANTILE_ERROR = 6.24
_SD_ERROR = 1.42
_BATCHES = 30
_FEWEST_IMPUTED = 30

_ESTIMATES = ("time_fit", "score_fit", "effects", "draws", "calibration", "calibration_persons")
_FLAGS = ("persons", "items", "residuals", "pairs", "groups")
_ODDS_RATIOS = {"odds_ratio": "mean", "odds_ratio_lower": "lower", "odds_ratio_upper": "upper"}
#: Columns of those kinds that come straight from the data.
_COUNTS = ("n", "n_items", "n_times", "n_common", "n_same", "judged", "position", "score", "time")
#: The largest change allowed in columns of flag tables, each in its own unit.
_FLAG_LIMITS = {"ability": 0.2, "speed": 0.02, "residual": 0.2, "difficulty_drift": 0.2}
#: The same for evidence, and for p-values between 1e-6 and a half taken as z-scores.
_EVIDENCE_LIMIT = 0.5
_SHARE_LIMIT = 0.15
#: A decision may flip while q stays within this factor of the false discovery rate.
_BORDERLINE = 3


def comparable(table: Table) -> Table:
    """Return draws as their means, SDs and ESS by batch means; other tables as they are."""
    if table.kind != "draws":
        return table
    terms = [name for name, dtype in table.frame.schema.items() if dtype.is_float()]
    if table.frame.height < 2 * _BATCHES or not terms:
        return replace(table, kind=None)
    draws = np.column_stack([table.frame[term].to_numpy() for term in terms])
    means = np.array([batch.mean(axis=0) for batch in np.array_split(draws, _BATCHES)])
    variance = draws.var(axis=0, ddof=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        ess = np.fmin(_BATCHES * variance / means.var(axis=0, ddof=1), len(draws))
    summary = {"term": terms, "mean": draws.mean(axis=0), "sd": np.sqrt(variance), "ess_bulk": ess}
    return replace(table, frame=pl.DataFrame(summary))


def must_recur(table: Table) -> np.ndarray:
    """Tell which rows the other run must have too: a weak pair can drop off the list."""
    frame = table.frame
    if table.kind == "pairs" and "p_value" in frame.columns:
        strong = _fdr(table) / _BORDERLINE / table.info.get("window", 1)
        return frame["p_value"].to_numpy() < strong
    return np.ones(frame.height, dtype=bool)


def info_beyond_error(a: dict[str, Any], b: dict[str, Any]) -> list[str]:
    """Name the values of a calibration's population that moved by 1 / sqrt(persons) or more."""
    limit = max(a.get("n_persons", 1), 1) ** -0.5
    ours, theirs = a.get("population", {}), b.get("population", {})
    return [
        f"population {name}"
        for name, value in ours.items()
        if isinstance(value, float)
        and isinstance(theirs.get(name), float)
        and abs(value - theirs[name]) > limit
    ]


def beyond_error(a: Table, b: Table, rows_a: Rows, rows_b: Rows) -> Apart:
    """Judge the matched rows of two tables by the rule for their kind."""
    kind = a.kind or b.kind
    if kind in _ESTIMATES or kind in _FLAGS:
        apart = {name: _unequal(rows_a[name], rows_b[name]) for name in _COUNTS if name in rows_a}
        if kind in _FLAGS:
            return apart | _flags(rows_a, rows_b, _fdr(a))
        return apart | _estimates(rows_a, rows_b, _imputation_variance(a, b))
    if kind == "power":
        shares = [name for name in rows_a if rows_a[name].dtype.is_float()]
        return {name: _further(rows_a[name], rows_b[name], _SHARE_LIMIT) for name in shares}
    apart = {name: _unequal(rows_a[name], rows_b[name]) for name in rows_a}
    if {"imputation", "imputed", "person", "item", "time"} <= set(rows_a):
        return _excuse_imputed(apart, rows_a, rows_b)
    return apart


def _unequal(a: pl.Series, b: pl.Series) -> np.ndarray:
    if a.dtype.is_float():
        return _further(a, b, 0)
    return a.ne_missing(b).to_numpy()


def _further(a: pl.Series, b: pl.Series, limit: np.ndarray | float) -> np.ndarray:
    """Tell where two columns differ by more than the limit and rounding, or one is missing."""
    x, y = a.cast(pl.Float64).to_numpy(), b.cast(pl.Float64).to_numpy()
    return ~np.isclose(x, y, rtol=ROUNDING, atol=np.nan_to_num(limit) + 1e-12, equal_nan=True)


def _estimates(a: Rows, b: Rows, imputation_variance: float) -> Apart:
    pairs = [(name, "sd" if name == "mean" else f"{name}_sd") for name in a]
    pairs = [(name, sd) for name, sd in pairs if sd in a]
    if not pairs:
        return {}
    judged = 4 * len(pairs) * max(len(a[pairs[0][0]]), 1)
    z = -ndtri(FALSE_ALARM / 2 / judged)
    # The variance of the difference between two means, as a share of the posterior's.
    share = 1 / _ess(a) + 1 / _ess(b)
    limits = {}
    for name, sd in pairs:
        spread = np.fmax(a[sd].to_numpy(), b[sd].to_numpy())
        errors = {name: 1, sd: _SD_ERROR}
        if name == "mean":
            errors |= {"lower": _QUANTILE_ERROR, "upper": _QUANTILE_ERROR}
        for column, error in errors.items():
            limits[column] = z * spread * np.sqrt(error**2 * share + imputation_variance)
    apart = {name: _further(a[name], b[name], limits[name]) for name in a if name in limits}
    return apart | {
        name: _further(a[name].log(), b[name].log(), limits[logged])
        for name, logged in _ODDS_RATIOS.items()
        if name in a and logged in limits
    }


def _ess(rows: Rows) -> np.ndarray | float:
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


def _excuse_imputed(apart: Apart, a: Rows, b: Rows) -> Apart:
    """Let imputed cells differ, so long as the imputed log times agree on average."""
    cells = pl.DataFrame({"person": a["person"], "item": a["item"]})
    if "assessment" in a:
        cells = cells.with_columns(assessment=a["assessment"])
    imputed = (a["imputed"] & b["imputed"]).fill_null(False).to_numpy()
    for name in [name for name in apart if apart[name].any() and name != "time"]:
        # An imputed covariate has no mark; it shows by varying between a table's copies.
        varies = pl.any_horizontal(pl.col("a", "b").n_unique().over(cells.columns) > 1)
        drawn = cells.with_columns(a=a[name], b=b[name]).select(varies).to_series().to_numpy()
        apart[name] = apart[name] & ~drawn
    shifts = (a["time"].log() - b["time"].log()).filter(imputed).to_numpy()
    # Doubled, because the draws within a copy share one fitted model.
    z = -2 * ndtri(FALSE_ALARM / 2)
    if len(shifts) < _FEWEST_IMPUTED or abs(shifts.mean()) <= z * shifts.std() / len(shifts) ** 0.5:
        apart["time"] = apart["time"] & ~imputed
    return apart


def _fdr(table: Table) -> float:
    return table.info.get("fdr", 0.05)


def _z_scores(p_values: pl.Series) -> pl.Series:
    return pl.Series(ndtri(p_values.clip(1e-6, 0.5).to_numpy()))


def _flags(a: Rows, b: Rows, fdr: float) -> Apart:
    apart = {
        name: _further(a[name], b[name], limit) for name, limit in _FLAG_LIMITS.items() if name in a
    }
    # A count test jumps when one response crosses the line between fast and ordinary.
    recounted = _unequal(a["n_fast"], b["n_fast"]) if "n_fast" in a else np.False_
    for name in [name for name in ("evidence", "p_value") if name in a]:
        x, y = (_z_scores(rows[name]) if name == "p_value" else rows[name] for rows in (a, b))
        apart[name] = _further(x, y, _EVIDENCE_LIMIT) & ~recounted
    if "flagged" in a and "q_value" in a:
        q = np.stack([a["q_value"].to_numpy(), b["q_value"].to_numpy()])
        crossed = (q.min(axis=0) <= fdr) & (q.max(axis=0) > fdr)
        close = (q.min(axis=0) > fdr / _BORDERLINE) & (q.max(axis=0) < fdr * _BORDERLINE)
        apart["flagged"] = _unequal(a["flagged"], b["flagged"]) & ~(crossed & close)
    return apart
