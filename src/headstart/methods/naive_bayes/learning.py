"""Sample the hyperprior, for all the sources or for each group of them. Also the baselines."""

import numpy as np

from headstart.compute import Array, map_threads
from headstart.core.contracts import Sources
from headstart.data.batch import Batch
from headstart.methods.naive_bayes.cells import learn_cells
from headstart.methods.naive_bayes.clustering import find_groups
from headstart.methods.naive_bayes.hyperprior import Curves, Draws, Sampler
from headstart.methods.naive_bayes.prior import DirichletPrior, Group

_MAX_COUNTS = 20_000_000
_MAX_CLUSTERED_COUNTS = 300_000


def learn_hierarchy(
    sources: Sources, bins: int, sampler: Sampler, clustered: bool
) -> DirichletPrior:
    cells, batch = learn_cells(sources, bins), sources.batch
    edges = cells.edges
    sampled = sources.rng.permutation(len(batch))[: _MAX_COUNTS // edges[-1] + 1]
    counts = cells.counts(batch.select(sampled))
    curves = Curves(np.hstack([counts, np.add.reduceat(counts, edges[:-1], axis=1)]))

    def sample(members: Array, base: Array) -> tuple[Array, Array, Array]:
        streams = sources.rng.spawn(len(edges) - 1)

        def one(block: int) -> Draws:
            own = slice(edges[block], edges[block + 1])
            return sampler.sample(curves.of(members[:, own]), base[own], streams[block])

        blocks = map_threads(one, range(len(streams)), sources.n_jobs, "Sampling")
        parameters = np.ascontiguousarray(np.vstack([block.parameters for block in blocks]))
        return parameters, np.array([b.weights for b in blocks]), np.array([b[2:] for b in blocks])

    parameters, weights, diagnostics = sample(counts, np.ones(edges[-1]))
    counts = counts[: max(_MAX_CLUSTERED_COUNTS // edges[-1], 50)]
    found = find_groups(counts, edges, sources.rng) if clustered else np.zeros(1, int)
    if not found.any():
        return DirichletPrior(cells, [Group(1.0, parameters, weights)], diagnostics)
    # As in a Chinese restaurant process, a new task may also belong to none of the groups.
    groups = [Group(1 / (len(found) + 1), parameters, weights)]
    shares = parameters / np.add.reduceat(parameters, edges[:-1])[cells.block_of]
    base = 1 + np.diff(edges)[cells.block_of] * (shares * weights[cells.block_of]).sum(axis=1)
    for group, size in enumerate(np.bincount(found)):
        parameters, weights, more = sample(counts[found == group], base)
        groups.append(Group(float(size / (len(found) + 1)), parameters, weights))
        diagnostics[:, 0] = np.maximum(diagnostics[:, 0], more[:, 0])
        diagnostics[:, 1] = np.minimum(diagnostics[:, 1], more[:, 1])
    return DirichletPrior(cells, groups, diagnostics)


def flat_prior(sources: Sources, bins: int, smoothing: float, pooled: bool) -> DirichletPrior:
    """Ordinary naive Bayes is one fixed Dirichlet, with or without the sources' counts."""
    cells = learn_cells(sources, bins, keep_descriptors=pooled)
    parameters = np.full(cells.edges[-1], max(float(smoothing), 1e-10))
    if pooled:
        batch = sources.batch
        as_one_task = Batch(batch.names[:1], batch.starts[[0, -1]], batch.rows)
        parameters += cells.counts(as_one_task)[0]
    group = Group(1.0, parameters[:, None].copy(), np.ones((len(cells.edges) - 1, 1)))
    return DirichletPrior(cells, [group], None, pooled)
