"""Votes of the k nearest rows, where rows have soft labels and ties share what is left of k."""

import math

import numpy as np

from headstart.compute import Array, kernel

TIE = 1e-6


@kernel
def vote(
    distances: Array,
    entries: Array,
    labels: Array,
    masses: Array,
    own_points: Array,
    own_labels: Array,
    own_starts: Array,
    queries: Array,
    owners: Array,
    wanted: Array,
    cap: float,
) -> tuple[Array, Array, Array]:
    """Each query's votes by class, the distance at which its `wanted` rows were found, and how
    many rows' evidence a vote is worth: over one where tied rows share it (Kish's sample size).

    Candidates are the task's own rows and some found elsewhere: those lie at `distances`, and
    `entries` points to their `labels` and `masses`. At distance d a row weighs min(cap, radius/d).
    """
    votes, radii = np.zeros((len(queries), labels.shape[1])), np.full(len(queries), np.inf)
    worth, found = np.ones(len(queries)), distances.shape[1]
    room = found + (np.diff(own_starts).max() if len(own_starts) > 1 else 0)
    gaps, mass = np.empty(room), np.ones(room)
    for query, task in enumerate(owners):
        first, count = own_starts[task], found + own_starts[task + 1] - own_starts[task]
        for at in range(found):
            gaps[at], mass[at] = distances[query, at], masses[entries[query, at]]
        for at in range(found, count):
            total = 0.0
            for j in range(queries.shape[1]):
                total += (own_points[first + at - found, j] - queries[query, j]) ** 2
            gaps[at] = math.sqrt(total)
        radius, inside, edge = -1.0, 0.0, 0.0
        while inside + edge < wanted[query]:
            nearest = np.inf
            for at in range(count):
                if radius + TIE < gaps[at] < nearest and mass[at] > 0:
                    nearest = gaps[at]
            if nearest == np.inf:
                break
            radius, inside, edge = nearest, inside + edge, 0.0
            for at in range(count):
                edge += mass[at] * (radius <= gaps[at] <= radius + TIE)
        if inside + edge >= wanted[query]:
            radii[query] = radius
            if edge > 0:
                worth[query] = wanted[query] / (inside + (wanted[query] - inside) ** 2 / edge)
        for at in range(count):
            if gaps[at] <= radius + TIE and mass[at] > 0:
                weight = mass[at] * min(cap, max((radius + TIE) / (gaps[at] + TIE), 1.0))
                if gaps[at] >= radius:
                    weight *= min(1.0, (wanted[query] - inside) / edge)
                if at >= found:
                    votes[query, own_labels[first + at - found]] += weight
                else:
                    for k in range(labels.shape[1]):
                        votes[query, k] += weight * labels[entries[query, at], k]
    return votes, radii, worth


@kernel
def thin(distances: Array, neighbours: Array, radius: float) -> Array:
    """Keep each point unless a kept one lies within the radius, which evens out the density."""
    kept = np.ones(len(neighbours), np.bool_)
    for point in range(len(kept)):
        for at, other in enumerate(neighbours[point]):
            if kept[point] and other > point and distances[point, at] < radius - TIE:
                kept[other] = False
    return kept


@kernel
def uncertain_and_apart(
    points: Array, starts: Array, entropy: Array, known: Array, known_starts: Array, wanted: int
) -> Array:
    """Each task's rows with the highest entropy times distance from those labelled or chosen."""
    chosen, done = np.empty(np.minimum(np.diff(starts), wanted).sum(), np.int64), 0
    for task in range(len(starts) - 1):
        own = points[starts[task] : starts[task + 1]]
        # Beyond the typical distance between rows, further is only more of an outlier.
        gaps = np.full(len(own), 1e-9 + ((own - own.sum(axis=0) / len(own)) ** 2).sum() / len(own))
        for row in range(known_starts[task], known_starts[task + 1]):
            gaps = np.minimum(gaps, ((own - known[row]) ** 2).sum(axis=1))
        for _ in range(min(wanted, len(own))):
            best = np.argmax(gaps * (entropy[starts[task] : starts[task + 1]] + 1e-9))
            gaps = np.minimum(gaps, ((own - own[best]) ** 2).sum(axis=1))
            chosen[done], gaps[best], done = starts[task] + best, -1.0, done + 1
    return chosen
