"""The encoding of a whole table, learned at `fit` and shared by all tasks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from headstart.compute import Array
from headstart.data.batch import UNSEEN
from headstart.data.vocabulary import Vocabulary
from headstart.encoding import encoders  # noqa: F401  (importing them registers them)
from headstart.encoding.cells.dicts import is_columns
from headstart.encoding.cells.frames import (
    as_frame,
    cell_error,
    find_column,
    has_names,
    missing_column,
)
from headstart.encoding.cells.limits import MAX_COLUMNS, check_columns
from headstart.encoding.cells.moments import find_zone
from headstart.encoding.cells.spelling import UNKNOWN, attached
from headstart.encoding.cells.texts import Texts, as_ids, spell
from headstart.encoding.cells.time_keys import canonical_key
from headstart.encoding.cells.values import read_numbers
from headstart.encoding.checks.lengths import check_lengths
from headstart.encoding.encoder import Block, Column, Encoder, Feature
from headstart.encoding.encoders.date import Date
from headstart.encoding.lists import is_list
from headstart.encoding.own_columns import OWN_SLOTS, OwnColumns
from headstart.encoding.periods import period_starts
from headstart.encoding.text.embedding import Embedder
from headstart.errors import InputError, require_choice, setting_error
from headstart.records import Record, Sizes, require, stored

ONLY_TASK = "all"
"""The id that every row gets when there is no task column."""

_ORDERS = "number", "date", "time"
_DORMANT = "constant", "all blank"
_LISTED = "tags", "vector"

Levels = Mapping[Any, Sequence[object]] | None


@dataclass(frozen=True)
class Schema(Record):
    """`names` lists the columns as `fit` met them. `encoders` are sorted by name.

    A column that `fit` left out may have got an encoder at a refresh. Tables need not have it.
    """

    names: list[str] = stored("names")
    task: str | None = stored("task")
    key: str | None = stored("key")
    encoders: list[Encoder] = stored("encoders")
    left_out: dict[str, str] = stored("left_out")
    own: OwnColumns | None = stored("own_columns", default=None)  # if the columns are open
    order: str | None = stored("order", default=None)

    def check(self, sizes: Sizes) -> None:
        require(len(set(self.names)) == len(self.names) <= MAX_COLUMNS, "column names")
        require(self._used <= set(self.names), "columns")
        require(len({each.name for each in self.encoders}) == len(self.encoders), "columns")
        require(self.order in {None, *(e.name for e in self.encoders if e.tag in _ORDERS)}, "order")
        sizes["features"], sizes["slots"] = len(self.features), self.slots
        for slot, feature in enumerate(self.features):
            sizes["levels", slot] = len(feature.levels)
        for block, slots in self.blocks:
            sizes["levels", slots.start] = len(block.levels)
            sizes[block.kind, slots.start] = block.width

    @cached_property
    def features(self) -> list[Feature]:
        """A feature's position here is its slot in a stored row."""
        return [feature for encoder in self.encoders for feature in encoder.features]

    @cached_property
    def blocks(self) -> list[tuple[Block, slice]]:
        """Each block with its slots, which follow those of all features."""
        placed, start = [], len(self.features)
        for block in (block for encoder in self.encoders for block in encoder.blocks):
            placed.append((block, slice(start, start := start + block.width)))
        return placed

    @property
    def width(self) -> int:
        """How many slots a stored row has, before any for own columns."""
        return self.blocks[-1][1].stop if self.blocks else len(self.features)

    @cached_property
    def slots(self) -> int:
        """How many a stored row has in all."""
        return self.width + (0 if self.own is None else OWN_SLOTS)

    @cached_property
    def order_slot(self) -> int | None:
        """The feature that says when each row happened."""
        return None if self.order is None else [f.name for f in self.features].index(self.order)

    @cached_property
    def role_slots(self) -> dict[str, int]:
        """By setting, the first slot of a column that goes with the label, such as its trials."""
        return {block.part: at.start for block, at in self.blocks if block.kind == "role"}

    @cached_property
    def roles(self) -> dict[str, str]:
        """The role of each column that has one."""
        return {encoder.name: encoder.tag for encoder in self.encoders if encoder.is_role}

    def column_for(self, role: str) -> str:
        return next(name for name, own in self.roles.items() if own == role)

    @cached_property
    def level_slots(self) -> Array:
        """The features that can meet new levels."""
        return np.flatnonzero([feature.has_levels for feature in self.features])

    @cached_property
    def verbatim_slots(self) -> dict[str, int]:
        """By column, the slot whose code stands for the whole cell."""
        return {block.name: at.start for block, at in self.blocks if block.kind == "verbatim"}

    @cached_property
    def coded_slots(self) -> dict[int, Encoder]:
        """Every slot that can hold a `Vocabulary`'s codes, with its column's encoder."""
        names = {int(slot): self.features[slot].name for slot in self.level_slots}
        names |= {slot: name for name, slot in self.verbatim_slots.items()}
        by_name = {encoder.name: encoder for encoder in self.encoders}
        return {slot: by_name[name] for slot, name in names.items()}

    @cached_property
    def _places(self) -> list[list[int | slice]]:
        """For each encoder, the slot of each feature and then the slots of each block."""
        slots, spans = iter(range(len(self.features))), (span for _, span in self.blocks)
        return [
            [*islice(slots, len(encoder.features)), *islice(spans, len(encoder.blocks))]
            for encoder in self.encoders
        ]

    @cached_property
    def slots_by_encoder(self) -> Array:
        """Every slot, in the order in which the encoders fill them."""
        return np.r_[np.zeros(0, int), *chain(*self._places)]

    @cached_property
    def takes_plain_cells(self) -> bool:
        return all("encode_cell" in vars(type(encoder)) for encoder in self.encoders)

    @cached_property
    def _used(self) -> set[str | None]:
        return {self.task, self.key, *(encoder.name for encoder in self.encoders)} - {None}

    @property
    def needed(self) -> list[str]:
        """The columns that a prediction reads, besides the task."""
        return [encoder.name for encoder in self.encoders if not encoder.is_optional]

    def uses(self, name: str) -> bool:
        return name in self._used

    def is_own(self, name: str) -> bool:
        """Whether a column of this name counts only for the tasks that bring it."""
        if self.own is None or name in self._used or name in self.left_out:
            return False
        return self.own.types.get(name) != "ignore"

    def may_lack(self, name: str) -> bool:
        """Whether a table may leave out this feature, which is then blank."""
        if name in self.roles:
            return name not in self.needed
        return self.own is not None or name == self.order or name in self.left_out

    def is_dormant(self, name: str) -> bool:
        """Whether a column was left out only because it did not vary, which it still may."""
        return self.left_out.get(name) in _DORMANT and name not in self._used

    def keeps(self, name: str) -> bool:
        """Whether a stored row holds this column, beside its task's id."""
        return name != self.task and self._reads(name)

    def with_own(
        self, frame: pd.DataFrame, values: Array, vocabulary: Vocabulary, storing: bool
    ) -> Array:
        """Encoded rows, followed by the cells of their own columns."""
        if self.own is None:
            return values
        names = list(filter(self.is_own, frame.columns))
        return np.hstack([values, self.own.encode(frame, names, vocabulary, storing)])

    def settled(self, table: Any) -> Any:
        """An empty list has every column. A dict is a row if its lists are all tags or vectors."""
        if isinstance(table, list | tuple) and not table:
            return {name: np.zeros(0, object) for name in self.names}
        if not is_columns(table):
            return table
        listed = {encoder.name for encoder in self.encoders if encoder.tag in _LISTED}
        used = self._used & table.keys()
        flat = used and used <= listed and not any(any(map(is_list, table[n])) for n in used)
        return [table] if flat else table

    def align(self, table: Any, owner: str) -> pd.DataFrame:
        """A frame or a dict is matched by name, and an array by position."""
        frame = as_frame(self.settled(table), self._reads)
        frame = frame if has_names(table) else self._by_position(frame, owner)
        check_lengths(frame, filter(self._reads, frame.columns))
        return frame

    def _reads(self, name: str) -> bool:
        return name in self._used or self.is_own(name) or self.is_dormant(name)

    def _by_position(self, frame: pd.DataFrame, owner: str) -> pd.DataFrame:
        if frame.shape[1] != len(self.names):
            raise InputError(
                f"X has {frame.shape[1]} features, but {owner} is expecting {len(self.names)} "
                "features as input. An array needs all the columns that fit saw, in their order."
            )
        return frame.set_axis(self.names, axis="columns")

    def encode(self, frame: pd.DataFrame) -> Array:
        """A float32 matrix with a column per slot, in which all new levels are `UNSEEN`.

        Single precision halves the memory, and rounds away the last digits that a change of units
        leaves behind.
        """
        values = np.empty((self.width, len(frame)), np.float32)
        for encoder, places in zip(self.encoders, self._places, strict=True):
            parts = encoder.encode(self._column(frame, encoder.name))
            for place, part in zip(places, parts, strict=True):
                values[place] = np.transpose(part)
        values += 0  # rows are compared by their bits, so -0 becomes 0, and all NaNs one NaN
        values[np.isnan(values)] = np.nan
        return values.T

    def _column(self, frame: pd.DataFrame, name: str) -> pd.Series:
        if self.may_lack(name) and name not in frame:
            return pd.Series(np.full(len(frame), None), frame.index, name=name)
        return _take(frame, name, self.roles.get(name, "feature"))

    def encode_into(self, frame: pd.DataFrame, vocabulary: Vocabulary) -> Array:
        """Rows to be stored. The vocabulary takes in their new levels and verbatim cells."""
        self.require_order(frame, values := self.encode(frame))
        vocabulary.add(self.code_new_levels(frame, values, vocabulary))
        self.code_new_levels(frame, values, vocabulary)
        return self.with_own(frame, values, vocabulary, storing=True)

    def require_order(self, frame: pd.DataFrame, values: Array) -> None:
        """Rows that are stored need a time. Only those that are predicted may lack one."""
        if self.order is not None and (blank := np.isnan(values[:, self.order_slot])).any():
            column = _take(frame, self.order, "order")
            raise cell_error(column, blank, "but every labelled row needs a place in the order.")

    def code_new_levels(
        self, frame: pd.DataFrame, values: Array, vocabulary: Vocabulary
    ) -> dict[str, list[str]]:
        """Put the vocabulary's codes in `values`. Returns the texts that it lacks, by column."""
        lacking = {}
        for slot, encoder in self.coded_slots.items():
            if not (new := values[:, slot] == UNSEEN).any():
                continue
            name, texts = encoder.name, encoder.cells(frame[encoder.name][new])
            codes = vocabulary.encode(name, texts.distinct)
            values[new, slot] = codes[texts.codes]
            if (codes == UNSEEN).any():
                lacking[name] = sorted(texts.distinct[codes == UNSEEN])
        return lacking

    def observed(self, frame: pd.DataFrame) -> dict[str, pd.Series]:
        """The columns to store, of a frame that has been encoded."""
        columns = {name: frame[name] for name in frame.columns if self.keeps(name)}
        given = (encoder for encoder in self.encoders if encoder.name in columns)
        return columns | {each.name: each.observed(columns[each.name]) for each in given}

    def relearn(
        self,
        frame: pd.DataFrame,
        weights: Array,
        categories: Levels,
        embedder: Embedder | None = None,
    ) -> "Schema":
        """The same columns and types, with the scales and levels of these stored rows."""
        declared, kept = _declared(self.names, categories), []
        for old in self.encoders:
            values = self._column(frame, old.name)
            new = old.relearn(
                Column(
                    values,
                    weights,
                    declared.get(old.name),
                    True,
                    embedder=embedder,
                    is_order=old.name == self.order,
                )
            )
            kept += [] if isinstance(new, str) else [new]
        return replace(self, encoders=kept)

    def tasks(self, frame: pd.DataFrame) -> Texts:
        if self.task is None:
            return Texts(np.zeros(len(frame), int), np.array([ONLY_TASK][: len(frame)], object))
        return as_ids(_take(frame, self.task, "task"), "task id")

    def keys(self, frame: pd.DataFrame, as_written: bool = False) -> Array:
        """A 64-bit hash of each row's key, or zeros if there is no key column.

        All spellings of a time get one hash, unless `as_written`. Rows that an earlier release
        stored have that other hash, and no migration can undo a hash.
        """
        if self.key is None:
            return np.zeros(len(frame), np.uint64)
        keys = self.written_keys(frame)
        return hash_keys(keys.distinct if as_written else self.respelt(keys.distinct))[keys.codes]

    def key_hashes(self, keys: object) -> Array:
        """Every hash that rows with these keys may have, for keys as a user gives them."""
        frame = pd.DataFrame({self.key: spell(keys)})
        return np.union1d(self.keys(frame), self.keys(frame, as_written=True))

    def written_keys(self, frame: pd.DataFrame) -> Texts:
        assert self.key is not None
        return as_ids(_take(frame, self.key, "key"), "key")

    def respelt(self, keys: Iterable[str]) -> list[str]:
        return [canonical_key(key, self._key_zone) for key in keys]

    @cached_property
    def _key_zone(self) -> tzinfo:
        """The zone of a key that names none. If the key is also the order, the two must agree."""
        for encoder in self.encoders:
            if encoder.name == self.key and isinstance(encoder, Date) and len(encoder.zones) == 1:
                return find_zone(encoder.zones[0])
        return UTC

    def describe(self) -> pd.DataFrame:
        """How each column was read."""
        read = {
            self.task: ("task", ""),
            self.key: ("key", "no feature, unless typed as a category"),
        }
        read |= {name: ("left out", why) for name, why in self.left_out.items()}
        read |= {encoder.name: (encoder.tag, encoder.note) for encoder in self.encoders}
        if read[self.key][0] != "key":
            read[self.key] = "key", f"also {': '.join(filter(None, read[self.key]))}"
        if self.order is not None:
            read[self.order] = read[self.order][0], "the order of the rows"
        rows = [(name, *read.get(name, ("own", "few tasks have it"))) for name in self.names]
        return pd.DataFrame(rows, columns=["column", "read_as", "note"])


