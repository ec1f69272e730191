"""The procedure of Qian et al. (2016): count fast responses, and compare with the baseline."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import betainc, ndtr, ndtri, stdtr

from respcli.exam.calibration.result import Calibration
from respcli.exam.conventions import MANY, MIN_RESPONSES, NOTABLE, RARE, SEVERAL, SMALLEST_P
from respcli.exam.null.drift import easier_by, robust_spread
from respcli.exam.null.guessing import guessing_ratios
from respcli.exam.null.records import Records
from respcli.exam.null.sample import Sample
from respcli.tables.kinds.flags import PairedT

#: The baseline's counts are stored at these thresholds, and interpolated between them.
THRESHOLDS = (1.0, 1.28, 1.645, 1.96, 2.33, 2.58, 3.0, 3.4, 4.0, 5.0, 6.0)


@dataclass(frozen=True)
class FastCounts:
    """The baseline at one threshold: per item, its timed, fast, and fast and right responses.

    ``correlation`` is that between two responses of one person both being fast.
    """

    timed: np.ndarray
    fast: np.ndarray
    fast_correct: np.ndarray
    correlation: float

    @classmethod
    def load(
        cls, items: pl.DataFrame, dispersion: list[float], threshold: float, known: np.ndarray
    ) -> "FastCounts":
        """Read a calibration's counts for the items marked ``known``; any others have none."""
        weights = np.array(
            [np.interp(threshold, THRESHOLDS, row) for row in np.eye(len(THRESHOLDS))]
        )
        counts = [items["baseline_timed"].to_numpy()] + [
            np.array(items[name].to_list()) @ weights
            for name in ("baseline_fast", "baseline_fast_correct")
        ]
        timed, fast, correct = np.pad(counts, ((0, 0), (0, len(known) - items.height))) * known
        return cls(timed, fast, correct, float(dispersion @ weights))

    @property
    def rate(self) -> np.ndarray:
        """Each item's share of fast responses, leaning on all items' when it has few."""
        overall = (self.fast.sum() + 0.5) / (self.timed.sum() + 1)
        return (self.fast + MANY * overall) / (self.timed + MANY)

    @property
    def accuracy(self) -> np.ndarray:
        """Each item's share of right answers among fast ones, likewise."""
        overall = (self.fast_correct.sum() + 1) / (self.fast.sum() + 2)
        return (self.fast_correct + MANY * overall) / (self.fast + MANY)


@dataclass(frozen=True)
class Counted:
    """The p-values of ``persons``, ``items`` and their ``drift``, NaN where not tested."""

    persons: np.ndarray
    items: np.ndarray
    drift: np.ndarray
    guessing: np.ndarray
    suspect: np.ndarray


def describe(records: Records) -> tuple[pl.DataFrame, list[float]]:
    """Count a baseline's fast responses at each threshold, and measure their overdispersion.

    Residuals are made out of sample by deleting each response from its item's mean and SD;
    otherwise a thinly calibrated item would look compromised in every later sample.
    """
    data, residual = records.data, records.lognormal[2]
    working = data.by_person(records.guessing.guessed) == 0
    timed = data.by_item(data.timed)
    n = np.maximum(timed, 3)[data.item]
    left_variance = np.maximum((n - residual**2 * n / (n - 1)) / (n - 1), 0.25)
    deleted = residual * n / (n - 1) / np.sqrt(left_variance)
    lengths = data.by_person(data.timed)
    fast_counts, correct_counts, dispersion = [], [], []
    for threshold in THRESHOLDS:
        fast = (deleted < -threshold) & ~records.censored
        fast_counts.append(data.by_item(fast))
        correct_counts.append(data.by_item(fast & data.correct))
        dispersion.append(_correlation(data.by_person(fast), lengths, working))
    columns = {
        "baseline_timed": timed,
        "baseline_fast": np.transpose(fast_counts).tolist(),
        "baseline_fast_correct": np.transpose(correct_counts).tolist(),
    }
    return pl.DataFrame(columns), dispersion


def baseline_counts(sample: Sample, calibration: Calibration, threshold: float) -> FastCounts:
    """Return the calibration's counts, or the sample's own if it has none."""
    items = sample.records.items
    if sample.baseline.from_sample or not items.calibrated_times.any():
        return FastCounts.load(*describe(sample.records), threshold, items.has_times)
    dispersion = calibration.info["baseline"]["paper"]
    return FastCounts.load(calibration.items, dispersion, threshold, items.calibrated_times)


