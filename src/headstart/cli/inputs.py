"""Read the tables that commands name."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import headstart as hs
from headstart.cli import calendars
from headstart.cli.printing import note
from headstart.core.estimator import FewShotEstimator, schema_of
from headstart.core.text_encoders import embeddings_of
from headstart.encoding.cells.frames import find_column
from headstart.errors import InputError, counted, listing
from headstart.files.atomic import require_writable
from headstart.files.header import ROW_NAMES
from headstart.files.sources import NoRowsError, expand
from headstart.outcomes.numbers import is_number
from headstart.outcomes.outcome import named_roles
from headstart.reading.tables import Reader
from headstart.reading.wide import label_columns, stack_labels, stack_times
from headstart.storage.urls import is_url, refuse_database

_WIDE_TASK, _WIDE_ORDER, _WIDE_LABEL = "task", "date", "label"
_TYPES = {"categorical": "category"} | {kind: kind for kind in ("tags", "text", "vector", "ignore")}


def reader(args: Namespace, **expected: Any) -> Reader:
    options = ("sheet", "encoding", "keep_case", "decimal", "date_format")
    return Reader(**expected, **{name: getattr(args, name) for name in options})


def read_cells(args: Namespace, read: Reader) -> pd.DataFrame:
    calendars.note_skipped(args.data)
    return read.cells(args.data)


def overrides(args: Namespace) -> dict[str, Any]:
    """The estimators' `column_types` and `categories`, from the options that set them."""
    kinds = {name: kind for option, kind in _TYPES.items() for name in getattr(args, option)}
    categories = {}
    for name, _, levels in (option.partition("=") for option in args.ordered):
        kinds[name] = "ordered"
        if levels:
            categories[name] = [level.strip() for level in levels.split(",")]
    if roles := {args.task, args.label}.intersection(kinds):
        raise InputError(f"{roles.pop()!r} is the task or the label, so it takes no other type.")
    if args.weight is not None and args.weight in (args.task, args.label, args.key, *kinds):
        raise InputError(f"--weight names {args.weight!r}, so no other option can name it.")
    if args.order is not None and args.order in (args.task, args.label, args.weight):
        raise InputError(
            f"{args.order!r} is the task, the label or the weight, so not the --order."
        )
    return {"column_types": kinds or None, "categories": categories or None}


def stated_outcome(args: Namespace) -> str | None:
    """The kind of label that the options of `fit` or `evaluate` ask for, if any."""
    outcome = args.outcome
    for option in ("likelihood", *dict(named_roles(vars(args)))):
        if getattr(args, option) is not None:
            if outcome not in (None, needed := "classes" if option == "choice" else "number"):
                kind = "classes" if option == "choice" else "numbers"
                raise InputError(
                    f"--{option} is for {kind}, so it cannot go with --outcome {outcome}."
                )
            outcome = needed
    return outcome


def wants_number(args: Namespace, labels: pd.Series) -> bool:
    stated = stated_outcome(args)
    return is_number(labels) if stated is None else stated == "number"


def read_tasks(args: Namespace) -> tuple[pd.DataFrame, pd.Series, str]:
    """The features, the labels and the task column's name, from a long table or a wide one."""
    if calendars.given(args):
        calendars.settle_roles(args)
    expected: dict[str, Any] = {name: value or {} for name, value in overrides(args).items()}
    expected |= {name: getattr(args, name) for name in ("key", "weight", "order", "open_columns")}
    expected["outcome"] = stated_outcome(args)
    expected["roles"] = dict.fromkeys(args.groups or (), "group")
    expected["roles"] |= {name: role for role, name in named_roles(vars(args))}
    if taken := {args.label, args.weight}.intersection(expected["roles"]):
        raise InputError(
            f"{taken.pop()!r} is the label or the weight, so it can have no other role."
        )
    if args.labels and args.label is not None:
        raise InputError("--labels replaces --label. Give one or the other.")
    if args.labels and args.task is not None:
        expected["order"] = args.order or _WIDE_ORDER
        if args.command == "evaluate" or args.method == "transfer":  # to others it is a feature
            args.order = expected["order"]
        table = _read(args, args.labels, task=args.task, by_time=True, **expected)
        return table.drop(columns=_WIDE_LABEL), table[_WIDE_LABEL], args.task
    if args.labels:
        return *read_wide(args, _WIDE_TASK, **expected), _WIDE_TASK
    if args.task is None or args.label is None:
        raise InputError("Give both --task and --label, or --labels if each task has a column.")
    if args.task == args.label:
        raise InputError(f"--task and --label both name {args.task!r}. They must differ.")
    return *read_labelled(args, args.label, task=args.task, **expected), args.task


