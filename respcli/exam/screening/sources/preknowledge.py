"""How much likelier each response is if the person knew the item beforehand.

A known item is answered rightly and faster by one of a few factors. The honest model it
is compared with includes stray fast responses at each item's own rate, and blind guesses
at the rate that the person's fast wrong answers show.
"""

from collections.abc import Callable

import numpy as np

from respcli.exam.screening.significance import mean_ratio
from respcli.exam.sittings import Sittings

#: How often knowing an item turns a wrong answer into a right one.
RECALL = 0.9
#: Each style of answering a known item: the factors on time it mixes, with residual widths.
STYLES = (
    ((1 / 2, 1.0),),
    ((1 / 3.5, 1.1),),
    ((1 / 9, 1.2), (1 / 27, 1.5)),
)
#: The shares of a test that a lone person might know.
BURST_SHARES = (0.02, 0.06, 0.18)
#: The shares of a published list of items that a person might have learnt.
LIST_SHARES = (0.2, 0.5, 0.9)
#: Rapid guessers skim, so they are right more often than a blind choice would be.
GUESSING_EDGE = 1.4
#: No baseline is large enough to show that stray fast responses are rarer than this.
LEAST_STRAY_RATE = 2e-4
_PRIOR_RESPONSES = 300.0


def time_ratios(
    z: np.ndarray, unit: np.ndarray, density: Callable[[np.ndarray], np.ndarray], use: np.ndarray
) -> np.ndarray:
    """Return each style's density of the residuals over the honest one, given its log."""
    z = z.astype(np.float32)
    honest = density(z)
    per_log_second = (1 / unit).astype(np.float32)
    ratios = np.zeros((len(STYLES), len(z)), np.float32)
    for row, style in zip(ratios, STYLES, strict=True):
        for factor, width in style:
            away = (z - float(np.log(factor)) * per_log_second) / width
            row += np.exp(np.clip(density(away) - honest, -40, 40)) / (width * len(style))
        row[~use] = 1
    return ratios


def score_ratio(data: Sittings, success: np.ndarray) -> np.ndarray:
    """Return how much likelier each score is on a known item."""
    if_right = 1 - RECALL + RECALL / np.maximum(success, data.chance)
    return np.where(data.scored, np.where(data.correct, if_right, 1 - RECALL), 1)


def stray_rates(data: Sittings, of_times: np.ndarray, use: np.ndarray) -> np.ndarray:
    """Estimate how often each item's wrong and right answers are far too fast, by EM."""
    stray = of_times[1:].mean(axis=0)
    count = data.by_cell(use)
    rates = np.full((data.n_items, 2), 0.003)
    for _ in range(8):
        found = data.by_cell(_posterior(rates.ravel()[data.cell], stray) * use)
        shared = found.sum(axis=0) / np.maximum(count.sum(axis=0), 1)
        rates = (found + _PRIOR_RESPONSES * shared) / (count + _PRIOR_RESPONSES)
    return np.maximum(rates, LEAST_STRAY_RATE)


def weigh_responses(
    data: Sittings, of_times: np.ndarray, success: np.ndarray, rates: np.ndarray, use: np.ndarray
) -> np.ndarray:
    """Combine times and scores into likelihood ratios: a row a style, a column a response."""
    stray = of_times[1:].mean(axis=0)
    rate = rates.astype(np.float32).ravel()[data.cell]
    lucky = np.minimum(GUESSING_EDGE * data.chance, 0.7)
    success = np.clip(success, data.chance, 0.99).astype(np.float32)
    by_luck = np.where(data.correct, lucky / success, (1 - lucky) / (1 - success))
    guessed = stray * by_luck

    wrong = use & data.scored & ~data.correct
    chances = np.maximum(data.by_person((1 - lucky) * use), 1)
    guessing = np.full(data.n_persons, 0.01, np.float32)
    for _ in range(4):
        found = data.by_person(_posterior(data.spread(guessing), guessed) * wrong)
        guessing = np.minimum(found / chances, 0.9)

    own = data.spread(guessing)
    honest = (1 - own) * (1 - rate + rate * stray) + own * guessed
    return of_times * np.where(use, score_ratio(data, success) / honest, 1).astype(np.float32)


def mixture(
    data: Sittings, ratios: np.ndarray, shares: tuple[float, ...], among: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Test whether each person knew some share of the items, in some style.

    Returns each person's log likelihood ratio, averaged over shares and styles, and each
    response's chance of being known under the person's likeliest share and style.
    """
    excess = ratios - 1 if among is None else (ratios - 1) * among
    logs = np.array([data.by_person(np.log1p(share * excess)) for share in shares], dtype=float)
    logs = logs.reshape(-1, data.n_persons)
    share, style = np.divmod(logs.argmax(axis=0), len(ratios))
    ratio = ratios[data.spread(style), np.arange(ratios.shape[1])]
    known = _posterior(data.spread(np.array(shares, np.float32)[share]), ratio)
    return mean_ratio(logs), known if among is None else known * among


def _posterior(prior: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    weighted = prior * ratio
    return weighted / (1 - prior + weighted)
