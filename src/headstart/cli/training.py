"""The commands that write a model: `fit` and `adapt`."""

from argparse import Namespace

import pandas as pd

import headstart as hs
from headstart.cli import clustered
from headstart.cli.inputs import (
    overrides,
    protect,
    read_labelled,
    read_tasks,
    read_wide,
    task_column,
)
from headstart.cli.printing import note, print_table
from headstart.core.classifier import FewShotClassifier
from headstart.errors import InputError, counted, listing
from headstart.methods.registry import estimator_class
from headstart.storage.locking import locked

_SHOWN_COLUMNS = 40
_SHOWN_CLASSES = 12


def fit(args: Namespace) -> None:
    protect(args.output, args.data)
    if args.scheduler is not None:
        _fit_on_cluster(args)
        return
    if args.max_rows is not None:
        raise InputError("--max-rows needs --scheduler.")
    X, y, task = read_tasks(args)
    model = _unfitted(args, task).fit(X, y)
    with locked(args.output):
        model.save(args.output)
    note(
        f"Fitted {args.method} on {counted(len(X), 'row')} of {counted(len(model.tasks_), 'task')}."
    )
    _summarise(model, y)
    note(f"Wrote {args.output}.")


def adapt(args: Namespace) -> None:
    output = args.output or args.model
    protect(output, args.data)
    args.model.stat()  # a missing model should fail before a lock is made for it
    with locked(output):
        model = hs.load(args.model)
        X, y = _new_labels(args, model)
        before = len(model.tasks_)
        model.adapt(X, y).save(output)
    new = counted(len(model.tasks_) - before, "new task")
    note(f"Added {counted(len(X), 'label')} and {new}. Wrote {output}.")


def _unfitted(args: Namespace, task: str) -> FewShotClassifier:
    model = estimator_class(args.method)(
        task=task, key=args.key, random_state=args.seed, n_jobs=args.jobs, **overrides(args)
    )
    if args.effort:
        if "effort" not in model.get_params():
            raise InputError("--effort is a setting of --method transfer only.")
        model.set_params(effort=args.effort)
    return model


def _fit_on_cluster(args: Namespace) -> None:
    model = _unfitted(args, args.task)
    clustered.fit_prior(args, model)
    with locked(args.output):
        model.save(args.output)
    note(f"Fitted the prior of {args.method}. Give predict the tasks' labels with --labelled.")
    note(f"{len(model.classes_)} classes: {listing(model.classes_, _SHOWN_CLASSES)}\n")
    _show_columns(model)
    note(f"Wrote {args.output}.")


def _new_labels(args: Namespace, model: FewShotClassifier) -> tuple[pd.DataFrame, pd.Series]:
    if args.labels:
        if args.label is not None:
            raise InputError("--labels replaces --label. Give one or the other.")
        return read_wide(args, task_column(model.task, "--labels"), model=model)
    if (label := args.label or model.label_name_) is None:
        raise InputError("The model does not know its label column's name. Give it with --label.")
    return read_labelled(args, label, model=model)


def _summarise(model: FewShotClassifier, y: pd.Series) -> None:
    counts = y.value_counts()
    shown = [f"{str(label)!r} ({count:,})" for label, count in counts[:_SHOWN_CLASSES].items()]
    more = ", ..." if len(counts) > _SHOWN_CLASSES else ""
    note(f"{len(counts)} classes: {', '.join(shown)}{more}\n")
    _show_columns(model)


def _show_columns(model: FewShotClassifier) -> None:
    columns = model.columns_.rename(columns={"read_as": "read as"})
    print_table(columns[:_SHOWN_COLUMNS], stderr=True)
    if len(rest := columns["read as"][_SHOWN_COLUMNS:]):
        note(
            "and "
            + ", ".join(f"{count:,} more: {kind}" for kind, count in rest.value_counts().items())
        )
    note("\nTo change how a column is read, see --ignore, --categorical and --ordered.")
