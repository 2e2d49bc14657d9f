"""Tell mere copies of a row from honest repeats."""

import numpy as np

from headstart.compute import Array
from headstart.encoding.batch import Batch

_FEW_REPEATS = 0.02  # as a share of the rows, too few to learn from
_HONEST_REPEATS = 0.01  # the least share of repeated rows whose labels differ


def first_copies(batch: Batch) -> Array:
    """Marks each row that is no mere copy. Copies at one time would pass for a fleeting change."""
    rows, originals = np.arange(len(batch.labels)), originals_of(batch)
    return rows == (rows if originals is None else originals)


def originals_of(batch: Batch) -> Array | None:
    """The first row like each, if repeated rows are mere copies, as those of a weighted row are.

    A copy among the labels would give the answer away. Honest repeats sometimes disagree.
    """
    prints = batch.rows.fingerprints() + batch.owners.astype(np.uint64)
    _, firsts, kinds = np.unique(prints, return_index=True, return_inverse=True)
    disagreeing = (batch.labels != batch.labels[firsts[kinds]]).sum()
    repeats = len(kinds) - len(firsts)
    copied = repeats > _FEW_REPEATS * len(kinds) and disagreeing < _HONEST_REPEATS * repeats
    return firsts[kinds] if copied else None
