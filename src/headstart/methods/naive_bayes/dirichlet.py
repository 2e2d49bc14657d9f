"""Condition stored draws of Dirichlet hyperpriors on each task's own counts.

Cells are the levels of all blocks, end to end: block `b` owns `edges[b]` up to `edges[b + 1]`. A
row is the cell that it falls in for each of a few blocks, with -1 for none.
"""

import math

import numpy as np

from headstart.compute import Array, kernel


@kernel
def reweight(
    parameters: Array,
    totals: Array,
    weights: Array,
    block_of: Array,
    cells: Array,
    learned: Array,
    starts: Array,
    learned_evidence: bool,
) -> tuple[Array, Array, Array]:
    """Each task's counts, its weights on each block's draws, and its log evidence.

    The draws already reflect `learned` rows, which must not reweight them a second time. Without
    `learned_evidence` those rows are only counted, which is far quicker.
    """
    tasks, (blocks, draws) = len(starts) - 1, weights.shape
    counts, evidence = np.zeros((tasks, len(block_of))), np.zeros(tasks)
    own = np.empty((tasks, blocks, draws))
    for task in range(tasks):
        seen = np.zeros(blocks)
        for wanted in (True, False):
            for block in range(blocks):
                for draw in range(draws):
                    own[task, block, draw] = weights[block, draw]
            for row in range(starts[task], starts[task + 1]):
                for cell in cells[row]:
                    if cell < 0 or learned[row] != wanted:
                        continue
                    block, predictive = block_of[cell], 0.0
                    here, total, weight = counts[task, cell], seen[block], own[task, block]
                    counts[task, cell], seen[block] = here + 1, total + 1
                    if wanted and not learned_evidence:
                        continue
                    for draw in range(draws):
                        weight[draw] *= (parameters[cell, draw] + here) / (
                            totals[block, draw] + total
                        )
                        predictive += weight[draw]
                    for draw in range(draws):
                        weight[draw] *= 1.0 / predictive
                    evidence[task] += math.log(predictive)
    return counts, own, evidence


@kernel
def moments(
    parameters: Array, totals: Array, edges: Array, counts: Array, weights: Array
) -> tuple[Array, Array]:
    """The posterior mean of each task's probability for each cell, and of its square."""
    means, squares = np.zeros(counts.shape), np.zeros(counts.shape)
    first, second = np.empty(totals.shape[1]), np.empty(totals.shape[1])
    for task in range(len(counts)):
        for block in range(len(totals)):
            seen = counts[task, edges[block] : edges[block + 1]].sum()
            for draw in range(len(first)):
                first[draw] = weights[task, block, draw] / (totals[block, draw] + seen)
                second[draw] = first[draw] / (totals[block, draw] + seen + 1)
            for cell in range(edges[block], edges[block + 1]):
                means[task, cell], squares[task, cell] = _sums(
                    parameters[cell], counts[task, cell], first, second
                )
    return means, squares


@kernel
def _sums(parameters: Array, count: float, first: Array, second: Array) -> tuple[float, float]:
    mean = square = 0.0
    for draw in range(len(first)):
        mass = parameters[draw] + count
        mean, square = mean + mass * first[draw], square + mass * (mass + 1) * second[draw]
    return mean, square


@kernel
def draw_log_rates(
    rates: Array, wanted: Array, parameters: Array, edges: Array, counts: Array, weights: Array
) -> None:
    """Fill `rates` (tasks, cells, draws) where `wanted`. Each task restarts the random stream."""
    for task in range(len(counts)):
        np.random.seed(0)  # noqa: NPY002  numba keeps this state per thread, apart from NumPy's
        for block in range(len(edges) - 1):
            cumulative = np.cumsum(weights[task, block])
            for draw in np.flatnonzero(wanted[task]):
                uniform = np.random.random() * cumulative[-1]  # noqa: NPY002
                source, total = np.searchsorted(cumulative, uniform), 0.0
                for cell in range(edges[block], edges[block + 1]):
                    shape = parameters[cell, source] + counts[task, cell]
                    rates[task, cell, draw] = np.random.gamma(shape) + 1e-30  # noqa: NPY002
                    total += rates[task, cell, draw]
                for cell in range(edges[block], edges[block + 1]):
                    rates[task, cell, draw] = math.log(rates[task, cell, draw] / total)
