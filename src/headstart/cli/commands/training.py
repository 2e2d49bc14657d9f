"""The commands that write a model: `fit`, `adapt`, `refresh`, `forget` and `copy`."""

from argparse import Namespace
from typing import TypeVar

import pandas as pd

from headstart.cli import clustered, destinations, inputs
from headstart.cli.hints import offering_label
from headstart.cli.outcomes import fitting_for, settle_outcome
from headstart.cli.printing import note, print_table
from headstart.core.estimator import FewShotEstimator, label_counts, schema_of
from headstart.encoding.cells.texts import spell
from headstart.errors import InputError, counted, listing

_SHOWN_COLUMNS = 40
_Rows = TypeVar("_Rows", pd.Series, pd.DataFrame)


def fit(args: Namespace) -> None:
    destinations.protect(args, args.data)
    settle_outcome(args, [args.method])
    if args.scheduler is not None:
        fitting, y = clustered.fit_prior(args), None
        model = fitting.model
        done = f"the prior of {args.method}. Give predict the tasks' labels with --labelled"
    elif args.max_rows is not None:
        raise InputError("--max-rows needs --scheduler.")
    else:
        X, y, task = inputs.read_tasks(args)
        weights = None if args.weight is None else X.pop(args.weight)
        fitting = fitting_for(args, task, y)
        model, y = fitting.model.fit(X, y, weights), _counting(y, weights)
        done = f"{args.method} on {counted(len(y), 'row')} of {counted(len(model.tasks_), 'task')}"
    destinations.save(model, args)
    note(f"Fitted {done}.\n{fitting.summary(y)}\n")
    _show_columns(model)
    note(destinations.wrote(args))


def adapt(args: Namespace) -> None:
    with destinations.updating(args, args.data) as model:
        weight = args.weight or model.weight_name_
        if weight != model.weight_name_ and weight in _used_columns(model):
            raise InputError(f"The model already uses {weight!r}, so it cannot be the --weight.")
        X, y = _new_labels(args, model, weight)
        if (weights := X.get(weight)) is None and weight is not None:
            note(
                f"note: The table has no column {weight!r}, so each row counts once. See --weight."
            )
        counting = _counting(X, weights)
        tasks = schema_of(model).tasks(counting).distinct if len(counting) else spell([])
        new = int((label_counts(model, tasks) == 0).sum())
        model.adapt(X, y, weights)
    if own := [name for name in X if name != weight and schema_of(model).is_own(name)]:
        note(f"note: Columns that count only for the tasks that fill them: {listing(own, 12)}.")
    added = f"{counted(len(counting), 'label')} and {counted(new, 'new task')}"
    note(f"Added {added}. {destinations.wrote(args)}")


def refresh(args: Namespace) -> None:
    prior = args.prior and inputs.load(Namespace(**vars(args) | {"model": args.prior}))
    with destinations.updating(args) as model:
        own_jobs = model.n_jobs
        model.set_params(n_jobs=args.jobs).refresh(force=args.force, prior=prior).set_params(
            n_jobs=own_jobs
        )
    sizes = label_counts(model, model.tasks_)
    rows, tasks = counted(int(sizes.sum()), "row"), counted(len(sizes), "task")
    done = "Learned the prior again from" if prior is None else "Took that prior, and kept"
    note(f"{done} {rows} of {tasks}. {destinations.wrote(args)}")


def forget(args: Namespace) -> None:
    named = pd.Index(spell(args.tasks)).unique().to_numpy(object)
    with destinations.updating(args) as model:
        before = label_counts(model, named)
        after = label_counts(model.forget(named, keys=args.keys), named)
    for task in named[before == 0]:
        note(f"note: The model holds no labels for task {task!r}.")
    gone = (before > 0).sum() if args.keys is None else (before - after).clip(0).sum()
    note(f"Forgot {counted(gone, 'label' if args.keys else 'task')}. {destinations.wrote(args)}")
    note("The share in the prior of what was forgotten stays until you run headstart refresh.")


def copy(args: Namespace) -> None:
    destinations.protect(args)
    destinations.save(inputs.load(args), args)
    note(destinations.wrote(args))


def _new_labels(
    args: Namespace, model: FewShotEstimator, weight: str | None
) -> tuple[pd.DataFrame, pd.Series]:
    if not args.labels:
        label = inputs.label_column(args, model)
        with offering_label(args.label):
            return inputs.read_labelled(args, label, model=model, weight=weight)
    if args.label is not None:
        raise InputError("--labels replaces --label. Give one or the other.")
    task = inputs.task_column(model.task, "--labels")
    return inputs.read_wide(args, task, model=model, weight=weight)


def _used_columns(model: FewShotEstimator) -> list[str]:
    return model.columns_.query("read_as != 'left out'")["column"].tolist()


def _counting(rows: _Rows, weights: pd.Series | None) -> _Rows:
    """A weight of 0 is no row."""
    return rows if weights is None else rows[weights.to_numpy(float) > 0]


def _show_columns(model: FewShotEstimator) -> None:
    columns = model.columns_.rename(columns={"read_as": "read as"})
    print_table(columns[:_SHOWN_COLUMNS], stderr=True)
    if len(rest := columns["read as"][_SHOWN_COLUMNS:]):
        more = (f"{count:,} more: {kind}" for kind, count in rest.value_counts().items())
        note(f"and {', '.join(more)}")
    note(
        "\nTo change how a column is read, see --ignore, --categorical, --ordered, --tags, "
        "--text and --vector."
    )
