"""Boosted trees as plain arrays, which need no LightGBM to save, load or evaluate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from headstart.compute import Array, kernel
from headstart.records import Record, Sizes, positions, require, stored

_FEW_ROWS = 6  # too few to hide the wait for each node behind the other rows


@dataclass(frozen=True)
class Forest(Record):
    """Complete binary trees in heap order. Tree `t` adds to output `t % outputs`.

    A shallow leaf is repeated across the places below it. The first of them `counts` its rows.
    """

    columns: Array = positions("columns", "trees", "splits", below=2**31)
    thresholds: Array = stored("thresholds", "trees", "splits", least=None)
    leaves: Array = stored("leaves", "trees", "leaves")
    outputs: int = stored("outputs")
    counts: Array = stored("counts", "trees", "leaves", dtype=np.int32, least=0)

    def check(self, sizes: Sizes) -> None:
        require(
            sizes["leaves"].bit_count() == 1 and sizes["splits"] == sizes["leaves"] - 1, "trees"
        )

    def require_shape(self, inputs: int, outputs: int) -> None:
        require(outputs == self.outputs and (self.columns < inputs).all(), "trees")

    def predict(self, matrix: Array) -> Array:
        depth = self.leaves.shape[1].bit_length() - 1
        descend = _predict_few if len(matrix) < _FEW_ROWS else _predict
        return descend(matrix, self.columns, self.thresholds, self.leaves, depth, self.outputs)


def from_lightgbm(dump: dict[str, Any], depth: int) -> Forest:
    trees, inner = dump["tree_info"], 2**depth - 1
    columns, thresholds = np.zeros((len(trees), inner), np.int32), np.zeros((len(trees), inner))
    leaves = np.zeros((len(trees), inner + 1))
    counts = np.zeros(leaves.shape, np.int32)

    def place(tree: int, node: dict[str, Any], at: int, levels: int) -> None:
        if "leaf_value" in node:
            first = ((at + 1) << levels) - 1 - inner
            leaves[tree, first : first + (1 << levels)] = node["leaf_value"]
            counts[tree, first] = node.get("leaf_count", 1)
        else:
            columns[tree, at], thresholds[tree, at] = node["split_feature"], node["threshold"]
            place(tree, node["left_child"], 2 * at + 1, levels - 1)
            place(tree, node["right_child"], 2 * at + 2, levels - 1)

    for tree, info in enumerate(trees):
        place(tree, info["tree_structure"], 0, depth)
    return Forest(columns, thresholds, leaves, dump["num_tree_per_iteration"], counts)


@kernel
def _predict(
    matrix: Array, columns: Array, thresholds: Array, leaves: Array, depth: int, outputs: int
) -> Array:
    """Rows descend a tree together, a level at a time, so that their loads overlap."""
    totals, nodes = np.zeros((len(matrix), outputs)), np.empty(64, np.uint32)
    for first in range(0, len(matrix), len(nodes)):
        block, sums = matrix[first : first + len(nodes)], totals[first : first + len(nodes)]
        for tree in range(len(leaves)):
            nodes[:] = 0
            for _ in range(depth):
                for row in range(len(block)):
                    node = nodes[row]
                    right = block[row, np.uint32(columns[tree, node])] > thresholds[tree, node]
                    nodes[row] = 2 * node + 1 + right
            output = tree % outputs
            for row in range(len(block)):
                sums[row, output] += leaves[tree, np.uint32(nodes[row] - columns.shape[1])]
    return totals


@kernel
def _predict_few(
    matrix: Array, columns: Array, thresholds: Array, leaves: Array, depth: int, outputs: int
) -> Array:
    """Here a row descends all the trees together."""
    totals, nodes = np.zeros((len(matrix), outputs)), np.empty(len(leaves), np.uint32)
    for row in range(len(matrix)):
        nodes[:] = 0
        for _ in range(depth):
            for tree in range(len(nodes)):
                node = nodes[tree]
                right = matrix[row, np.uint32(columns[tree, node])] > thresholds[tree, node]
                nodes[tree] = 2 * node + 1 + right
        for output in range(outputs):
            for tree in range(output, len(nodes), outputs):
                totals[row, output] += leaves[tree, np.uint32(nodes[tree] - columns.shape[1])]
    return totals
