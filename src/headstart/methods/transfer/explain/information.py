"""What the sources' labels say about linear effects, with tasks' own weights integrated out.

Unlike the fit, this keeps a row's scores together: more of one class is less of another, and
standard errors that ignore it are far too large. Weights are flattened by score, then term.
"""

from typing import NamedTuple

import numpy as np

from headstart.compute import Array
from headstart.data.batch import chunks


class Information(NamedTuple):
    """On the shared weights. `variances` are each task's, of some combinations of its own."""

    shared: Array
    variances: Array


def information(
    matrix: Array, own: Array, curvatures: Array, starts: Array, prior: Array, combinations: Array
) -> Information:
    """`curvatures` are by row and two scores. `prior` has the variances of a task's own weights."""
    both, scores = np.hstack([own, matrix]), curvatures.shape[1]
    is_own = np.tile(np.arange(both.shape[1]) < own.shape[1], scores)
    shared, variances = _weighted(matrix, curvatures, matrix), []
    for tasks in chunks(np.full(len(starts) - 1, len(prior) * len(is_own))):
        spans = map(slice, starts[tasks], starts[1:][tasks])
        blocks = np.array([_weighted(own[rows], curvatures[rows], both[rows]) for rows in spans])
        covariances = np.linalg.inv(blocks[..., is_own] + np.diag(1 / prior))
        cross = np.ascontiguousarray(blocks[..., ~is_own])
        shared -= np.concatenate(cross).T @ np.concatenate(covariances @ cross)
        variances.append(((combinations @ covariances) * combinations).sum(axis=2))
    return Information(shared, np.concatenate(variances))


def _weighted(left: Array, curvatures: Array, right: Array) -> Array:
    """The sum over rows of the Kronecker product of the curvature and `outer(left, right)`."""
    return np.vstack(
        [
            left.T @ (each[:, :, None] * right[:, None]).reshape(len(right), -1)
            for each in curvatures.swapaxes(0, 1)
        ]
    )
