"""Rank-normalised R-hat and effective sample sizes (Vehtari et al., 2021).

Draws have shape (chains, draws, parameters). All parameters are handled at once,
because a calibration has thousands of them.
"""

import numpy as np
from scipy import fft
from scipy.special import ndtri

from respcli.settings import in_parallel

#: Parameters handled at a time, which keeps the work in the processor's cache.
_BATCH = 64


def r_hat(draws: np.ndarray) -> np.ndarray:
    """Return the larger of the bulk and the folded rank-normalised split R-hat."""
    return diagnose(draws)[0]


def ess_bulk(draws: np.ndarray) -> np.ndarray:
    """Return the effective sample size of the rank-normalised draws."""
    return _ess(_normal_scores(_split(draws)))


def ess_tail(draws: np.ndarray) -> np.ndarray:
    """Return the smaller effective sample size of the 5% and the 95% quantile."""
    cuts = np.quantile(draws, [0.05, 0.95], axis=(0, 1))
    return np.fmin(*(_ess(_split(draws <= cut).astype(np.float32)) for cut in cuts))


def diagnose(draws: np.ndarray) -> np.ndarray:
    """Return :func:`r_hat`, :func:`ess_bulk` and :func:`ess_tail` as rows."""

    def batch(first: int) -> np.ndarray:
        part = draws[..., first : first + _BATCH]
        halves = _split(part)
        scores = _normal_scores(halves)
        r_hat = np.maximum(_r_hat(scores), _folded_r_hat(halves))
        return np.stack([r_hat, _ess(scores), ess_tail(part)])

    return np.hstack([np.empty((3, 0)), *in_parallel(batch, range(0, draws.shape[2], _BATCH))])


def _split(draws: np.ndarray) -> np.ndarray:
    """Cut each chain in two; the result has shape (parameters, half-chains, draws)."""
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    return np.ascontiguousarray(halves.transpose(2, 0, 1))


def _normal_scores(halves: np.ndarray) -> np.ndarray:
    """Replace draws by the normal quantiles of their ranks; ties share their mean rank."""
    size = halves.shape[1] * halves.shape[2]
    flat = halves.reshape(len(halves), size)
    order = np.argsort(flat, axis=1)
    rises = np.diff(np.take_along_axis(flat, order, axis=1), axis=1) != 0
    edge, place = np.ones((len(flat), 1), bool), np.arange(size, dtype=np.int32)
    first = np.maximum.accumulate(np.where(np.hstack([edge, rises]), place, 0), axis=1)
    last = np.where(np.hstack([rises, edge]), place, size)[:, ::-1]
    last = np.minimum.accumulate(last, axis=1)[:, ::-1]
    by_half_rank = ndtri((np.arange(2 * size - 1) / 2 + 1 - 3 / 8) / (size + 1 / 4))
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, by_half_rank[first + last], axis=1)
    return scores.reshape(halves.shape)


def _folded_r_hat(halves: np.ndarray) -> np.ndarray:
    """Rank by distance from the middle two draws: from the median, rounding would part them."""
    middle = halves.shape[1] * halves.shape[2] // 2
    flat = np.partition(halves.reshape(len(halves), 2 * middle), [middle - 1, middle], axis=1)
    lower, upper = (flat[:, place, None, None] for place in (middle - 1, middle))
    return _r_hat(_normal_scores(np.maximum(lower - halves, halves - upper)))


def _r_hat(halves: np.ndarray) -> np.ndarray:
    length = halves.shape[2]
    within = halves.var(axis=2, ddof=1).mean(axis=1)
    between = halves.mean(axis=2).var(axis=1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt((length - 1) / length + between / within)


def _ess(halves: np.ndarray) -> np.ndarray:
    """Sum autocorrelations over Geyer's initial monotone sequence of pairs."""
    _, chains, length = halves.shape
    means = halves.mean(axis=2, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft((halves - means).astype(np.float32), padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, padded)[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    total = covariance[:, :1] + means.var(axis=1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = 1 - (within - covariance) / total
    correlation[:, 0] = 1
    usable = (length - 2) // 2 * 2
    pairs = correlation[:, 0:usable:2] + correlation[:, 1:usable:2]
    positive = np.logical_and.accumulate(pairs > 0, axis=1)
    summed = np.where(positive, np.minimum.accumulate(pairs, axis=1), 0).sum(axis=1)
    next_even = correlation[np.arange(len(halves)), 2 * positive.sum(axis=1)]
    size = chains * length
    time = np.maximum(2 * summed - 1 + np.maximum(next_even, 0), 1 / np.log10(size))
    return size / time
