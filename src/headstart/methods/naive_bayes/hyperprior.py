"""The posterior of one block's Dirichlet hyperprior, given each source's counts.

Each task's probabilities are Dirichlet(alpha * m). They integrate out, so only (m, alpha) is drawn.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from headstart.compute import Array
from headstart.methods.naive_bayes.diagnostics import effective_size, split_r_hat
from headstart.methods.naive_bayes.slice_sampling import GRID_START, GRID_STEP, dirichlet_chain

_BETAS = (0.4, 0.12)  # inverse temperatures of the chains that explore the tails
_TEMPERED_DRAWS = 64
_KEPT_DRAWS = 256
_THINNING = 2


class Draws(NamedTuple):
    """Weighted draws of alpha * m, shaped (levels, draws), and the chains' worst diagnostics."""

    parameters: Array
    weights: Array
    r_hat: float
    effective_size: float


class Curves:
    """Sums over sources of log(a (a + 1) ... (a + count - 1)), tabulated over log a.

    A step of the sampler then costs the same for two sources as for a million.
    """

    def __init__(self, counts: Array) -> None:
        self.counts = np.unique(counts)
        grid = np.exp(np.arange(GRID_START, np.log(self.counts[-1] + 1) + 11, GRID_STEP))
        after = grid + self.counts[:, None]
        slopes = GRID_STEP * grid * (digamma(after) - digamma(grid))
        self.rising = np.stack([gammaln(after) - gammaln(grid), slopes], axis=2)

    def of(self, counts: Array) -> Array:
        """From counts shaped (sources, levels): a curve per level, then one for their total."""
        columns = np.column_stack([counts, counts.sum(axis=1)])
        kinds, where = len(self.counts), np.searchsorted(self.counts, columns)
        where += np.arange(columns.shape[1]) * kinds
        tally = np.bincount(where.ravel(), None, columns.shape[1] * kinds).reshape(-1, kinds)
        used = tally.any(axis=0)
        return np.tensordot(tally[:, used].astype(float), self.rising[used], 1)


@dataclass(frozen=True)
class Sampler:
    """log alpha is normal around log `concentration`, with the deviation `spread`."""

    concentration: float
    spread: float
    chains: int
    draws: int

    def sample(self, curves: Array, base: Array, rng: np.random.Generator) -> Draws:
        """Tempered chains add draws from the tails, for tasks that contradict the sources."""

        def chain(beta: float, draws: int) -> tuple[Array, Array]:
            prior = np.log(self.concentration), float(self.spread)
            return dirichlet_chain(curves, base, prior, beta, 30 + 2 * len(base), draws, rng)

        chains = [chain(1.0, self.draws) for _ in range(self.chains)]
        logs, densities = map(np.array, zip(*chains, strict=True))
        log_alpha = np.log(np.exp(logs).sum(axis=2, keepdims=True))
        watched = np.concatenate([logs - log_alpha, log_alpha], axis=2)
        kept = np.linspace(0, densities.size - 1, min(_KEPT_DRAWS, densities.size)).astype(int)
        runs = [(logs.reshape(-1, len(base))[kept], densities.ravel()[kept])]
        for beta in _BETAS:
            tail, tail_densities = chain(beta, _THINNING * _TEMPERED_DRAWS)
            runs.append((tail[::_THINNING], tail_densities[::_THINNING]))
        logs, densities = map(np.concatenate, zip(*runs, strict=True))
        weights = _importance(densities, np.array([len(run[1]) for run in runs]))
        parameters = np.exp(logs.clip(-30, 30)).T
        return Draws(parameters, weights, split_r_hat(watched).max(), effective_size(watched).min())


def _importance(densities: Array, sizes: Array) -> Array:
    """Weights that turn draws at several temperatures into the posterior's.

    Each one's normalising constant is that consistent with all the draws (bridge sampling).
    """
    tempered = np.array([1.0, *_BETAS])[:, None] * (densities - densities.max())
    values, normalisers = np.exp(tempered), np.ones(len(sizes))
    for _ in range(25):
        proposal = (sizes / normalisers) @ values + 1e-300
        normalisers = values @ (1 / proposal)
    weights = values[0] / proposal
    return weights / weights.sum()