def hash_keys(texts: Sequence[str] | Array) -> Array:
    return pd.util.hash_array(np.asarray(texts, object), categorize=False)


def column_kinds() -> list[str]:
    return [*(tag for tag, kind in Encoder.by_tag.items() if not kind.is_role), "ignore"]


def learn_schema(
    frame: pd.DataFrame,
    weights: Array,
    task: str | int | None,
    key: str | int | None,
    column_types: Mapping[Any, str] | None,
    categories: Levels,
    embedder: Embedder | None = None,
    order: str | int | None = None,
    roles: Sequence[tuple[str, str | int]] = (),
) -> Schema:
    """`roles` pairs an encoder's tag with the column that a setting names for it."""
    check_columns(frame.shape[1])
    names = frame.columns.tolist()
    task_name = None if task is None else find_column(names, task, "task")
    key_name = None if key is None else find_column(names, key, "key")
    kinds = by_name(names, column_types, "column_types")
    declared = _declared(names, categories)
    for name, kind in kinds.items():
        require_choice("column_types", kind, column_kinds(), f"The type of column {name!r}")
    ignored = {name for name in kinds if kinds[name] == "ignore"} - {task_name, key_name}
    check_lengths(frame, [name for name in names if name not in ignored])
    order_name = None if order is None else find_column(names, order, "order")
    if order_name is not None:
        if order_name == task_name:
            raise InputError(
                f"{order_name!r} is the task, so it cannot be the order.",
                column=order_name,
                setting="order",
            )
        kinds[order_name] = _order_kind(Column(frame[order_name], weights), kinds.get(order_name))
    taken = {task_name: "task", key_name: "key", order_name: "order"}
    for role, wanted in roles:
        name = find_column(names, wanted, role, "groups" if role == "group" else role)
        # A key may be a group as well, as an item is.
        if taken.get(name, "") not in ("", "key" * (role == "group")):
            problem = f"{name!r} is the {taken[name]}, so it cannot be the {role} too."
            raise InputError(problem, column=name, setting=role)
        kinds[name] = taken[name] = role
        declared.pop(name, None)
    spellings, learned = attached(frame), {}
    # A key may also name an item, as a film's id does, or be the order.
    used_key = kinds.get(key_name or "") in ("category", "group") or key_name == order_name
    for name in sorted(set(names) - {task_name, None if used_key else key_name}):
        forced, spelling = name in kinds or name in declared, spellings.get(name, UNKNOWN)
        column = Column(
            frame[name],
            weights,
            declared.get(name),
            forced,
            None,
            spelling,
            embedder,
            name == order_name,
        )
        learned[name] = learn_encoder(column, kinds.get(name))
    kept = [each for each in learned.values() if not isinstance(each, str)]
    left_out = {name: why for name, why in learned.items() if isinstance(why, str)}
    return Schema(names, task_name, key_name, kept, left_out, order=order_name)


