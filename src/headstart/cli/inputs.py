"""Read the tables that commands name."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from headstart.cli.printing import note
from headstart.errors import InputError, counted
from headstart.tables.files import read_table
from headstart.tables.frames import find_column
from headstart.tables.text import as_texts
from headstart.tables.values import matches
from headstart.tables.wide import label_columns, stack_labels

_WIDE_TASK = "task"


def read_tasks(args: Namespace) -> tuple[pd.DataFrame, pd.Series, str]:
    """The features, the labels and the task column's name, from a long table or a wide one."""
    if args.labels:
        if args.task is not None or args.label is not None:
            raise InputError("--labels replaces --task and --label. Give one or the other.")
        return *read_wide(args.data, args.labels, _WIDE_TASK), _WIDE_TASK
    if args.task is None or args.label is None:
        raise InputError("Give both --task and --label, or --labels if each task has a column.")
    if args.task == args.label:
        raise InputError(f"--task and --label both name {args.task!r}. They must differ.")
    return *read_labelled(args.data, args.label), args.task


def read_wide(path: Path, labels: list[str], task: str) -> tuple[pd.DataFrame, pd.Series]:
    """Each label column as a task. Blank labels are skipped, with a note."""
    table = read_table(path)
    names = label_columns(table.columns.tolist(), labels)
    if task in table.columns and task not in names:
        raise InputError(
            f"The table already has a column named {task!r}, which --labels needs for the task "
            "ids. Rename that column."
        )
    X, y = stack_labels(table, names, task=task)
    if skipped := len(table) * len(names) - len(y):
        note(f"note: Skipped {counted(skipped, 'blank label')}.")
    return X, _typed(y)


def task_column(task: str | int | None, option: str) -> str:
    """A model's `task` setting, for an option that has to write that column."""
    if not isinstance(task, str):
        raise InputError(f"{option} needs a model whose task column was given by name.")
    return task


def with_task(table: pd.DataFrame, column: str | int | None, task: str | None) -> pd.DataFrame:
    """The table with every row given to the task that --for names, if it names one."""
    if task is None:
        return table
    name = task_column(column, "--for")
    if name in table.columns:
        raise InputError(f"The table has the task column {name!r}. Drop it, or leave out --for.")
    if not task.strip():
        raise InputError("--for is blank. Name a task.")
    return table.assign(**{name: task})


def read_labelled(path: Path, label: str) -> tuple[pd.DataFrame, pd.Series]:
    """The features and the labels. Rows without a label are skipped, with a note."""
    table = read_table(path)
    label = find_column(table.columns.tolist(), label, "label")
    labelled = as_texts(table[label]).codes >= 0
    if skipped := int((~labelled).sum()):
        note(f"note: Skipped {counted(skipped, 'row')} without a label.")
    table = table[labelled]
    return table.drop(columns=label), _typed(table[label])


def _typed(labels: pd.Series) -> pd.Series:
    """A file's labels are text, unless all of them are whole numbers."""
    texts = as_texts(labels)
    whole = matches(texts.distinct, r"^(0|-?[1-9]\d{0,17})$").all()
    classes = texts.distinct.astype(int) if whole else texts.distinct
    return pd.Series(classes[texts.codes], labels.index, name=labels.name)


def protect(output: Path | None, *inputs: Path) -> None:
    """Refuse an output that would replace an input or has no folder, before any work is done."""
    if output is None:
        return
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"The output {output} is also an input. Choose another name.")
    if not output.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Create it first.")
