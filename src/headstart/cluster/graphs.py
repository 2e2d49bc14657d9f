"""All that we ask of Dask's query planner, whose classes have no public home."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any
from uuid import uuid4

import dask
import dask.dataframe as dd
import pandas as pd
from dask._task_spec import Task, convert_legacy_graph
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._concat import Concat
from dask.dataframe.dask_expr._expr import Blockwise, Expr, Partitions
from dask.dataframe.dask_expr.io import IO
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

_MOST_FUSED = 10  # inputs, which then no longer run side by side


def deferred(build: Callable[[], dd.DataFrame], meta: pd.DataFrame, bounds: tuple) -> dd.DataFrame:
    """A frame with these divisions, which is built only when it is first computed.

    It holds on to `build`, and so to any persisted input, which a `Delayed` does not.
    """
    return new_collection(_Deferred(_Builder(build), meta, bounds))


def is_partitionwise(frame: dd.DataFrame) -> bool:
    """Whether no step moves rows. If one does, reading a single column may move them otherwise."""
    return all(isinstance(step, IO | Blockwise | Concat | Partitions) for step in frame.expr.walk())


def partitions_of(frame: dd.DataFrame) -> list[Delayed]:
    """Only the columns in use are read. Full optimisation would also merge narrow partitions."""
    return new_collection(frame.expr.simplify().lower_completely()).to_delayed(optimize_graph=False)


def fused(parts: Iterable[Delayed]) -> list[Delayed]:
    """The same parts. A step that only one other needs runs inside it, so its rows never travel."""
    parts = list(parts)
    given = dict(HighLevelGraph.merge(*(part.dask for part in parts)))
    steps = convert_legacy_graph(given)  # leaves out what is already on the workers
    uses = Counter(key for step in steps.values() for key in step.dependencies)

    def inside(key: Any) -> list[Any]:
        needs = steps[key].dependencies if len(steps[key].dependencies) <= _MOST_FUSED else ()
        own = [each for each in needs if uses[each] == 1 and each in steps]
        return [steps[key], *(step for each in own for step in inside(each))]

    graph, waiting = {}, [part.key for part in parts]
    while waiting:
        if (key := waiting.pop()) in graph or key not in given:
            continue
        graph[key] = Task.fuse(*inside(key), key=key) if key in steps else given[key]
        waiting += graph[key].dependencies if key in steps else ()
    layers = HighLevelGraph.from_collections(name := f"fused-{uuid4().hex}", graph)
    return [Delayed(part.key, layers, layer=name) for part in parts]


def joined(
    parts: list[Delayed], meta: pd.DataFrame, divisions: tuple | None = None
) -> dd.DataFrame:
    with dask.config.set({"dataframe.convert-string": False}):  # it would turn any object into text
        return dd.from_delayed(parts, meta=meta, divisions=divisions, verify_meta=False)


class _Builder:
    def __init__(self, build: Callable[[], dd.DataFrame]) -> None:
        self._build, self._token = build, uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._token

    @cached_property
    def frame(self) -> dd.DataFrame:
        return self._build()


class _Deferred(Expr):
    """Dask's own `set_index` looks at the data at the same stage."""

    _parameters = ["builder", "meta", "bounds"]  # noqa: RUF012

    @property
    def _meta(self) -> pd.DataFrame:
        return self.operand("meta")

    def _divisions(self) -> tuple:
        return self.operand("bounds")

    def _lower(self) -> Any:
        return self.operand("builder").frame.expr

    def _layer(self) -> dict[Any, Any]:
        """Dask 2025.1 asks for this only to see that there is a graph. It lowers before it runs."""
        return {}
