"""Forecasts for tasks with more labels than a dense basis has anchors, by the Kalman filter.

A lone task's filter is kept at checkpoints, so a new last label costs the same however many came
before. A checkpoint is found by a digest of the rows up to it, so it is never out of date.
"""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise

import numpy as np

from headstart.compute import Array
from headstart.core.serving.cache import Recent
from headstart.data.batch import Batch, starts_of
from headstart.inference.compiled.gaussians import INERT
from headstart.inference.ep import Observations
from headstart.inference.mixture import Mixture, Posteriors, diagonal
from headstart.inference.processes.basis import MOST_ANCHORS
from headstart.inference.processes.filtering import Belief, Dynamics, Filters, advance
from headstart.inference.processes.state_space import Steps
from headstart.methods.transfer.model.in_time import Drift
from headstart.methods.transfer.model.parts import Inputs, TaskBasis

_BETWEEN_CHECKPOINTS = 32
_ROWS_AT_ONCE = 2048
_STILL = 1.0, 0.0, 0.0, 0.0  # the steps of a basis's first weight, which no label touches


def state_basis(drift: Drift, labelled: Batch) -> TaskBasis:
    """Its weights are the state at each task's last label."""
    np.maximum.at(
        lasts := np.full(len(labelled), -np.inf), labelled.owners, drift.clock(labelled.values)
    )

    def at(rows: Batch, inputs: Inputs) -> Array:
        located = drift.locate(rows.values, inputs.matrix, rows.starts, lasts[rows.owners])
        return drift.state_space.ahead(located, drift.clock(rows.values) - lasts[rows.owners])[
            :, None
        ]

    return TaskBasis(at, drift.used[:, None], relative=not drift.is_shared)


@dataclass(frozen=True)
class Filtering:
    """The `mixture` has the tasks' still weights, and then one weight for each of the `drifts`.

    `still` gives those weights' features and the design matrix, for some of the labelled rows.
    """

    drifts: list[Drift]
    mixture: Mixture
    hazard: float
    still: Callable[[Array], tuple[Array, Array]]
    checkpoints: Recent | None

    def condition(self, labelled: Batch, observed: Observations, slot: int) -> Posteriors:
        order = np.lexsort((labelled.values[:, slot], labelled.owners))
        found = [
            self._task(labelled, observed, order[a:b], slot) for a, b in pairwise(labelled.starts)
        ]
        joint, means, covariances = (np.stack(each, axis=1) for each in zip(*found, strict=True))
        return Posteriors(joint, list(means), list(covariances))

    def _task(self, labelled: Batch, observed: Observations, rows: Array, slot: int) -> Belief:
        def taken(rows: Array, features: Array) -> Observations:
            own = (
                features,
                observed.targets[rows],
                observed.weights[rows],
                starts_of(np.array([len(rows)])),
            )
            return Observations(*own, observed.branch, observed.parameters)

        dynamics = self._dynamics(taken(rows[:MOST_ANCHORS], observed.features[:0]))
        filters, done, keys = Filters.start(dynamics.prior), 0, self._keys(labelled, observed, rows)
        for count, key in keys.items():
            if self.checkpoints and (kept := self.checkpoints.find(key)):
                filters, done = kept, count
        for first, stop in pairwise(
            sorted(
                {*range(done, len(rows), _ROWS_AT_ONCE), *(n for n in keys if n > done), len(rows)}
            )
        ):
            (still, matrix), own = self.still(rows[first:stop]), labelled.values[rows[first:stop]]
            since = labelled.values[rows[np.arange(first - 1, stop).clip(0)]]
            features, steps = self._states(still, own, matrix, since)
            filters = advance(
                filters,
                dynamics,
                taken(rows[first:stop], features),
                steps,
                np.diff(since[:, slot]) > 0,
            )
            if self.checkpoints and stop in keys:
                self.checkpoints.keep(keys[stop], filters, filters.belief.covariances.size)
        return filters.merged()

    def _keys(self, labelled: Batch, observed: Observations, rows: Array) -> dict[int, bytes]:
        """Of the last two checkpoints, by their numbers of rows."""
        if self.checkpoints is None:
            return {}
        last = len(rows) // _BETWEEN_CHECKPOINTS * _BETWEEN_CHECKPOINTS
        parts = labelled.rows.fingerprints().view(float), observed.targets, observed.weights
        content, digest, keys = np.column_stack(parts)[rows], blake2b(), {}
        for first, stop in pairwise([0, max(last - _BETWEEN_CHECKPOINTS, MOST_ANCHORS), last]):
            digest.update(content[first:stop].tobytes())
            keys[stop] = digest.digest()
        return keys

    def _states(
        self, still: Array, values: Array, matrix: Array, since: Array
    ) -> tuple[Array, Steps]:
        features, steps = [still], [np.zeros((len(_STILL), len(values), 0))]
        for drift in self.drifts:
            located = drift.locate(
                values, matrix, np.array([0, len(values)]), np.zeros(len(values))
            )
            loadings = np.pad(drift.state_space.loadings(located), ((0, 0), (1, 0)))
            features.append(loadings[:, None].repeat(still.shape[1], axis=1))
            own = np.array(drift.state_space.steps(np.diff(drift.clock(since))))
            steps.append(np.dstack([np.outer(_STILL, np.ones(len(values))), own]))
        return np.dstack(features), Steps(*np.dstack(steps))

    def _dynamics(self, first_rows: Observations) -> Dynamics:
        log_weights, *parts = self.mixture.components_for(first_rows)
        means, covariances = (
            np.array([each.reshape(like.shape[1:]) for each in part])
            for part, like in zip(
                parts, (self.mixture.means, self.mixture.covariances), strict=True
            )
        )
        spaces, still = (
            [each.state_space for each in self.drifts],
            means.shape[2] - len(self.drifts),
        )
        sizes = np.array([1 + len(space) for space in spaces], int)
        scales = np.einsum("mkii->mki", covariances)[..., still:].repeat(sizes, axis=2)
        scales = scales * (scales > 100 * INERT)
        start = np.r_[(*([1, *space.start] for space in spaces), [])]
        partners = [
            first + np.r_[0, 1 + space.partners]
            for first, space in zip(starts_of(sizes), spaces, strict=False)
        ]
        added = (0, 0), (0, 0), (0, len(start))
        covariances = np.pad(covariances[..., :still, :still], (*added, added[2]))
        covariances[..., still:, still:] = diagonal(scales * start)
        prior = Belief(log_weights[:, 0].copy(), np.pad(means[..., :still], added), covariances)
        return Dynamics(prior, np.concatenate([sizes[:0], *partners]), scales, self.hazard)