def infer_kind(column: Column) -> str:
    """The one place that decides a column's type, for frames and for files."""
    return next(tag for tag, kind in reversed(Encoder.by_tag.items()) if kind.recognises(column))


def order_kind(column: Column) -> str:
    """As an order, periods such as 202201 are dates. As numbers they would jump each new year."""
    if (kind := infer_kind(column)) in ("date", "time", "ordered") or not len(
        texts := column.texts.distinct
    ):
        return kind
    is_period, is_number = ~np.isnan(period_starts(texts)), kind == "number"
    return "date" if is_period.all() or (not is_number and is_period.mean() > 0.5) else kind


def _order_kind(column: Column, stated: str | None) -> str:
    if stated is not None:
        require_choice("column_types", stated, _ORDERS, f"The type of the order, {column.name!r},")
    kind = stated or order_kind(column)
    if kind not in _ORDERS:
        problem = "but the order must be a number, a time, or a date such as 2026-12-25 or 2026Q4."
        read_numbers(column.values, problem)
    return kind if kind in _ORDERS else "number"


def learn_encoder(column: Column, kind: str | None) -> Encoder | str:
    if kind == "ignore":
        return "ignored"
    if column.declared is not None:
        if kind not in (None, "category", "ordered", "phrase"):
            message = f"Column {column.name!r} has declared categories, but the type {kind!r}."
            raise InputError(message, column=column.name, setting="categories")
        kind = kind or ("ordered" if infer_kind(column) == "ordered" else "category")
    return Encoder.by_tag[kind or infer_kind(column)].learn(column)


def _declared(names: list[str], categories: Levels) -> dict[str, list[str]]:
    given = by_name(names, categories, "categories")
    return {name: spell(levels).tolist() for name, levels in given.items() if levels is not None}


def by_name(names: list[str], setting: Mapping[Any, Any] | None, title: str) -> dict[str, Any]:
    if not isinstance(setting, Mapping | None):
        raise setting_error(
            title, f"must be a dict whose keys are columns, not {setting!r}.", setting
        )
    given = setting or {}
    return {find_column(names, name, "feature", title): value for name, value in given.items()}


def _take(frame: pd.DataFrame, name: str, role: str) -> pd.Series:
    if name not in frame.columns:
        raise missing_column(name, frame.columns.tolist(), role)
    return frame[name]
