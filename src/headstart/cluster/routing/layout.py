"""Find, from the task column alone, which labelled partitions each query partition needs.

Every id is compared, by its hash. Two tasks with one hash can add a link, but never hide one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from scipy.sparse import csr_array

from headstart.cluster.frames import routing_hashes
from headstart.cluster.graphs import fused, is_partitionwise, partitions_of
from headstart.compute import Array
from headstart.errors import InputError

_MOST_SOURCES = 8  # labelled partitions for one of the query
_MOST_GATHERED = 4  # the rows taken from them, in units of the largest partition
_MOST_REPEATS = 2  # a task is adapted once for each query partition that has it
_READ_AT_ONCE = 4
_GLIMPSED = 64
_COMPARED_AT_ONCE = 1_000_000

Seal = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    """The labelled `sources` of each query partition, and the seal of each partition's tasks."""

    sources: list[list[int]]
    query_seals: list[Seal]
    labelled_seals: list[Seal]


class _Tasks(NamedTuple):
    """An entry for each task in each partition. The query's partitions are numbered first."""

    hashes: Array
    sizes: Array
    partitions: Array

    def take(self, positions: Array | slice) -> "_Tasks":
        return _Tasks(*(part[positions] for part in self))


def survey(query: dd.DataFrame, labelled: dd.DataFrame, task: str) -> Layout | None:
    """`None` if the tasks are so scattered that a shuffle is the better way."""
    if not (is_partitionwise(query) and is_partitionwise(labelled)):
        return None
    parts = [*partitions_of(query[[task]]), *partitions_of(labelled[[task]])]
    shape = query.npartitions, labelled.npartitions
    if len(parts) != sum(shape):
        return None
    read, firsts = dask.delayed(_tasks), range(0, len(parts), _READ_AT_ONCE)
    found = dask.persist(*fused(read(parts[at : at + _READ_AT_ONCE], at) for at in firsts))
    seen = chain(*dask.compute(*map(dask.delayed(_glimpses), found)))
    glimpses, seals, sizes = zip(*seen, strict=True)
    # Links among a few tasks are links all the same, so scattered rows are found out cheaply.
    if not _is_local(_links(glimpses, shape), sizes):
        return None
    links = _all_links(found, sum(count for count, _ in seals), shape)
    if not _is_local(links, sizes):
        return None
    sources = [sorted(each.tolist()) for each in np.split(links.indices, links.indptr[1:-1])]
    return Layout(sources, list(seals[: shape[0]]), list(seals[shape[0] :]))


def require_seal(hashes: Array, seal: Seal) -> None:
    """A layout holds only while each partition has the tasks that the survey saw in it."""
    if _seal(pd.unique(hashes)) != tuple(seal):
        raise InputError(
            "A partition's tasks changed between two readings. If its files changed, call predict "
            "again. If the frame is random, persist it first."
        )


def _seal(distinct: Array) -> Seal:
    return len(distinct), int(distinct.sum())


def _tasks(parts: Sequence[pd.DataFrame], first: int) -> list[_Tasks]:
    counted = (np.unique(routing_hashes(ids.iloc[:, 0]), return_counts=True) for ids in parts)
    return [
        _Tasks(hashes, sizes, np.full(len(hashes), number, np.int32))
        for number, (hashes, sizes) in enumerate(counted, first)
    ]


def _glimpses(parts: Sequence[_Tasks]) -> list[tuple[_Tasks, Seal, int]]:
    return [(each.take(slice(_GLIMPSED)), _seal(each.hashes), each.sizes.sum()) for each in parts]


def _all_links(found: Sequence[Delayed], entries: int, shape: tuple[int, int]) -> csr_array:
    """Tasks are compared a share at a time, so that no process holds all the ids."""
    count = min(entries // _COMPARED_AT_ONCE + 1, len(found))
    dealt = [dask.delayed(_deal)(found[at::count], count) for at in range(count)]
    shares = [dask.delayed(_links)([each[at] for each in dealt], shape) for at in range(count)]
    return sum(dask.compute(*shares), csr_array(shape, dtype=np.int64))


def _deal(found: Sequence[list[_Tasks]], count: int) -> list[_Tasks]:
    tasks = _stacked(list(chain(*found)))
    shares = tasks.hashes % np.uint64(count)
    return [tasks.take(np.flatnonzero(shares == at)) for at in range(count)]


def _stacked(parts: Sequence[_Tasks]) -> _Tasks:
    return _Tasks(*map(np.concatenate, zip(*parts, strict=True)))


def _links(parts: Sequence[_Tasks], shape: tuple[int, int]) -> csr_array:
    """How many rows each query partition needs from each labelled one."""
    tasks, asking = _stacked(parts), shape[0]
    codes, distinct = pd.factorize(tasks.hashes)
    sizes = np.where(tasks.partitions < asking, 1, tasks.sizes)
    table = csr_array((sizes, (tasks.partitions, codes)), (sum(shape), len(distinct)))
    return csr_array(table[:asking] @ table[asking:].T)


def _is_local(links: csr_array, sizes: Sequence[int]) -> bool:
    gathered = links.sum(axis=1)
    return bool(
        np.diff(links.indptr).max() <= _MOST_SOURCES
        and gathered.max() <= _MOST_GATHERED * max(sizes)
        and gathered.sum() <= _MOST_REPEATS * sum(sizes)
    )