def read_labelled(args: Namespace, label: str, **expected: Any) -> tuple[pd.DataFrame, pd.Series]:
    table = _read(args, [label], **expected)
    label = find_column(table.columns.tolist(), label, "label")
    return table.drop(columns=label), table[label]


def read_wide(args: Namespace, task: str, **expected: Any) -> tuple[pd.DataFrame, pd.Series]:
    """Each label column as a task, or as a time if the table has the model's task column.

    Blank labels are skipped, with a note.
    """
    model = expected.get("model")
    if model is not None and (order := _time_column(model)) is not None:
        expected |= {"order": order, "by_time": True}
    table = _read(args, args.labels, labels_are_tasks=True, **expected)
    if expected.get("by_time") and task in table:
        return table.drop(columns=_WIDE_LABEL), table[_WIDE_LABEL]
    names = label_columns(table.columns.tolist(), args.labels)
    if task in table.columns and task not in names:
        raise InputError(
            f"The table already has a column named {task!r}, which --labels needs for the task "
            "ids. Rename that column."
        )
    if not len(table):
        return table.drop(columns=names).assign(**{task: ""}), table[names[0]]
    X, y = stack_labels(table, names, task=task)
    if skipped := len(table) * len(names) - len(y):
        note(f"note: Skipped {counted(skipped, 'blank label')}.")
    return X, y


