"""Doing better on items that are known to have leaked, or that could have, than on the others.

Both sets come from outside the responses, so scores count even at an ordinary pace.
"""

import numpy as np

from respcli.exam.hypotheses.accounts import Account, innocent, mean_ratio
from respcli.exam.hypotheses.burst import TAUGHT
from respcli.exam.hypotheses.likelihood import HASTES, RECALL, Observed, Style
from respcli.settings import in_parallel

#: The shares of a published list that a person might have learnt. Of a form, all but the first.
SHARES = (0.2, 0.55, 0.98)
#: An honest person may lose one of these shares of the other items, for lack of time or teaching.
LOST_SHARES = (0.25, 0.5)


def knowing_accounts(
    name: str, seen: Observed, items: np.ndarray, shares: tuple[float, ...] = SHARES
) -> list[Account]:
    """Return knowing these items, the same times from a clock, and failing some other items."""
    leaked, factors = 1.0 * items, (1, TAUGHT.factor, *HASTES[:-1])

    def by_times(style: Style) -> np.ndarray:
        return seen.twin(style, seen.timing(style, leaked)).total(seen.data, leaked)

    styles = [Style(factor, share) for share in shares for factor in factors]
    times = np.reshape(in_parallel(by_times, styles), (len(shares), len(factors), -1))
    scores = np.array([seen.by_scores(share * max(share, RECALL), leaked) for share in shares])
    lost = mean_ratio([seen.by_scores(share, 1 - leaked, 1 - leaked) for share in LOST_SHARES])
    clock = mean_ratio(np.concatenate(times))
    return [
        Account(name, mean_ratio(np.concatenate(times + scores[:, None])), guilt=1),
        innocent(mean_ratio(np.concatenate(times[:, 1:]))),
        # Someone who is lost on the other items may be slow on them too.
        innocent(lost + clock, caution=1),
    ]
