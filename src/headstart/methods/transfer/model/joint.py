"""Joint draws of scores, over a task's rows and across tasks.

Part of a task's prior is the same unknown for every task: the error in the shared weights, its
groups, and the shocks to come.
With `R` for a root of that part, and `z` for normals that all tasks share,

    shared = posterior covariance @ inverse(prior covariance) @ R
    weights = posterior mean + shared @ z + an independent draw of the covariance that is left

A process then adds what its anchors leave unexplained, jointly over the rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from headstart.compute import Array
from headstart.data.batch import Batch
from headstart.inference.mixture import Mixture, Posteriors
from headstart.inference.processes.time_kernels import TIME, Located
from headstart.inference.streams import Streams
from headstart.methods.transfer.model.in_time import SharedShocks
from headstart.methods.transfer.model.parts import Inputs, Process, TaskBasis


@dataclass(frozen=True)
class Joint:
    """The first `groups` components of the `prior` were widened by the `error_covariance`."""

    prior: Mixture
    groups: int
    error_covariance: Array | None
    posteriors: Posteriors
    spans: list[tuple[TaskBasis, slice]]
    streams: Streams

    def scores(self, query: Batch, inputs: Inputs, features: Array) -> tuple[Array, Array]:
        """Shaped (rows, draws, scores), and the component of each task's each draw."""
        count, (_, scores, width) = self.streams.count, features.shape
        processes = [
            (basis.at, span, basis.at.locate(query, inputs))
            for basis, span in self.spans
            if isinstance(basis.at, Process)
        ]
        drawn, components = (
            np.empty((len(features), count, scores)),
            np.zeros((len(query), count), int),
        )
        errors = (
            np.zeros((scores, 0, 0))
            if self.error_covariance is None
            else _root(self.error_covariance)
        )
        shared = np.zeros((scores, width, count))
        shared[:, : errors.shape[1]] = self.streams.shared("errors").standard_normal(
            (scores, errors.shape[1], count)
        )
        shocks = [span for at, span, _ in processes if isinstance(at.effect, SharedShocks)]
        groups = [(basis.tied, span) for basis, span in self.spans if basis.tied]
        loadings = self._loadings(errors, shocks + [span for _, span in groups])
        deviations = np.sqrt(np.einsum("mkii->ikm", self.prior.covariances))
        for task in np.flatnonzero(query.sizes).tolist():
            rng, rows = (
                self.streams.of(query.names[task], "weights"),
                slice(*query.starts[task : task + 2]),
            )
            ends = self.posteriors.membership[:-1, task].cumsum()
            components[task] = chosen = np.searchsorted(ends, rng.random(count))
            weights, own = (
                rng.standard_normal((scores, width, count)),
                features[rows].transpose(1, 0, 2).copy(),
            )
            unexplained = np.zeros((scores, own.shape[1], count))
            for process, span, asked in processes:
                explained, own[..., span.start] = own[0, :, span][:, 1:], 0
                if isinstance(process.effect, SharedShocks):
                    shared[:, span], rest = self._shocks(
                        process, task, asked.points[rows, TIME], explained
                    )
                else:
                    rest = _unexplained(process, asked, explained, rows, rng, (scores, count))
                unexplained += rest * deviations[span.start][:, None, chosen]
            for draw, span in groups:
                own[..., span.start], asked_rows = 0, query.window(rows.start, rows.stop)
                shared[:, span], rest = draw(task, asked_rows, self.streams, scores)
                unexplained += rest * deviations[span.start][:, None, chosen]
            for m in np.unique(chosen):
                draws, covariance = chosen == m, self.posteriors.covariances[m][task]
                tied = covariance @ loadings[m]
                apart = _root(covariance - tied @ tied.mT) @ weights[..., draws]
                weights[..., draws] = (
                    self.posteriors.means[m][task][..., None] + tied @ shared[..., draws] + apart
                )
            drawn[rows] = (own @ weights + unexplained).transpose(1, 2, 0)
        return drawn, components

    def _loadings(self, errors: Array, shocks: list[slice]) -> Array:
        """`inverse(prior covariance) @ R`, by component."""
        covariances, first = self.prior.covariances, slice(errors.shape[1])
        loadings = np.zeros(covariances.shape)
        groups = slice(self.groups)
        loadings[groups, :, first, first] = np.linalg.solve(
            covariances[groups, :, first, first], errors
        )
        for span in shocks:
            at = np.arange(span.start + 1, span.stop)
            loadings[..., at, at] = covariances[..., at, at].clip(1e-300) ** -0.5
        return loadings

    def _shocks(
        self, process: Process, task: int, times: Array, explained: Array
    ) -> tuple[Array, Array]:
        """The weights that give the drawn shocks at a task's anchors, and the rest of them."""
        basis, streams = process.basis, self.streams
        anchors = basis.anchors[task][basis.anchors[task] >= 0]
        at_anchors, at_rows = (
            streams.shocks[np.searchsorted(streams.times, each)].transpose(1, 0, 2)
            for each in (basis.known.points[anchors, TIME], times)
        )
        weights = np.zeros((len(at_rows), 1 + explained.shape[1], streams.count))
        if len(anchors):
            factor = basis.factor[anchors, : len(anchors)]
            weights[:, 1 : 1 + len(anchors)] = [
                solve_triangular(factor, x, lower=True) for x in at_anchors
            ]
        return weights, at_rows - explained @ weights[:, 1:]


def with_shocks(streams: Streams, shocks: SharedShocks, values: Array, scores: int) -> Streams:
    """With one path for each draw, through the times of these rows."""
    times, first = np.unique(shocks.clock(values), return_index=True)
    rows = shocks.locate(values[first], np.ones((len(first), 1)), np.array([0, len(first)]), times)
    gaps, rng = np.diff(times, prepend=0), streams.shared("shocks")
    paths = shocks.state_space.paths(rows, gaps, rng, scores * streams.count)
    return Streams(
        streams.seed, streams.count, times, paths.reshape(len(times), scores, streams.count)
    )


def _unexplained(
    process: Process,
    asked: Located,
    explained: Array,
    rows: slice,
    rng: np.random.Generator,
    shape: tuple[int, int],
) -> Array:
    factor, rest = process.basis.unexplained(asked, explained, rows)
    together, alone = (rng.standard_normal((shape[0], n, shape[1])) for n in factor.shape[::-1])
    return factor @ together + rest[:, None] * alone


def _root(covariances: Array) -> Array:
    """Rounding, or a sudden change, may leave some directions with less than no variance."""
    scales = np.sqrt(np.einsum("kii->ki", covariances).clip(1e-300))[..., None]
    values, vectors = np.linalg.eigh((covariances / scales / scales.mT).clip(-1, 1))
    return scales * (vectors * np.sqrt(values.clip(0))[:, None]) @ vectors.mT
