"""Two ways to bring a task's labelled rows to its queries: straight from a few partitions, or by a
shuffle. Both give as many partitions as the query has.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import dask
import dask.dataframe as dd
import pandas as pd
from dask.delayed import Delayed

from headstart.cluster.frames import routing_hashes, stacked
from headstart.cluster.graphs import fused, joined, partitions_of
from headstart.cluster.routing.encoded import adapted, encode
from headstart.cluster.routing.layout import Layout, Seal, require_seal, survey
from headstart.cluster.routing.memory import reusing_memory
from headstart.cluster.routing.shuffling import arrived, by_task
from headstart.core.answers import Answers
from headstart.core.estimator import FewShotEstimator

_PARTITIONS_PER_SHARE = 2  # encoded rows take about half the room


@dataclass(frozen=True)
class Job:
    """What a worker needs besides the rows."""

    model: FewShotEstimator
    columns: Answers
    task: str
    label: str
    weight: str | None

    @reusing_memory()
    def encode(self, labelled: pd.DataFrame) -> pd.DataFrame:
        return encode(labelled, self.model, self.label, self.weight)

    @reusing_memory()
    def answer(self, query: pd.DataFrame, encoded: Sequence[pd.DataFrame] = ()) -> pd.DataFrame:
        return query.assign(**self.columns.of(adapted(self.model, encoded), query))


def in_place(query: dd.DataFrame, job: Delayed, meta: pd.DataFrame) -> dd.DataFrame:
    """With no labelled rows, nothing moves."""
    answers = [dask.delayed(Job.answer)(job, rows) for rows in query.to_delayed()]
    return joined(answers, meta, query.divisions)


def routed(
    query: dd.DataFrame,
    labelled: dd.DataFrame,
    task: str,
    job: Delayed,
    encoded_meta: pd.DataFrame,
    meta: pd.DataFrame,
) -> dd.DataFrame:
    if (layout := survey(query, labelled, task)) is not None:
        return joined(_direct(query, labelled, layout, job), meta)
    # Dask 2025.1 takes no `Delayed` here, but gives a series of one partition to every call.
    jobs = joined([dask.delayed(pd.Series)([job])], pd.Series(dtype=object))
    encoded = labelled.map_partitions(_encode, jobs, meta=encoded_meta, enforce_metadata=False)
    return joined(_shuffled(query, encoded, task, job), meta)


def _direct(
    query: dd.DataFrame, labelled: dd.DataFrame, layout: Layout, job: Delayed
) -> list[Delayed]:
    sealed = zip(partitions_of(labelled), layout.labelled_seals, strict=True)
    encoded = [dask.delayed(_encode_sealed)(rows, job, seal) for rows, seal in sealed]
    # Rows that no query needs are still checked, and then let go.
    unused = sorted(set(range(len(encoded))).difference(*layout.sources))
    checks = [dask.delayed(len)(encoded[at]) for at in unused]
    wanted = zip(partitions_of(query), layout.query_seals, layout.sources, strict=True)
    answer, count = dask.delayed(_answer_directly), len(layout.sources)
    return fused(
        answer(rows, job, seal, [encoded[at] for at in sources], *checks[number::count])
        for number, (rows, seal, sources) in enumerate(wanted)
    )


def _shuffled(query: dd.DataFrame, encoded: dd.DataFrame, task: str, job: Delayed) -> list[Delayed]:
    count = query.npartitions
    shares = count * ceil(encoded.npartitions / (_PARTITIONS_PER_SHARE * count))
    pairs = zip(by_task(query, task, shares), by_task(encoded, task, shares), strict=True)
    metas = dask.delayed((query._meta, encoded._meta), traverse=False)
    answers = [dask.delayed(_answer_shuffled)(*pair, job, metas) for pair in pairs]
    return [dask.delayed(stacked)(answers[at::count]) for at in range(count)]


def _encode(labelled: pd.DataFrame, jobs: pd.Series) -> pd.DataFrame:
    return jobs.item().encode(labelled)


def _encode_sealed(labelled: pd.DataFrame, job: Job, seal: Seal) -> pd.DataFrame:
    require_seal(routing_hashes(labelled[job.task]), seal)
    return job.encode(labelled)


def _answer_directly(
    query: pd.DataFrame, job: Job, seal: Seal, sources: list[pd.DataFrame], *checked: int
) -> pd.DataFrame:
    require_seal(asked := routing_hashes(query[job.task]), seal)
    parts = []
    for rows in sources:
        needed = pd.Index(routing_hashes(rows[job.task])).isin(asked)
        parts.append(rows if needed.all() else rows[needed])
    return job.answer(query, parts)


def _answer_shuffled(
    query: pd.DataFrame, encoded: pd.DataFrame, job: Job, metas: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    return job.answer(arrived(query, metas[0]), [arrived(encoded, metas[1])])
