"""Knowing nearly every item, which leaves no item standing out but pace and score together."""

import numpy as np
from scipy.special import betaln, log_ndtr

from respcli.exam.conventions import DEGREES
from respcli.exam.hypotheses.accounts import Account, innocent, mean_ratio
from respcli.exam.hypotheses.burst import TAUGHT
from respcli.exam.hypotheses.likelihood import HASTES, RECALL, Observed
from respcli.exam.null.sample import Sample

#: How many SDs faster someone who knows only part of a form might be.
SHIFTS = (2.0, 3.0, 4.0, 6.0)


def fast_pace(z: np.ndarray) -> np.ndarray:
    """Return the log ratio for being some SDs faster than one's ability predicts."""
    z = np.minimum(z, SHIFTS[-1])
    faster = mean_ratio(-((z - np.array(SHIFTS)[:, None]) ** 2) / 2) - np.log(2 * np.pi) / 2
    return np.nan_to_num(faster - _honest(z, np.ones(1)))


def form_accounts(sample: Sample, seen: Observed) -> list[Account]:
    """Return knowing the form in haste, that haste from a clock, and those scores from a school."""
    haste, error, sd = sample.pace
    sd, counted = np.hypot(sd, error), 1.0 * ~sample.records.pilot
    by_scores = mean_ratio([seen.by_scores(given, counted) for given in (RECALL**2, RECALL**0.5)])
    # Knowing a form takes any share of the time in the range of HASTES, evenly in its log.
    evenly = log_ndtr((haste + np.log(HASTES[0])) / sd) - np.log(np.log(HASTES[0] / HASTES[-1]))
    by_pace = np.nan_to_num(evenly - _honest(haste, sd))
    # A good school saves half the log time that teaching does on a topic, give or take as much.
    saved = np.log(TAUGHT.factor) / 2
    schooled = _honest(haste + saved, np.hypot(sd, saved)) - _honest(haste, sd)
    return [
        Account("form", by_pace + by_scores, guilt=1),
        innocent(by_pace, caution=1),
        innocent(np.nan_to_num(schooled) + by_scores, caution=1),
    ]


def _honest(haste: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Return the log density of Student's t."""
    kernel = -(DEGREES + 1) / 2 * np.log1p((haste / sd) ** 2 / DEGREES)
    return kernel - betaln(DEGREES / 2, 1 / 2) - np.log(np.sqrt(DEGREES) * sd)
