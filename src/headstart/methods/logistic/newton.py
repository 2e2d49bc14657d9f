"""Safeguarded Newton solvers for many small logistic regressions with Gaussian priors.

Each solver works in whitened coordinates, where the prior is standard normal. The objective is then
strongly convex, and a backtracking line search makes every step a descent.
"""

import math

import numpy as np

from headstart.compute import Array, kernel

_TOLERANCE = 1e-12  # on the Newton decrement, which is twice the objective still to gain
_MAX_HALVINGS = 60


def solve_map(
    matrix: Array,
    labels: Array,
    counts: Array,
    starts: Array,
    mean: Array,
    root: Array,
    max_steps: int = 100,
) -> tuple[Array, Array]:
    """Each task's most probable weights, and whether its fit converged. Rows have `counts`.

    `mean` has one row for two classes, and otherwise a row per class (softmax). `root` is either
    a spread per weight, shaped like `mean`, or, with a leading axis of one, a square root of the
    covariance of all the weights.
    """
    dense = root.ndim == 3
    offsets, data = matrix @ mean.T, (labels, counts, starts)
    if len(mean) == 1:
        whitened = matrix @ root[0] if dense else matrix * root[0]
        shifts, converged = _solve_binary(whitened, offsets[:, 0].copy(), *data, max_steps)
    else:
        factor = np.ascontiguousarray(root[0] if dense else root.reshape(1, -1))
        shifts, converged = _solve_softmax(matrix, offsets, *data, factor, max_steps)
    shifts = shifts @ root[0].T if dense else shifts * root.ravel()
    return mean + shifts.reshape(len(shifts), *mean.shape), converged


@kernel
def _solve_binary(
    matrix: Array, offsets: Array, labels: Array, counts: Array, starts: Array, max_steps: int
) -> tuple[Array, Array]:
    weights = np.zeros((len(starts) - 1, matrix.shape[1]))
    converged = np.ones(len(weights), np.bool_)
    for task in range(len(weights)):
        first, stop = starts[task], starts[task + 1]
        rows, scores, y = matrix[first:stop], offsets[first:stop].copy(), labels[first:stop]
        problem = rows, scores, y, counts[first:stop], weights[task], max_steps
        if len(rows) >= rows.shape[1]:
            converged[task] = _in_column_space(*problem)
        elif len(rows):
            converged[task] = _in_row_space(*problem)
    return weights, converged


@kernel
def _in_column_space(
    rows: Array, scores: Array, y: Array, counts: Array, weights: Array, steps: int
) -> bool:
    count, width = rows.shape
    residual, root_curvature = np.empty(count), np.empty(count)
    for _ in range(steps):
        _derivatives(scores, y, counts, residual, root_curvature)
        descent = residual @ rows - weights
        weighted = rows * root_curvature.reshape(-1, 1)
        hessian = weighted.T @ weighted
        for column in range(width):
            hessian[column, column] += 1.0
        step = descent.copy()
        _cholesky_solve(hessian, step)
        change, decrement = rows @ step, _dot(descent, step)
        slope, curvature = _dot(weights, step), _dot(step, step)
        size = _step_size(scores, change, y, counts, slope, curvature, decrement)
        _add(weights, step, size)
        _add(scores, change, size)
        if decrement < _TOLERANCE:
            return True
    return False


@kernel
def _in_row_space(
    rows: Array, scores: Array, y: Array, counts: Array, weights: Array, steps: int
) -> bool:
    """The weights are a combination of the rows, so solve for its few coefficients instead."""
    count = len(rows)
    gram, system = np.empty((count, count)), np.empty((count, count))
    for i in range(count):
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = _dot(rows[i], rows[j])
    work = np.zeros((5, count))
    dual, descent, root_curvature, step, change = work[0], work[1], work[2], work[3], work[4]
    decrement = np.inf
    for _ in range(steps):
        _derivatives(scores, y, counts, descent, root_curvature)
        _add(descent, dual, -1.0)
        for i in range(count):
            step[i] = root_curvature[i] * _dot(gram[i], descent)
            for j in range(i + 1):
                system[i, j] = root_curvature[i] * gram[i, j] * root_curvature[j]
            system[i, i] += 1.0
        _cholesky_solve(system, step)
        for i in range(count):
            step[i] = descent[i] - root_curvature[i] * step[i]
        for i in range(count):
            change[i] = _dot(gram[i], step)
        decrement = _dot(descent, change)
        slope, curvature = _dot(dual, change), _dot(step, change)
        size = _step_size(scores, change, y, counts, slope, curvature, decrement)
        _add(dual, step, size)
        _add(scores, change, size)
        if decrement < _TOLERANCE:
            break
    for i in range(count):
        _add(weights, rows[i], dual[i])
    return decrement < _TOLERANCE


@kernel
def _derivatives(
    scores: Array, y: Array, counts: Array, residual: Array, root_curvature: Array
) -> None:
    for i in range(len(scores)):
        probability = 1.0 / (1.0 + math.exp(-scores[i]))
        residual[i] = counts[i] * (y[i] - probability)
        root_curvature[i] = math.sqrt(counts[i] * probability * (1.0 - probability))


