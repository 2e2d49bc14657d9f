"""Build the kNN prior, choosing k from the sources where the user gave none."""

import numpy as np

from headstart.core.contracts import Sources
from headstart.core.settings import require_count, require_positive
from headstart.encoding.bulk import clipped_to_bulk
from headstart.encoding.design import Design, learn_design
from headstart.methods.knn.library import Library, hashed
from headstart.methods.knn.prior import NeighbourPrior, RatedPrior
from headstart.methods.knn.search import OwnRows, own_votes

_CANDIDATES = (1, 3, 5, 7, 11, 15)
_TRIAL_SOURCES = 100
_TRIAL_ROWS = 2000
_TRIAL_QUERIES = 50
_FOLDS = 4  # with one alone, chance moves k at each refresh


def neighbour_prior(
    sources: Sources, use: str, k: int | None, smoothing: float, even_density: bool = False
) -> NeighbourPrior:
    require_positive("smoothing", smoothing, or_zero=True)
    if k is not None:
        require_count("n_neighbors", k)
    batch = sources.batch
    tame = clipped_to_bulk(sources.schema.features, batch.values, batch.weights)
    design, ids = learn_design(sources.schema, tame), hashed(batch.names)
    values = np.ascontiguousarray(batch.values[:, : len(sources.schema.features)])
    library = Library(design, ids, batch.starts, values, batch.codes, even_density)
    if use == "none":
        library = library.label_sets_only()
    chosen = _choose_k(sources, design) if k is None else int(k)
    return RatedPrior(library, use, sources.classes, chosen, k is None, float(smoothing))


def _choose_k(sources: Sources, design: Design) -> int:
    """The k with the lowest Brier score when each source predicts each quarter of its own rows."""
    rng, batch, classes = sources.rng, sources.batch, sources.classes
    batch = batch.select(rng.permutation(len(batch))[:_TRIAL_SOURCES]).shuffled(rng)
    size = np.minimum(batch.sizes // _FOLDS, _TRIAL_QUERIES)[batch.owners]
    errors = np.zeros(len(_CANDIDATES))
    for fold in range(_FOLDS):
        held = (fold * size <= batch.ranks) & (batch.ranks < (fold + 1) * size)
        known, queries = batch.where(~held & (batch.ranks < _TRIAL_ROWS)), batch.where(held)
        own = OwnRows(design.expand(known.values), known.codes, known.starts)
        points, truth = design.expand(queries.values), np.eye(classes)[queries.codes]
        for at, k in enumerate(_CANDIDATES):
            votes = own_votes(own, points, queries.owners, np.full(len(points), k), 1.0, classes)
            errors[at] += ((votes / votes.sum(axis=1, keepdims=True) - truth) ** 2).sum()
    return _CANDIDATES[int(np.argmin(errors.round(9)))]
