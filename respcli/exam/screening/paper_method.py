"""The procedure of Qian et al. (2016): count fast responses, and compare with the baseline."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import betaln, gammaln, ndtr, ndtri, stdtr

from respcli.exam.screening.honest.drift import easier_by
from respcli.exam.screening.honest.persons import MIN_RESPONSES, Estimates
from respcli.exam.screening.honest.rapid_guessing import KNOWING_ODDS, guessing_ratios
from respcli.exam.screening.records import Records
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.significance import SMALLEST_P, excess_count_p, excess_over_bulk
from respcli.exam.screening.sources.source import PREKNOWLEDGE
from respcli.exam.screening.verdicts import Verdicts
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
        return (self.fast + 20 * overall) / (self.timed + 20)

    @property
    def accuracy(self) -> np.ndarray:
        """Each item's share of right answers among fast ones, likewise."""
        overall = (self.fast_correct.sum() + 1.4) / (self.fast.sum() + 2)
        return (self.fast_correct + 5 * overall) / (self.fast + 5)


def describe(records: Records, seen: Estimates) -> tuple[pl.DataFrame, list[float]]:
    """Count a baseline's fast responses at each threshold, and measure their overdispersion.

    Residuals are made out of sample by deleting each response from its item's mean and SD;
    otherwise a thinly calibrated item would look compromised in every later sample.
    """
    data = records.data
    timed = data.by_item(data.timed)
    n = np.maximum(timed, 3)[data.item]
    left_variance = np.maximum((n - seen.residual**2 * n / (n - 1)) / (n - 1), 0.25)
    deleted = seen.residual * n / (n - 1) / np.sqrt(left_variance)
    lengths = data.by_person(data.timed)
    fast_counts, correct_counts, dispersion = [], [], []
    for threshold in THRESHOLDS:
        fast = (deleted < -threshold) & ~records.censored
        fast_counts.append(data.by_item(fast))
        correct_counts.append(data.by_item(fast & data.correct))
        dispersion.append(_correlation(data.by_person(fast), lengths, ~seen.guessing))
    columns = {
        "baseline_timed": timed,
        "baseline_fast": np.transpose(fast_counts).tolist(),
        "baseline_fast_correct": np.transpose(correct_counts).tolist(),
    }
    return pl.DataFrame(columns), dispersion


def judge(sample: Sample, fast: np.ndarray, baseline: FastCounts) -> Verdicts:
    """Test each person's and each item's count of fast responses.

    Fast responses count against someone only if their accuracy is clearly that of the
    baseline's fast responses, and not that of blind guesses.
    """
    data, seen, items = sample.records.data, sample.estimates, sample.records.items
    count, length = data.by_person(fast), data.by_person(data.timed)
    rate = data.by_person(baseline.rate[data.item] * data.timed) / np.maximum(length, 1)
    p_persons = _beta_binomial_tail(count, length, rate, baseline.correlation)
    ratios = guessing_ratios(data, baseline.accuracy[data.item])
    # Fast responses without scores count as they are only if the baseline's had none either.
    judged_by_scores = items.calibrated_scores.any()
    in_doubt = data.by_person(ratios * fast) > -np.log(KNOWING_ODDS)
    guessing = seen.guessing | (in_doubt & (p_persons < 0.01) & judged_by_scores)
    p_persons = np.where(length >= MIN_RESPONSES, np.where(guessing, 1, p_persons), np.nan)

    counted = ~data.spread(guessing)
    count, timed = data.by_item(fast & counted), data.by_item(data.timed & counted)
    z = -ndtri(excess_count_p(count, timed, baseline.fast, baseline.timed))
    p_items = excess_over_bulk(z, timed > 0)
    # An item that many now skip through, as the paper's item 111, is not compromised.
    p_items[data.by_item(ratios * (fast & counted)) > 0] = 1
    compared = not sample.own
    p_items[
        ~(compared & (baseline.timed > 0) & (timed > 0) & (not sample.baseline.from_sample))
    ] = np.nan
    easier, information = easier_by(sample.data, seen.success, sample.data.scored)
    drift_z = easier * np.sqrt(information / (1 + information * items.intercept_sd**2))
    p_drift = np.where(
        compared & items.calibrated_scores & (information > 0), ndtr(-drift_z), np.nan
    )
    return Verdicts(
        persons={"evidence": -np.log10(p_persons), "p_value": p_persons},
        items={"evidence": -np.log10(p_items), "p_value": p_items, "drift_p": p_drift},
        finding=np.full(data.n_persons, PREKNOWLEDGE),
        strength=np.zeros(data.n_persons, bool),
        guessing=guessing,
        suspect=fast & counted & (data.correct | ~data.scored),
    )


def paired_t(rates: np.ndarray, baseline_rates: np.ndarray) -> PairedT | None:
    """Test whether items have more or fewer fast responses than in the baseline, two-sided."""
    differences = rates - baseline_rates
    if len(differences) < 3 or not differences.std():
        return None
    t = float(differences.mean() / differences.std(ddof=1) * np.sqrt(len(differences)))
    return PairedT(t, len(rates) - 1, float(2 * stdtr(len(rates) - 1, -abs(t))))


def _correlation(counts: np.ndarray, lengths: np.ndarray, among: np.ndarray) -> float:
    """Estimate a beta-binomial's correlation by moments, with the top 0.5% of counts pulled in."""
    counts, lengths = counts[among & (lengths > 1)], lengths[among & (lengths > 1)]
    if not counts.sum():
        return 0.0
    counts = np.minimum(counts, np.maximum(np.quantile(counts / lengths, 0.995) * lengths, 1))
    rate = min(counts.sum() / lengths.sum(), 0.99)
    excess = np.sum((counts - rate * lengths) ** 2) / (rate * (1 - rate)) - lengths.sum()
    return float(np.clip(excess / np.sum(lengths * (lengths - 1)), 0, 0.5))


def _beta_binomial_tail(
    count: np.ndarray, length: np.ndarray, rate: np.ndarray, correlation: float
) -> np.ndarray:
    """Return P(X >= count), summing the probabilities of each possible count."""
    concentration = 1 / max(correlation, 1e-7) - 1
    rate = np.clip(rate, 1e-9, 1 - 1e-9)
    a, b = rate * concentration, (1 - rate) * concentration
    rest = length - count
    term = np.exp(
        gammaln(length + 1)
        - gammaln(count + 1)
        - gammaln(rest + 1)
        + betaln(count + a, rest + b)
        - betaln(a, b)
    )
    total = term.copy()
    for step in range(int(rest.max())):
        k, left = count + step, np.maximum(rest - step, 0)
        term *= left / (k + 1) * (k + a) / (np.maximum(left - 1, 0) + b)
        total += term
    return np.where(count > 0, np.clip(total, SMALLEST_P, 1), 1.0)