def read_query(
    args: Namespace, model: FewShotEstimator, keep_total: bool = True, unanswered: bool = False
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The cells as the file has them, and the same rows as the model needs them."""
    read = reader(args, model=model)
    if calendars.given(args):
        cells = calendars.asked_about(args, model, unanswered)
        return cells, read.typed(cells)
    cells = read_cells(args, read)
    _note_lacking(model, cells)
    if keep_total:
        read.note_total(cells)
    else:
        cells = read.without_total(cells)
    if args.for_task is None:
        return cells, read.typed(cells)
    name = task_column(model.task, "--for")
    if name in cells.columns:
        raise InputError(f"The table has the task column {name!r}. Drop it, or leave out --for.")
    if not args.for_task.strip():
        raise InputError("--for is blank. Name a task.")
    return cells, read.typed(cells.assign(**{name: args.for_task}))


def load(args: Namespace, copy: bool = False) -> FewShotEstimator:
    """A model in a database stays there, unless the command needs a `copy` in memory."""
    opener = hs.connect if is_url(args.model) and not copy else hs.load
    model = opener(args.model, text_encoder=args.text_encoder)
    # A command may ask about its rows several times, and embeds their texts only once.
    for embedding in embeddings_of(schema_of(model)).values():
        assert embedding.embedder is not None
        embedding.embedder.remember()
    return model


def load_to_predict(args: Namespace, jobs: int) -> FewShotEstimator:
    model = load(args, copy=args.scheduler is not None)
    policy = args.on_unknown_task or model.on_unknown_task
    return model.set_params(n_jobs=jobs, on_unknown_task=policy)


def label_column(args: Namespace, model: FewShotEstimator) -> str:
    if (label := args.label or model.label_name_) is None:
        raise InputError("The model does not know its label column's name. Give it with --label.")
    return label


def task_column(task: str | int | None, option: str) -> str:
    """A model's `task` setting, for an option that has to write that column."""
    if not isinstance(task, str):
        raise InputError(f"{option} needs a model whose task column was given by name.")
    return task


def protect(output: Path | None, inputs: Sequence[Path | str] = ()) -> None:
    """Refuse an output that would replace an input or has no folder, before any work is done."""
    if output is None:
        return
    if output.is_dir():
        raise InputError(f"The output {output} is a folder. Name a file.")
    require_writable(output)
    refuse_database(output)
    paths, files = [], [each for each in inputs if isinstance(each, Path)]
    if files and output.exists():
        paths = calendars.files_in(files) if calendars.are_calendars(files) else expand(files)
    if any(path.exists() and output.samefile(path) for path in paths):
        raise InputError(f"The output {output} is also an input. Choose another name.")
    if not output.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Create it first.")


def _note_lacking(model: FewShotEstimator, cells: pd.DataFrame) -> None:
    """With open columns, a misspelt header is no error, and so might go unnoticed."""
    schema = schema_of(model)
    lacking = [name for name in schema.needed if name not in cells]
    lacking = [name for name in lacking if name != schema.order]  # without one, rows are of now
    if lacking and schema.own is not None:
        note(f"note: Columns that the table lacks count as blank: {listing(lacking, 12)}.")


def _answers(args: Namespace, read: Reader) -> pd.DataFrame:
    cells = calendars.answered(calendars.read(args, read.model))
    if not len(cells):
        error = NoRowsError("No invitation has been accepted or declined.")
        error.cells = cells
        raise error
    return cells


def _time_column(model: FewShotEstimator) -> str | None:
    """Where the names of label columns would go: the order, or what `fit` called them."""
    schema = schema_of(model)
    return schema.order or (_WIDE_ORDER if _WIDE_ORDER in schema.names else None)


def _stacked_by_time(read: Reader, cells: pd.DataFrame) -> pd.DataFrame:
    """Before any typing, so that the names are read like the cells of a column of dates."""
    assert read.order is not None
    names = label_columns(cells.columns.tolist(), read.labels)
    if taken := {read.order, _WIDE_LABEL}.intersection(cells).difference(names):
        raise InputError(
            f"The table already has a column named {min(taken)!r}, which --labels needs for the "
            "times or the labels. Rename that column."
        )
    key = read.key if read.model is None else schema_of(read.model).key
    if key not in (None, read.order):
        raise InputError(
            f"All of a row's labels would share its key {key!r}, and replace each other. "
            f"Fit with --key {read.order}, or with no key."
        )
    return stack_times(read.without_total(cells), names, read.order, _WIDE_LABEL)


def _read(
    args: Namespace,
    labels: list[str],
    weight: str | None = None,
    by_time: bool = False,
    **expected: Any,
) -> pd.DataFrame:
    if weight is not None:
        expected["column_types"] = expected.get("column_types", {}) | {weight: "number"}
    read = reader(args, labels=labels, weight=weight, **expected)
    try:
        cells = _answers(args, read) if calendars.given(args) else read_cells(args, read)
    except NoRowsError as error:
        if read.model is None:
            raise
        cells = error.cells
    names = cells.columns.tolist()
    named = {read.task, read.key, read.order, *labels, *read.column_types}
    if read.model is None and ROW_NAMES in set(names) - named and cells[ROW_NAMES].is_unique:
        cells = cells.drop(columns=ROW_NAMES)  # no feature, but predict echoes it
    if weight is not None and weight in label_columns(names, labels):
        raise InputError(f"{weight!r} is a label column, so it cannot be the --weight too.")
    if weight is not None and args.weight is not None and len(cells):
        find_column(names, weight, "weight")
    if by_time and (read.model is None or schema_of(read.model).task in cells):
        cells, read = _stacked_by_time(read, cells), replace(read, labels=[_WIDE_LABEL])
    if read.model is not None:
        if not len(cells):
            return cells  # a day without new labels is no fault
        _note_lacking(read.model, cells)
    return read.typed(cells)
