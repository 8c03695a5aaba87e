"""Rank-normalised R-hat and bulk effective sample size (Vehtari and others, 2021), for all coordinates at once.

ArviZ gives the same numbers, but compiles a helper for them anew in every process.
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata


def r_hat(draws: np.ndarray) -> np.ndarray:
    """The worse of the bulk's and the tails'. `draws` is chains by draws by coordinates."""
    folded = np.abs(draws - np.median(draws, axis=(0, 1)))
    variances = [_variances(_normal_halves(part)) for part in (draws, folded)]
    return np.sqrt(np.max([overall / within for within, overall in variances], axis=0))


def bulk_ess(draws: np.ndarray) -> np.ndarray:
    halves = _normal_halves(draws)
    chains, length, _ = halves.shape
    within, overall = _variances(halves)
    spectrum = np.abs(np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length, axis=1)) ** 2
    autocovariance = np.fft.irfft(spectrum.mean(axis=0), axis=0)[: length // 2 * 2] / length
    correlation = 1 - (within - autocovariance) / overall
    correlation[0] = 1
    # Geyer's rule: sums of neighbouring lags are positive and fall, so where they stop doing so it is noise.
    pairs = np.minimum.accumulate(correlation[::2] + correlation[1::2], axis=0).clip(0)
    return chains * length / np.maximum(2 * pairs.sum(axis=0) - 1, 1 / np.log10(chains * length))


def _normal_halves(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    ranks = rankdata(halves.reshape(-1, halves.shape[2]), axis=0)
    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(halves.shape)


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within a chain, and over all. The first has a floor, so that chains that never move are seen to disagree."""
    within = chains.var(axis=1, ddof=1).mean(axis=0) + 1e-12
    return within, within * (1 - 1 / chains.shape[1]) + chains.mean(axis=1).var(axis=0, ddof=1)
