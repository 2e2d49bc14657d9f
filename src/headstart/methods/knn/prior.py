"""Condition and predict for kNN: with virtual rows, with the sources pooled, or with neither."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.core.contracts import Posterior, Prior
from headstart.data.batch import Batch
from headstart.encoding.schema import Schema
from headstart.methods.knn.library import Library, hashed, relevance
from headstart.methods.knn.search import OwnRows, fixed_labels, own_votes, shared_votes
from headstart.methods.knn.tables import Relabelling, normalised
from headstart.outcomes.classes import Classes
from headstart.records import Sizes, require, stored

_VIRTUAL_SHARE = 0.7  # below 1, so that a task's own rows always keep part of the vote


@dataclass(frozen=True)
class NeighbourPrior(Prior):
    """`use` is "virtual", "pooled" or "none". A `chosen` k shrinks for a task's few own rows."""

    tag = "knn"
    rated: ClassVar[bool] = False

    library: Library = stored("library")
    use: str = stored("use")
    classes: int = stored("classes")
    k: int = stored("k", least=1, below=2**63)
    chosen: bool = stored("chosen")
    smoothing: float = stored("smoothing", least=0)
    cap: float = stored("cap", least=1, default=1.0)
    threshold: float | None = stored("threshold", least=0, default=None)
    network: bool = stored("network", default=True)
    structural: float = stored("structural", least=0, below=2, default=0.0)

    def check(self, sizes: Sizes) -> None:
        require(self.classes == sizes["classes"], "classes")
        require(self.use in ("virtual", "pooled", "none"), "use")

    def condition(self, labelled: Batch) -> "NeighbourPosterior":
        return NeighbourPosterior(self, labelled)

    def costs(self) -> tuple[int, int]:
        sources = len(self.library) if self.use == "virtual" else 0
        row_cost = len(self.library.design) + self.classes + sources // 8
        return row_cost, 4 * sources * self.library.width**2 * self.classes

    def with_classes(self, count: int) -> "NeighbourPrior":
        return replace(self, classes=count)


@dataclass(frozen=True)
class RatedPrior(NeighbourPrior):
    """What `fit` learns. Tied sources' rows all count as evidence against the smoothing, which
    for a task without labels is towards the sources' class rates, not even ones.
    """

    tag = "rated knn"
    rated = True


