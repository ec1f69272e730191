"""Strengths and weaknesses that many persons share: topics, teaching, a second dimension."""

import numpy as np

from respcli.exam.audit.sittings import Sittings
from respcli.exam.screening.honest.components import component_scores, fit_components

#: A pattern of right and wrong that only this many persons show is theirs, and no topic.
LARGEST_RING = 7


def success_given_topics(data: Sittings, success: np.ndarray, use: np.ndarray) -> np.ndarray:
    """Move each chance of success by what the person shares with many others in the sample.

    Topics are principal components of the score residuals. They are fitted again without the few
    persons who stand furthest out on each, so that a ring is not explained by itself.
    """
    unit = np.sqrt(success * (1 - success) + 0.05)
    z = (data.correct - success) / unit
    loadings = fit_components(data, z, use)
    if loadings.size:
        furthest = np.argsort(-np.abs(component_scores(data, z, use, loadings)), axis=0)
        others = np.ones(data.n_persons, bool)
        others[furthest[:LARGEST_RING]] = False
        loadings = fit_components(data, z, use & data.spread(others))
    if not loadings.size:
        return success
    return success + unit * data.inner(component_scores(data, z, use, loadings), loadings)
