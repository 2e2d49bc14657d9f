"""The sources' rows as distinct points, with one neighbour index that every task shares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.neighbors import NearestNeighbors

from headstart.compute import Array
from headstart.data.batch import Rows, starts_of
from headstart.encoding.design import Design
from headstart.methods.knn.neighbours import thin
from headstart.methods.knn.network import learn_tree
from headstart.methods.knn.search import OwnRows, fixed_labels, shared_votes
from headstart.records import Record, Sizes, positions, require, stored
from headstart.storage.tasks import check_rows

_SPACING_NEIGHBOURS = 32


def hashed(names: Array) -> Array:
    return pd.util.hash_array(names, categorize=False)


def relevance(points: Array, labels: Array, starts: Array) -> Array:
    """Each task's feature weights: the share of each term's variance that its labels explain."""
    tasks, classes = len(starts) - 1, labels.max(initial=0) + 1
    owners = np.repeat(np.arange(tasks), np.diff(starts))

    def explained(groups: Array, count: int) -> Array:
        rows = np.arange(len(groups))
        members = csr_array((np.ones(len(rows)), (groups, rows)), (count, len(rows)))
        return (members @ points) ** 2 / np.bincount(groups, None, count).clip(1)[:, None]

    by_class = explained(owners * classes + labels, tasks * classes).reshape(tasks, classes, -1)
    overall, squares = explained(owners, tasks), np.zeros((tasks, points.shape[1]))
    np.add.at(squares, owners, points**2)
    return (by_class.sum(axis=1) - overall).clip(0) / (squares - overall + 1e-9)


@dataclass(frozen=True)
class Library(Record):
    """The sources' rows. Sources are known by a hash, so that a forgotten id is not kept."""

    design: Design = stored("design")
    ids: Array = stored("ids", None, dtype=np.uint64, least=None)
    starts: Array = positions("starts", None, below=2**62)
    values: Array = stored("values", "rows", "features", dtype=np.float32, least=None)
    labels: Array = positions("labels", "rows", below="classes")
    even_density: bool = stored("even_density")

    def check(self, sizes: Sizes) -> None:
        require(len(self) and len(self.design), "sources")
        check_rows(self.starts, len(self), self.values, sizes)

    def label_sets_only(self) -> "Library":
        """One blank row per source and class: enough to tell which labels go together."""
        labels = np.nonzero(self.label_sets)[1].astype(np.int32)
        starts = starts_of(self.label_sets.sum(axis=1))
        values = np.zeros_like(self.values[: len(labels)])
        return Library(self.design, 0 * self.ids, starts, values, labels, False)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def label_sets(self) -> Array:
        """Which of the classes known at `fit` each source uses."""
        sets = np.zeros((len(self), self.labels.max() + 1), bool)
        sets[self.owners, self.labels] = True
        return sets

    @cached_property
    def local_labels(self) -> Array:
        """Each row's class, counted within its own source's label set."""
        return (self.label_sets.cumsum(axis=1) - 1)[self.owners, self.labels]

    @cached_property
    def width(self) -> int:
        """The most classes that any source has."""
        return int(self.label_sets.sum(axis=1).max())

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        hashes = Rows.unlabelled(self.values).fingerprints()
        _, firsts, point_of = np.unique(hashes, return_index=True, return_inverse=True)
        return self.design.expand(self.values[firsts]), point_of

    @cached_property
    def kept(self) -> Array:
        """The distinct points that become virtual rows."""
        points = self._distinct[0]
        if not self.even_density or len(points) <= _SPACING_NEIGHBOURS:
            return np.arange(len(points))
        distances, neighbours = NearestNeighbors().fit(points).kneighbors(None, _SPACING_NEIGHBOURS)
        return np.flatnonzero(thin(distances, neighbours, float(np.median(distances[:, 0]))))

    @cached_property
    def index(self) -> NearestNeighbors:
        return NearestNeighbors().fit(self._distinct[0][self.kept])

    @cached_property
    def pooled_counts(self) -> Array:
        """Each point's rows by class, whichever source they are from."""
        return self._tally(self.labels, self.label_sets.shape[1]).toarray()[self.kept]

    @cached_property
    def balanced_counts(self) -> Array:
        """The same, with a large source's rows counting for less."""
        sizes = np.diff(self.starts)
        weights = np.minimum(1.0, np.median(sizes) / sizes)[self.owners]
        return self._tally(self.labels, self.label_sets.shape[1], weights).toarray()[self.kept]

    @cached_property
    def incidence(self) -> csr_array:
        """Points by (source, class): 1 where that is the source's commonest class at the point."""
        tally = self._tally(self.owners * self.width + self.local_labels, len(self) * self.width)
        cells = tally.tocoo()
        point_source = cells.row.astype(np.int64) * len(self) + cells.col // self.width
        order = np.lexsort((-cells.data, point_source))
        best = order[np.unique(point_source[order], return_index=True)[1]]
        majority = csr_array((np.ones(len(best)), (cells.row[best], cells.col[best])), tally.shape)
        return majority[self.kept]

    @cached_property
    def patterns(self) -> tuple[Array, csr_array]:
        """Each point's pattern of incidence, and the patterns. A pattern needs only one label."""
        keys = np.random.default_rng(0).integers(2**40, size=self.incidence.shape[1])
        hashes = self.incidence @ keys
        _, firsts, pattern_of = np.unique(hashes, return_index=True, return_inverse=True)
        return pattern_of, self.incidence[firsts]

    @cached_property
    def tree(self) -> tuple[Array, Array, Array]:
        return learn_tree(self.incidence, len(self))

    @cached_property
    def feature_weights(self) -> Array:
        return relevance(self.design.expand(self.values), self.labels, self.starts)

    @cached_property
    def _classifiers(self) -> list[tuple[NearestNeighbors, Array]]:
        points, point_of = self._distinct
        classifiers = []
        for rows in map(slice, self.starts, self.starts[1:]):
            own, where = np.unique(point_of[rows], return_inverse=True)
            counts = np.zeros((len(own), self.width))
            np.add.at(counts, (where, self.local_labels[rows]), 1)
            classifiers.append((NearestNeighbors().fit(points[own]), counts))
        return classifiers

    def classify(self, points: Array, k: int) -> Array:
        """Each source's own kNN class for each point, shaped (points, sources)."""
        no_rows = OwnRows(points[:0], np.zeros(0, np.int32), np.zeros(2, np.int64))
        owners = np.zeros(len(points), np.int64)
        # A cap just above one leaves the vote alone, but gives a tie to the nearer rows.
        votes = (
            shared_votes(index, fixed_labels(counts), no_rows, points, owners, k, 1.001, self.width)
            for index, counts in self._classifiers
        )
        return np.column_stack([each.argmax(axis=1) for each in votes])

    def _tally(self, columns: Array, width: int, weights: Array | float = 1.0) -> csr_array:
        points, point_of = self._distinct
        shape = len(points), width
        return csr_array((np.ones(len(columns)) * weights, (point_of, columns)), shape)
