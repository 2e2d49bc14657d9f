"""`read_table`: files to a typed frame, on their own or as a fitted model expects them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from headstart.compute import map_threads
from headstart.core.estimator import FewShotEstimator, label_counts, schema_of
from headstart.core.label_cells import OUTCOMES, LabelCells, as_at_fit, may_be_numbers
from headstart.core.numeric_cells import put_back, set_aside
from headstart.encoding.encoder import Column, Encoder
from headstart.encoding.frames import find_column
from headstart.encoding.numbers import is_number, naming_labels
from headstart.encoding.schema import column_kinds, infer_kind
from headstart.encoding.spelling import UNKNOWN, FileOptions, Spelling, attach, naming_arguments
from headstart.encoding.text import as_texts
from headstart.encoding.wide import label_columns
from headstart.errors import InputError, counted, require_choice, warn
from headstart.files.sources import Location, read_cells

_IF_CLASSES = " Correct or blank it, or fit with --outcome classes."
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

    def cells(self, source: Location | Sequence[Location]) -> pd.DataFrame:
        task, _, kinds, _ = self._expected()
        closed = not self.open_columns if self.model is None else schema_of(self.model).own is None
        return read_cells(source, [*kinds, *self.labels], task, self.sheet, self.encoding, closed)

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
        if self.model is not None:
            return self._typed(cells, labels, as_at_fit(self.model._state.outcome))
        if self.outcome is not None:
            require_choice("outcome", self.outcome, OUTCOMES)
        elif labels and may_be_numbers([cells[name] for name in labels], self._options()):
            table = self._typed(cells, labels, OUTCOMES["number"])
            # The other columns may have shown that 1.250 is a whole number.
            if is_number(pd.concat([table[name] for name in labels])):
                return table
        return self._typed(cells, labels, OUTCOMES[self.outcome or "classes"])

    def _options(self, keep_case: bool = False) -> FileOptions:
        decimal = _MARKS.get(self.decimal or "")
        return FileOptions(decimal, self.date_format, self.keep_case or keep_case)

    def _typed(self, cells: pd.DataFrame, labels: list[str], outcome: LabelCells) -> pd.DataFrame:
        task, key, kinds, levels = self._expected()
        names = cells.columns.tolist()
        if self.model is None:
            for name in [task] if self.open_columns and task else kinds:
                find_column(names, name, "task" if name == task else "feature")
        else:
            is_own = schema_of(self.model).is_own
            if task is not None and task in names:
                levels[task] = _known_tasks(self.model, cells[task])
            kinds = {name: "ignore" for name in names if not is_own(name)} | kinds
        if labels:
            cells = _labelled_rows(cells, labels, task, outcome)
        kinds |= dict.fromkeys(labels, outcome.kind)
        levels |= dict.fromkeys(labels, outcome.classes)
        cells, numbers = set_aside(cells, kinds)
        weights, columns, known = np.ones(len(cells)), [], self._spellings(names)
        if outcome.spelling != UNKNOWN:
            known |= dict.fromkeys(labels, outcome.spelling)
        for name, values in cells.items():
            if kinds.get(name) == "ignore":
                continue
            if values.dtype.kind == "U" or infer_dtype(values) == "string":
                options = self._options(keep_case=name == key)
                described = levels.get(name), name in kinds, options, known.get(name, UNKNOWN)
                columns.append(Column(values, weights, *described))
        with naming_labels(labels, _IF_CLASSES):
            parsed, spellings = _parsed(columns, kinds)
        arrays = {name: values.array for name, values in cells.items()} | parsed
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
            require_choice(f"The type of column {name!r}", kind, column_kinds())
        task, key = self.task, self.key
        kinds, levels = dict(self.column_types), dict(self.categories)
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
    model: FewShotEstimator | None = None,
    column_types: Mapping[str, str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    keep_case: bool = False,
    decimal: str | None = None,
    date_format: str | None = None,
    outcome: str | None = None,
) -> pd.DataFrame:
    """Read files as the command line does. The index holds line numbers.

    The formats are CSV, TSV, Parquet, Excel, Stata, SPSS, SAS, R and ARFF.

    Parameters
    ----------
    source
        A file, a folder, a list of them, or "-" for standard input. Files may be gzipped.
    task, label
        These columns' names, by which the header is found. Rows without a label are left out. If
        several files lack the task column, each file is a task.
    model
        A fitted model, whose columns then decide the types and spellings. The frame's `attrs` carry
        the spellings of a file to `fit`.
    column_types
        Types by column, as for the estimators.
    sheet, encoding, decimal, date_format
        For where the file alone is ambiguous: a sheet's name, a codec, "point" or "comma", and a
        `strptime` format.
    keep_case
        Keep apart the categories that differ only in letter case.
    outcome
        Read the label as "classes" or as a "number". By default it is a number if it has over 20
        values with fractions among them, or over 1,000 values. A `model` overrides this.
    """
    labels = [label] if isinstance(label, str) else label or ()
    options = sheet, encoding, keep_case, decimal, date_format, outcome
    reader = Reader(task, labels, None, model, column_types or {}, {}, *options)
    with naming_arguments():
        return reader.typed(reader.cells(source))


def _known_tasks(model: FewShotEstimator, ids: pd.Series) -> list[str]:
    """Listing every task is slow in a large database, and only a strange id needs matching."""
    distinct = as_texts(ids).distinct
    return (distinct if label_counts(model, distinct).all() else model.tasks_).tolist()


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
        raise InputError(f"No row has a label in column {labels[0]!r}.")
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
