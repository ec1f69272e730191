"""Setting dishonest accounts of a record against innocent ones.

Every account is a likelihood ratio to the usual honest record. The dishonest ones are mixed with
weights fixed in advance, and the innocent ones by how common the sample shows them to be. The
ratio of the two mixtures is an e-value.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from respcli.exam.conventions import MANY

#: An innocent account counts as this many times as common as it is found to be. A clock can give
#: any times, so only scores stand against it, and their ratio takes few values and a long tail.
CAUTION = 10.0


@dataclass(frozen=True)
class Account:
    """An account with each record's log ratio.

    ``guilt`` is its weight among the dishonest accounts of its ``hypothesis``, and ``innocence``
    multiplies its prevalence among the innocent ones; a pattern may be either. It is ``presumed``
    of this many records before the sample is seen, which keeps a lone case possible.
    """

    hypothesis: str
    log_ratio: np.ndarray
    guilt: float = 0.0
    innocence: float = 0.0
    presumed: float = 1.0
    pattern: int | None = None


def innocent(log_ratio: np.ndarray, presumed: float = 1.0, caution: float = CAUTION) -> Account:
    """Return an account that accuses nobody."""
    return Account("", log_ratio, innocence=caution, presumed=presumed)


def mean_ratio(log_ratios: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """Return the log likelihood ratio for one of several equally likely alternatives."""
    return logsumexp(log_ratios, axis=0) - np.log(len(log_ratios))


def prevalences(log_ratios: np.ndarray, presumed: np.ndarray, usual: float = MANY) -> np.ndarray:
    """Return the share of records that each row of log ratios accounts for, by EM.

    So many records are ``presumed`` of each before the sample is seen, and so many ``usual``.
    """
    ratios = np.vstack([np.zeros(log_ratios.shape[1]), log_ratios])
    ratios = np.exp(ratios - ratios.max(axis=0))
    presumed = np.append(usual, presumed)
    counts = presumed
    for _ in range(20):
        counts = presumed + counts * (ratios @ (1 / (counts @ ratios)))
    return counts[1:] / counts.sum()


def weigh(accounts: Sequence[Account]) -> np.ndarray:
    """Return, for each account and record, the log of its guilt's part in the e-value."""
    ratios = np.array([each.log_ratio for each in accounts], float)
    shares = prevalences(ratios, np.array([each.presumed for each in accounts]))
    with np.errstate(divide="ignore"):
        guilt, innocence = np.log([[each.guilt, each.innocence] for each in accounts]).T
    rivals = logsumexp(ratios + (innocence + np.log(shares))[:, None], axis=0)
    return ratios + guilt[:, None] - np.logaddexp(0, rivals)