@kernel
def _step_size(
    scores: Array,
    change: Array,
    y: Array,
    counts: Array,
    slope: float,
    curvature: float,
    decrement: float,
) -> float:
    """Halve the step until the objective falls. `slope` and `curvature` are the prior's share."""
    largest = 0.0
    for i in range(len(change)):
        largest = max(largest, abs(change[i]))
    size = 1.0
    for _ in range(_MAX_HALVINGS):
        # Curvature changes by at most exp(largest), so a short Newton step always descends.
        if size * largest <= 1.0:
            break
        rise = size * slope + 0.5 * size * size * curvature
        for i in range(len(scores)):
            sign = 1.0 - 2.0 * y[i]
            rise += counts[i] * np.logaddexp(0.0, sign * (scores[i] + size * change[i]))
            rise -= counts[i] * np.logaddexp(0.0, sign * scores[i])
        if rise <= -0.1 * size * decrement:
            break
        size *= 0.5
    return size


@kernel
def _solve_softmax(
    matrix: Array,
    offsets: Array,
    labels: Array,
    counts: Array,
    starts: Array,
    root: Array,
    max_steps: int,
) -> tuple[Array, Array]:
    weights = np.zeros((len(starts) - 1, root.shape[1]))
    converged = np.diff(starts) == 0
    for task in np.flatnonzero(~converged):
        first, stop = starts[task], starts[task + 1]
        rows, scores, y = matrix[first:stop], offsets[first:stop].copy(), labels[first:stop]
        own, own_counts = weights[task], counts[first:stop]
        for _ in range(max_steps):
            loss, probabilities = _softmax_loss(scores, y, own_counts)
            residual = -probabilities
            for i in range(len(y)):
                residual[i, y[i]] += 1.0
            descent = _to_gradient(rows, root, residual * own_counts.reshape(-1, 1)) - own
            step = _conjugate_gradients(rows, root, probabilities, own_counts, descent)
            change, decrement, size = _to_scores(rows, root, step), _dot(descent, step), 1.0
            while size * np.abs(change).max() > 0.25:
                rise = _softmax_loss(scores + size * change, y, own_counts)[0] - loss
                rise += size * _dot(own, step) + 0.5 * size * size * _dot(step, step)
                if rise <= -0.1 * size * decrement:
                    break
                size *= 0.5
            _add(own, step, size)
            _add(scores.ravel(), change.ravel(), size)
            if decrement < _TOLERANCE:
                converged[task] = True
                break
    return weights, converged


@kernel
def _conjugate_gradients(
    rows: Array, root: Array, probabilities: Array, counts: Array, descent: Array
) -> Array:
    """The Newton step without its Hessian, whose side would be classes times columns.

    The iterates stay in the span of the rows, so few rows mean few iterations.
    """
    step, remainder, direction = np.zeros_like(descent), descent.copy(), descent.copy()
    norm = _dot(remainder, remainder)
    enough = norm * min(0.01, norm) + 1e-24
    for _ in range(4 * len(descent)):
        if norm <= enough:
            break
        change = _to_scores(rows, root, direction)
        for i in range(len(change)):
            average = _dot(change[i], probabilities[i])
            for k in range(change.shape[1]):
                change[i, k] = counts[i] * probabilities[i, k] * (change[i, k] - average)
        product = _to_gradient(rows, root, change)
        _add(product, direction, 1.0)
        size = norm / _dot(direction, product)
        _add(step, direction, size)
        _add(remainder, product, -size)
        last, norm = norm, _dot(remainder, remainder)
        direction *= norm / last
        _add(direction, remainder, 1.0)
    return step


@kernel
def _to_scores(rows: Array, root: Array, whitened: Array) -> Array:
    weights = whitened * root[0] if len(root) == 1 else root @ whitened
    return rows @ weights.reshape(-1, rows.shape[1]).T


@kernel
def _to_gradient(rows: Array, root: Array, per_score: Array) -> Array:
    gradient = (per_score.T @ rows).ravel()
    return gradient * root[0] if len(root) == 1 else gradient @ root


@kernel
def _softmax_loss(scores: Array, y: Array, counts: Array) -> tuple[float, Array]:
    loss, probabilities = 0.0, np.empty_like(scores)
    for i in range(len(scores)):
        top, total = scores[i].max(), 0.0
        for k in range(scores.shape[1]):
            probabilities[i, k] = math.exp(scores[i, k] - top)
            total += probabilities[i, k]
        for k in range(scores.shape[1]):
            probabilities[i, k] /= total
        loss += counts[i] * (math.log(total) + top - scores[i, y[i]])
    return loss, probabilities


@kernel
def _cholesky_solve(system: Array, vector: Array) -> None:
    """Solve in place, reading the lower triangle. The system is the identity plus a Gram matrix."""
    for i in range(len(vector)):
        for j in range(i + 1):
            value = system[i, j]
            for k in range(j):
                value -= system[i, k] * system[j, k]
            system[i, j] = value / system[j, j] if j < i else math.sqrt(max(value, 1.0))
        for k in range(i):
            vector[i] -= system[i, k] * vector[k]
        vector[i] /= system[i, i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= system[i, i]
        for k in range(i):
            vector[k] -= system[i, k] * vector[i]


@kernel
def _dot(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def _add(target: Array, vector: Array, size: float) -> None:
    for i in range(len(target)):
        target[i] += size * vector[i]
