"""`read_table`: files to a typed frame, on their own or as a fitted model expects them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import map_threads
from headstart.core.estimator import FewShotEstimator, label_counts, schema_of
from headstart.encoding.cells.frames import find_column
from headstart.encoding.cells.id_names import names_an_id
from headstart.encoding.cells.spelling import UNKNOWN, FileOptions, Spelling, attach
from headstart.encoding.cells.texts import as_texts
from headstart.encoding.checks.lengths import check_lengths
from headstart.encoding.encoder import Column, Encoder
from headstart.encoding.schema import column_kinds, infer_kind
from headstart.errors import InputError, counted, mention, require_choice, warn
from headstart.files.ids import note_lookalikes, tidied_ids
from headstart.files.sources import Location, read_cells
from headstart.outcomes.numbers import NO_NUMBER, is_number
from headstart.outcomes.outcome import is_ordered
from headstart.reading.label_cells import (
    OUTCOMES,
    LabelCells,
    OrderedCells,
    as_at_fit,
    may_be_numbers,
)
from headstart.reading.numeric_cells import put_back, set_aside
from headstart.reading.wide import label_columns

_AS_CLASSES = mention("outcome", "classes", 'read_table(outcome="classes")')
_BAD_LABEL = f"{NO_NUMBER} Correct or blank it, or fit with " + _AS_CLASSES + "."
_TOTALS = ("total", "totals", "grand total")
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


@dataclass(frozen=True)
class Reader:
    """The two halves of `read_table`, for commands that also echo the cells as they were."""

    task: str | None = None
    labels: Sequence[str] = ()
    key: str | None = None
    model: FewShotEstimator | None = None
    column_types: Mapping[str, str] = field(default_factory=dict)
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None
    keep_case: bool = False
    decimal: str | None = None
    date_format: str | None = None
    outcome: str | None = None
    open_columns: bool = False
    order: str | None = None
    weight: str | None = None
    labels_are_tasks: bool = False
    roles: Mapping[str, str] = field(default_factory=dict)

    def cells(self, source: Location | Sequence[Location]) -> pd.DataFrame:
        task, _, kinds, _ = self._expected()
        closed = not self.open_columns if self.model is None else schema_of(self.model).own is None
        wanted = [*kinds, *self.labels, *filter(None, [self.order])]
        tasks = self.labels if self.labels_are_tasks else ()
        return read_cells(source, wanted, task, self.sheet, self.encoding, closed, tasks)

    def note_total(self, cells: pd.DataFrame) -> None:
        if _ends_in_total(cells, self._expected()[0]):
            row = f"{cells.index.name} {cells.index[-1]}"
            message = f"Kept {row}, which looks like a row of totals."
            warn(message)

    def without_total(self, cells: pd.DataFrame) -> pd.DataFrame:
        if not _ends_in_total(cells, self._expected()[0]):
            return cells
        message = f"Skipped the row of totals at {cells.index.name} {cells.index[-1]}."
        warn(message)
        return cells.iloc[:-1]

    def typed(self, cells: pd.DataFrame) -> pd.DataFrame:
        labels = label_columns(cells.columns.tolist(), self.labels) if self.labels else []
        check_lengths(cells, labels)
        if self.model is not None:
            return self._typed(cells, labels, as_at_fit(self.model._state.outcome))
        if self.outcome is not None:
            require_choice("outcome", self.outcome, OUTCOMES)
        if labels and all(is_ordered(cells[name]) for name in labels):
            return self._typed(cells, labels, OrderedCells())
        if (
            self.outcome is None
            and labels
            and may_be_numbers([cells[name] for name in labels], self._options())
        ):
            table = self._typed(cells, labels, OUTCOMES["number"])
            # The other columns may have shown that 1.250 is a whole number.
            if is_number(pd.concat([table[name] for name in labels])):
                return table
        return self._typed(cells, labels, OUTCOMES[self.outcome or "classes"])

    def _ids(self, ids: pd.Series, is_task: bool) -> pd.Series:
        ids = tidied_ids(ids, _held_tasks(self.model, ids) if is_task else ())
        if is_task and not self.keep_case:
            note_lookalikes(ids)
        return ids

    def _options(self, keep_case: bool = False) -> FileOptions:
        decimal = _MARKS.get(self.decimal or "")
        return FileOptions(decimal, self.date_format, self.keep_case or keep_case)

    def _typed(self, cells: pd.DataFrame, labels: list[str], outcome: LabelCells) -> pd.DataFrame:
        task, key, kinds, levels = self._expected()
        names = cells.columns.tolist()
        if self.model is None:
            for name in [task] if self.open_columns and task else kinds:
                setting = "task" if name == task else "key" if name == key else "column_types"
                role = "task" if name == task else self.roles.get(name, "feature")
                find_column(names, name, role, "" if name in self.roles else setting)
        else:
            schema = schema_of(self.model)
            read = schema.keeps if labels else schema.is_own
            kinds = {name: "ignore" for name in names if not read(name)} | kinds
        if labels:
            cells = _labelled_rows(cells, labels, task, outcome)
        kinds |= dict.fromkeys(labels, outcome.kind)
        levels |= dict.fromkeys(labels, outcome.classes)
        # Before any type is guessed, which costs many times a cell's size in memory.
        check_lengths(cells, [name for name in names if kinds.get(name) != "ignore"])
        cells, numbers = set_aside(cells, kinds)
        weights, columns, known = np.ones(len(cells)), [], self._spellings(names)
        ids = {}
        if outcome.spelling != UNKNOWN:
            known |= dict.fromkeys(labels, outcome.spelling)
        for name, values in cells.items():
            if kinds.get(name) == "ignore":
                continue
            if values.dtype.kind == "U" or infer_dtype(values) == "string":
                kind = Encoder.by_tag.get(kinds.get(name, ""), Encoder)
                if kind.holds_ids or (name in (task, key) and kinds[name] == "category"):
                    ids[name] = self._ids(values, name == task).array
                    continue
                options = self._options(keep_case=self.model is None and names_an_id(name))
                if name in labels or name == self.weight:
                    problem = _BAD_LABEL if name in labels else "but a weight must be a number."
                    options = options._replace(not_a_number=problem)
                described = levels.get(name), name in kinds, options, known.get(name, UNKNOWN)
                columns.append(Column(values, weights, *described))
        parsed, spellings = _parsed(columns, kinds)
        arrays = {name: values.array for name, values in cells.items()} | parsed | ids
        table = put_back(pd.DataFrame(arrays, cells.index, copy=False), numbers)
        table = table.assign(**{name: outcome.finished(table[name]) for name in labels})
        attach(table, spellings)
        return table

    def _spellings(self, names: list[str]) -> dict[str, Spelling]:
        """As at fit. A column that the model does not keep, such as weights, shares their mark."""
        encoders = [] if self.model is None else schema_of(self.model).encoders
        known = {encoder.name: getattr(encoder, "spelling", UNKNOWN) for encoder in encoders}
        marks = {spelling.decimal for spelling in known.values()} - {None}
        return dict.fromkeys(names, Spelling(marks.pop()) if len(marks) == 1 else UNKNOWN) | known

    def _expected(self) -> tuple[str | None, str | None, dict[str, str], dict[str, Any]]:
        """The task and key columns, and the kinds and known spellings of the columns."""
        if self.decimal is not None:
            require_choice("decimal", self.decimal, _MARKS)
        for name, kind in self.column_types.items():
            require_choice("column_types", kind, column_kinds(), f"The type of column {name!r}")
        task, key = self.task, self.key
        kinds, levels = {**self.column_types, **self.roles}, dict(self.categories)
        if self.model is not None:
            schema = schema_of(self.model)
            task, key = schema.task, schema.key
            kinds |= {} if schema.own is None else schema.own.types
            kinds |= {encoder.name: encoder.tag for encoder in schema.encoders}
            levels = {feature.name: feature.levels for feature in reversed(schema.features)}
        roles = {name: "category" for name in (task, key) if name is not None}
        return task, key, roles | kinds, levels


def read_table(
    source: Location | Sequence[Location],
    *,
    task: str | None = None,
    label: str | Sequence[str] | None = None,
    key: str | None = None,
    model: FewShotEstimator | None = None,
    column_types: Mapping[str, str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    keep_case: bool = False,
    decimal: str | None = None,
    date_format: str | None = None,
    outcome: str | None = None,
) -> pd.DataFrame:
    """Read files into a typed pandas frame, as the commands do.

    An untidy file gives the same result as a clean one, or an error that names the cause. A
    [`DataWarning`][headstart.DataWarning] tells of skipped rows and merged spellings. The guide
    [Reading files](../files.md) lists the formats, and the rules for cells, ids and labels.

    Parameters
    ----------
    source : path or list of paths
        Files, folders, or "-" for standard input. Any file may be gzipped.
    task : str, optional
        The column of task ids. If several files lack it, each file is a task named after the file.
    label : str or list of str, optional
        The label column, or several names or globs. Rows without a label are left out.
    key : str, optional
        The column that will be the estimator's `key`, so that it is read as ids.
    model : fitted estimator, optional
        Read the columns as this model's were read at `fit`. See "Later files" in the guide.
    column_types : dict, optional
        Types by column, as for the estimators.
    sheet : str, optional
        A workbook's sheet, or a data frame in an `.RData` file. The default is the visible one
        that has your columns.
    encoding : str, optional
        The text's encoding. UTF-8, UTF-16 and Windows-1252 are detected without it.
    keep_case : bool, default=False
        Keep apart the labels and categories that differ only in letter case. Ids always are.
    decimal : "point" or "comma", optional
        The decimal mark, for a file in which nothing settles what `1,234` means.
    date_format : str, optional
        A `strptime` format such as "%d/%m/%Y", for dates that could be read in two ways, such as
        `01/02/2026` or `25-01-13`.
    outcome : "classes" or "number", optional
        What the label is. By default its values decide, as the guide describes. A `model`
        overrides this.

    Returns
    -------
    DataFrame
        The rows, with a text file's line numbers as the index. Its `attrs` hold each column's
        spelling: the decimal mark, unit, date format and time zone.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import headstart as hs
    >>> text = '''Spring offers
    ... shop;price;cut;sold
    ... north;1,50;10%;yes
    ... south;2,25;5%;no'''
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "offers.csv")
    ...     _ = path.write_text(text)
    ...     offers = hs.read_table(path, task="shop", label="sold")
    >>> offers["price"].tolist(), offers["cut"].tolist(), offers.index.tolist()
    ([1.5, 2.25], [0.1, 0.05], [3, 4])
    """
    labels = [label] if isinstance(label, str) else label or ()
    options = sheet, encoding, keep_case, decimal, date_format, outcome
    reader = Reader(task, labels, key, model, column_types or {}, {}, *options)
    return reader.typed(reader.cells(source))


def _held_tasks(model: FewShotEstimator | None, ids: pd.Series) -> set[str]:
    """Those of these ids that the model has labels for. No other task is looked at."""
    if model is None:
        return set()
    distinct = as_texts(ids).distinct
    return set(distinct[label_counts(model, distinct) > 0])


def _parsed(
    columns: list[Column], kinds: Mapping[str, str]
) -> tuple[dict[str, Any], dict[str, Spelling]]:
    """Each kind's encoder parses its own columns."""
    found = map_threads(lambda c: kinds.get(c.name) or infer_kind(c), columns, -1, "Reading")
    parsed: dict[str, Any] = {}
    spellings: dict[str, Spelling] = {}
    for tag, encoder in Encoder.by_tag.items():
        if own := [column for column, kind in zip(columns, found, strict=True) if kind == tag]:
            names = [column.name for column in own]
            parsed.update(zip(names, encoder.parse(own), strict=True))
            spellings.update(zip(names, encoder.spellings(own), strict=True))
    return parsed, spellings


