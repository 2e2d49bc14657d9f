"""Build the kNN prior, choosing k from the sources where the user gave none."""

import numpy as np

from headstart.core.contracts import Sources
from headstart.core.settings import require_count, require_positive
from headstart.encoding.design import Design, learn_design
from headstart.methods.knn.library import Library, hashed
from headstart.methods.knn.prior import NeighbourPrior
from headstart.methods.knn.search import OwnRows, own_votes

_CANDIDATES = (1, 3, 5, 7, 11, 15)
_TRIAL_SOURCES = 100
_TRIAL_ROWS = 2000
_TRIAL_QUERIES = 50


def neighbour_prior(
    sources: Sources, use: str, k: int | None, smoothing: float, even_density: bool = False
) -> NeighbourPrior:
    require_positive("smoothing", smoothing, or_zero=True)
    if k is not None:
        require_count("n_neighbors", k)
    batch = sources.batch
    design, ids = learn_design(sources.schema, batch.values), hashed(batch.names)
    values = np.ascontiguousarray(batch.values[:, : len(sources.schema.features)])
    library = Library(design, ids, batch.starts, values, batch.codes, even_density)
    if use == "none":
        library = library.label_sets_only()
    chosen = _choose_k(sources, design) if k is None else int(k)
    return NeighbourPrior(library, use, sources.classes, chosen, k is None, float(smoothing))


def _choose_k(sources: Sources, design: Design) -> int:
    """The k with the lowest Brier score when each source predicts a quarter of its own rows."""
    rng, batch = sources.rng, sources.batch
    batch = batch.select(rng.permutation(len(batch))[:_TRIAL_SOURCES]).shuffled(rng)
    held = batch.ranks < np.minimum(batch.sizes // 4, _TRIAL_QUERIES)[batch.owners]
    known, queries = batch.where(~held & (batch.ranks < _TRIAL_ROWS)), batch.where(held)
    own = OwnRows(design.expand(known.values), known.codes, known.starts)
    points = design.expand(queries.values)
    truth, errors = np.eye(sources.classes)[queries.codes], []
    for k in _CANDIDATES:
        votes = own_votes(
            own, points, queries.owners, np.full(len(points), k), 1.0, sources.classes
        )
        errors.append(((votes / votes.sum(axis=1, keepdims=True) - truth) ** 2).sum().round(9))
    return _CANDIDATES[int(np.argmin(errors))]