@dataclass(frozen=True)
class NeighbourPosterior(Posterior):
    prior: NeighbourPrior
    labelled: Batch

    def predict(self, query: Batch) -> Array:
        prior, owners = self.prior, query.owners
        points, sizes = prior.library.design.expand(query.values), self.labelled.sizes
        k = np.where(prior.chosen, np.minimum(prior.k, np.ceil(np.sqrt(sizes))), prior.k)
        votes = own_votes(self.own, points, owners, k[owners], prior.cap, prior.classes)
        pooled = (sizes == 0) if prior.use == "virtual" else np.full(len(k), prior.use == "pooled")
        if len(rows := np.flatnonzero(pooled[owners])):
            votes[rows] = self._pooled_votes(points[rows], owners[rows])
        if prior.use == "virtual" and sizes.any():
            share = self.relabelling.trust.max(axis=1)
            share = (share if prior.threshold is not None else _VIRTUAL_SHARE * share)[owners, None]
            if len(rows := np.flatnonzero(share)):
                virtual = self._virtual_votes(points[rows], owners[rows])
                votes[rows] *= (virtual.sum(axis=1) / votes[rows].sum(axis=1))[:, None]
                votes[rows] += share[rows] * (virtual - votes[rows])
        counts = self.label_counts.copy()
        if prior.rated and (unlabelled := pooled & (sizes == 0)).any():
            counts[unlabelled] = self._source_counts.sum(axis=0)
        base_rates = normalised(counts + self.allowed)
        votes = votes * self.allowed[owners] + (prior.smoothing + 1e-300) * base_rates[owners]
        return normalised(votes)

    def explain(self, schema: Schema, outcome: Classes) -> pd.DataFrame:
        """With virtual rows, each source's table; `source` and `parent` hold hashes of ids."""
        classes = outcome.values
        if self.prior.use != "virtual":
            return pd.DataFrame({"class": classes, "labels": self.label_counts[0].astype(int)})
        library, found = self.prior.library, self.relabelling
        source, theirs, ours = np.nonzero(
            library.label_sets[..., None] & self.allowed[0] & found.others[0, :, None, None]
        )
        local = (library.label_sets.cumsum(axis=1) - 1)[source, theirs]
        parent = library.tree[0][source]
        labelled = bool(self.labelled.sizes[0])
        table = found.tables[0, source, local, ours] if labelled else 1.0 * (theirs == ours)
        return pd.DataFrame(
            {
                "source": library.ids[source],
                "source_class": classes[theirs],
                "class": classes[ours],
                "probability": table,
                "accepted": found.accepted[0, source, local] | (not labelled),
                "trust": found.trust[0, source] if labelled else 1.0,
                "parent": np.where(parent >= 0, library.ids[parent], np.uint64(0)),
            }
        )

    @cached_property
    def own(self) -> OwnRows:
        rows = self.labelled
        if self.prior.use == "pooled":
            rows = rows.where(~rows.rows.learned)
        return OwnRows(self.prior.library.design.expand(rows.values), rows.codes, rows.starts)

    @cached_property
    def label_counts(self) -> Array:
        counts = np.zeros((len(self.labelled), self.prior.classes))
        np.add.at(counts, (self.labelled.owners, self.labelled.codes), 1)
        return counts

    @cached_property
    def allowed(self) -> Array:
        """A task's classes: its own, and those of any source that shares one of them."""
        used, sets = self.label_counts > 0, self.prior.library.label_sets
        sets = np.unique(np.pad(sets, ((0, 0), (0, self.prior.classes - sets.shape[1]))), axis=0)
        if sets.sum(axis=1).max() == 1:  # sources of one class each say nothing about label sets
            sets = np.ones_like(sets[:1])
        overlapping = (used @ sets.T) | ~used.any(axis=1, keepdims=True)
        return used | (overlapping @ sets)

    @cached_property
    def relabelling(self) -> Relabelling:
        prior, library, own = self.prior, self.prior.library, self.own
        similarity = np.zeros((len(self.labelled), len(library)))
        if prior.structural:
            similarity = prior.structural * _correlations(relevance(*own), library.feature_weights)
        return Relabelling(
            library,
            self.labelled.owners,
            own.labels,
            library.classify(own.points, prior.k),
            self.allowed,
            hashed(self.labelled.names)[:, None] != library.ids,
            similarity,
            prior.threshold,
            prior.smoothing,
            prior.network,
        )

    @cached_property
    def _source_counts(self) -> Array:
        prior, library = self.prior, self.prior.library
        counts = library.pooled_counts if prior.use == "pooled" else library.balanced_counts
        return np.pad(counts, ((0, 0), (0, prior.classes - counts.shape[1])))

    def _pooled_votes(self, points: Array, owners: Array) -> Array:
        prior, library, label = self.prior, self.prior.library, fixed_labels(self._source_counts)
        query = points, owners, prior.k, prior.cap, prior.classes
        return shared_votes(library.index, label, self.own, *query, count_ties=prior.rated)

    def _virtual_votes(self, points: Array, owners: Array) -> Array:
        prior, library, found = self.prior, self.prior.library, self.relabelling
        accepted = found.accepted[np.unique(owners)].reshape(-1, library.incidence.shape[1])
        usable = np.median(accepted @ library.incidence.sum(axis=0)) / library.incidence.shape[0]
        query = points, owners, prior.k, prior.cap, prior.classes, max(usable, 0.01)
        return shared_votes(library.index, found.virtual_labels, self.own, *query)


def _correlations(one: Array, other: Array) -> Array:
    """Between rows of feature weights. The first term is the intercept, which has none."""

    def standardised(weights: Array) -> Array:
        centred = weights - weights.sum(axis=1, keepdims=True) / max(weights.shape[1], 1)
        return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9)

    return standardised(one[:, 1:]) @ standardised(other[:, 1:]).T
