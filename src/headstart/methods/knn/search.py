"""Nearest-neighbour votes over a shared index and each task's own rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from headstart.compute import Array
from headstart.data.batch import CHUNK_COST
from headstart.methods.knn.neighbours import TIE, vote

# From (tasks, points found) to where each is in the soft labels, those labels, and their masses.
Labeller = Callable[[Array, Array], tuple[Array, Array, Array]]


class OwnRows(NamedTuple):
    points: Array
    labels: Array
    starts: Array


def fixed_labels(counts: Array) -> Labeller:
    """Each point stands for the rows that were counted there, with their own labels."""
    masses = counts.sum(axis=1)
    labels = counts / masses[:, None]
    return lambda _, found: (found, labels, masses)


def own_votes(
    own: OwnRows, queries: Array, owners: Array, wanted: Array, cap: float, classes: int
) -> Array:
    nothing = np.zeros((len(queries), 0))
    found = nothing, nothing.astype(np.int64), np.zeros((0, classes)), np.zeros(0)
    return vote(*found, *own, queries, owners, wanted.astype(float), cap)[0]


def shared_votes(
    index: NearestNeighbors,
    label: Labeller,
    own: OwnRows,
    queries: Array,
    owners: Array,
    k: int,
    cap: float,
    classes: int,
    usable: float = 1.0,
    count_ties: bool = False,
) -> Array:
    """A task may accept only a `usable` share of the points, so fetch more until each is sure.

    Votes add up to `k`, or with `count_ties` to the number of rows that they are worth.
    """
    votes, pending = np.zeros((len(queries), classes)), np.arange(len(queries))
    count = int(k + 1 if usable >= 1 else (k + 2 * k**0.5) / usable)
    while len(pending):
        count, unsure = min(count, index.n_samples_fit_), []
        chunks = min(len(pending), 1 + len(pending) * count // CHUNK_COST)
        for rows in np.array_split(pending, chunks):
            distances, found = index.kneighbors(queries[rows], count)
            labelled = label(owners[rows], found)
            asked = queries[rows], owners[rows], np.full(len(rows), float(k))
            votes[rows], radii, worth = vote(distances, *labelled, *own, *asked, cap)
            if count_ties:
                votes[rows] *= worth[:, None]
            unsure.append(rows[distances[:, -1] <= radii + TIE])
        pending = np.concatenate(unsure) if count < index.n_samples_fit_ else pending[:0]
        count *= 4
    return votes