def judge(sample: Sample, fast: np.ndarray, baseline: FastCounts) -> Counted:
    """Test each person's and each item's count of fast responses.

    Fast responses count against someone only if their accuracy is clearly that of the
    baseline's fast responses, and not that of blind guesses.
    """
    records, data, items = sample.records, sample.records.data, sample.records.items
    count, length = data.by_person(fast), data.by_person(data.timed)
    rate = data.by_person(baseline.rate[data.item] * data.timed) / np.maximum(length, 1)
    p_persons = _beta_binomial_tail(count, length, rate, baseline.correlation)
    ratios = guessing_ratios(data, baseline.accuracy[data.item])
    # Fast responses without scores count as they are only if the baseline's had none either.
    judged_by_scores = items.calibrated_scores.any()
    in_doubt = data.by_person(ratios * fast) > np.log(NOTABLE)
    guessing = in_doubt & (p_persons < RARE) & judged_by_scores
    guessing |= data.by_person(records.guessing.guessed) > 0
    p_persons = np.where(length >= MIN_RESPONSES, np.where(guessing, 1, p_persons), np.nan)

    counted = ~data.spread(guessing)
    count, timed = data.by_item(fast & counted), data.by_item(data.timed & counted)
    z = -ndtri(excess_count_p(count, timed, baseline.fast, baseline.timed))
    p_items = _excess_over_bulk(z, timed > 0)
    # An item that many now skip through, as the paper's item 111, is not compromised.
    p_items[data.by_item(ratios * (fast & counted)) > 0] = 1
    compared = not sample.own
    p_items[
        ~(compared & (baseline.timed > 0) & (timed > 0) & (not sample.baseline.from_sample))
    ] = np.nan
    easier, information = easier_by(sample.data, records.success, sample.data.scored)
    drift_z = easier * np.sqrt(information / (1 + information * items.intercept_sd**2))
    p_drift = np.where(
        compared & items.calibrated_scores & (information > 0), ndtr(-drift_z), np.nan
    )
    suspect = fast & counted & (data.correct | ~data.scored)
    return Counted(p_persons, p_items, p_drift, guessing, suspect)


def paired_t(rates: np.ndarray, baseline_rates: np.ndarray) -> PairedT | None:
    """Test whether items have more or fewer fast responses than in the baseline, two-sided."""
    differences = rates - baseline_rates
    if len(differences) < 3 or not differences.std():
        return None
    t = float(differences.mean() / differences.std(ddof=1) * np.sqrt(len(differences)))
    return PairedT(t, len(rates) - 1, float(2 * stdtr(len(rates) - 1, -abs(t))))


def _correlation(counts: np.ndarray, lengths: np.ndarray, among: np.ndarray) -> float:
    """Estimate a beta-binomial's correlation by moments, with the very highest counts pulled in."""
    counts, lengths = counts[among & (lengths > 1)], lengths[among & (lengths > 1)]
    if not counts.sum():
        return 0.0
    counts = np.minimum(
        counts, np.maximum(np.quantile(counts / lengths, 1 - RARE / 2) * lengths, 1)
    )
    rate = min(counts.sum() / lengths.sum(), 1 - RARE)
    excess = np.sum((counts - rate * lengths) ** 2) / (rate * (1 - rate)) - lengths.sum()
    return float(np.clip(excess / np.sum(lengths * (lengths - 1)), 0, 0.5))


def _beta_binomial_tail(
    count: np.ndarray, length: np.ndarray, rate: np.ndarray, correlation: float
) -> np.ndarray:
    """Return P(X >= count), summed from the upper end so that a tiny tail keeps its digits."""
    from scipy.stats import betabinom

    concentration, rate = 1 / max(correlation, 1e-7) - 1, np.clip(rate, 1e-9, 1 - 1e-9)
    a, b = rate[:, None] * concentration, (1 - rate[:, None]) * concentration
    counts = count[:, None] + np.arange(int((length - count).max()) + 1)
    return np.clip(betabinom.pmf(counts, length[:, None], a, b).sum(axis=1), SMALLEST_P, 1)


def excess_count_p(
    count: np.ndarray, exposure: np.ndarray, baseline: np.ndarray, baseline_exposure: np.ndarray
) -> np.ndarray:
    """Return the one-sided mid-p that a count's rate is above the baseline's.

    Given the sum of the two counts, the first is binomial with its share of the exposure.
    """
    share = exposure / np.maximum(exposure + baseline_exposure, 1e-12)
    return np.maximum(betainc(count + 0.5, baseline + 0.5, share), SMALLEST_P)


def _excess_over_bulk(z: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return one-sided p-values for z-scores, against their bulk if it is wider or higher."""
    if among.sum() < SEVERAL:
        return ndtr(-z)
    centre = max(float(np.median(z[among])), 0)
    return np.maximum(ndtr((centre - z) / max(robust_spread(z[among]), 1)), SMALLEST_P)