def _labelled_rows(
    cells: pd.DataFrame, labels: list[str], task: str | None, outcome: LabelCells
) -> pd.DataFrame:
    """Units and totals have no label, so they must go before they can spoil a column's type."""
    kept = np.zeros(len(cells), bool)
    for name in labels:
        texts = as_texts(cells[name])
        absent = outcome.blank(texts.distinct)
        present = ~texts.per_row(absent, True)
        kept |= present
        if absent.any():
            cells = cells.assign(**{name: cells[name].where(present)})
    if _ends_in_total(cells, task):
        kept[-1] = False
    if not kept.any():
        raise InputError(f"No row has a label in column {labels[0]!r}.", column=labels[0])
    if skipped := int((~kept).sum()):
        first = f"{cells.index.name} {cells.index[kept.argmin()]}"
        message = f"Skipped {counted(skipped, 'row')} without a label, from {first}."
        warn(message)
    return cells[kept] if skipped else cells


def _ends_in_total(cells: pd.DataFrame, task: str | None) -> bool:
    """A name that other rows share is a task or a category, not a spreadsheet's sum."""
    return len(cells) > 0 and any(
        str(cells[name].iloc[-1]).strip().lower() in _TOTALS
        and (cells[name] == cells[name].iloc[-1]).sum() == 1
        for name in cells.columns[:1].union([task] if task in cells else [])
    )
