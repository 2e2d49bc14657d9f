"""A fitted estimator's state, and its way into and out of a model file's content."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from headstart.core.contracts import Prior
from headstart.data.batch import Batch, Rows
from headstart.data.vocabulary import Vocabulary
from headstart.encoding.checks.ranges import Ranges
from headstart.encoding.own_columns import check_cells
from headstart.encoding.schema import Schema
from headstart.outcomes.outcome import Outcome
from headstart.records import Record, Sizes, from_tree, require, stored, to_tree
from headstart.storage.memory import MemoryStore
from headstart.storage.observations import as_given, observed_in
from headstart.storage.repository import in_memory
from headstart.storage.store import Store
from headstart.storage.tasks import SavedTasks


@dataclass(frozen=True)
class Fitted(Record):
    """All that `fit` learns. `named` says whether the table had column names.

    `source_rows` is how many rows the prior was learned from, or 0 if a file does not say.
    """

    schema: Schema = stored("schema")
    outcome: Outcome = stored("outcome")
    weight_name: str | None = stored("weight_name")
    named: bool = stored("named")
    prior: Prior = stored("prior")
    ranges: Ranges | None = stored("ranges")
    source_rows: int = stored("source_rows", least=0)

    @cached_property
    def has_groups(self) -> bool:
        return "group" in self.schema.role_slots

    def ready_for(self, labels: pd.Series) -> "Fitted":
        """This state if it has room for these labels, or if its prior can make none."""
        if self.prior.with_classes(len(self.outcome)) is None:
            return self
        if (outcome := self.outcome.extended(labels)) is self.outcome:
            return self
        return replace(
            self, outcome=outcome, prior=self.prior.with_classes(len(outcome)) or self.prior
        )


def pack(settings: dict[str, Any], fitted: Fitted, store: Store) -> dict[str, Any]:
    held = store.scan()
    return {
        "settings": {name: _pack(value) for name, value in settings.items()},
        "model": to_tree(fitted),
        "tasks": to_tree(SavedTasks.of(held, store.vocabulary, fitted.schema)),
        "observations": as_given(held.rows, stamped=True),
    }


def pack_state(settings: dict[str, Any], fitted: Fitted) -> dict[str, Any]:
    """With no tasks, for a database, which keeps those in a table."""
    no_rows = Rows.unlabelled(np.zeros((0, fitted.schema.slots), np.float32))
    no_tasks = Batch(np.zeros(0, object), np.zeros(1, np.int64), no_rows)
    return pack(settings, fitted, MemoryStore(no_tasks, Vocabulary()))


def unpack(content: dict[str, Any]) -> tuple[dict[str, Any], Fitted, Store]:
    sizes: Sizes = {}
    fitted = from_tree(content["model"], Fitted, sizes)
    sizes.pop("rows", None)  # a prior may hold rows of its own
    tasks = from_tree(content["tasks"], SavedTasks, sizes)
    require(fitted.outcome.holds(tasks.labels), "labels")
    for name, slot in fitted.schema.verbatim_slots.items():
        codes, known = tasks.values[:, slot], list(tasks.new_levels.get(name, {}).values())
        require((np.isin(codes, known) | np.isnan(codes)).all(), f"cells of {name!r}")
    if fitted.schema.own is not None:
        check_cells(tasks.values[:, fitted.schema.width :], Vocabulary(tasks.new_levels))
    settings = {name: _unpack(value) for name, value in content["settings"].items()}
    batch, cells = tasks.batch, content["observations"]
    require(isinstance(cells, pd.DataFrame), "observations")
    require(len(cells) == len(tasks.labels) or cells.columns.empty, "observations")
    rows = observed_in(batch.rows, cells.reindex(range(len(tasks.labels))))
    view = in_memory(fitted, replace(batch, rows=rows), Vocabulary(tasks.new_levels))
    return settings, fitted, view.store


def _pack(setting: Any) -> Any:
    """JSON would turn a dict's keys into text and a tuple into a list."""
    if isinstance(setting, np.random.RandomState) or callable(setting):
        return None
    if isinstance(setting, os.PathLike):
        return os.fspath(setting)
    if isinstance(setting, Mapping):
        return {"pairs": [[_pack(key), _pack(value)] for key, value in setting.items()]}
    if isinstance(setting, tuple):
        return {"tuple": [_pack(item) for item in setting]}
    return [_pack(item) for item in setting] if pd.api.types.is_list_like(setting) else setting


def _unpack(packed: Any) -> Any:
    if isinstance(packed, list):
        return [_unpack(item) for item in packed]
    if not isinstance(packed, dict):
        return packed
    return tuple(_unpack(packed["tuple"])) if "tuple" in packed else dict(_unpack(packed["pairs"]))
