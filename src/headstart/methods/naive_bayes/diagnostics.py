"""Whether chains have mixed. Draws are shaped (chains, draws, parameters)."""

import numpy as np
from scipy import fft

from headstart.compute import Array


def split_r_hat(draws: Array) -> Array:
    within, pooled = _variances(_halves(draws))
    return np.sqrt(pooled / within)


def effective_size(draws: Array) -> Array:
    """Autocorrelations are summed in pairs while those stay positive and fall (Geyer's rule)."""
    halves = _halves(draws)
    chains, length, _ = halves.shape
    within, pooled = _variances(halves)
    spectrum = fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length, axis=1)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=0)
    correlation = 1 - (within - fft.irfft(power, axis=0)[: length // 2 * 2] / length) / pooled
    pairs = np.minimum.accumulate(correlation[::2] + correlation[1::2]).clip(0)
    return chains * length / (2 * pairs.sum(axis=0) - 1).clip(1 / np.log10(chains * length + 10))


def _halves(draws: Array) -> Array:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, half : 2 * half]])


def _variances(chains: Array) -> tuple[Array, Array]:
    within = chains.var(axis=1, ddof=1).mean(axis=0) + 1e-300
    return within, within * (1 - 1 / chains.shape[1]) + chains.mean(axis=1).var(axis=0, ddof=1)
