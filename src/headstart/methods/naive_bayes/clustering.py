"""Group sources by their counts, and learn how many groups there are.

A source is scored under each group as a Dirichlet-multinomial around the mean of the group's
*other* members. Leaving it out stops extra groups from winning by overfitting.
"""

import numpy as np
from scipy.special import gammaln, logsumexp

from headstart.compute import Array

_MAX_GROUPS = 8
_ROUNDS = 12
_CONCENTRATIONS = np.geomspace(1, 1000, 8)


def find_groups(counts: Array, edges: Array, rng: np.random.Generator) -> Array:
    """Each source's group, from 0. `counts` is (sources, cells), in blocks cut at `edges`."""
    model = _GroupModel(counts, edges)
    best_score, best = model.refine(np.ones((len(counts), 1)))
    for groups in range(2, min(_MAX_GROUPS, len(counts) // 2) + 1):
        tries = [model.refine(start) for start in model.splits(best, rng)]
        score, membership = max(tries, key=lambda each: each[0])
        if score < best_score + np.log(len(counts)) * groups / 2:
            break
        best_score, best = score, membership
    return np.unique(best.argmax(axis=1), return_inverse=True)[1]


class _GroupModel:
    def __init__(self, counts: Array, edges: Array) -> None:
        self.counts, self.firsts, self.widths = counts, edges[:-1], np.diff(edges)
        self.totals = self._by_block(counts)
        # A source's rows are not independent evidence on its group's mean, so cap their weight.
        self.capped = counts * self._by_cell(20 / (20 + self.totals))
        overall = self._normalised(self.capped.sum(axis=0) + 1)
        self.pseudocounts = self._by_cell(self.widths) * overall
        self.alphas = np.outer(_CONCENTRATIONS, np.ones(len(self.widths)))

    def splits(self, membership: Array, rng: np.random.Generator) -> list[Array]:
        """Starting points with one more group: each group cut across its main direction."""
        points = np.sqrt(self._normalised(self.counts + self.pseudocounts))
        starts = []
        for group in range(membership.shape[1]):
            inside = membership[:, group] + 1e-9
            centred = (points - inside @ points / inside.sum()) * inside[:, None]
            direction = rng.normal(size=points.shape[1])
            for _ in range(10):
                direction = centred.T @ (centred @ direction)
                direction /= np.linalg.norm(direction) + 1e-300
            moved = membership[:, group] * (centred @ direction > 0)
            starts.append(np.column_stack([membership, moved]))
            starts[-1][:, group] -= moved
        return starts

    def refine(self, membership: Array) -> tuple[float, Array]:
        for _ in range(_ROUNDS):
            others = (membership.T @ self.capped)[:, None] - membership.T[..., None] * self.capped
            means = self._normalised(others.clip(0) + self.pseudocounts)
            own = np.einsum("tg,gtc->tc", membership, means)
            fits = [self._log_likelihood(own, alpha) for alpha in self.alphas]
            alpha = _CONCENTRATIONS[np.sum(fits, axis=1).argmax(axis=0)]
            sizes = (membership.sum(axis=0) - membership).clip(0) + 1 / membership.shape[1]
            joint = self._log_likelihood(means, alpha).sum(axis=2).T + np.log(sizes / len(sizes))
            evidence = logsumexp(joint, axis=1, keepdims=True)
            change = np.exp(joint - evidence) - membership
            membership = membership + 0.8 * change
            if abs(change).max() < 0.05:
                break
        return float(evidence.sum()), membership

    def _log_likelihood(self, means: Array, alpha: Array) -> Array:
        mass = means * self._by_cell(alpha)
        cells = self._by_block(gammaln(mass + self.counts) - gammaln(mass))
        return cells + gammaln(alpha) - gammaln(alpha + self.totals)

    def _normalised(self, cells: Array) -> Array:
        return cells / self._by_cell(self._by_block(cells))

    def _by_block(self, cells: Array) -> Array:
        return np.add.reduceat(cells, self.firsts, axis=-1)

    def _by_cell(self, blocks: Array) -> Array:
        return np.repeat(blocks, self.widths, axis=-1)
