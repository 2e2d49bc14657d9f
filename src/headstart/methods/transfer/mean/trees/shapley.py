"""Shapley values of a forest's inputs (Lundberg's path-dependent TreeSHAP), a leaf at a time."""

from typing import NamedTuple

import numpy as np

from headstart.compute import Array, kernel
from headstart.methods.transfer.mean.trees.forest import Forest


class Paths(NamedTuple):
    """For each leaf: its value, its output, and the distinct columns that lead to it, then -1.

    `bounds` has the range of each column that a row needs, and the share of rows that its splits
    let through.
    """

    values: Array
    outputs: Array
    columns: Array
    bounds: Array


def paths_of(forest: Forest) -> Paths:
    width = forest.leaves.shape[1]
    depth, leaves = width.bit_length() - 1, []

    def descend(tree: int, node: int, first: int, size: int, path: dict) -> None:
        if not np.ptp(forest.leaves[tree, first : first + size]):
            return leaves.append((forest.leaves[tree, first], tree % forest.outputs, path))
        column, cut, half = forest.columns[tree, node], forest.thresholds[tree, node], size // 2
        low, high, share = path.get(column, (-np.inf, np.inf, 1.0))
        counts = forest.counts[tree, first : first + size]
        left = counts[:half].sum() / max(counts.sum(), 1)
        below, above = (
            (low, min(high, cut), share * left),
            (max(low, cut), high, share * (1 - left)),
        )
        descend(tree, 2 * node + 1, first, half, path | {column: below})
        descend(tree, 2 * node + 2, first + half, half, path | {column: above})

    for tree in range(len(forest.leaves)):
        descend(tree, 0, 0, width, {})
    columns, bounds = np.full((len(leaves), depth), -1), np.zeros((len(leaves), depth, 3))
    for at, (_, _, path) in enumerate(leaves):
        if path:
            columns[at, : len(path)], bounds[at, : len(path)] = list(path), list(path.values())
    values, outputs = np.array([leaf[:2] for leaf in leaves]).reshape(-1, 2).T
    return Paths(values.copy(), outputs.astype(np.int64), columns, bounds)


def shapley_values(paths: Paths, matrix: Array, outputs: int) -> Array:
    """Shaped (rows, columns, outputs). They sum to a row's output less the mean output."""
    nodes, masses = np.polynomial.legendre.leggauss(paths.columns.shape[1] // 2 + 1)
    by_column = np.ascontiguousarray(matrix.T)
    return _shapley(by_column, *paths, outputs, (nodes + 1) / 2, masses / 2).transpose(2, 0, 1)


@kernel
def _shapley(
    by_column: Array,
    values: Array,
    outputs: Array,
    columns: Array,
    bounds: Array,
    output_count: int,
    nodes: Array,
    masses: Array,
) -> Array:
    """A leaf's share depends only on which of its conditions a row meets, so it is tabulated.

    It is the integral of a polynomial (Owen's multilinear extension), for which the nodes suffice.
    """
    rows, depth = by_column.shape[1], columns.shape[1]
    found, met = np.zeros((len(by_column), output_count, rows)), np.empty(rows, np.int64)
    table, known = np.empty((1 << depth, depth)), np.empty(1 << depth, np.bool_)
    for leaf in range(len(values)):
        used = (columns[leaf] >= 0).sum()
        met[:], known[:] = 0, False
        for i in range(used):
            cells, low, high = by_column[columns[leaf, i]], bounds[leaf, i, 0], bounds[leaf, i, 1]
            for row in range(rows):
                met[row] |= ((cells[row] > low) & (cells[row] <= high)) << i
        for pattern in met:
            if known[pattern]:
                continue
            known[pattern] = True
            for i in range(used):
                total = 0.0
                for at in range(len(nodes)):
                    product = masses[at]
                    for j in range(used):
                        gain = (pattern >> j & 1) - bounds[leaf, j, 2]
                        product *= gain if j == i else bounds[leaf, j, 2] + nodes[at] * gain
                    total += product
                table[pattern, i] = values[leaf] * total
        for i in range(used):
            sums = found[columns[leaf, i], outputs[leaf]]
            for row in range(rows):
                sums[row] += table[met[row], i]
    return found
