"""What sources' classes say about each task's: conditional tables, the gate and the network."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, gammaln

from headstart.compute import Array
from headstart.methods.knn.library import Library
from headstart.methods.knn.network import posteriors

_PRIOR_ODDS = 1 / 3
_STRUCTURE_LOG_ODDS = 3.0
_NETWORK_ROWS = 16.0  # how many labels the network's starting point is worth


@dataclass(frozen=True)
class Relabelling:
    """A batch of tasks' labelled rows, beside the class that each source gives them.

    `allowed` marks each task's classes, and `others` the sources that are not the task itself.
    `similarity` is the structural relatedness of each task and source, from -1 to 1.
    """

    library: Library
    owners: Array
    labels: Array
    predicted: Array
    allowed: Array
    others: Array
    similarity: Array
    threshold: float | None
    smoothing: float
    network: bool

    @cached_property
    def counts(self) -> Array:
        """Indexed by task, source, the source's class and the task's class."""
        counts = np.zeros((*self.others.shape, self.library.width, self.allowed.shape[1]))
        sources = np.arange(len(self.library))
        np.add.at(counts, (self.owners[:, None], sources, self.predicted, self.labels[:, None]), 1)
        return counts

    @cached_property
    def rates(self) -> Array:
        pseudocounts = (self.smoothing / 2 + 1e-9) * self.allowed
        return normalised(self.counts[:, 0].sum(axis=1) + pseudocounts)

    @cached_property
    def tables(self) -> Array:
        """P(task's class | source's class): the paper's CPDT, each of whose rows is a CPDC."""
        return normalised(self.counts + (self.smoothing + 1e-9) * self.rates[:, None, None])

    @cached_property
    def log_odds(self) -> Array:
        """The log Bayes factor for a task's class depending on a source's, plus similarity."""
        prior = 0.5 * self.allowed[:, None, None] + 1e-300

        def evidence(counts: Array) -> Array:
            total = prior.sum(axis=3)
            cells = (gammaln(prior + counts) - gammaln(prior)).sum(axis=3)
            return (cells + gammaln(total) - gammaln(total + counts.sum(axis=3))).sum(axis=2)

        factor = evidence(self.counts) - evidence(self.counts.sum(axis=2, keepdims=True))
        return factor + _STRUCTURE_LOG_ODDS * self.similarity

    @cached_property
    def accepted(self) -> Array:
        """By task, source and the source's class."""
        if self.threshold is None:
            passed = (self.log_odds > 1e-9)[..., None]
        else:
            squares = ((self.tables - self.rates[:, None, None]) ** 2).sum(axis=3)
            relatedness = squares / self.allowed.sum(axis=1)[:, None, None]
            passed = relatedness * (1 + self.similarity[..., None]) > self.threshold
        return passed & self.others[..., None] & (self.counts.sum(axis=3) > 0)

    @cached_property
    def trust(self) -> Array:
        """By task and source: the probability that they are related, or 1 under a threshold."""
        related = expit(self.log_odds + np.log(_PRIOR_ODDS)) if self.threshold is None else 1.0
        return np.where(self.accepted.any(axis=2), related, 0.0)

    def virtual_labels(self, tasks: Array, points: Array) -> tuple[Array, Array, Array]:
        """A `Labeller`: one virtual row per point, or none if the task accepts no source there."""
        pattern_of, patterns = self.library.patterns
        cases, entries = np.unique(
            tasks[:, None] * patterns.shape[0] + pattern_of[points], return_inverse=True
        )
        tasks, pattern = np.divmod(cases, patterns.shape[0])
        held = patterns[pattern].tocoo()
        case, (source, own) = held.row, np.divmod(held.col, self.library.width)
        kept = self.accepted[tasks[case], source, own]
        case, source, own = case[kept], source[kept], own[kept]
        n_sources = np.bincount(case, None, len(cases))
        labels = np.zeros((len(cases), self.rates.shape[1]))
        np.add.at(labels, case, self.tables[tasks[case], source, own] / n_sources[case, None])
        if self.network and n_sources.max() > 1:
            several = np.flatnonzero(n_sources > 1)
            observed = np.full((len(several), len(self.library)), -1, np.int16)
            merged = np.isin(case, several)
            observed[np.searchsorted(several, case[merged]), source[merged]] = own[merged]
            network = self.rates, self.conditionals, *self.library.tree[:2]
            labels[several] = posteriors(*network, tasks[several], observed)
        return entries.reshape(points.shape), labels, (n_sources > 0) * 1.0

    @cached_property
    def conditionals(self) -> Array:
        """P(source's class | its parent's class, task's class), in the layout of `posteriors`.

        Few labels cannot fill these. They start from each source's own table and from how sources
        agree on the inputs that they share, which is also what an unseen combination backs off to.
        """
        parents, _, lifts = self.library.tree
        frequency = normalised(self.counts.sum(axis=3) + 1e-9)[..., None]
        alone = normalised(self.tables * frequency + 1e-12, axis=2)
        start = normalised(alone[:, :, None] * lifts[..., None], axis=3)
        counts, sources = np.zeros(start.shape), np.arange(len(parents))
        above = np.where(parents >= 0, self.predicted[:, parents], 0)
        cells = self.owners[:, None], sources, above, self.predicted, self.labels[:, None]
        np.add.at(counts, cells, 1)
        counts[:, parents < 0] = 0
        return normalised(counts + _NETWORK_ROWS * start, axis=3)


def normalised(counts: Array, axis: int = -1) -> Array:
    return counts / counts.sum(axis=axis, keepdims=True)
