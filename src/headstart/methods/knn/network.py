"""A tree-augmented naive Bayes network from sources' labels to a target's.

Every source depends on the target's class and on at most one other source. So size is linear in the
sources, and a source that copies its parent adds nothing.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from headstart.compute import Array, kernel

_ENOUGH_SHARED = 8


def learn_tree(incidence: csr_array, sources: int) -> tuple[Array, Array, Array]:
    """The tree of greatest mutual information between sources that label the same inputs.

    `incidence` marks, for each input, (source, class) pairs. Returns each source's parent (or -1),
    an order with parents first, and P(class | parent's class) / P(class).
    """
    classes = incidence.shape[1] // sources
    together = (incidence.T @ incidence).tocoo()
    (one, own), (other, theirs) = np.divmod(together.row, classes), np.divmod(together.col, classes)
    pairs, pair = np.unique(one.astype(np.int64) * sources + other, return_inverse=True)
    counts = np.zeros((len(pairs), classes, classes))
    counts[pair, own, theirs] = together.data
    shared = counts.sum(axis=(1, 2), keepdims=True)
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=2, keepdims=True) / shared
    lift = (counts + 1e-6) / (expected + 1e-6)
    information = (counts * np.log(lift)).sum(axis=(1, 2))
    one, other = np.divmod(pairs, sources)
    # A link must pay for its parameters, as by Akaike's criterion.
    linked = (one < other) & (shared.ravel() >= _ENOUGH_SHARED) & (information > (classes - 1) ** 2)
    costs = np.r_[1 / (1 + information[linked]), np.full(sources, 2.0)]
    ends = np.r_[one[linked], np.arange(sources)], np.r_[other[linked], np.full(sources, sources)]
    graph = csr_array((costs, np.array(ends, np.int32)), (sources + 1, sources + 1))
    order, parents = breadth_first_order(minimum_spanning_tree(graph), sources, directed=False)
    parents = np.where(parents[:-1] == sources, -1, parents[:-1]).astype(np.int64)
    lifts, children = np.ones((sources, classes, classes)), np.flatnonzero(parents >= 0)
    lifts[children] = lift[np.searchsorted(pairs, parents[children] * sources + children)]
    return parents, order[1:].astype(np.int64), lifts


@kernel
def posteriors(
    rates: Array, tables: Array, parents: Array, order: Array, tasks: Array, observed: Array
) -> Array:
    """P(target class | observed sources) for each case. An unobserved source (-1) is summed out.

    `tables` is indexed by task, source, parent's class, source's class and target's class.
    """
    _, sources, classes, _, targets = tables.shape
    result, below = np.empty((len(tasks), targets)), np.empty((sources, classes, targets))
    for case, task in enumerate(tasks):
        posterior, needed = rates[task].copy(), observed[case] >= 0
        below[:] = 1.0
        for source in order[::-1]:
            if not needed[source]:
                continue
            seen, parent, table = observed[case, source], parents[source], tables[task, source]
            message = np.zeros((classes if parent >= 0 else 1, targets))
            for above in range(len(message)):
                for own in range(classes):
                    if seen < 0 or seen == own:
                        for y in range(targets):
                            message[above, y] += table[above, own, y] * below[source, own, y]
            if parent >= 0:
                below[parent] *= message
                below[parent] /= below[parent].max()
                needed[parent] = True
            else:
                posterior *= message[0]
                posterior /= posterior.sum()
        result[case] = posterior / posterior.sum()
    return result
