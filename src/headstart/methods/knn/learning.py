"""Build the kNN prior, choosing k from the sources where the user gave none."""

import numpy as np

from headstart.core.contracts import Sources
from headstart.core.settings import require_count, require_positive
from headstart.encoding.design import Design, learn_design
from headstart.methods.knn.library import Library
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
    design = learn_design(sources.schema, sources.batch.values)
    library = Library.of(design, sources.batch, even_density)
    if use == "none":
        library = library.label_sets_only()
    chosen = _choose_k(sources, design) if k is None else int(k)
    return NeighbourPrior(library, use, sources.classes, chosen, k is None, float(smoothing))


def _choose_k(sources: Sources, design: Design) -> int:
    """The k with the lowest Brier score when each source predicts a quarter of its own rows."""
    rng, batch = sources.rng, sources.batch
    batch = batch.select(rng.permutation(len(batch))[:_TRIAL_SOURCES]).shuffled(rng)
    held = batch.ranks < np.minimum(batch.sizes // 4, _TRIAL_QUERIES)[batch.owners]
    known, asked = batch.where(~held & (batch.ranks < _TRIAL_ROWS)), batch.where(held)
    own, points = (
        OwnRows(design.expand(known.values), known.codes, known.starts),
        design.expand(asked.values),
    )
    truth, errors = np.eye(sources.classes)[asked.codes], []
    for k in _CANDIDATES:
        votes = own_votes(
            own, points, asked.owners, np.full(len(points), float(k)), 1.0, sources.classes
        )
        errors.append(((votes / votes.sum(axis=1, keepdims=True) - truth) ** 2).sum().round(9))
    return _CANDIDATES[int(np.argmin(errors))]
